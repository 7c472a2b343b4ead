package server

import (
	"context"
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/routes"
)

// Announce tells the subscribers of every replica about a change.
func (s *Server) Announce(ctx context.Context, change routes.Change) {
	s.bus.Signal(ctx, peers.Signal{Kind: peers.Changed, Method: change.Method, Key: change.URI})
}

// Changed tells this replica's subscribers about a change, such as a reload, that each replica finds for itself.
// Concerns, unless nil, chooses among them.
func (s *Server) Changed(change routes.Change, concerns func(routes.Owner) bool) {
	s.streams.Broadcast(change, concerns)
}

// onSignal acts on a signal from any replica, this one included.
func (s *Server) onSignal(signal peers.Signal) {
	switch signal.Kind {
	case peers.CallCancelled:
		s.running.cancel(signal.Session, signal.Key)
	case peers.SessionEnded:
		s.running.cancelScope(signal.Session)
		s.streams.EndSession(signal.Session)
		if s.opts.OnSessionEnd != nil {
			s.opts.OnSessionEnd(signal.Session)
		}
	case peers.StreamOpened:
		// A message must go to only one of a session's streams.
		if signal.Key != s.opts.Replica {
			s.streams.EndSession(signal.Session)
		}
	case peers.Subscribed, peers.Unsubscribed:
		s.streams.SetSubscribed(signal.Session, signal.Key, signal.Kind == peers.Subscribed)
	case peers.Changed:
		s.Changed(routes.Change{Method: signal.Method, URI: signal.Key}, nil)
	}
}

// serveHandover serves a request from another replica under this one's credentials and limits, as if it had come here.
func (s *Server) serveHandover(ctx context.Context, header http.Header, message []byte, client routes.Peer) (id protocol.Raw, result routes.Result, problem *protocol.Error) {
	caller, table, err := s.Identify(ctx, header)
	if err != nil {
		return nil, result, Unidentified(err)
	}
	defer table.Release()
	x := &exchange{req: routes.Request{Header: header, Peer: client, Caller: caller}}
	if problem = s.parseAndAdmit(x, message, table.Config.Server.Limits.Depth); problem == nil {
		defer s.leave(x)
		result, problem = table.Serve(ctx, &x.req)
	}
	return x.msg.ID, result, problem
}
