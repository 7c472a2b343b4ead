package server

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
)

// questions has the requests that this replica has sent to legacy clients, until their answers come.
type questions struct {
	// waiting maps a questionKey to the chan protocol.Raw that takes its answer.
	waiting sync.Map
}

type questionKey struct{ session, id string }

func (q *questions) deliver(session, idKey string, answer protocol.Raw) {
	if reply, ok := q.waiting.LoadAndDelete(questionKey{session, idKey}); ok {
		reply.(chan protocol.Raw) <- answer
	}
}

// ask sends a legacy client a request on the stream of its call, and waits for the response.
func (s *Server) ask(ctx context.Context, x *exchange, q protocol.Question) (protocol.Raw, *protocol.Error) {
	if x.req.Peer == nil || x.session == nil {
		return protocol.Refusal(protocol.Errorf(protocol.CodeFailed, "it can't be asked without a session and an event stream")), nil
	}
	if !x.revision.CanAsk(q) {
		return protocol.Refusal(protocol.Errorf(protocol.CodeFailed, "its revision, %s, has no multiple choice", x.revision)), nil
	}
	// The id is random because the answer may come to another replica, which can't know this one's counter.
	id, reply := protocol.Quote("ask-"+rand.Text()), make(chan protocol.Raw, 1)
	key := questionKey{x.session.id, protocol.IDKey(id)}
	s.questions.waiting.Store(key, reply)
	defer s.questions.waiting.Delete(key)

	q = x.revision.Question(q)
	if x.req.Peer.Send(&protocol.Message{ID: id, Method: q.Method, Params: q.Params}) != nil {
		return nil, protocol.Errorf(protocol.CodeCancelled, "The client left before it could be asked")
	}
	limit := s.settings.Load().limits.AskWait
	timer := time.NewTimer(limit)
	defer timer.Stop()
	var problem *protocol.Error
	select {
	case answer := <-reply:
		return answer, nil
	case <-timer.C:
		problem = protocol.Errorf(protocol.CodeTimeout, "The client did not answer %s within %s (server.limits.ask_wait)", q.Method, limit)
	case <-ctx.Done():
		problem = protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")
	case <-s.closing:
		problem = protocol.Errorf(protocol.CodeUnavailable, "The server is shutting down, and can't wait for an answer")
	case <-x.silent:
		if len(reply) > 0 {
			return <-reply, nil
		}
		problem = protocol.Errorf(protocol.CodeCancelled, "The client closed its input before it answered")
	}
	// The client may as well close its form. If it has gone, it has no form.
	_ = x.req.Peer.Send(&protocol.Message{Method: protocol.NoteCancelled, Params: protocol.Object{{Name: "requestId", Value: id}}.WithText("reason", problem.Message)})
	return nil, problem
}

// receiveAnswer passes a client's response to the call that waits for it, on whichever replica.
func (s *Server) receiveAnswer(ctx context.Context, x *exchange) {
	if x.session == nil {
		return
	}
	answer := x.msg.Result.Raw()
	if x.msg.Error != nil {
		answer = protocol.Refusal(x.msg.Error)
	}
	s.signal(ctx, signal{Kind: signalAnswer, Session: x.session.id, Key: protocol.IDKey(x.msg.ID), Answer: answer})
}
