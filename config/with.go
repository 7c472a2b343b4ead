package config

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// checkWith holds a use's with to the params of its pack, whose file is root. If it fits, the pack's expressions can
// read it, with its defaults filled in and its paths resolved. Outer is the constants of the file that has the use.
func (in installer) checkWith(pack *Pack, root *node.Node, outer *Constants) bool {
	before, use, own := in.errors, pack.Use, pack.Config.Constants
	params := in.compileParams(pack, root)
	if params == nil {
		return false
	}
	fields, closed := params.Fields()
	for i := 0; closed && i < len(fields); i++ {
		own.WithFields = append(own.WithFields, fields[i].Name)
	}
	for _, e := range use.With {
		if i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == e.Key }); e.Value.Kind != node.Null {
			own.With[e.Key] = typedValue(e.Value, i >= 0 && fields[i].Type != "" && fields[i].Type != "string")
		}
		e.Value.Walk(func(part *node.Node) {
			if part.Secret {
				own.SecretWith = append(own.SecretWith, e.Key)
			}
			if part.StandIn {
				own.Unset["with."+e.Key] = "it is given a secret or a variable that is not set"
			}
		})
	}
	_, violations := params.CheckParams(own.With)
	for _, v := range violations {
		at := use.Node.Locate(append([]string{"with"}, v.Steps()...), true)
		path := v.Path
		if path != "" && !strings.HasPrefix(path, "[") {
			path = "." + path
		}
		in.failf(at, "", "pack %q: with%s: %s%s", use.Source, path, v.Message, use.Pack.Trail())
	}
	own.GivenWith = maps.Clone(own.With)
	for _, f := range fields {
		path, isText := own.With[f.Name].(string)
		if f.Format != "path" || !isText {
			continue
		}
		// A default starts from the pack's file, and opens nothing more to it.
		from, by := root.Pos, own
		if given, _ := use.With.Get(f.Name); given != nil && given.Kind != node.Null {
			from, by = given.Pos, outer
		}
		path, err := filepath.Abs(by.Resolve(from, path))
		if err = cmp.Or(err, by.checkReach(path)); err != nil || own.With[f.Name] == "" {
			in.failf(from, "", "pack %q: with.%s: %v%s", use.Source, f.Name, cmp.Or(err, errors.New("the path is empty")), use.Pack.Trail())
		}
		own.With[f.Name], own.readable = path, append(own.readable, path)
	}
	return in.errors == before
}

// typedValue gives a value. Text from a variable is read as JSON if it is not wanted as text.
func typedValue(n *node.Node, notText bool) any {
	if v, err := protocol.Decode([]byte(n.Text)); err == nil && notText && n.Loose && n.Kind == node.String {
		return v
	}
	return n.Value()
}

// compileParams gives the schema of a pack's with, or nil after a problem.
func (in installer) compileParams(pack *Pack, root *node.Node) *schema.Schema {
	written := root.Get("pack").Get("params")
	if written == nil || written.Kind == node.Null {
		written = node.Of(map[string]any{"type": "object", "additionalProperties": false}, root.Pos)
	}
	var named Map[*node.Node]
	for _, f := range cmp.Or(root.Get("schemas"), &node.Node{}).Fields {
		named = append(named, Entry[*node.Node](f))
	}
	report := &node.Reporter{Trail: pack.Trail()}
	schemas := NewSchemas(named, pack.Config.Constants, report)
	report.Subject = "pack"
	params := schemas.Params(written)
	in.problems = append(in.problems, report.Problems...)
	if report.Problems.HasErrors() {
		return nil
	}
	return params
}
