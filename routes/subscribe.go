package routes

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

// Subscribable gives the reason why a client can't subscribe to a URI, or nil.
func (t *Table) Subscribable(ctx context.Context, req *Request, uri string) *protocol.Error {
	route, _ := t.resource(uri)
	if route == nil {
		return resourceNotFound(uri)
	}
	if problem := route.allow.Check(ctx, t.env, req, uri); problem != nil {
		return problem
	}
	return route.settings.Pins.Check(ctx, t.env, req, uri)
}

// Differs reports whether a client of an older table needs a notice.
func (t *Table) Differs(old *Table, change Change) bool {
	if change.Method == protocol.NoteResourceUpdated {
		now, _ := t.resource(change.URI)
		before, _ := old.resource(change.URI)
		return (now == nil) != (before == nil) || now != nil && now.endpoint.Hash != before.endpoint.Hash && !t.sameContent(old, change.URI)
	}
	for method, now := range t.index.lists {
		same := func(a, b *Route) bool { return bytes.Equal(a.listed, b.listed) }
		if now.changed == change.Method && !slices.EqualFunc(now.routes, old.index.lists[method].routes, same) {
			return true
		}
	}
	return false
}

// ListChanges are the notices that say that a list has changed.
func ListChanges() []Change {
	return []Change{{Method: protocol.NoteToolsChanged}, {Method: protocol.NotePromptsChanged}, {Method: protocol.NoteResourcesChanged}}
}

// origin gives the MCP upstream that a resource comes from under the same URI, or "".
func (t *Table) origin(uri string) string {
	if route, _ := t.resource(uri); route != nil && route.body.Wraps != nil && route.body.Wraps.Kind == protocol.Resource {
		return route.body.Wraps.Upstream
	}
	return ""
}

// SetSubscriptions makes each upstream report on exactly those of the URIs that come from it, and waits until that holds.
func (t *Table) SetSubscriptions(ctx context.Context, uris map[Owner][]string) {
	if len(t.env.Upstreams.MCP) == 0 {
		return
	}
	byOrigin := map[string]map[Owner][]string{}
	for owner, subscribed := range uris {
		for _, uri := range subscribed {
			origin := t.origin(uri)
			if byOrigin[origin] == nil {
				byOrigin[origin] = map[Owner][]string{}
			}
			byOrigin[origin][owner] = append(byOrigin[origin][owner], uri)
		}
	}
	var all sync.WaitGroup
	for name, service := range t.env.Upstreams.MCP {
		all.Go(func() { service.SetSubscriptions(ctx, byOrigin[name]) })
	}
	all.Wait()
}

// Relays reports whether an upstream's notice concerns the proxy's own subscribers.
func (t *Table) Relays(upstream string, change Change) bool {
	if change.Method == protocol.NoteResourceUpdated {
		return t.origin(change.URI) == upstream
	}
	e := t.exposure(upstream)
	if e == nil {
		return false
	}
	switch expose := e.Expose; change.Method {
	case protocol.NoteToolsChanged:
		return len(expose.Tools) > 0
	case protocol.NotePromptsChanged:
		return len(expose.Prompts) > 0
	default:
		return len(expose.Resources) > 0
	}
}
