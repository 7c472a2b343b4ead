package routes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// guard says who may call, list, complete and subscribe to a route. A nil guard allows everyone.
type guard struct {
	rule  *template
	reads reads
	// source is the rule as it was written.
	source string
	// scopes are those that can make the rule allow a caller.
	scopes []string
	// also, unless nil, must allow the caller too.
	also *guard
}

// and gives the guard that allows whom both do.
func (g *guard) and(other *guard) *guard {
	if g == nil || other == nil {
		return cmp.Or(g, other)
	}
	both := *g
	both.also = g.also.and(other)
	both.scopes = slices.Clone(g.scopes)
	for _, scope := range other.scopes {
		both.scopes = appendNew(both.scopes, scope)
	}
	return &both
}

// ScopesKey is where a refusal has the scopes that would lift it.
const ScopesKey = "requiredScopes"

// Scopes are those that allow rules look for by name.
type Scopes struct {
	// Granting can make some rule allow a caller, and denying can make some rule refuse one.
	Granting, denying []string
}

// Advertised gives the scopes that every client may as well ask for: those that never cost it a route.
func (s Scopes) Advertised() []string {
	return slices.DeleteFunc(slices.Clone(s.Granting), func(scope string) bool { return slices.Contains(s.denying, scope) })
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (c *compiler) guard(node *node.Node) *guard {
	if node == nil {
		return nil
	}
	g := &guard{source: node.Text}
	n := c.callerNames(&g.reads)
	n.bind("request", messageShape())
	n.hide("params", "allow can't read params, since it also decides what is listed; use a step with if and fail")
	n.hide("client", "allow can't read client, which is only what a client says of itself; use caller")
	g.rule = n.condition(node)
	all := &c.plan.Scopes
	for _, m := range g.rule.Memberships() {
		if !slices.Equal(m.List, []string{"caller", "scopes"}) {
			continue
		}
		if m.Helps {
			g.scopes, all.Granting = appendNew(g.scopes, m.Item), appendNew(all.Granting, m.Item)
		}
		if m.Harms {
			all.denying = appendNew(all.denying, m.Item)
		}
	}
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
	return allowed && err == nil && t.allows(ctx, g.also, req)
}

// checkAllowed gives the error for a caller who may not use a route, or nil.
func (t *Table) checkAllowed(ctx context.Context, route *Route, req *Request, name string) *protocol.Error {
	if t.allows(ctx, route.guard, req) {
		return nil
	}
	refusal := protocol.Errorf(protocol.CodeForbidden, "The caller %s is not allowed to use %.200s", req.Caller.Name(), name)
	if scopes := t.sufficient(ctx, route.guard, req); scopes != nil {
		refusal.Message += "; that needs the scope " + strings.Join(scopes, " and ")
		return refusal.WithData(map[string]any{ScopesKey: protocol.Items(scopes)})
	}
	return refusal
}

// sufficient gives few scopes with which a refused caller would be allowed, or nil if scopes are not what it lacks.
func (t *Table) sufficient(ctx context.Context, g *guard, req *Request) []string {
	passes := func(more []string) bool {
		trial := *req
		trial.Caller.Scopes = slices.Concat(req.Caller.Scopes, more)
		return t.allows(ctx, g, &trial)
	}
	if len(g.scopes) == 0 || !passes(g.scopes) {
		return nil
	}
	needed := g.scopes
	for i := len(needed) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(needed), i, i+1); passes(fewer) {
			needed = fewer
		}
	}
	return needed
}
