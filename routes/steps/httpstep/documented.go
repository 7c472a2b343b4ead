package httpstep

import (
	"math/rand/v2"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/mockapi"
)

// DocumentedExample makes up the result of a route that responds with an operation's reply. It is nil for any other route.
func DocumentedExample(cfg *config.Config, route *compile.Route) engine.Sampler {
	if route.Decl.HTTP == nil || route.Decl.Respond != nil || route.Decl.Call != nil {
		return nil
	}
	op := operationOf(cfg, route, route.Decl.HTTP)
	if op == nil {
		return nil
	}
	response := sync.OnceValue(func() *mockapi.Response { return mockapi.NewResponse(op.Response()) })
	return func(rng *rand.Rand) (protocol.Raw, error) {
		raw, err := response().Example(rng)
		if raw == nil {
			raw = protocol.Raw("{}")
		}
		return raw, err
	}
}

// operationOf gives the OpenAPI operation that a step calls, or that it was made from, or nil.
func operationOf(cfg *config.Config, route *compile.Route, decl *config.HTTPStep) *config.Operation {
	if service, _ := cfg.Upstreams.Get(decl.Upstream); decl.Operation != "" && service != nil && service.API != nil {
		return service.API.Find(decl.Operation)
	}
	return route.Operation
}
