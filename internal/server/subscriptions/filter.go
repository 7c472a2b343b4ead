package subscriptions

import (
	"context"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// Limits on one session or stream.
const (
	MaxResources = 1000
	MaxURIBytes  = 64 << 10 // for all its resources together
)

// TooMany is the error for a request that would pass those limits.
func TooMany(method string) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: one client may follow %d resources at most, with %d bytes of URIs", method, MaxResources, MaxURIBytes)
}

// Updated is the change of one resource.
func Updated(uri string) routes.Change {
	return routes.Change{Method: protocol.NoteResourceUpdated, URI: uri}
}

// Negotiate gives the part of a subscriptions/listen filter that will be honoured, and the changes that it stands for.
func Negotiate(ctx context.Context, table *routes.Table, id protocol.Raw, req *routes.Request) (agreed protocol.Object, wants []routes.Change, problem *protocol.Error) {
	if req.Params.Get("notifications").Kind() != '{' {
		return nil, nil, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for subscriptions/listen: notifications: expected object")
	}
	asked := req.Params.Object("notifications")
	// A task's status is not pushed, so taskIds is never agreed to, and the client polls.
	if table.HasTasks() && asked.Get("taskIds") != nil && !req.TakesTasks() {
		return nil, nil, protocol.MissingCapabilities(req.Method, []string{protocol.TasksExtension})
	}
	for _, change := range routes.ListChanges() {
		if key := protocol.FilterKey(change.Method); asked.True(key) {
			agreed, wants = agreed.With(key, protocol.Raw("true")), append(wants, change)
		}
	}
	for _, m := range asked {
		if kind := m.Value.Kind(); kind != 'f' && kind != 'n' && table.MayHear(ctx, req, m.Name) {
			// The name is copied, or the stream would hold on to its whole request.
			agreed, wants = agreed.With(m.Name, protocol.Raw("true")), append(wants, routes.Change{Method: strings.Clone(m.Name)})
		}
	}
	resources := asked.List("resourceSubscriptions")
	if len(resources) > MaxResources || len(asked.Get("resourceSubscriptions"))+len(id) > MaxURIBytes {
		return nil, nil, TooMany(req.Method)
	}
	var uris []string
	for _, raw := range resources {
		if uri, _ := protocol.Unquote(raw); table.Subscribable(ctx, req, uri) == nil {
			uris, wants = append(uris, uri), append(wants, Updated(uri))
		}
	}
	if uris != nil {
		agreed = agreed.With("resourceSubscriptions", protocol.QuoteAll(uris))
	}
	return agreed, wants, nil
}

// Allowed reports whether a subscriber may hear of a change now. The config may have changed since it subscribed.
func Allowed(ctx context.Context, tables *routes.Current, req *routes.Request, change routes.Change) bool {
	if change.URI == "" {
		return true
	}
	table := tables.Acquire()
	defer table.Release()
	problem := table.Subscribable(ctx, req, change.URI)
	return problem == nil || problem.Code == protocol.CodeResourceNotFound
}
