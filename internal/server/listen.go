package server

import (
	"context"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

func tooManyStreams() *protocol.Error {
	return protocol.Errorf(protocol.CodeUnavailable, "The server holds as many listening streams as it may (server.limits.sessions); try again later")
}

// listen serves subscriptions/listen until the client leaves or the server shuts down. It holds no table.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions
func (s *Server) listen(ctx context.Context, x *exchange) (routes.Result, *protocol.Error) {
	if x.req.Peer == nil {
		return routes.Result{}, protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: subscriptions/listen needs an Accept header with text/event-stream")
	}
	agreed, wants, problem := s.agree(ctx, x)
	x.release()
	if problem != nil {
		return routes.Result{}, problem
	}
	l := s.addListener("", x.req.Owner(), wants)
	if l == nil {
		return routes.Result{}, tooManyStreams()
	}
	defer s.unlisten(l)
	// The stream may last for days, so it lets go of the bytes of its request.
	x.msg, x.req = protocol.Message{ID: x.msg.ID.Clone(), Method: x.msg.Method}, routes.Request{Peer: x.req.Peer, Caller: x.req.Caller, Header: x.req.Header}
	meta := protocol.Object{{Name: protocol.MetaSubscription, Value: x.msg.ID}}
	ack := protocol.Message{Method: protocol.NoteAcknowledged, Params: protocol.Object{{Name: "notifications", Value: agreed.Raw()}}, Meta: meta}
	if x.req.Peer.Send(&ack) == nil {
		s.relay(ctx, l, x.req.Peer, meta, nil, &x.req)
	}
	return routes.Result{Meta: meta}, nil
}

// relay sends a listener's changes until its stream ends. A legacy session is kept alive meanwhile.
// Req is who listens. Over HTTP, the stream ends when its credential no longer holds.
func (s *Server) relay(ctx context.Context, l *listener, peer routes.Peer, meta protocol.Object, held *session, req *routes.Request) {
	var (
		touch, expiry <-chan time.Time
		reloaded      chan struct{}
	)
	caller, overHTTP := &req.Caller, req.Header != nil
	if overHTTP {
		// A reload may have come since the caller was let in.
		reloaded = s.settings.Load().replaced
		if !s.stillValid(ctx, *caller) {
			return
		}
		if !caller.Expires.IsZero() {
			expiry = time.After(time.Until(caller.Expires))
		}
	}
	if held != nil && held.ttl > 0 {
		ticker := time.NewTicker(max(held.ttl/3, time.Millisecond))
		defer ticker.Stop()
		touch = ticker.C
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.closing:
			return
		case <-expiry:
			return
		case <-reloaded:
			reloaded = s.settings.Load().replaced
			if !s.stillValid(ctx, *caller) {
				return
			}
		case <-touch:
			// A failure here shows on the session's next request.
			_, _ = s.loadSession(ctx, held.id, held.caller, held.ttl)
		case _, open := <-l.wake:
			// A reload that took the caller's key away may also be what this notice is about.
			if !open || overHTTP && reloaded != s.settings.Load().replaced && !s.stillValid(ctx, *caller) {
				return
			}
			for _, change := range s.listeners.take(l) {
				notice := protocol.Message{Method: change.Method, Params: protocol.Object{}.WithText("uri", change.URI), Meta: meta}
				if s.mayHear(ctx, req, change) && peer.Send(&notice) != nil {
					return
				}
			}
		}
	}
}

// sessionListener registers the stream on which a legacy session hears of changes, or gives nil if there are too many.
func (s *Server) sessionListener(held *session, req routes.Request) *listener {
	wants := routes.ListChanges()
	for _, uri := range held.uris() {
		wants = append(wants, updated(uri))
	}
	req.Session = held.id
	return s.addListener(held.id, req.Owner(), wants)
}
