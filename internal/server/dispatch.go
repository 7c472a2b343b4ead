package server

import (
	"context"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/routes"
)

// dispatcher serves messages, whatever transport they came by.
type dispatcher struct {
	log       *zap.Logger
	live      *liveConfig
	bus       *peers.Bus
	streams   *subscriptions.Streams
	sessions  *sessions
	questions *questions
	running   runningCalls
	memory    *budget.Pool
	// inFlight counts the admitted calls, and shed those that were refused for lack of room.
	inFlight budget.Counter
	shed     atomic.Int64
	// closing is closed when the server starts to shut down.
	closing <-chan struct{}
}

// parseAndAdmit reads a message into x, prepares it and admits it.
func (d *dispatcher) parseAndAdmit(x *exchange, data []byte, maxDepth int) *protocol.Error {
	if problem := protocol.ParseMessage(&x.msg, data, maxDepth); problem != nil {
		return problem
	}
	if problem := x.prepare(); problem != nil {
		return problem
	}
	return d.admit(x)
}

// respond gives the response to a request that has been prepared and admitted.
func (d *dispatcher) respond(ctx context.Context, x *exchange) protocol.Message {
	ctx = budget.With(ctx, x.memory)
	if x.table == nil {
		x.table = d.live.tables.Acquire()
		defer x.release()
	}
	if x.listens() {
		result, problem := d.listen(ctx, x)
		return x.response(&d.live.tables.Peek().Identity, result, problem)
	}
	if x.msg.Method == protocol.MethodInitialize && !x.revision.Modern() {
		result, problem := d.sessions.initialize(ctx, x, x.table.Table)
		return x.response(&x.table.Identity, result, problem)
	}
	table := x.table.For(ctx, &x.req)
	result, problem := d.dispatch(ctx, x, table)
	x.dropped = result.Dropped
	return x.response(&table.Identity, result, problem)
}

func (d *dispatcher) dispatch(ctx context.Context, x *exchange, table *routes.Table) (routes.Result, *protocol.Error) {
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
			return d.bus.HandOver(ctx, result.Elsewhere, table, &x.msg, &x.req)
		}
		return result, problem
	}
	switch x.msg.Method {
	case protocol.MethodPing:
		return routes.Result{}, nil
	case protocol.MethodSetLevel:
		return routes.Result{}, d.sessions.setLevel(ctx, x)
	case protocol.MethodSubscribe, protocol.MethodUnsubscribe:
		return routes.Result{}, d.sessions.subscribe(ctx, x, table)
	}
	if x.revision < protocol.Rev20250326 && x.req.Peer != nil {
		x.req.Peer = progressWithoutMessage{x.req.Peer}
	}
	return table.Converse(ctx, &x.req, func(ctx context.Context, _ string, q protocol.Question) (protocol.Raw, *protocol.Error) {
		return d.questions.ask(ctx, x, q)
	})
}

// accept handles a notification or a response that has been prepared. An error means that it was refused.
func (d *dispatcher) accept(ctx context.Context, x *exchange) *protocol.Error {
	if x.msg.IsResponse() {
		return d.questions.receiveAnswer(ctx, x)
	}
	if x.msg.Method == protocol.NoteCancelled && x.scope != "" {
		d.bus.Signal(ctx, peers.Signal{Kind: peers.CallCancelled, Session: x.scope, Key: protocol.IDKey(x.msg.Params.Get("requestId"))})
	}
	if d.ignores(x.msg.Method) {
		return nil
	}
	if x.table == nil {
		x.table = d.live.tables.Acquire()
		defer x.release()
	}
	return x.table.Notify(budget.With(ctx, x.memory), &x.req)
}

// ignores reports whether a notification is one of the protocol's own, which no route sees.
func (d *dispatcher) ignores(method string) bool {
	return protocol.Reserved(method) && !d.live.tables.Peek().Declares(method)
}
