package routes

import (
	"context"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// checkVariables holds a resource's params to the variables of its URI.
func (c *compiler) checkVariables(route *Route, at node.Pos) {
	if route.Params == nil {
		return
	}
	variables := route.Variables()
	fields, closed := route.Params.Fields()
	for _, f := range fields {
		if f.Required && !slices.Contains(variables, f.Name) {
			c.errorf(route.Decl.At("params"), "params requires %q, but the URI has no {%[1]s}", f.Name)
		}
	}
	for _, name := range variables {
		if closed && !slices.ContainsFunc(fields, func(f schema.Field) bool { return f.Name == name }) {
			c.errorf(at, "the URI has {%s}, but params does not name it", name)
		}
	}
}

// Variables gives the names in a resource template.
func (rt *Route) Variables() []string {
	if rt.pattern == nil {
		return nil
	}
	return rt.pattern.Varnames()
}

// resource finds the route for a URI, and the variables that it has there. What is declared comes before what is exposed.
func (t *Table) resource(uri string) (*Route, map[string]any) {
	if route, variables := t.declaredResource(uri); route != nil {
		return route, variables
	}
	if len(t.shelves) == 0 {
		return nil, nil
	}
	return t.exposedResource(uri), map[string]any{}
}

// declaredResource finds a URI's own route, or else the first template that it fits.
func (t *Table) declaredResource(uri string) (*Route, map[string]any) {
	if route := t.routes[routeKey{protocol.Resource, uri}]; route != nil && route.pattern == nil && route.ExposedBy == "" {
		return route, map[string]any{}
	}
	return t.templates.match(uri)
}

func resourceNotFound(uri string) *protocol.Error {
	if len(uri) > maxURIBytes {
		return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: uri: must be at most %d bytes", maxURIBytes)
	}
	return protocol.Errorf(protocol.CodeResourceNotFound, "Resource not found: %.200s", uri).WithData(map[string]any{"uri": uri})
}

// NeedURI gives the uri param of a request that must have one.
func NeedURI(req *Request) (string, *protocol.Error) {
	if uri := req.Params.Text("uri"); uri != "" {
		return uri, nil
	}
	return "", protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: uri: expected a string", req.Method)
}

func (t *Table) readResource(ctx context.Context, req *Request) (Result, *protocol.Error) {
	uri, problem := NeedURI(req)
	if problem != nil {
		return Result{}, problem
	}
	route, variables := t.resource(uri)
	if route == nil {
		problem = resourceNotFound(uri)
	}
	return t.observed(ctx, route, req, input{name: uri, value: variables, changed: true}, problem)
}

// Subscribable gives the reason why a client can't subscribe to a URI, or nil.
func (t *Table) Subscribable(ctx context.Context, req *Request, uri string) *protocol.Error {
	route, _ := t.resource(uri)
	if route == nil {
		return resourceNotFound(uri)
	}
	return t.checkAllowed(ctx, route, req, uri)
}

// IsTemplate reports whether a route is a resource with variables.
func (rt *Route) IsTemplate() bool { return rt.pattern != nil }
