package routes

import (
	"context"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// guard says who may call, list, complete and subscribe to a route. A nil guard allows everyone.
type guard struct {
	rule  *template
	reads reads
	// source is the rule as it was written.
	source string
}

func (c *compiler) guard(node *config.Node) *guard {
	if node == nil {
		return nil
	}
	g := &guard{source: node.Text}
	n := c.callerNames(&g.reads)
	n.bind("request", closedShape("headers"))
	n.hide("params", "allow can't read params, since it also decides what is listed; use a step with if and fail")
	n.hide("client", "allow can't read client, which is only what a client says of itself; use caller")
	g.rule = n.condition(node)
	return g
}

// allows refuses when the rule itself fails.
func (t *Table) allows(ctx context.Context, g *guard, req *Request) bool {
	if g == nil {
		return true
	}
	bounded, cancel := t.deps.Clock.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	r := &run{call: &call{table: t, req: req}, ctx: bounded, scope: expr.NewScope(bounded)}
	defer r.scope.Release()
	r.bindRequest(&g.reads)
	allowed, err := g.rule.test(r)
	if err != nil {
		t.deps.Logger.Warn("an allow rule failed, and so refused", zap.String("caller", req.Caller.Name()), zap.Error(err))
	}
	return allowed && err == nil
}

// checkAllowed gives the error for a caller who may not use a route, or nil.
func (t *Table) checkAllowed(ctx context.Context, route *Route, req *Request, name string) *protocol.Error {
	if t.allows(ctx, route.guard, req) {
		return nil
	}
	return protocol.Errorf(protocol.CodeForbidden, "The caller %s is not allowed to use %.200s", req.Caller.Name(), name)
}
