package routes

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// checkBypasses warns where a route guards or pins a call that a client can also make by itself.
// Covered has what routes stand in front of, and declared the names of the declared tools.
func (c *compiler) checkBypasses(covered map[target]bool, declared map[string]bool) {
	seen := map[*body]bool{}
	for _, route := range c.plan.Routes {
		if route.ExposedBy != "" || route.body == nil || seen[route.body] {
			continue
		}
		seen[route.body] = true
		c.about(route.Kind, route.Name)
		for i, t := range route.body.targets {
			s := c.plan.service(t.upstream)
			if covered[t] || slices.Index(route.body.targets, t) < i || !c.exposesTool(s, t) || declared[s.decl.Expose.Prefix+t.name] {
				continue
			}
			key := "fixed"
			if !slices.Contains(route.body.pins, t) {
				if key = "allow"; route.Decl.Allow == nil || s.decl.Expose.Allow != nil {
					continue
				}
			}
			c.report(config.Problem{
				Pos: route.Decl.Pos(), Warning: true, Hint: "add it to the upstream's expose.exclude",
				Message: fmt.Sprintf("upstream %q also exposes %q, so a caller can get round %s", s.name, t.name, key),
			})
		}
	}
}

func (c *compiler) exposesTool(s *service, t target) bool {
	if s == nil || s.decl.Expose == nil || t.kind != Tool {
		return false
	}
	if s.decl.Type == "mcp" {
		return protocol.MatchAny(s.decl.Expose.Tools, t.name) && !protocol.MatchAny(s.decl.Expose.Exclude, t.name)
	}
	return slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.ExposedBy == s.name && route.Operation.Name == t.name })
}

// checkOffered warns where a route calls a tool, or pins an argument, that is not in its upstream's catalogue.
func (t *Table) checkOffered(route *Route, live *body, catalogs map[string]*upstream.Catalog) {
	for _, to := range live.targets {
		if to.kind != Tool || catalogs[to.upstream] == nil {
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
