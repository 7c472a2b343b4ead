package server

import (
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

const maxBatch = 100

// openBatch splits a batch into exchanges like base, which has the session and headers that they share.
// A member that is malformed comes with the error that answers it; the others are admitted.
// https://modelcontextprotocol.io/specification/2025-03-26/basic#batching
func (d *dispatcher) openBatch(base *exchange, data []byte) ([]*exchange, *protocol.Error) {
	revision := headerRevision(base.req.Header)
	if base.session != nil {
		revision = base.session.revision
	}
	items, err := protocol.ParseList(data)
	switch {
	case err != nil:
		return nil, protocol.Errorf(protocol.CodeParse, "Parse error: %v", err)
	case revision != "" && revision != protocol.Rev20250326:
		return nil, protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: only revision %s has batches; send each message on its own", protocol.Rev20250326)
	case len(items) == 0 || len(items) > maxBatch:
		return nil, protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: a batch has 1 to %d messages", maxBatch)
	}
	members := make([]*exchange, len(items))
	for i, item := range items {
		x := *base
		members[i] = &x
		if x.session != nil {
			own := *x.session
			x.session = &own
		}
		x.refusal = protocol.ParseMessage(&x.msg, item, d.live.settings().limits.Depth)
		if x.refusal == nil && (modern(&x.msg) || x.msg.Method == protocol.MethodInitialize) {
			x.refusal = protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: neither initialize nor a request of the modern era can be in a batch")
		}
		if x.refusal == nil {
			x.refusal = x.prepare()
		}
		if x.refusal == nil {
			x.refusal = d.admit(&x)
		}
	}
	return members, nil
}

// runBatch runs a batch's requests concurrently, and its notifications in order before the requests that follow them.
func (d *dispatcher) runBatch(members []*exchange, send func(protocol.Batch)) {
	responses := make(protocol.Batch, len(members))
	var requests sync.WaitGroup
	for i, x := range members {
		defer d.leave(x)
		if x.refusal != nil {
			responses[i] = &protocol.Message{ID: x.msg.ID, Error: x.refusal}
			continue
		}
		ctx, call := d.running.add(x.scope, x.msg.ID)
		if !x.msg.IsRequest() {
			// A notification gets no answer, and the call's log line has its code. A lost response must be sent again.
			if problem := d.accept(ctx, x); problem != nil && x.msg.IsResponse() {
				responses[i] = &protocol.Message{Error: problem}
			}
			d.running.remove(x.scope, call)
			continue
		}
		requests.Go(func() {
			defer d.running.remove(x.scope, call)
			x.memory = x.memory.Part()
			response := d.respond(ctx, x)
			// Until the others have ended, it holds only its response.
			x.memory.Refund(x.memory.Charged() - response.Size())
			if ctx.Err() == nil && !x.dropped {
				responses[i] = &response
			}
		})
	}
	requests.Wait()
	send(slices.DeleteFunc(responses, func(m *protocol.Message) bool { return m == nil }))
}
