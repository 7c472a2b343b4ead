package routes

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/uri"
)

// methodReadDirectory lists the resources in a folder. It is an extension's, but what it gives are resources.
const methodReadDirectory = "resources/directory/read"

// serveExposedMethod serves a custom method that these routes pass on, each to another upstream.
func (t *Table) serveExposedMethod(ctx context.Context, routes []*Route, req *Request) (result Result, problem *protocol.Error) {
	if len(routes) > 1 && strings.HasSuffix(req.Method, "/list") {
		return t.mergeLists(ctx, routes, req)
	}
	// The next upstream is asked only if this one has not acted on the request.
	for _, route := range routes {
		got, refusal := t.callExposed(ctx, route, req)
		if problem == nil || problem.Code == protocol.CodeMethodNotFound {
			result, problem = got, refusal
		}
		passed := refusal != nil && (refusal.Code == protocol.CodeMethodNotFound || req.Params.Get("uri") != nil && unknownThere(refusal))
		if !passed {
			return got, refusal
		}
	}
	return result, problem
}

// callExposed invokes one route. A directory, and each of its entries, is shown only to a caller who may read it.
func (t *Table) callExposed(ctx context.Context, route *Route, req *Request) (Result, *protocol.Error) {
	if req.Method != methodReadDirectory {
		return t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
	}
	var refusal *protocol.Error
	if address := req.Params.Text("uri"); req.Params.Get("uri") != nil && !t.mayBrowse(ctx, req, route.ExposedBy, address) {
		refusal = resourceNotFound(address)
	}
	// A server might take another spelling of the key for the one that was checked.
	params := req.Params.Filter(func(key string) bool { return key == "uri" || !strings.EqualFold(key, "uri") })
	result, problem := t.invokeObserved(ctx, route, req, req.Method, engine.Input{Fields: params}, refusal)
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

// mergeLists gives one page of each upstream's list as one page. Its cursor holds those of the upstreams that have more.
// An upstream that fails, or that the caller may not use, is left out unless all are.
func (t *Table) mergeLists(ctx context.Context, routes []*Route, req *Request) (Result, *protocol.Error) {
	var cursors protocol.Object
	if cursor := req.Params.Text("cursor"); cursor != "" {
		data, _ := base64.RawURLEncoding.DecodeString(cursor)
		cursors, _ = protocol.ParseObject(data) // a bad one names no upstream
		routes = slices.DeleteFunc(routes, func(route *Route) bool { return cursors.Get(route.ExposedBy) == nil })
		if len(routes) == 0 {
			return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: cursor: unknown or out of date; list again without one", req.Method)
		}
	}
	pages, problems := make([]Result, len(routes)), make([]*protocol.Error, len(routes))
	for i, route := range routes {
		own := *req
		own.Params = slices.Clone(req.Params).Without("cursor").With("cursor", cursors.Get(route.ExposedBy))
		pages[i], problems[i] = t.callExposed(ctx, route, &own)
		// Each page is masked for the credentials of its own call.
		pages[i] = engine.RedactResult(t.env.Outbound(pages[i].Invocation), pages[i])
	}
	if !slices.Contains(problems, nil) {
		return pages[0], problems[0]
	}
	var fields, next protocol.Object
	ttl := protocol.MaxTTL
	for i, page := range pages {
		ttl = min(ttl, protocol.TTL(page.Fields))
		if cursor := page.Fields.Text("nextCursor"); cursor != "" {
			next = next.WithText(routes[i].ExposedBy, cursor)
		}
		for _, m := range page.Fields.Without("nextCursor") {
			if fields.Get(m.Name) == nil {
				fields = fields.With(m.Name, m.Value)
			} else if m.Value.Kind() == '[' {
				fields = fields.With(m.Name, joinEntries(fields.List(m.Name), page.Fields.List(m.Name)))
			}
		}
	}
	if fields.Get("ttlMs") != nil {
		fields = fields.With("ttlMs", protocol.Int(int(ttl.Milliseconds()))).WithText("cacheScope", "private")
	}
	if next != nil {
		fields = fields.WithText("nextCursor", base64.RawURLEncoding.EncodeToString(next.Raw()))
	}
	return Result{Fields: fields}, nil
}

// joinEntries leaves out those of more whose uri is taken, since a request for it goes to the first upstream.
func joinEntries(first, more []protocol.Raw) protocol.Raw {
	uriOf := func(raw protocol.Raw) string {
		entry, _ := protocol.ParseObject(raw)
		return entry.Text("uri")
	}
	taken := map[string]bool{}
	for _, raw := range first {
		taken[uriOf(raw)] = true
	}
	delete(taken, "")
	return protocol.List(append(first, slices.DeleteFunc(more, func(raw protocol.Raw) bool { return taken[uriOf(raw)] })...))
}
