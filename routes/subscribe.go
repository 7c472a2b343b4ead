package routes

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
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

// ChangeSubscriptions tells each upstream of the changes to the URIs that come from it, and waits until they hold.
func (t *Table) ChangeSubscriptions(ctx context.Context, changes upstream.SubscriptionChanges) {
	if len(t.env.Upstreams.MCP) == 0 {
		return
	}
	byOrigin := map[string]map[upstream.Subscription]bool{}
	for subscription, wanted := range changes.Wanted {
		origin := t.origin(subscription.URI)
		if byOrigin[origin] == nil {
			byOrigin[origin] = map[upstream.Subscription]bool{}
		}
		byOrigin[origin][subscription] = wanted
	}
	var all sync.WaitGroup
	for name, service := range t.env.Upstreams.MCP {
		if own := (upstream.SubscriptionChanges{Wanted: byOrigin[name], Complete: changes.Complete}); own.Complete || own.Wanted != nil {
			all.Go(func() { service.ChangeSubscriptions(ctx, own) })
		}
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
