package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// maxQueued is about how many bytes may wait for one reader. A message counts as its size and queueOverhead.
const maxQueued, queueOverhead = 32 << 20, 512

// Mux is a Conn that runs many exchanges over one pair of streams. Its reader only fills queues, so it waits for no caller,
// but it does wait for the memory to read a large message.
type Mux struct {
	log *Log
	// send writes x.Message. Its error is marked Unsent only if the server can't have seen any of it.
	send func(ctx context.Context, x *Exchange) error
	// disconnect closes the streams, if they are its own.
	disconnect func()
	// ended is closed, by end, when err is set.
	ended  <-chan struct{}
	end    context.CancelFunc
	memory readerMemory

	mu  sync.Mutex // guards the rest, and all queues
	err *upstream.Error
	// pending has the requests in flight by id. Calls counts those that are a caller's.
	pending map[string]*messageQueue
	calls   int
	// received counts the server's messages.
	received int
	// untraced takes what belongs to no request.
	untraced messageQueue
	cancelledCalls
}

// messageQueue holds what has come for one exchange.
type messageQueue struct {
	x        *Exchange
	wake     wait.Signal
	messages []protocol.Message
	// size is that of the messages, and charged how much of it memory holds.
	size, charged int
	memory        *budget.Account
	// done means that nothing follows the messages but x.Reply, or err.
	done bool
	err  error
}

func newMux(log *Log, memory *budget.Pool, send func(context.Context, *Exchange) error) *Mux {
	ctx, end := context.WithCancel(context.Background())
	return &Mux{
		log: log, send: send, disconnect: func() {}, ended: ctx.Done(), end: end, memory: readerMemory{pool: memory, ctx: ctx},
		pending: map[string]*messageQueue{}, untraced: messageQueue{wake: wait.NewSignal(), memory: memory.Open("")},
	}
}

// RoundTrip implements Conn.
func (m *Mux) RoundTrip(ctx context.Context, x *Exchange) error {
	if !x.Message.IsRequest() {
		return m.send(ctx, x)
	}
	q := &messageQueue{x: x, wake: wait.NewSignal(), memory: budget.From(ctx)}
	if q.memory != nil {
		m.memory.latest.Store(q.memory)
	}
	m.mu.Lock()
	if m.err != nil || m.retired {
		defer m.mu.Unlock()
		return m.refuse(x)
	}
	m.pending[string(x.Message.ID)] = q
	if x.Ticket != nil {
		m.calls++
	}
	m.mu.Unlock()

	err := m.send(ctx, x)
	failure, _ := errors.AsType[*upstream.Error](err)
	unseen := x.Rejected || failure != nil && failure.Unsent
	if err == nil {
		err = m.drain(ctx, q, x.Receiver)
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !unseen {
			m.noteCancelled(q)
		}
		m.finish(q, err)
		q.memory.Refund(q.charged)
	}
	return err
}

// refuse turns a message away from a connection that has ended, so that it is sent on a new one.
func (m *Mux) refuse(x *Exchange) error {
	x.Rejected = true
	reason := cmp.Or(m.err, upstream.Closed())
	return &upstream.Error{Code: reason.Code, Reason: reason.Reason, Cause: ErrSessionGone, Unsent: true}
}

// drain gives a queue's messages to a receiver, until the last or the end of ctx.
func (m *Mux) drain(ctx context.Context, q *messageQueue, to Receiver) error {
	for {
		select {
		case <-q.wake:
		case <-ctx.Done():
			if m.memory.waiting.Load() && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
				return &budget.Error{} // the answer may well have been sent
			}
			return ctx.Err()
		}
		m.mu.Lock()
		messages, charged, done, failure := q.messages, q.charged, q.done, q.err
		q.messages, q.size, q.charged = nil, 0, 0
		m.mu.Unlock()
		err := deliver(ctx, messages, to)
		q.memory.Refund(charged)
		if err != nil || done {
			return cmp.Or(err, failure)
		}
	}
}

func deliver(ctx context.Context, messages []protocol.Message, to Receiver) error {
	for i := range messages {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := to.Receive(ctx, &messages[i]); err != nil {
			return err
		}
	}
	return nil
}

// Received counts the messages that the server has sent.
func (m *Mux) Received() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.received
}

// RetireIfIdle makes the connection take no more requests, if no caller's is in flight, and reports whether it did.
func (m *Mux) RetireIfIdle() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired = m.retired || m.calls == 0
	return m.calls == 0
}

// Listen implements Conn.
func (m *Mux) Listen(ctx context.Context, x *Exchange, opened func()) error {
	opened()
	return m.drain(ctx, &m.untraced, x.Receiver)
}

// enqueue queues a message. A reader that has fallen too far behind, or whose queue gets no memory, loses its request.
func (m *Mux) enqueue(q *messageQueue, message *protocol.Message, size int) {
	var err error
	if q.size > maxQueued {
		err = upstream.Unavailable(fmt.Sprintf("sent over %d MiB of notifications more than the client has read", maxQueued>>20), nil)
	} else {
		err = q.charge(m.memory.message, size)
	}
	switch {
	case err == nil:
		q.messages, q.size = append(q.messages, *message), q.size+size+queueOverhead
		q.wake.Raise()
	case q == &m.untraced:
		m.log.Drop("dropped an upstream's message, since too many wait to be handled", message.Method)
		q.wake.Raise() // which gives back what was taken
	default:
		m.log.Drop("failed a call whose client reads its notifications too slowly", message.Method)
		q.messages = nil
		m.noteCancelled(q)
		m.finish(q, err)
	}
}

// finish takes a request out of flight. The next call need not wait until its caller has read the queue.
func (m *Mux) finish(q *messageQueue, err error) {
	if q.done {
		return
	}
	q.done, q.err = true, err
	delete(m.pending, string(q.x.Message.ID))
	if q.x.Ticket != nil {
		m.calls--
		q.x.Ticket.Release()
	}
	q.wake.Raise()
}

// fail ends the connection and all that is in flight. Only the first reason counts.
func (m *Mux) fail(reason *upstream.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return
	}
	m.err = reason
	m.end()
	m.untraced.memory.Close()
	for _, q := range m.pending {
		m.finish(q, reason)
	}
	m.untraced.done = true
	m.untraced.wake.Raise()
}

// Close implements Conn.
func (m *Mux) Close(context.Context, *Exchange) {
	m.fail(upstream.Closed())
	m.disconnect()
}
