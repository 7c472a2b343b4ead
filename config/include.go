package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// includer gathers the files that make up one layer.
type includer struct {
	*decoder
	// seen lets a file be reached twice, or match its own glob, and still count once.
	seen     map[string]bool
	roots    []*node.Node
	included []Path
	// failed is set when a file could not be parsed, so that what it declares is unknown.
	failed bool
}

func (in *includer) read(path string, from node.Pos) {
	id, err := filepath.EvalSymlinks(path)
	if err != nil {
		id = path
	}
	if abs, err := filepath.Abs(id); err == nil {
		id = abs
	}
	data, err := in.constants.Read(path)
	if in.seen[id] {
		return
	}
	in.seen[id] = true
	if err != nil {
		in.problems.Hintf(from, missingFileHint(path, from, err), "%v", err)
		in.failed = true
		return
	}
	root, problems := node.ParseAs(path, data, true)
	in.problems = append(in.problems, problems...)
	if root != nil && root.Kind != node.Object {
		in.problems.Hintf(root.Pos, "start with a key such as methods: or tools:", "a config is a map, not %s", root.Kind)
	}
	if root == nil || root.Kind != node.Object {
		in.failed = true
		return
	}
	own := *root
	own.Fields = slices.DeleteFunc(slices.Clone(root.Fields), func(f node.Field) bool {
		return f.Key == "include" || strings.HasPrefix(f.Key, "x-")
	})
	in.roots = append(in.roots, &own)
	if list := root.Get("include"); list != nil {
		in.include(path, list)
	}
}

func missingFileHint(path string, from node.Pos, err error) string {
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return ""
	case from.File == "":
		return "name the config with -c FILE, or start one with mcpproxy init"
	}
	entries, _ := filepath.Glob(filepath.Join(node.EscapeGlob(filepath.Dir(path)), "*")) // The pattern is well formed.
	for i, entry := range entries {
		entries[i] = filepath.Base(entry)
	}
	if near := node.Nearest(filepath.Base(path), entries); near != "" && near != filepath.Base(path) {
		return node.Suggestion(near)
	}
	return "a relative path starts from the file that names it"
}

func (in *includer) include(file string, list *node.Node) {
	var patterns []string
	if !in.decodeAt("include", list.Pos, reflect.ValueOf(&patterns).Elem(), list, &shape{form: listForm, elem: &shape{}}, &key{}) {
		in.failed = true
		return
	}
	for i, pattern := range patterns {
		from := list.Pos
		if i < len(list.Items) {
			from = list.Items[i].Pos
		}
		paths := []string{in.constants.Resolve(from, pattern)}
		if strings.ContainsAny(pattern, "*?[") {
			err := in.constants.checkReach(paths[0]) // even the names of the files out there are not a pack's to learn
			if err != nil {
				in.problems.Addf(from, "%v", err)
				in.failed = true
				continue
			}
			if paths, err = in.constants.Sources.Find(node.Pattern{Glob: in.constants.Resolve(node.Pos{File: node.EscapeGlob(file)}, pattern)}); err != nil {
				in.problems.Hintf(from, "a glob may use *, ? and [a-z]", "include %q: %v", pattern, err)
			}
			if strings.Contains(pattern, "**") {
				in.problems.Hintf(from, "give a pattern for each depth, such as *.yaml and */*.yaml", "include %q: ** is not supported", pattern)
			}
		}
		for _, path := range paths {
			in.included = append(in.included, Path(path))
			in.read(path, from)
		}
	}
}

// join puts the maps of several files side by side. They are equals, so a name or setting may be in only one.
func (in *includer) join(parts []*node.Node, s *shape, prefix string) *node.Node {
	var set node.FieldSet
	shared := map[string][]*node.Node{}
	for _, part := range parts {
		for _, f := range part.Fields {
			first, added := set.Add(f)
			k := s.key(f.Key)
			switch {
			case added:
			case k != nil && f.Value.Kind == node.Null:
			case k != nil && first.Value.Kind == node.Null:
				*first = f
			case k != nil && f.Value.Kind == node.Object && first.Value.Kind == node.Object && k.shape.form >= mapForm:
				shared[f.Key] = append(shared[f.Key], f.Value)
			case k != nil && prefix == "" && f.Value.Kind == node.List && first.Value.Kind == node.List:
				first.Value = &node.Node{Kind: node.List, Pos: first.Value.Pos, Items: slices.Concat(first.Value.Items, f.Value.Items)}
			default:
				in.problems.Hintf(f.Pos, "keep one; to override it, load the second file as a layer with another -c",
					"%s%s is already defined at %s", prefix, f.Key, first.Pos)
			}
		}
	}
	for i, f := range set.Fields {
		if more := shared[f.Key]; more != nil {
			set.Fields[i].Value = in.join(append([]*node.Node{f.Value}, more...), s.key(f.Key).shape, prefix+f.Key+".")
		}
	}
	return &node.Node{Kind: node.Object, Pos: parts[0].Pos, Fields: set.Fields}
}
