package server

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// answer gives the response to a request that has been prepared and admitted.
func (s *Server) answer(ctx context.Context, x *exchange) protocol.Message {
	if x.table == nil {
		x.table = s.Tables.Acquire()
		defer x.release()
	}
	if x.listens() {
		result, problem := s.listen(ctx, x)
		return x.response(&s.Tables.Peek().Identity, result, problem)
	}
	result, problem := s.dispatch(ctx, x, x.table.Table)
	x.dropped = result.Dropped
	return x.response(&x.table.Identity, result, problem)
}

func (x *exchange) listens() bool {
	return x.msg.Method == protocol.MethodListen && x.revision.Modern()
}

func (s *Server) dispatch(ctx context.Context, x *exchange, table *routes.Table) (routes.Result, *protocol.Error) {
	if x.msg.Method == protocol.MethodDiscover {
		return Discover(&table.Identity), nil
	}
	if x.revision.Modern() {
		if mirrors := table.Mirrors(&x.req); mirrors != nil && x.req.Header != nil {
			if problem := protocol.CheckMirrors(x.req.Header, mirrors, x.req.Params.Get("arguments")); problem != nil {
				return routes.Result{}, problem
			}
		}
		result, problem := table.Serve(ctx, &x.req)
		if result.Elsewhere != "" {
			return s.handOver(ctx, x, result.Elsewhere)
		}
		return result, problem
	}
	switch x.msg.Method {
	case protocol.MethodInitialize:
		return s.initialize(ctx, x, &table.Identity)
	case protocol.MethodPing:
		return routes.Result{}, nil
	case protocol.MethodSetLevel:
		return routes.Result{}, s.setLevel(ctx, x)
	case protocol.MethodSubscribe, protocol.MethodUnsubscribe:
		return routes.Result{}, s.subscribe(ctx, x, table)
	}
	if x.revision < protocol.Rev20250326 && x.req.Peer != nil {
		x.req.Peer = oldPeer{x.req.Peer, x.revision}
	}
	return table.Converse(ctx, &x.req, func(ctx context.Context, _ string, q protocol.Question) (protocol.Raw, *protocol.Error) {
		return s.ask(ctx, x, q)
	})
}

// accept handles a notification or a response that has been prepared. An error means that it was refused.
func (s *Server) accept(ctx context.Context, x *exchange) *protocol.Error {
	if x.msg.IsResponse() {
		return s.receiveAnswer(ctx, x)
	}
	if x.msg.Method == protocol.NoteCancelled && x.scope != "" {
		s.signal(ctx, signal{Kind: signalCancel, Session: x.scope, Key: protocol.IDKey(x.msg.Params.Get("requestId"))})
	}
	if s.ignores(x.msg.Method) {
		return nil
	}
	if x.table == nil {
		x.table = s.Tables.Acquire()
		defer x.release()
	}
	return x.table.Notify(ctx, &x.req)
}

// ignores reports whether a notification is one of the protocol's own, which no route sees.
func (s *Server) ignores(method string) bool {
	return protocol.Reserved(method) && !s.Tables.Peek().Declares(method)
}

// capabilities are the same whatever the config holds now, since a legacy session keeps what it was told
// and a reload may add a tool at any time.
func capabilities(identity *routes.Identity, revision protocol.Revision) protocol.Raw {
	declared := protocol.Object{
		{Name: "tools", Value: protocol.Raw(`{"listChanged":true}`)},
		{Name: "prompts", Value: protocol.Raw(`{"listChanged":true}`)},
		{Name: "resources", Value: protocol.Raw(`{"listChanged":true,"subscribe":true}`)},
		{Name: "completions", Value: protocol.Raw(`{}`)},
		{Name: "logging", Value: protocol.Raw(`{}`)},
	}
	if len(identity.Extensions) > 0 {
		declared = declared.With("extensions", identity.Extensions.Raw())
	}
	return revision.ServerCapabilities(declared).Raw()
}

// Discover gives the result of server/discover.
func Discover(identity *routes.Identity) routes.Result {
	versions, _ := protocol.Marshal(supportedVersions()) // strings always encode
	fields := protocol.Object{{Name: "supportedVersions", Value: versions}, {Name: "capabilities", Value: capabilities(identity, protocol.Latest)}}
	return routes.Result{Fields: fields.WithText("instructions", identity.Instructions)}
}
