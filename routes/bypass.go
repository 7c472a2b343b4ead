package routes

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// checkBypasses warns where a route guards or pins a read-only call that a client can also make by itself.
// Covered has what routes hide, and declared the names of the declared tools.
func (c *compiler) checkBypasses(covered map[target]bool, declared map[string]bool) {
	seen := map[*body]bool{}
	for _, route := range c.plan.Routes {
		if route.ExposedBy != "" || route.body == nil || seen[route.body] {
			continue
		}
		seen[route.body] = true
		c.about(route.Kind, route.Name)
		c.checkBlindWrites(route)
		called := slices.Concat(route.body.targets, route.body.spelledOut)
		for i, t := range called {
			s := c.plan.service(t.upstream)
			if covered[t] || slices.Index(called, t) < i || !c.exposesTool(s, t) || declared[s.decl.Expose.Prefix+t.name] {
				continue
			}
			key := route.bypassedKey(t, s)
			if key == "" {
				continue
			}
			c.report(node.Problem{
				Pos: route.Decl.Pos(), Warning: true, Hint: "add it to the upstream's expose.exclude",
				Message: fmt.Sprintf("upstream %q also exposes %q, so a caller can get round %s", s.name, t.name, key),
			})
		}
	}
}

// checkBlindWrites warns where a guarded route writes to a link, which may be that of an exposed operation.
func (c *compiler) checkBlindWrites(route *Route) {
	for _, step := range route.body.blindWrites {
		exposed := slices.ContainsFunc(c.plan.Routes, func(other *Route) bool {
			return other.ExposedBy == step.service.name && other.Operation.Method == step.method
		})
		if exposed && route.guarded() {
			c.report(node.Problem{
				Pos: step.decl.Pos(), Warning: true, Hint: "call it with operation, which hides it; or add it to the upstream's expose.exclude",
				Message: fmt.Sprintf("upstream %q exposes %s operations, and which of them this link leads to is unknown, so none is hidden", step.service.name, step.method),
			})
		}
	}
}

// bypassedKey names what a client would get round by calling an exposed thing in place of the route, or gives "".
func (rt *Route) bypassedKey(t target, s *service) string {
	switch {
	case slices.Contains(rt.body.pins, t):
		return "fixed"
	case rt.Decl.Allow != nil && s.decl.Expose.Allow == nil:
		return "allow"
	}
	return ""
}

func (c *compiler) exposesTool(s *service, t target) bool {
	if s == nil || s.decl.Expose == nil || t.kind != protocol.Tool {
		return false
	}
	return slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.ExposedBy == s.name && route.Operation.Name == t.name })
}

// checkOffered warns where a route calls a tool, or pins an argument, that is not in its upstream's catalogue.
// It is also checkBypasses for MCP upstreams, of whose tools only the catalogue says which are read-only.
func (t *Table) checkOffered(route *Route, live *body, catalogs map[string]*upstream.Catalog) {
	for _, to := range live.targets {
		if to.kind != protocol.Tool || catalogs[to.upstream] == nil {
			continue
		}
		warn := func(message, argument string, more ...zap.Field) {
			if _, said := t.warned.LoadOrStore([4]string{route.Name, to.upstream, to.name, argument}, true); !said {
				t.deps.Logger.Warn(message, append(more, zap.String("route", route.Name), zap.String("upstream", to.upstream), zap.String("tool", to.name))...)
			}
		}
		tool := t.offered[to]
		if tool == nil {
			warn("a route calls a tool that its upstream does not list", "")
		}
		if s := t.service(to.upstream); tool != nil && s.decl.Expose != nil && t.exposes(s, s.decl.Expose.Tools, protocol.Tool, to.name) && route.bypassedKey(to, s) != "" {
			warn("a read-only tool that a route guards is also exposed; add it to the upstream's expose.exclude", "exposed")
		}
		arguments := tool.Object("inputSchema").Object("properties")
		if live.fixed == nil || *live.forward != to || arguments == nil {
			continue
		}
		for _, name := range live.fixed.Order().Keys {
			if arguments.Get(name) == nil {
				warn("a route pins an argument that the tool does not list", name, zap.String("argument", name), zap.Strings("arguments", arguments.Order().Keys))
			}
		}
	}
}

// refuseIfMispinned gives a route that refuses every call in place of one that pins a misspelt argument, which would leave the
// real one to the caller. Any other route comes back as it is.
func (t *Table) refuseIfMispinned(route *Route) *Route {
	if route.body.fixed == nil || route.Mocked {
		return route
	}
	listed := t.offered[*route.body.forward].Object("inputSchema").Object("properties")
	for _, pinned := range route.body.fixed.Order().Keys {
		meant := node.Nearest(pinned, listed.Filter(route.body.fixed.lacks).Order().Keys)
		if listed.Get(pinned) != nil || meant == "" {
			continue
		}
		refusing := *route
		refusing.body = &body{steps: []*step{{do: func(*run) (any, error) {
			return nil, failf(protocol.CodeInternal, "%s is not served: its fixed has %q, but the upstream's tool takes %q", route.Name, pinned, meant)
		}}}}
		return &refusing
	}
	return route
}
