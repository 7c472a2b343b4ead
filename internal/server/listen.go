package server

import (
	"context"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/routes"
)

// listen serves subscriptions/listen until the client leaves or the server shuts down. It holds no table.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions
func (d *dispatcher) listen(ctx context.Context, x *exchange) (routes.Result, *protocol.Error) {
	if x.req.Peer == nil {
		return routes.Result{}, protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: subscriptions/listen needs an Accept header with text/event-stream")
	}
	agreed, wants, problem := subscriptions.Negotiate(ctx, x.table.Table, x.msg.ID, &x.req)
	x.release()
	if problem != nil {
		return routes.Result{}, problem
	}
	stream, problem := d.streams.Open("", x.req.Owner(), x.req.SandboxName, wants, d.live.settings().limits.Sessions)
	if problem != nil {
		return routes.Result{}, problem
	}
	defer d.streams.Close(stream)
	// The stream may last for days, so it lets go of the bytes of its request.
	x.msg, x.req = protocol.Message{ID: x.msg.ID.Clone(), Method: x.msg.Method}, routes.Request{Peer: x.req.Peer, Caller: x.req.Caller, Header: x.req.Header}
	x.memory.RefundAll()
	meta := protocol.Object{{Name: protocol.MetaSubscription, Value: x.msg.ID}}
	ack := protocol.Message{Method: protocol.NoteAcknowledged, Params: protocol.Object{{Name: "notifications", Value: agreed.Raw()}}, Meta: meta}
	if x.req.Peer.Send(&ack) == nil {
		d.relay(ctx, stream, &x.req, x.req.Peer, meta, nil)
	}
	if stream.FellBehind.Load() {
		return routes.Result{}, protocol.Errorf(protocol.CodeUnavailable, "The listener fell more than %d bytes behind, and has missed notifications; listen again", subscriptions.MaxQueuedBytes)
	}
	return routes.Result{Meta: meta}, nil
}

// openSessionStream opens the stream on which a legacy session hears of changes.
func (d *dispatcher) openSessionStream(session *session, req routes.Request) (*subscriptions.Stream, *protocol.Error) {
	wants := routes.ListChanges()
	for _, uri := range session.uris() {
		wants = append(wants, subscriptions.Updated(uri))
	}
	req.Session = session.id
	return d.streams.Open(session.id, req.Owner(), req.SandboxName, wants, d.live.settings().limits.Sessions)
}

// relay sends a stream's changes to the client that made req, each with meta, until the stream ends. Over HTTP it also
// ends when the caller's credential expires or a reload withdraws it. Session, unless nil, is kept from expiring.
func (d *dispatcher) relay(ctx context.Context, stream *subscriptions.Stream, req *routes.Request, client routes.Peer, meta protocol.Object, session *session) {
	var touch, expiry <-chan time.Time
	var reloaded chan struct{} // of the settings that the caller was last checked against
	authorized := func() bool {
		now := d.live.settings()
		if req.Header == nil || reloaded == now.replaced {
			return true
		}
		reloaded = now.replaced
		return now.stillAccepts(ctx, req.Caller)
	}
	if req.Header != nil && !req.Caller.Expires.IsZero() {
		expiry = time.After(time.Until(req.Caller.Expires))
	}
	if session != nil && session.ttl > 0 {
		touch = time.Tick(max(session.ttl/3, time.Millisecond))
	}
	for authorized() {
		select {
		case <-ctx.Done():
			return
		case <-d.closing:
			return
		case <-expiry:
			return
		case <-reloaded:
		case <-touch:
			_, _ = d.sessions.load(ctx, session.id, session.caller, session.ttl) // a failure shows on the session's next request
		case _, open := <-stream.Wake:
			// A reload that took the caller's key away may also be what woke the stream.
			if !open || !authorized() {
				return
			}
			if d.sendNotices(ctx, stream, req, client, meta, session) != nil {
				return
			}
			for _, change := range d.streams.TakePending(stream) {
				notice := protocol.Message{Method: change.Method, Params: protocol.Object{}.WithText("uri", change.URI), Meta: meta}
				if subscriptions.Allowed(ctx, d.live.tables, req, change) && client.Send(&notice) != nil {
					return
				}
			}
		}
	}
}
