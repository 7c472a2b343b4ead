package routes

import (
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// exposeOperations compiles the operations that upstreams expose, less those that declared routes hide.
func (c *compiler) exposeOperations() {
	covered, declared := map[target]bool{}, map[string]bool{}
	for _, route := range c.plan.Routes {
		for _, to := range route.hides(c.plan.readOnlyOperation) {
			covered[to] = true
		}
		declared[route.Name] = declared[route.Name] || route.Kind == protocol.Tool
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
		var chosen []*config.Operation
		withheld := withheldPaths{}
		for _, op := range s.decl.API.Operations {
			if !chooses(expose.Tools, op) || chooses(expose.Exclude, op) || covered[target{s.name, protocol.Tool, op.Name}] || declared[expose.Prefix+op.Name] {
				withheld[op.Method] = append(withheld[op.Method], operationPath{op.Name, patternOf(op.Path)})
			} else {
				chosen = append(chosen, op)
			}
		}
		for _, op := range chosen {
			c.withheld = withheld.within(op)
			c.exposeOperation(s, op, len(chosen))
		}
		c.withheld = nil
	}
	for _, e := range c.mockOnly {
		c.route(protocol.Tool, e)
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

// checkPatterns reports a pattern that fits nothing. In exclude that is an error, since a slip would leave an operation open.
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
		problem := node.Problem{Pos: expose.At("tools"), Warning: true, Message: fmt.Sprintf("%q matches no operation", pattern),
			Hint: "patterns match names without the prefix, or tag:NAME"}
		if i >= len(expose.Tools) {
			problem.Pos, problem.Warning, problem.Hint = expose.At("exclude"), false, "correct it, or take it out of exclude; "+problem.Hint
		}
		c.report(problem)
	}
}

// exposeOperation turns errors into warnings, so that one bad operation costs none of the others.
func (c *compiler) exposeOperation(s *service, op *config.Operation, peers int) {
	name := s.decl.Expose.Prefix + op.Name
	if i := slices.Index(c.mockOnly.Keys(), name); i >= 0 {
		c.exposeWithMock(s, op, c.mockOnly[i])
		c.mockOnly = slices.Delete(c.mockOnly, i, i+1)
		return
	}
	problems, routes := len(c.problems), len(c.plan.Routes)
	c.about(protocol.Tool, name)
	if decl := c.operationRoute(op, peers); decl != nil {
		decl.Timeout = max(defaultTimeout, s.decl.Timeout)
		c.exposing = op
		defer func() { c.exposing = nil }()
		route := c.route(protocol.Tool, config.Entry[*config.Route]{Key: name, Pos: op.Pos, Value: decl})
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

// mocksOperation reports whether a tool has only a mock, and the name under which an upstream may expose an operation.
func (c *compiler) mocksOperation(e config.Entry[*config.Route]) bool {
	return e.Value.Mock != nil && !hasBody(&e.Value.Body) && slices.ContainsFunc(c.plan.services, func(s *service) bool {
		return s.decl.Expose != nil && s.decl.API != nil &&
			slices.ContainsFunc(s.decl.API.Operations, func(op *config.Operation) bool { return s.decl.Expose.Prefix+op.Name == e.Key })
	})
}

// exposeWithMock exposes an operation through the tool of its name that has only a mock. The tool's own keys apply too.
func (c *compiler) exposeWithMock(s *service, op *config.Operation, e config.Entry[*config.Route]) {
	decl := *e.Value
	decl.HTTP = &config.HTTPStep{Origin: decl.Mock.Origin, Upstream: s.name, Operation: op.Name}
	if !decl.Has("timeout") {
		decl.Timeout = max(defaultTimeout, s.decl.Timeout)
	}
	e.Value = &decl
	route := c.route(protocol.Tool, e)
	route.ExposedBy, route.Operation, route.guard = s.name, op, route.guard.and(s.guard)
}

// addOperations adds the tools that an http upstream exposes.
func (t *Table) addOperations(s *service) {
	for _, route := range t.Routes {
		if route.ExposedBy == s.name {
			t.addExposed(route.under(t.deps.Mocks), route.entry(nil))
		}
	}
}
