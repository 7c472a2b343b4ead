package expr

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Input is something outside its text that a template took in at load.
type Input struct {
	// Source is "data", "with", "env", "secrets", "file" or "files". Name is a field's, a variable's, a secret's, or a path
	// as it was written. It is empty where all of data or with is read.
	Source, Name string
	// Glob is the pattern of "files".
	Glob string
}

// Inputs lists each of them.
func (t *Template) Inputs() []Input { return t.inputs }

// constantNames gives the names whose values are known at load, and that may be read here.
func (e *Env) constantNames() []string {
	switch {
	case e.With != nil:
		return []string{"data", "with"}
	case e.AllowSecrets:
		return []string{"data", "env", "secrets"}
	}
	return []string{"data", "env"}
}

// constant gives the value of a path from a name that is known at load, and false if root is no such name. Members has
// where each step is written, and optional says that ?? follows.
func (c *compiler) constant(root *ast.IdentifierNode, steps []any, members []ast.Node, optional bool) (value any, ok bool) {
	var field string
	if len(steps) > 0 {
		field, _ = steps[0].(string)
	}
	switch name, inPack := root.Value, c.env.With != nil; {
	case name == "data":
		if _, ok := c.env.Data[field]; !ok && field != "" && !optional {
			c.fail(members[0], "data has no field %q%s", field, c.env.hint(field, slices.Collect(maps.Keys(c.env.Data))))
		}
		value = walk(c.env.Data, steps)
	case name == "with" && inPack:
		c.checkFields(c.env.WithShape, name, steps, members)
		if field == "" && len(c.env.SecretWith) > 0 {
			c.fail(root, "with holds a secret, so its fields must be read one by one; write with.NAME")
		} else if !c.env.AllowSecrets && slices.Contains(c.env.SecretWith, field) {
			c.fail(root, "with.%s holds a secret, which can't be used here, where a caller might see it; use it in an upstream or an http step", field)
		}
		value = walk(c.env.With, steps)
	case name != "env" && name != "secrets":
		return nil, false
	case inPack:
		c.fail(root, "a pack can't read %s; take the value in a param, and read it as with.NAME", name)
	case name == "secrets" && !c.env.AllowSecrets:
		c.fail(root, "secrets can't be used here, where a caller might see them; use them in an upstream or an http step")
	case field == "" || len(steps) > 1:
		c.fail(root, "%s is read at load, by one literal name; write %[1]s.NAME", name)
	case name == "env":
		value = c.variable(members[0], field, optional)
	default:
		if value, ok = c.env.Secrets[field]; !ok {
			c.fail(members[0], "no secret named %q is declared under secrets%s", field, c.env.hint(field, slices.Collect(maps.Keys(c.env.Secrets))))
		}
	}
	c.checkSet(root, field)
	c.t.inputs = append(c.t.inputs, Input{Source: root.Value, Name: field})
	return value, true
}

// checkSet refuses a field of a constant, or with "" any of its fields, that holds a stand-in where none may be used.
func (c *compiler) checkSet(root *ast.IdentifierNode, field string) {
	for _, name := range slices.Sorted(maps.Keys(c.env.Unset)) {
		switch {
		case name != root.Value+"."+field && (field != "" || !strings.HasPrefix(name, root.Value+".")):
		case c.env.StandIn == nil:
			c.fail(root, "%s is needed here, but %s", name, c.env.Unset[name])
		default:
			c.env.StandIn(name) // which may note that it is used
		}
	}
}

func (c *compiler) variable(at ast.Node, name string, optional bool) any {
	if c.env.Getenv != nil {
		if value, ok := c.env.Getenv(name); ok {
			return value
		}
	}
	if !optional && c.env.StandIn != nil {
		return c.env.StandIn(name)
	}
	if !optional {
		c.fail(at, `environment variable %s is not set; set it, or write env.%[1]s ?? "default"`, name)
	}
	return nil
}

// fileFunctions has an example of a call of each function that reads files at load.
var fileFunctions = map[string]string{"file": `file("orders.json")`, "rawFile": `rawFile("page.html")`, "files": `files("docs", "**/*.md")`}

// file gives the value of a call of one of them.
func (c *compiler) file(call *ast.CallNode) (value any) {
	name := calleeName(call)
	args, known := c.knownTexts(call.Arguments)
	if !known || len(args) != strings.Count(fileFunctions[name], ",")+1 {
		c.fail(call, "files are read at load, so the path must be text that is known then; write %s", fileFunctions[name])
		return nil
	}
	if c.env.Files == nil {
		c.fail(call, "file() can't be used here")
		return nil
	}
	var err error
	in := Input{Source: "file", Name: args[0]}
	switch name {
	case "file":
		value, err = c.env.Files.File(in.Name)
	case "rawFile":
		value, err = c.env.Files.Raw(in.Name)
	default:
		in.Source, in.Glob = name, args[1]
		value, err = c.env.Files.Folder(in.Name, in.Glob)
	}
	c.t.inputs = append(c.t.inputs, in)
	if err != nil {
		c.fail(call.Arguments[0], "%s(%q): %v", name, in.Name, err)
	}
	return value
}

// knownTexts gives the values of some arguments, and false unless each is text that is known at load.
func (c *compiler) knownTexts(args []ast.Node) (texts []string, known bool) {
	for _, arg := range args {
		inner := &compiler{env: c.env, source: c.source, offset: c.offset, t: &Template{}}
		if ast.Find(arg, c.isLoopOrLetName) != nil {
			return nil, false
		}
		inner.compileTree(&parser.Tree{Node: arg}, false)
		if inner.err == nil && !inner.dynamic && !inner.t.constant {
			inner.foldConstant()
		}
		c.err, c.t.inputs = cmp.Or(c.err, inner.err), append(c.t.inputs, inner.t.inputs...)
		text, isText := inner.t.value.(string)
		if !isText {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

func (c *compiler) isLoopOrLetName(node ast.Node) bool {
	name, named := node.(*ast.IdentifierNode)
	_, isItem := node.(*ast.PointerNode)
	return isItem || named && slices.Contains(c.locals, name.Value)
}
