package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Allow refuses the callers that a guard does not allow.
func Allow(g *Guard) Middleware {
	if g == nil {
		return nil
	}
	return gate(func(ctx context.Context, inv *engine.Invocation) error {
		if refusal := g.Check(ctx, inv.Env, inv.Request, inv.Name); refusal != nil {
			return &engine.Failure{Public: refusal}
		}
		return nil
	})
}

// Guard says who may call, list, complete and subscribe to a route. A nil one allows everyone.
type Guard struct {
	// rules must all allow the caller. The guards of many routes may share one.
	rules []*allowRule
	// Source is the rules as they were written.
	Source string
	// scopes are those that can make a rule allow a caller.
	scopes []string
}

type allowRule struct {
	condition *template.Template
	reads     template.Reads
}

// And gives the guard that allows whom both do.
func (g *Guard) And(other *Guard) *Guard {
	if g == nil || other == nil {
		return cmp.Or(g, other)
	}
	both := &Guard{rules: slices.Concat(g.rules, other.rules), Source: "(" + g.Source + ") && (" + other.Source + ")", scopes: slices.Clone(g.scopes)}
	for _, scope := range other.scopes {
		both.scopes = appendNew(both.scopes, scope)
	}
	return both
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

// CompileGuard compiles an allow rule, and adds the scopes that it names to all. It gives nil if none is written.
func CompileGuard(c *template.Compiler, written *node.Node, all *Scopes) *Guard {
	if written == nil {
		return nil
	}
	rule := new(allowRule)
	g := &Guard{rules: []*allowRule{rule}, Source: written.Text}
	n := c.CallerNames(&rule.reads)
	n.Bind("request", template.MessageShape())
	n.Hide("params", "allow can't read params, since it also decides what is listed; use a step with if and fail")
	n.Hide("client", "allow can't read client, which is only what a client says of itself; use caller")
	rule.condition = n.Condition(written)
	for _, m := range rule.condition.Memberships() {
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

// Allows evaluates the rules. One that fails refuses.
func (g *Guard) Allows(ctx context.Context, env *engine.Env, req *engine.Request) bool {
	return g.all(func(rule *allowRule) bool { return rule.allows(ctx, env, req) })
}

// Verdicts gives Allows for one request and any number of guards. It evaluates each rule once.
func Verdicts(ctx context.Context, env *engine.Env, req *engine.Request) func(*Guard) bool {
	verdicts := map[*allowRule]bool{}
	allows := func(rule *allowRule) bool {
		allowed, known := verdicts[rule]
		if !known {
			allowed = rule.allows(ctx, env, req)
			verdicts[rule] = allowed
		}
		return allowed
	}
	return func(g *Guard) bool { return g.all(allows) }
}

func (g *Guard) all(allows func(*allowRule) bool) bool {
	return g == nil || !slices.ContainsFunc(g.rules, func(rule *allowRule) bool { return !allows(rule) })
}

func (r *allowRule) allows(ctx context.Context, env *engine.Env, req *engine.Request) bool {
	bounded, cancel := env.Clock.WithTimeout(ctx, engine.DefaultTimeout)
	defer cancel()
	scope := expr.NewScope(bounded)
	defer scope.Release()
	(&engine.Invocation{Env: env, Request: req}).BindNames(scope, &r.reads)
	allowed, err := r.condition.Holds(scope)
	if err != nil {
		env.Logger.Warn("an allow rule failed, and so refused", zap.String("caller", req.Caller.Name()), zap.Error(err))
	}
	return allowed && err == nil
}

// Check gives the error for a caller who may not use a route, or nil.
func (g *Guard) Check(ctx context.Context, env *engine.Env, req *engine.Request, name string) *protocol.Error {
	if g.Allows(ctx, env, req) {
		return nil
	}
	refusal := protocol.Errorf(protocol.CodeForbidden, "The caller %s is not allowed to use %.200s", req.Caller.Name(), name)
	if scopes := g.missingScopes(ctx, env, req); scopes != nil {
		refusal.Message += "; that needs the scope " + strings.Join(scopes, " and ")
		return refusal.WithData(map[string]any{ScopesKey: protocol.Items(scopes)})
	}
	return refusal
}

// missingScopes gives few scopes with which a refused caller would be allowed, or nil if scopes are not what it lacks.
func (g *Guard) missingScopes(ctx context.Context, env *engine.Env, req *engine.Request) []string {
	passes := func(more []string) bool {
		wider := *req
		wider.Caller.Scopes = slices.Concat(req.Caller.Scopes, more)
		return g.Allows(ctx, env, &wider)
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
