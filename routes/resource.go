package routes

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/uri"
)

// resource finds the route for a URI, and the variables that it has there. What is declared comes before what is exposed.
func (t *Table) resource(address string) (*Route, map[string]any) {
	if route, variables := t.index.declaredResource(address); route != nil {
		return route, variables
	}
	route := t.resources.find(t.index, address)
	if route != nil && !route.Mocked && protocol.MatchAny(t.mocks, address) {
		route = mockExposed(route, nil).bind()
	}
	return route, map[string]any{}
}

func resourceNotFound(address string) *protocol.Error {
	if len(address) > uri.MaxBytes {
		return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: uri: must be at most %d bytes", uri.MaxBytes)
	}
	return protocol.Errorf(protocol.CodeResourceNotFound, "Resource not found: %.200s", address).WithData(map[string]any{"uri": address})
}

// NeedURI gives the uri param of a request that must have one.
func NeedURI(req *Request) (string, *protocol.Error) {
	if address := req.Params.Text("uri"); address != "" {
		return address, nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: uri: expected a string", req.Method)
}

func (t *Table) readResource(ctx context.Context, req *Request) (Result, *protocol.Error) {
	address, problem := NeedURI(req)
	if problem != nil {
		return Result{}, problem
	}
	route, variables := t.resource(address)
	if route == nil {
		problem = resourceNotFound(address)
	}
	return t.observed(ctx, route, req, address, engine.Input{Value: variables, Changed: true}, problem)
}
