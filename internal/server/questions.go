package server

import (
	"context"
	"crypto/rand"
	"regexp"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/store"
)

// maxAnswerBytes bounds an answer, which may have to pass through the store.
const maxAnswerBytes = 1 << 20

// questionID names the replica that asks, since the answer may come to any.
var questionID = regexp.MustCompile(`^ask-(\w{1,64})-\w{1,64}$`)

// questions has the requests that this replica has sent to legacy clients, until their answers come.
type questions struct {
	live    *liveConfig
	log     *zap.Logger
	bus     *peers.Bus
	closing <-chan struct{}
	// waiting maps a questionKey to the chan protocol.Raw that takes its answer.
	waiting sync.Map
}

type questionKey struct{ session, id string }

func (q *questions) deliver(a *peers.Answer) {
	if reply, ok := q.waiting.LoadAndDelete(questionKey{a.Session, a.ID}); ok {
		reply.(chan protocol.Raw) <- a.Value
	}
}

// ask sends a legacy client a request on the stream of its call, and waits for the response.
func (q *questions) ask(ctx context.Context, x *exchange, question protocol.Question) (protocol.Raw, *protocol.Error) {
	if x.req.Peer == nil || x.session == nil {
		return protocol.ErrorAsAnswer(protocol.Errorf(protocol.CodeFailed, "it can't be asked without a session and an event stream")), nil
	}
	if !x.revision.CanAsk(question) {
		return protocol.ErrorAsAnswer(protocol.Errorf(protocol.CodeFailed, "its revision, %s, has no multiple choice", x.revision)), nil
	}
	key := questionKey{x.session.id, "ask-" + q.bus.Replica + "-" + rand.Text()}
	id, reply := protocol.Quote(key.id), make(chan protocol.Raw, 1)
	q.waiting.Store(key, reply)
	defer q.waiting.Delete(key)

	question = x.revision.Question(question)
	if x.req.Peer.Send(&protocol.Message{ID: id, Method: question.Method, Params: question.Params}) != nil {
		return nil, protocol.Errorf(protocol.CodeCancelled, "The client left before it could be asked")
	}
	limit := q.live.settings().limits.AskWait
	var hungUp <-chan struct{}
	if x.req.Connection != nil {
		hungUp = x.req.Connection.Done()
	}
	var problem *protocol.Error
	select {
	case answer := <-reply:
		return answer, nil
	case <-time.After(limit):
		problem = protocol.Errorf(protocol.CodeTimeout, "The client did not answer %s within %s (server.limits.ask_wait)", question.Method, limit)
	case <-ctx.Done():
		problem = protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")
	case <-q.closing:
		problem = protocol.Errorf(protocol.CodeUnavailable, "The server is shutting down, and can't wait for an answer")
	case <-x.inputClosed:
		problem = protocol.Errorf(protocol.CodeCancelled, "The client closed its input before it answered")
	case <-hungUp:
		// No stream can be resumed, so the result could reach nobody.
		problem = protocol.Errorf(protocol.CodeCancelled, "The client closed its connection before it answered")
	}
	if len(reply) > 0 && ctx.Err() == nil {
		return <-reply, nil
	}
	// Tell the client to close its form. A failure means that it has gone.
	_ = x.req.Peer.Send(&protocol.Message{Method: protocol.NoteCancelled, Params: protocol.Object{{Name: "requestId", Value: id}}.WithText("reason", problem.Message)})
	return nil, problem
}

// receiveAnswer passes a client's response to the call that waits for it, on whichever replica.
// A response to anything but a question of the proxy's is dropped.
func (q *questions) receiveAnswer(ctx context.Context, x *exchange) (problem *protocol.Error) {
	id, _ := protocol.Unquote(x.msg.ID)
	asker := questionID.FindStringSubmatch(id)
	if x.session == nil || asker == nil {
		return nil
	}
	a := &peers.Answer{Session: x.session.id, ID: id, Value: protocol.JoinMeta(x.msg.Result, protocol.EndToEnd(x.msg.Meta)).Raw()}
	if x.msg.Error != nil {
		a.Value = protocol.ErrorAsAnswer(x.msg.Error)
	}
	if len(a.Value) > maxAnswerBytes {
		problem = protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: an answer may take %d bytes at most", maxAnswerBytes)
		a.Value = protocol.ErrorAsAnswer(problem)
	}
	if err := q.bus.SendAnswer(ctx, asker[1], a); err != nil {
		return store.ClientError(ctx, q.log, err)
	}
	return problem
}
