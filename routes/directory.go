package routes

import (
	"context"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/uri"
)

// methodReadDirectory lists the resources in a folder. It is an extension's, but what it gives are resources.
const methodReadDirectory = "resources/directory/read"

// callExposed invokes one route. A directory, and each of its entries, is shown only to a caller who may read it.
func (t *Table) callExposed(ctx context.Context, route *Route, req *Request) (Result, *protocol.Error) {
	if req.Method != methodReadDirectory {
		return t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
	}
	var refusal *protocol.Error
	if address := req.Params.Text("uri"); req.Params.Get("uri") != nil && !t.mayBrowse(ctx, req, route.ExposedBy, address) {
		refusal = resourceNotFound(address)
	}
	result, problem := t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: req.Params.WithoutLookalikes("uri")}, refusal)
	if problem == nil && result.Fields.Get("resources") != nil {
		entries := slices.DeleteFunc(result.Fields.List("resources"), func(raw protocol.Raw) bool {
			entry, _ := protocol.ParseObject(raw)
			return !t.mayBrowse(ctx, req, route.ExposedBy, entry.Text("uri"))
		})
		result.Fields, result.Memo = result.Fields.With("resources", protocol.List(entries)), nil
	}
	return result, problem
}

// mayBrowse reports whether a caller may learn of one of an upstream's URIs: it is not excluded, and the caller may read it.
// Where the upstream exposes no resources, only exclude counts.
func (t *Table) mayBrowse(ctx context.Context, req *Request, upstream, address string) bool {
	i := slices.IndexFunc(t.resources.upstreams, func(p *resourcePatterns) bool { return p.Name == upstream })
	if i < 0 && len(t.exposure(upstream).Expose.Resources) > 0 {
		return false // without its catalogue, nothing says what guards the URI
	}
	if i < 0 {
		readings := uri.Readings(address)
		return !slices.ContainsFunc(t.exposure(upstream).Expose.Exclude, func(pattern string) bool { return slices.ContainsFunc(readings, uri.GlobMatcher(pattern)) })
	}
	if address == "" || t.resources.upstreams[i].withholds(address) {
		return false
	}
	route, _ := t.index.declaredResource(address)
	if route != nil {
		route = t.forName(route, address)
	} else {
		route = t.exposedResource(address, t.resources.upstreams[i:i+1])
	}
	return route != nil && route.allow.Allows(ctx, t.env, req) && route.settings.Pins.Check(ctx, t.env, req, address) == nil
}
