package routes

import (
	"errors"
	"maps"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// Lookup gives the route that would answer for a name, or nil.
func (t *Table) Lookup(kind protocol.Kind, name string) *Route {
	if kind == protocol.Resource {
		route, _ := t.resource(name)
		return route
	}
	route := t.routes[routeKey{kind, name}]
	if route != nil && len(route.body.steps) == 0 && route.Decl.Mock != nil {
		route = nil // a notification that only its mock handles
	}
	if route == nil && !kind.CanAsk() {
		return t.passage(kind, name)
	}
	return route
}

// Callable gives the declared routes that do something. A method stands for the tool that is made from it.
func (p *Plan) Callable() (callable []*Route) {
	for _, route := range p.Routes {
		if route.ExposedBy == "" && route.method == "" && (route.Kind != protocol.Notification || hasBody(&route.Decl.Body) || route.Decl.Mock != nil) {
			callable = append(callable, route)
		}
	}
	return callable
}

// Starting gives the same table with more starting values for its state.
func (t *Table) Starting(values protocol.Object) *Table {
	twin, plan := *t, *t.Plan
	twin.Plan, plan.start = &plan, maps.Clone(t.start)
	for _, m := range values {
		plan.start[m.Name] = m.Value
	}
	return &twin
}

// Condition compiles an expression that belongs to no route, and may read these names. It gives nil after adding a problem.
func (p *Plan) Condition(node *node.Node, names map[string]*expr.Shape, problems *node.Problems) *expr.Template {
	env := constantEnv(p.Config.Constants, node.Pos, false)
	env.Names = names
	t, err := expr.Condition(node.Text, env)
	if located, ok := errors.AsType[*expr.Error](err); ok {
		problems.Addf(node.PosAt(located.Offset()), "%v", err)
	}
	return t
}

// ErrorShape is an error as expressions see it.
func ErrorShape() *expr.Shape { return closedShape("code", "message", "data") }

// ListShape is a list of maps with these fields and no others.
func ListShape(fields ...string) *expr.Shape { return &expr.Shape{Items: closedShape(fields...)} }

// ValueShape is what is known of Result.Value. It is nil if the route may end with a protocol result in its place.
func (rt *Route) ValueShape() *expr.Shape {
	if rt.Result == nil {
		return nil
	}
	bodies, whole := []*config.Body{&rt.Decl.Body}, false
	if rt.Mocked && rt.Decl.Mock != nil {
		bodies = append(bodies, &rt.Decl.Mock.Body)
	}
	for _, decl := range bodies {
		steps := flatten(decl)
		passesOn := len(steps) > 0 && !alwaysAnswers(steps[len(steps)-1])
		walk(append(steps, decl.OnError...), func(s *config.Step) {
			whole = whole || s.RespondRaw != nil || s.Replay != nil || s.MCP != nil && passesOn
		})
	}
	if whole {
		return nil
	}
	return fieldsShape(rt.Result.Fields())
}

// ErrorText gives the text of a tool's isError result.
func (r Result) ErrorText() string { return contentText(r.Fields) }
