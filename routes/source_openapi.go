package routes

import (
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/steps/httpstep"
	"mcpproxy/routes/uri"
	"mcpproxy/upstream"
)

// operations compiles the OpenAPI operations that upstreams expose, less those that declared routes hide. MockOnly has
// the tools that have only a mock, each of which becomes the mock of the operation of its name, or else a route.
func (c *compiler) operations(mockOnly config.Map[*config.Route]) {
	hidden, declared := hiddenBy(c.plan.Routes, c.readOnlyOperation), map[string]bool{}
	for _, route := range c.plan.Routes {
		declared[route.Name] = declared[route.Name] || route.Kind == protocol.Tool
	}
	for _, e := range c.plan.exposures {
		if e.Decl.Type != "http" {
			continue
		}
		c.Begin(e.Decl.Pack, "upstream", e.Name)
		if !e.Decl.Has("openapi") {
			c.Hint(e.Decl.KeyAt("expose"), "an http upstream has nothing to expose without an OpenAPI document", "add openapi: FILE, or write a route for each call")
		}
		if e.Decl.API == nil {
			continue
		}
		c.checkPatterns(e.Decl.API, e.Expose)
		var chosen []*config.Operation
		withheld := map[string][]compile.OperationPath{} // by method
		for _, op := range e.Decl.API.Operations {
			if !op.MatchesAny(e.Expose.Tools) || op.MatchesAny(e.Expose.Exclude) || hidden[e.Target(protocol.Tool, op.Name)] || declared[e.Expose.Prefix+op.Name] {
				withheld[op.Method] = append(withheld[op.Method], compile.OperationPath{Name: op.Name, Path: uri.OperationPattern(op.Path)})
			} else {
				chosen = append(chosen, op)
			}
		}
		for _, op := range chosen {
			known := compile.Route{Kind: protocol.Tool, Name: e.Expose.Prefix + op.Name, Operation: op, Withheld: spelledBy(op, withheld[op.Method])}
			if i := slices.Index(mockOnly.Keys(), known.Name); i >= 0 {
				c.exposeWithMock(e, known, mockOnly[i])
				mockOnly = slices.Delete(mockOnly, i, i+1)
			} else {
				c.exposeOperation(e, known, len(chosen))
			}
		}
	}
	for _, e := range mockOnly {
		c.route(protocol.Tool, e)
	}
	c.checkBypasses(hidden, declared)
}

// readOnlyOperation reports whether a target is an OpenAPI operation whose method changes nothing.
func (c *compiler) readOnlyOperation(to backend.Target) bool {
	b := c.Backends.Find(to.Upstream)
	if b == nil || b.Decl.API == nil {
		return false
	}
	op := b.Decl.API.Find(to.Name)
	return op != nil && upstream.Reads(op.Method)
}

// checkPatterns reports a pattern that fits nothing. In exclude that is an error, since a slip would leave an operation open.
func (c *compiler) checkPatterns(api *config.API, expose *config.Expose) {
	for _, key := range []string{"methods", "extensions", "prompts", "resources"} {
		if expose.Has(key) {
			c.Hint(expose.KeyAt(key), "an OpenAPI document has no "+key+" to expose", "list its operations under tools")
		}
	}
	for i, pattern := range slices.Concat(expose.Tools, expose.Exclude) {
		if slices.ContainsFunc(api.Operations, func(op *config.Operation) bool { return op.MatchesAny([]string{pattern}) }) {
			continue
		}
		const hint = "patterns match names without the prefix, tag:NAME or http:METHOD"
		if message := fmt.Sprintf("%q matches no operation", pattern); i < len(expose.Tools) {
			c.Warn(expose.At("tools"), message, hint)
		} else {
			c.Hint(expose.At("exclude"), message, "correct it, or take it out of exclude; "+hint)
		}
	}
}

// spelledBy gives those of some operations that a path value of op could spell, as "search" does in /users/{name}.
func spelledBy(op *config.Operation, others []compile.OperationPath) (found []compile.OperationPath) {
	own := uri.OperationPattern(op.Path)
	for _, other := range others {
		if own.Covers(other.Path) && !other.Path.Covers(own) {
			found = append(found, other)
		}
	}
	return found
}

// exposeOperation turns errors into warnings, so that one bad operation costs none of the others.
func (c *compiler) exposeOperation(e *exposedUpstream, known compile.Route, peers int) {
	problems, routes := len(c.Problems), len(c.plan.Routes)
	c.About(protocol.Tool, known.Name)
	if known.Decl = httpstep.OperationRoute(c.Compiler, known.Operation, peers); known.Decl != nil {
		known.Decl.Timeout, known.Decl.Pack = max(engine.DefaultTimeout, e.Decl.Timeout), e.Decl.Pack
		route := c.add(known, known.Operation.Pos)
		route.ExposedBy, route.guard = e.Name, e.guard
	}
	if found := c.Problems[problems:]; found.HasErrors() {
		c.plan.Routes = c.plan.Routes[:routes]
		for i, p := range found {
			if !p.Warning {
				found[i].Warning, found[i].Message = true, p.Message+"; the operation is left out"
			}
		}
	}
}

// mocksOperation reports whether a tool has only a mock, and the name under which an upstream may expose an operation.
func (c *compiler) mocksOperation(tool config.Entry[*config.Route]) bool {
	return tool.Value.Mock != nil && !tool.Value.Acts() && slices.ContainsFunc(c.plan.exposures, func(e *exposedUpstream) bool {
		return e.Decl.API != nil && slices.ContainsFunc(e.Decl.API.Operations, func(op *config.Operation) bool { return e.Expose.Prefix+op.Name == tool.Key })
	})
}

// exposeWithMock exposes an operation through the tool of its name that has only a mock. The tool's own keys apply too.
func (c *compiler) exposeWithMock(e *exposedUpstream, known compile.Route, tool config.Entry[*config.Route]) {
	decl := *tool.Value
	decl.HTTP = &config.HTTPStep{Origin: decl.Mock.Origin, Upstream: e.Name, Operation: known.Operation.Name}
	if !decl.Has("timeout") {
		decl.Timeout = max(engine.DefaultTimeout, e.Decl.Timeout)
	}
	known.Decl = &decl
	route := c.add(known, tool.Pos)
	route.ExposedBy, route.guard = e.Name, route.guard.And(e.guard)
}

// operations is the source of the tools that an http upstream exposes.
func (b *binding) operations(e *exposedUpstream) (listings []Listing) {
	for _, route := range b.Routes {
		if route.ExposedBy == e.Name {
			listings = append(listings, Listing{route.withMocks(b.mocks), route.entry(nil).Raw()})
		}
	}
	return listings
}
