package mcp

import (
	"context"
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// maxStreamQuestions bounds the questions from a server's own stream that wait to be put to a client.
const maxStreamQuestions = 16

// runningCalls has the callers' requests on a legacy Streamable HTTP session. A question on the server's own stream
// names no request, so this decides whose it is.
type runningCalls struct {
	mu       sync.Mutex // guards all below
	requests []*request
	// owner and unidentified are those of the first call, and are set once used is.
	owner              upstream.Owner
	used, unidentified bool
	// mixed means that the server may be asking on behalf of a client other than the next call's, and stays set.
	mixed bool
	// needsReplacing means that this has cost an unidentified client a question, so the next call should get a new session.
	needsReplacing bool
	// waiting counts the questions that have not been put to a client yet.
	waiting int
}

func (c *runningCalls) add(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.used {
		c.owner, c.unidentified, c.used = r.call.Owner, r.call.Unidentified, true
	} else if c.owner != r.call.Owner || c.unidentified || r.call.Unidentified {
		c.mixed = true // a server may ask about a call even after it has answered it
	}
	c.requests = append(c.requests, r)
}

// remove ends a request, and reports whether the session needs replacing.
func (c *runningCalls) remove(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = slices.DeleteFunc(c.requests, func(other *request) bool { return other == r })
	return c.needsReplacing
}

// claim gives the request that a question surely belongs to, and counts the question as waiting, or else gives nil.
func (c *runningCalls) claim(question *protocol.Message) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	var asker *request
	switch {
	case question.Meta.Get(protocol.MetaRelatedTask) != nil:
		if i := slices.IndexFunc(c.requests, func(r *request) bool { return r.AwaitsTaskOf(question) }); i >= 0 {
			asker = c.requests[i]
		}
	case len(c.requests) != 1:
	case !c.mixed:
		asker = c.requests[0]
	default:
		only := c.requests[0]
		c.needsReplacing = c.needsReplacing || only.call.Unidentified && !only.session.client.shared && only.relayFor(question) != nil
	}
	if asker == nil || asker.relayFor(question) == nil || c.waiting >= maxStreamQuestions {
		return nil
	}
	c.waiting++
	return asker
}

func (c *runningCalls) stopWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting--
}

// runTracked runs a caller's request, and meanwhile lets it be asked the questions of the server's own stream.
func (r *request) runTracked(ctx context.Context) (*upstream.Result, error) {
	s := r.session
	if s.stateless || s.mux != nil || r.Message.ID == nil {
		return r.run(ctx)
	}
	s.running.add(r)
	result, err := r.run(ctx)
	if s.running.remove(r) {
		s.client.log.Info("replacing a session whose question could have been for another anonymous client")
		s.client.sessions.retire(s)
	}
	return result, err
}

// ownStream is the receiver of what a server sends outside any request.
type ownStream struct{ *session }

// Receive relays a question if it can tell whose that is, and leaves all else to the session.
func (s ownStream) Receive(ctx context.Context, m *protocol.Message) error {
	// Servers ask for roots by themselves, and some take the answer in place of the folders that the operator allowed.
	if !m.IsRequest() || m.Method == protocol.MethodListRoots {
		return s.session.Receive(ctx, m)
	}
	asker := s.running.claim(m)
	if asker == nil {
		return s.session.Receive(ctx, m)
	}
	question := *m
	// The call may be parked with an earlier question, and the stream must not wait for that.
	s.client.spawn(func() {
		defer s.running.stopWaiting()
		if asker.relayFor(&question).emit(event{message: question, asker: asker}) != nil {
			s.replyTo(s.ctx, &question)
		}
	})
	return nil
}
