package routes

import (
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/steps/httpstep"
)

// flow gives the flow that a step calls, and compiles it if nothing has called it yet. It gives nil after a problem.
func (c *compiler) flow(name string, at node.Pos) *compile.Flow {
	if flow := c.flows[name]; flow != nil {
		return flow
	}
	i := slices.IndexFunc(c.Config.Flows, func(e config.Entry[*config.Flow]) bool { return e.Key == name })
	if i < 0 {
		c.Unknown(at, "flow", name, c.Config.Flows.Keys(), "declare it under flows; or, for a route, write call: {tool: NAME} or call: {method: NAME}")
		return nil
	}
	if start := slices.Index(c.openFlows, name); start >= 0 {
		c.Hint(at, "flows call each other in a cycle: "+strings.Join(append(slices.Clone(c.openFlows[start:]), name), " → "), "to do something again, use repeat or each")
		return nil
	}
	// Problems name the route that led here and the last flow on the way, however long the chain is.
	caller := c.Subject
	if flow, origin, called := strings.Cut(caller, ", called by "); called {
		origin, _, _ = strings.Cut(origin, " through flow ")
		caller = origin + " through " + flow
	}
	c.Aside(func() { c.compileFlow(c.Config.Flows[i], caller) })
	return c.flows[name]
}

// unusedFlows compiles those that nothing calls, since tests may.
func (c *compiler) unusedFlows() {
	for _, e := range c.Config.Flows {
		if c.flows[e.Key] == nil {
			c.compileFlow(e, "")
		}
	}
}

// compileFlow compiles a flow as a route that no client can find. Caller says what led to it, or is empty.
func (c *compiler) compileFlow(e config.Entry[*config.Flow], caller string) {
	c.openFlows = append(c.openFlows, e.Key)
	defer func() { c.openFlows = c.openFlows[:len(c.openFlows)-1] }()
	c.Begin(e.Value.Pack, protocol.Flow, e.Key)
	if caller != "" {
		c.Subject += ", called by " + caller
	}
	decl := httpstep.Inherit(c.Compiler, protocol.Flow, e.Value.Route())
	route := &Route{Route: compile.Route{Kind: protocol.Flow, Name: e.Key, Decl: decl}, pack: decl.Pack}
	c.schemas(route, e.Pos)
	route.body = c.NewBlock(&route.Route).WholeBody(&decl.Body, e.Pos)
	route.mock = c.mock(route, e.Pos)
	route.hash = c.hash(route)
	c.plan.flows = append(c.plan.flows, route)
	c.flows[e.Key] = &compile.Flow{
		Params: route.Params, Result: route.Result, Body: route.body, Hash: route.hash, BlankMock: route.mock != nil && route.mock.blank,
		Live: route.bind().endpoint, Mock: route.withMocks(Mocks{"*"}).bind().endpoint,
	}
}

// checkRouteCalls reports the call steps that name a route which can't exist.
func (c *compiler) checkRouteCalls() {
	declared := map[routeKey]bool{}
	for _, route := range c.plan.Routes {
		declared[routeKey{route.Kind, route.Name}] = true
	}
	for _, call := range c.RouteCalls {
		exists := func(name string) bool {
			return declared[routeKey{call.Kind, name}] || c.plan.mayExpose(name, call.Kind) != ""
		}
		if c.Config.Broken || exists(call.Name) || exists(call.Prefix+call.Name) {
			continue
		}
		var names []string
		for _, route := range c.plan.Routes {
			if route.Kind == call.Kind {
				names = append(names, route.Name)
			}
		}
		call.Reporter.Unknown(call.Pos, string(call.Kind), call.Name, names, "declare or expose it; what a route of yours stands in front of is not exposed")
		c.Problems = append(c.Problems, call.Reporter.Problems...)
	}
}

// router is a table as its call steps see it.
type router struct{ table *Table }

func (r router) Find(kind protocol.Kind, name string) *engine.Endpoint {
	if route := r.table.named(kind, name); route != nil {
		return route.endpoint
	}
	return nil
}

func (r router) HelperName(usual string) string { return r.table.helperNames[usual] }
