package routes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// template is a compiled value that knows where it was written.
type template struct {
	*expr.Template
	pos node.Pos
}

// at adds the position to an error, for the log.
func (t *template) at(err error) error {
	if err == nil || t == nil {
		return err
	}
	return fmt.Errorf("%s: %w", t.pos, err)
}

// eval gives nil for a template that was not written.
func (t *template) eval(r *run) (any, error) {
	if t == nil {
		return nil, nil
	}
	v, err := t.Eval(r.scope)
	return v, t.at(err)
}

func (t *template) test(r *run) (bool, error) {
	ok, err := t.Test(r.scope)
	return ok, t.at(err)
}

// json writes a value that this template gave, with its keys in the author's order.
func (t *template) json(v any) (protocol.Raw, error) {
	if t == nil {
		return protocol.Marshal(v)
	}
	raw, err := protocol.Append(make([]byte, 0, 256), v, t.Order())
	return raw, t.at(err)
}

// object evaluates a template that must give a map, or nothing.
func (t *template) object(r *run) (protocol.Object, error) {
	v, err := t.eval(r)
	if err != nil || v == nil {
		return nil, err
	}
	return t.open(v)
}

func (t *template) open(v any) (protocol.Object, error) {
	fields, ok := v.(map[string]any)
	if !ok {
		return nil, t.at(fmt.Errorf("expected a map, got %s", protocol.TypeName(v)))
	}
	var order *protocol.Order
	if t != nil {
		order = t.Order()
	}
	return protocol.ObjectOf(fields, order)
}

// messageShape is a request or a reply, which has headers and these other fields.
func messageShape(fields ...string) *expr.Shape {
	shape := closedShape(fields...)
	shape.Fields["headers"] = &expr.Shape{LowerCase: true}
	return shape
}

func constantEnv(c *config.Constants, at node.Pos, secrets bool) *expr.Env {
	return &expr.Env{
		Data: c.Data, Secrets: c.Secrets, AllowSecrets: secrets, Getenv: c.Getenv, StandIn: c.StandIn, Nearest: node.Nearest,
		File:    func(path string) (any, error) { return c.File(at, path) },
		RawFile: func(path string) (any, error) { return c.Unparsed(at, path) },
	}
}

// EvalSetting evaluates an expression in a setting, for config.Load.
func EvalSetting(source string, at node.Pos, c *config.Constants, secrets bool) (any, error) {
	env := constantEnv(c, at, secrets)
	env.Hidden = map[string]string{}
	for _, name := range []string{"params", "request", "response", "client", "caller"} {
		env.Hidden[name] = name + " can't be read here: this value is read once, at load, when there is no call"
	}
	t, err := expr.Parse(source, env)
	if err != nil {
		return nil, err
	}
	return evalAtLoad(t)
}

// template compiles a value with expressions at any depth. It gives nil for a value that was not written.
func (n *names) template(written *node.Node) *template {
	if written == nil {
		return nil
	}
	return &template{n.tree(written), written.Pos}
}

func (n *names) tree(written *node.Node) *expr.Template {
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

func (n *names) condition(written *node.Node) *template {
	switch {
	case written == nil:
		return nil
	case written.Kind == node.String:
		return &template{n.parse(written, expr.Condition), written.Pos}
	case written.Kind != node.Bool:
		n.errorf(written.Pos, "expected an expression that is true or false")
	}
	return &template{expr.Constant(written.Value()), written.Pos}
}

func (n *names) parse(written *node.Node, parse func(string, *expr.Env) (*expr.Template, error)) *expr.Template {
	env := constantEnv(n.cfg.Constants, written.Pos, n.secrets)
	env.Names, env.Hidden = n.bound, n.hidden
	t, err := parse(written.Text, env)
	if err != nil {
		at := written.Pos
		if located := (*expr.Error)(nil); errors.As(err, &located) {
			at = written.PosAt(located.Offset())
		}
		n.check(at, err)
		return unknownValue()
	}
	n.reads.note(t.Reads())
	for _, in := range t.Inputs() {
		if in.Source == "file" {
			n.reads.files = append(n.reads.files, n.cfg.Constants.Resolve(written.Pos, in.Name))
		}
	}
	return t
}

// unknownValue stands in for an expression with errors. It is no constant, so that later checks leave it alone.
func unknownValue() *expr.Template {
	t, _ := expr.Parse("${{ unknown }}", &expr.Env{Names: map[string]*expr.Shape{"unknown": nil}})
	return t
}

// readsName reports whether a template, which may be nil, reads a run-time name.
func (t *template) readsName(name string) bool {
	return t != nil && slices.ContainsFunc(t.Reads(), func(path []string) bool { return path[0] == name })
}

// constant gives a template's value if it is the same for every call.
func (t *template) constant() (any, bool) {
	if t == nil {
		return nil, true
	}
	return t.Const()
}

// evalAtLoad evaluates a template that reads nothing of a call.
func evalAtLoad(t *expr.Template) (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), defaultTimeout)
	defer cancel()
	scope := expr.NewScope(ctx)
	defer scope.Release()
	return t.Eval(scope)
}
