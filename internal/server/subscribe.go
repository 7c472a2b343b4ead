package server

import (
	"context"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// One session or stream may follow maxSubscriptions resources, whose URIs take maxSubscriptionBytes together.
const maxSubscriptions, maxSubscriptionBytes = 1000, 64 << 10

func tooManySubscriptions(method string) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: one client may follow %d resources at most, with %d bytes of URIs", method, maxSubscriptions, maxSubscriptionBytes)
}

func updated(uri string) routes.Change {
	return routes.Change{Method: protocol.NoteResourceUpdated, URI: uri}
}

// subscribe serves a legacy client's resources/subscribe and resources/unsubscribe.
func (s *Server) subscribe(ctx context.Context, x *exchange, table *routes.Table) *protocol.Error {
	uri, problem := routes.NeedURI(&x.req)
	on := x.msg.Method == protocol.MethodSubscribe
	switch {
	case problem != nil:
		return problem
	case x.session == nil:
		return protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: %s needs a session; send initialize first", x.msg.Method)
	case on && (len(x.session.uris()) >= maxSubscriptions || len(x.session.subscribed)+len(uri) > maxSubscriptionBytes):
		return tooManySubscriptions(x.msg.Method)
	}
	kind := signalUnsubscribe
	if on {
		if problem := table.Subscribable(ctx, &x.req, uri); problem != nil {
			return problem
		}
		kind = signalSubscribe
	}
	problem = s.updateSession(ctx, x.session, func(stored *session) {
		uris := slices.DeleteFunc(stored.uris(), func(other string) bool { return other == uri })
		if on {
			uris = append(uris, uri)
		}
		stored.subscribed = quoteAll(uris)
	})
	if problem == nil {
		s.signal(ctx, signal{Kind: kind, Session: x.session.id, Key: uri})
		s.follow()
	}
	return problem
}

func (s *session) uris() []string { return unquoteAll(s.subscribed) }

func unquoteAll(texts protocol.Raw) []string {
	list, _ := protocol.ParseList(texts)
	plain := make([]string, len(list))
	for i, raw := range list {
		plain[i], _ = protocol.Unquote(raw)
	}
	return plain
}

func quoteAll(texts []string) protocol.Raw {
	items := make([]protocol.Raw, len(texts))
	for i, text := range texts {
		items[i] = protocol.Quote(text)
	}
	return protocol.List(items)
}

// agree gives the part of a subscriptions/listen filter that will be honoured, and the changes that it stands for.
func (s *Server) agree(ctx context.Context, x *exchange) (agreed protocol.Object, wants []routes.Change, problem *protocol.Error) {
	if x.msg.Params.Get("notifications").Kind() != '{' {
		return nil, nil, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for subscriptions/listen: notifications: expected object")
	}
	asked := x.msg.Params.Object("notifications")
	for _, change := range routes.ListChanges() {
		if key := protocol.FilterKey(change.Method); asked.True(key) {
			agreed, wants = agreed.With(key, protocol.Raw("true")), append(wants, change)
		}
	}
	resources := asked.List("resourceSubscriptions")
	if len(resources) > maxSubscriptions || len(asked.Get("resourceSubscriptions"))+len(x.msg.ID) > maxSubscriptionBytes {
		return nil, nil, tooManySubscriptions(x.msg.Method)
	}
	var uris []string
	for _, raw := range resources {
		if uri, _ := protocol.Unquote(raw); x.table.Subscribable(ctx, &x.req, uri) == nil {
			uris, wants = append(uris, uri), append(wants, updated(uri))
		}
	}
	if uris != nil {
		agreed = agreed.With("resourceSubscriptions", quoteAll(uris))
	}
	return agreed, wants, nil
}

// mayHear reports whether a subscriber is allowed a change now. The config and its credential may both have changed
// since it subscribed.
func (s *Server) mayHear(ctx context.Context, req *routes.Request, change routes.Change) bool {
	if change.URI == "" {
		return true
	}
	table := s.Tables.Acquire()
	defer table.Release()
	problem := table.Subscribable(ctx, req, change.URI)
	return problem == nil || problem.Code != protocol.CodeForbidden
}
