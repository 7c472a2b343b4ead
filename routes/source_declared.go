package routes

import (
	"cmp"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/steps/httpstep"
	"mcpproxy/routes/uri"
)

// declared compiles the config's own routes. It leaves out, and gives, the tools that have only a mock and the name of
// an operation, until it is known which are exposed.
func (c *compiler) declared() (mockOnly config.Map[*config.Route]) {
	tools := map[string]node.Pos{}
	for _, e := range c.Config.Tools {
		tools[e.Key] = e.Pos
	}
	for _, e := range c.Config.Methods {
		tool := *c.route(protocol.Method, e)
		if name := e.Value.AsTool; name != "" {
			at := e.Value.At("as_tool")
			c.Check(at, protocol.CheckToolName(name))
			if first, taken := tools[name]; taken {
				c.Errorf(at, "there is already a tool %q, at %s", name, first)
			}
			tools[name] = at
			tool.Kind, tool.Name, tool.method = protocol.Tool, name, e.Key
			c.plan.Routes = append(c.plan.Routes, &tool)
		}
	}
	for _, e := range c.Config.Tools {
		if c.mocksOperation(e) {
			mockOnly = append(mockOnly, e)
		} else {
			c.route(protocol.Tool, e)
		}
	}
	for _, e := range c.Config.Prompts {
		c.route(protocol.Prompt, e)
	}
	for _, e := range c.Config.Resources {
		c.route(protocol.Resource, e)
	}
	for _, e := range c.Config.Notifications {
		c.route(protocol.Notification, e)
	}
	c.triggers()
	return mockOnly
}

// route compiles a declared route, and adds it to the plan.
func (c *compiler) route(kind protocol.Kind, e config.Entry[*config.Route]) *Route {
	return c.add(compile.Route{Kind: kind, Name: e.Key, Decl: e.Value}, e.Pos)
}

// add compiles a route of which only the kind, name, declaration and operation are known, and adds it to the plan.
func (c *compiler) add(known compile.Route, at node.Pos) *Route {
	c.Begin(known.Decl.Pack, known.Kind, known.Name)
	route, kind, decl := &Route{Route: known, pack: known.Decl.Pack}, known.Kind, httpstep.Inherit(c.Compiler, known.Kind, known.Decl)
	route.Decl, route.Timeout = decl, cmp.Or(decl.Timeout, engine.DefaultTimeout)
	route.recorded = c.Config.Recording > 0 && decl.Replay != nil
	c.Subject = ""
	// A recording keeps the odd names that a real server used, short of the protocol's own.
	if c.Config.Recording == 0 || kind == protocol.Notification || kind == protocol.Method && protocol.Reserved(route.Name) {
		c.Check(at, checkName(kind, route.Name, decl.Extension))
	}
	c.About(kind, route.Name)
	c.checkKeys(route)
	route.guard = policy.CompileGuard(c.Templates, decl.Allow, &c.plan.Scopes)
	c.schemas(route, at)
	c.listEntries(route)
	if decl.Acts() || decl.Mock == nil || kind == protocol.Notification {
		route.body = c.NewBlock(&route.Route).WholeBody(&decl.Body, at)
		c.checkCache(route)
	}
	route.mock, route.own = c.mock(route, at), rules.Own(c.Compiler, &route.Route)
	c.checkTask(route)
	if decl.ReplayFallback != "" && !route.Replays && !decl.Broken {
		c.Hint(decl.KeyAt("replay_fallback"), "replay_fallback does nothing, since the route has no replay", "remove it, or add replay")
	}
	route.completers, route.hash = c.completers(route), c.hash(route)
	c.plan.Routes = append(c.plan.Routes, route)
	return route
}

// schemas compiles what describes a route's params and result.
func (c *compiler) schemas(route *Route, at node.Pos) {
	decl := route.Decl
	if route.Kind == protocol.Notification {
		route.Params = c.Notifications[route.Name]
	} else {
		route.Params, route.Result = c.Params(decl.Params), c.Schema(decl.Result)
	}
	if route.Kind == protocol.Resource && !route.listedAsURI() {
		route.Template, _ = uri.Parse(route.Name) // checkName has reported it
		c.checkVariables(route, at)
	}
	if route.Params != nil && (route.Kind == protocol.Tool || decl.AsTool != "") {
		_, err := protocol.FindMirrors(route.Params.Published())
		c.Check(decl.At("params"), err)
	}
	if route.Result != nil {
		route.Example = example.New(route.Result).JSON
	} else {
		route.Example = httpstep.DocumentedExample(c.Config, &route.Route)
	}
}

// hash names one version of a route, once all of its templates are compiled.
func (c *compiler) hash(route *Route) string {
	parts := append(cmp.Or(route.body, &compile.Body{}).Dependencies(), route.own.Dependencies()...)
	for _, s := range []*schema.Schema{route.Params, route.Result} {
		if s != nil {
			parts = append(parts, s.Published())
		}
	}
	return c.Templates.Hash(route.Decl.Node, parts...)
}

// declared is the source of the config's own routes.
func (b *binding) declared() (listings []Listing) {
	for _, route := range b.Routes {
		if route.body == nil {
			route = b.withExposedBody(route)
		}
		served := route.withMocks(b.mocks)
		if route.ExposedBy != "" || served == nil {
			continue
		}
		// A mock is checked and listed as its live body is.
		var inherited protocol.Object
		if to := route.forwardsTo(); to != nil {
			inherited = unpinned(b.offered[*to], route.body.Fixed.Keys())
		}
		b.checkOffered(route)
		listings = append(listings, Listing{b.refuseIfMispinned(served), route.entry(inherited).Raw()})
	}
	return listings
}
