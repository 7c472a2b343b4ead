package routes

import (
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

// exposeOperations compiles the operations that upstreams expose, less those that declared routes hide.
func (c *compiler) exposeOperations() {
	covered, declared := map[target]bool{}, map[string]bool{}
	for _, route := range c.plan.Routes {
		if route.body != nil && route.body.front != nil {
			covered[*route.body.front] = true
		}
		declared[route.Name] = declared[route.Name] || route.Kind == Tool
	}
	for _, s := range c.plan.services {
		expose := s.decl.Expose
		if expose == nil || s.decl.Type != "http" {
			continue
		}
		c.subject = fmt.Sprintf("upstream %q", s.name)
		if !s.decl.Has("openapi") {
			c.hint(s.decl.KeyAt("expose"), "an http upstream has nothing to expose without an OpenAPI document", "add openapi: FILE, or write a route for each call")
		}
		if s.decl.API == nil {
			continue
		}
		c.checkPatterns(s.decl.API, expose)
		chosen := slices.DeleteFunc(slices.Clone(s.decl.API.Operations), func(op *config.Operation) bool {
			return !chooses(expose.Tools, op) || chooses(expose.Exclude, op) || covered[target{s.name, Tool, op.Name}] || declared[expose.Prefix+op.Name]
		})
		for _, op := range chosen {
			c.exposeOperation(s, op, len(chosen))
		}
	}
	c.checkBypasses(covered, declared)
}

// chooses reports whether a pattern fits an operation's name, its operationId or, as tag:NAME, one of its tags.
func chooses(patterns []string, op *config.Operation) bool {
	return protocol.MatchAny(patterns, op.Name) || op.ID != "" && protocol.MatchAny(patterns, op.ID) ||
		slices.ContainsFunc(patterns, func(pattern string) bool {
			return len(pattern) > 4 && pattern[:4] == "tag:" && slices.ContainsFunc(op.Tags, func(tag string) bool { return protocol.Match(pattern[4:], tag) })
		})
}

// checkPatterns warns of a pattern that fits nothing: a misspelt exclude would leave an operation open.
func (c *compiler) checkPatterns(api *config.API, expose *config.Expose) {
	for _, key := range []string{"methods", "extensions", "prompts", "resources"} {
		if expose.Has(key) {
			c.hint(expose.KeyAt(key), "an OpenAPI document has no "+key+" to expose", "list its operations under tools")
		}
	}
	for i, pattern := range slices.Concat(expose.Tools, expose.Exclude) {
		if slices.ContainsFunc(api.Operations, func(op *config.Operation) bool { return chooses([]string{pattern}, op) }) {
			continue
		}
		at := expose.At("tools")
		if i >= len(expose.Tools) {
			at = expose.At("exclude")
		}
		c.report(config.Problem{Pos: at, Warning: true, Message: fmt.Sprintf("%q matches no operation", pattern), Hint: "patterns match names without the prefix, or tag:NAME"})
	}
}

// exposeOperation turns errors into warnings, so that one bad operation costs none of the others.
func (c *compiler) exposeOperation(s *service, op *config.Operation, peers int) {
	name := s.decl.Expose.Prefix + op.Name
	problems, routes := len(c.problems), len(c.plan.Routes)
	c.about(Tool, name)
	if decl := c.operationRoute(op, peers); decl != nil {
		decl.Timeout = max(defaultTimeout, s.decl.Timeout)
		c.exposing = op
		defer func() { c.exposing = nil }()
		route := c.route(Tool, config.Entry[*config.Route]{Key: name, Pos: op.Pos, Value: decl})
		route.ExposedBy, route.Operation, route.guard = s.name, op, s.guard
	}
	if found := c.problems[problems:]; found.HasErrors() {
		c.plan.Routes = c.plan.Routes[:routes]
		for i, p := range found {
			if !p.Warning {
				found[i].Warning, found[i].Message = true, p.Message+"; the operation is left out"
			}
		}
	}
}

// addOperations adds the tools that an http upstream exposes.
func (t *Table) addOperations(s *service) {
	for _, route := range t.Routes {
		if route.ExposedBy == s.name {
			t.addExposed(route.under(t.deps.Mocks), route.entry(nil))
		}
	}
}
