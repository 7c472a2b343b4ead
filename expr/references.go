package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// reference is a path of literal steps from a run-time name, or, if name is empty, a value known at load.
type reference struct {
	name  string
	steps []any
	value any
}

func (r *reference) load(s *Scope) any { return walk(s.Get(r.name), r.steps) }

// literalPath is the name and its fields, up to the first list index.
func (r *reference) literalPath() []string {
	path := []string{r.name}
	for _, s := range r.steps {
		field, ok := s.(string)
		if !ok {
			break
		}
		path = append(path, field)
	}
	return path
}

func walk(v any, steps []any) any {
	for _, key := range steps {
		v = lookup(v, key)
	}
	return v
}

func unchain(node ast.Node) ast.Node {
	if chain, ok := node.(*ast.ChainNode); ok {
		return unchain(chain.Node)
	}
	return node
}

// splitPath takes the literal fields and indexes off the end of node. members[i] is where steps[i] is written.
func splitPath(node ast.Node) (root ast.Node, steps []any, members []ast.Node) {
	root = unchain(node)
	if member, ok := root.(*ast.MemberNode); ok {
		switch step := member.Property.(type) {
		case *ast.StringNode:
			root, steps, members = splitPath(member.Node)
			return root, append(steps, step.Value), append(members, member)
		case *ast.IntegerNode:
			root, steps, members = splitPath(member.Node)
			return root, append(steps, step.Value), append(members, member)
		}
	}
	return root, nil, nil
}

// reference resolves node if it is a literal path from a name or a file. optional says that ?? follows it.
func (c *compiler) reference(node ast.Node, optional bool) (*reference, bool) {
	root, steps, members := splitPath(node)
	if call, ok := root.(*ast.CallNode); ok && fileFunctions[calleeName(call)] != "" {
		return &reference{value: walk(c.file(call), steps)}, true
	}
	identifier, ok := root.(*ast.IdentifierNode)
	if !ok || slices.Contains(c.locals, identifier.Value) {
		return nil, false
	}
	name := identifier.Value
	if shape, ok := c.env.Names[name]; ok {
		ref := &reference{name: name, steps: steps}
		c.checkFields(shape, name, steps, members)
		c.dynamic, c.t.reads = true, append(c.t.reads, ref.literalPath())
		return ref, true
	}
	why, hidden := c.env.Hidden[name]
	if !hidden {
		if value, ok := c.constant(identifier, steps, members, optional); ok {
			return &reference{value: value}, true
		}
	}
	switch {
	case hidden:
		c.fail(root, "%s", why)
	case name == "state":
		c.fail(root, `unknown name "state"; read it with a step, such as {state: {get: KEY}, as: value}`)
	case name == "null":
		c.fail(root, `unknown name "null"; write nil`)
	default:
		known := slices.AppendSeq(slices.Concat(c.locals, c.env.constantNames()), maps.Keys(c.env.Names))
		c.fail(root, "unknown name %q%s", name, c.env.hint(name, known))
	}
	return &reference{}, true
}

// checkFields reports the steps that a shape rules out, and gives the shape that they lead to.
func (c *compiler) checkFields(shape *Shape, path string, steps []any, members []ast.Node) *Shape {
	for i, step := range steps {
		if shape == nil {
			return nil
		}
		field, named := step.(string)
		if !named {
			shape, path = shape.Items, fmt.Sprintf("%s[%v]", path, step)
			continue
		}
		next, ok := shape.Fields[field]
		if !ok && shape.Closed {
			c.fail(members[i], "%s has no field %q%s", path, field, c.env.hint(field, slices.Collect(maps.Keys(shape.Fields))))
		}
		c.checkCase(shape, field, members[i])
		shape, path = next, path+"."+field
	}
	return shape
}

func (c *compiler) checkCase(shape *Shape, field string, at ast.Node) {
	if lower := strings.ToLower(field); shape != nil && shape.LowerCase && lower != field {
		c.fail(at, "%q never matches, since these names are in lower case; write %q", field, lower)
	}
}

// checkKey is checkCase for a key that an operator or a function looks up.
func (c *compiler) checkKey(in, key ast.Node) {
	if literal, ok := key.(*ast.StringNode); ok {
		c.checkCase(c.shapeOf(in), literal.Value, key)
	}
}

// shapeOf gives what is known of a node that is a literal path from a name.
func (c *compiler) shapeOf(node ast.Node) *Shape {
	root, steps, members := splitPath(node)
	if name, ok := root.(*ast.IdentifierNode); ok && !slices.Contains(c.locals, name.Value) {
		return c.checkFields(c.env.Names[name.Value], name.Value, steps, members)
	}
	return nil
}
