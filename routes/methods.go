package routes

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// serveExposedMethod serves a custom method that these routes pass on, each to another upstream.
func (t *Table) serveExposedMethod(ctx context.Context, routes []*Route, req *Request) (result Result, problem *protocol.Error) {
	if len(routes) > 1 && strings.HasSuffix(req.Method, "/list") {
		return t.mergeLists(ctx, routes, req)
	}
	// The next upstream is asked only if this one lacks the method, or if the request only reads. A write that a guard
	// refused must not go elsewhere.
	readsURI := req.Params.Get("uri") != nil && (strings.HasSuffix(req.Method, "/get") || strings.HasSuffix(req.Method, "/read"))
	for _, route := range routes {
		got, refusal := t.callExposed(ctx, route, req)
		if problem == nil || problem.Code == protocol.CodeMethodNotFound {
			result, problem = got, refusal
		}
		passed := refusal != nil && (refusal.Code == protocol.CodeMethodNotFound || readsURI && unknownThere(refusal))
		if !passed {
			return got, refusal
		}
	}
	return result, problem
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
