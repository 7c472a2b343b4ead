package routes

import (
	"cmp"
	"context"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
)

// Route is one thing that a client can call. It is never changed once it is in a Plan or a Table.
type Route struct {
	compile.Route
	// ExposedBy names the upstream that exposes it, or is empty.
	ExposedBy string
	// Mocked means that this is the route as --mock serves it.
	Mocked bool

	// body is nil for a route that exists only as a mock, and mock for one that is the same when it is mocked.
	body *compile.Body
	mock *mockBody
	// method is the name of the method that a tool was made from by as_tool.
	method string
	guard  *policy.Guard
	// hash changes when anything that decides its answers does.
	hash       string
	completers map[string]*Route

	// callee and handler are set by bind.
	callee  engine.Callee
	handler policy.Handler
	// listed is its entry in one of a table's lists, or nil.
	listed protocol.Raw
}

// bind gives the route ready to serve, behind a chain of just the middleware that it needs.
func (rt Route) bind() *Route {
	rt.callee = engine.Callee{
		Kind: rt.Kind, Name: rt.Name, Hash: rt.hash, Timeout: rt.Timeout, Mocked: rt.Mocked, Templated: rt.IsTemplate(), Format: rt.Format(rt.Kind).Of,
	}
	decl := cmp.Or(rt.Decl, &config.Route{})
	cache := decl.Cache
	if rt.Mocked {
		cache = 0
	}
	rt.handler = policy.Chain(answer(rt.body, rt.Kind),
		policy.Allow(rt.guard),
		policy.Requires(decl.Requires, rt.body.Needs),
		policy.RateLimit(decl.RateLimit, rt.rateCounter()),
		policy.Params(rt.Params, rt.body.Reads.Params),
		policy.Resume(rt.Kind),
		policy.Cache(cache, rt.body),
	)
	return &rt
}

// answer is the end of a route's chain.
func answer(body *compile.Body, kind protocol.Kind) policy.Handler {
	if constant, ok := body.Constant[kind]; ok {
		return func(context.Context, *engine.Invocation) (Result, error) { return constant, nil }
	}
	return func(ctx context.Context, inv *engine.Invocation) (Result, error) {
		return engine.Run(ctx, &body.Program, inv)
	}
}

// rateCounter names what the route's rate limit counts. A method and its tool are one route.
func (rt *Route) rateCounter() string {
	name := string(rt.Kind) + ":" + rt.Name
	if rt.method != "" {
		name = string(protocol.Method) + ":" + rt.method
	}
	if rt.Mocked {
		return "mock:" + name
	}
	return name
}

// IsTemplate reports whether a route is a resource with variables.
func (rt *Route) IsTemplate() bool { return rt.Template != nil }

// CallsUpstream reports whether a call of the route may reach an upstream.
func (rt *Route) CallsUpstream() bool { return len(rt.body.Backends) > 0 || rt.ExposedBy != "" }

// forwardsTo gives the thing of its own kind that the route passes calls on to, or nil. It inherits that one's entry.
func (rt *Route) forwardsTo() *backend.Target {
	if rt.body == nil || rt.body.Forward == nil || rt.body.Forward.Kind != rt.Kind {
		return nil
	}
	return rt.body.Forward
}
