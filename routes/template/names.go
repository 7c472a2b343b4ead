package template

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/schema"
)

// Names is what the expressions at one place in a config may read.
type Names struct {
	*Compiler
	// Bound has the shape of each name that may be read. Change it with Bind and Hide.
	Bound map[string]*expr.Shape
	// Hidden says why a name that exists elsewhere can't be read here.
	Hidden map[string]string
	// Secrets means that they may be read too.
	Secrets bool
	// Reads collects what the templates that are compiled here read.
	Reads *Reads
}

// CallerNames gives the names that describe who is calling.
func (c *Compiler) CallerNames(reads *Reads) *Names {
	return c.Names(reads, map[string]*expr.Shape{
		"request": MessageShape("method", "name", "meta", "protocol_version"),
		"client":  ClosedShape("name", "version", "capabilities"),
		"caller":  {Closed: true, Fields: map[string]*expr.Shape{"id": {Like: ""}, "scopes": {Like: []any{}}, "claims": {Like: map[string]any{}}}},
	})
}

// Names gives just these names.
func (c *Compiler) Names(reads *Reads, bound map[string]*expr.Shape) *Names {
	return &Names{Compiler: c, Reads: reads, Bound: bound, Hidden: map[string]string{}}
}

// Nested gives names whose additions stay out of n.
func (n *Names) Nested() *Names {
	inner := *n
	inner.Bound, inner.Hidden = maps.Clone(n.Bound), maps.Clone(n.Hidden)
	return &inner
}

// Bind lets expressions read a name. Its shape may be nil.
func (n *Names) Bind(name string, shape *expr.Shape) {
	n.Bound[name] = shape
	delete(n.Hidden, name)
}

// Hide makes reading a name an error with this message.
func (n *Names) Hide(name, why string) {
	n.Hidden[name] = why
	delete(n.Bound, name)
}

// Has reports whether a name is bound.
func (n *Names) Has(name string) bool {
	_, ok := n.Bound[name]
	return ok
}

// Declare binds a name that the author chose.
func (n *Names) Declare(name string, at node.Pos) {
	builtIn := []string{"params", "response", "request", "client", "caller", "data", "error", "env", "secrets", "login"}
	if slices.Contains(builtIn, name) {
		n.Hint(at, fmt.Sprintf("%q is a built-in name", name), "choose another")
		return
	}
	n.Check(at, expr.CheckName(name))
	n.Bind(name, nil)
}

// Compile compiles a value with expressions at any depth. It gives nil for a value that was not written.
func (n *Names) Compile(written *node.Node) *Template {
	if written == nil {
		return nil
	}
	return &Template{n.tree(written), written.Pos}
}

func (n *Names) tree(written *node.Node) *expr.Template {
	switch written.Kind {
	case node.String:
		return n.parse(written, expr.Parse)
	case node.List:
		items := make([]*expr.Template, len(written.Items))
		for i, item := range written.Items {
			items[i] = n.tree(item)
		}
		return expr.List(items)
	case node.Object:
		keys, values := make([]string, len(written.Fields)), make([]*expr.Template, len(written.Fields))
		for i, f := range written.Fields {
			keys[i], values[i] = f.Key, n.tree(f.Value)
		}
		return expr.Object(keys, values)
	}
	return expr.Constant(written.Value())
}

// Condition compiles an expression that is true or false. It gives nil for one that was not written.
func (n *Names) Condition(written *node.Node) *Template {
	switch {
	case written == nil:
		return nil
	case written.Kind == node.String:
		return &Template{n.parse(written, expr.Condition), written.Pos}
	case written.Kind != node.Bool:
		n.Errorf(written.Pos, "expected an expression that is true or false")
	}
	return &Template{expr.Constant(written.Value()), written.Pos}
}

func (n *Names) parse(written *node.Node, parse func(string, *expr.Env) (*expr.Template, error)) *expr.Template {
	env := constantEnv(n.constants, written.Pos, n.Secrets)
	env.Names, env.Hidden = n.Bound, n.Hidden
	if n.Secrets {
		env.StandIn = n.constants.StandInFor(config.Outbound)
	}
	t, err := parse(written.Text, env)
	if err != nil {
		at := written.Pos
		if located, ok := errors.AsType[*expr.Error](err); ok {
			at = written.PosAt(located.Offset())
		}
		n.Check(at, err)
		// What stands in for it is no constant, so that later checks leave it alone.
		standIn, _ := expr.Parse("${{ unknown }}", &expr.Env{Names: map[string]*expr.Shape{"unknown": nil}})
		return standIn
	}
	n.Reads.NoteTemplate(t)
	for _, in := range t.Inputs() {
		n.noteInput(in, written.Pos)
	}
	return t
}

// ClosedShape is a map with these fields and no others.
func ClosedShape(fields ...string) *expr.Shape {
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: true}
	for _, name := range fields {
		shape.Fields[name] = nil
	}
	return shape
}

// FieldsShape is what a schema says of a map, or nil if that is nothing.
func FieldsShape(fields []schema.Field, closed bool) *expr.Shape {
	if len(fields) == 0 && !closed {
		return nil
	}
	shape := &expr.Shape{Fields: map[string]*expr.Shape{}, Closed: closed}
	for _, f := range fields {
		shape.Fields[f.Name] = FieldsShape(f.Fields, f.Closed)
	}
	return shape
}

// MessageShape is a request or a reply, which has headers and these other fields.
func MessageShape(fields ...string) *expr.Shape {
	shape := ClosedShape(fields...)
	shape.Fields["headers"] = &expr.Shape{LowerCase: true}
	return shape
}

// ResponseShape is an upstream's reply as expressions see it.
func ResponseShape() *expr.Shape {
	shape := MessageShape("status", "body", "cookies")
	shape.Fields["links"] = &expr.Shape{LowerCase: true}
	return shape
}

// ErrorShape is an error as expressions see it.
func ErrorShape() *expr.Shape { return ClosedShape("code", "message", "data") }
