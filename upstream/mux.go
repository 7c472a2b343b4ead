package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"mcpproxy/internal/protocol"
)

const (
	// maxQueued is about how many bytes may wait for one reader. A message counts as its size and queueOverhead.
	maxQueued, queueOverhead = 32 << 20, 512
)

// mux runs many exchanges over one pair of streams. Its reader only fills mailboxes, and so waits for no caller.
type mux struct {
	client *mcpClient
	// send writes x.message. Its error is marked unsent only if the server can't have seen any of it.
	send func(ctx context.Context, x *exchange) error
	// ended is closed when err is set.
	ended chan struct{}

	mu  sync.Mutex // guards the rest, and all mailboxes
	err *Error
	// pending has the requests in flight by id. Calls counts those that are a caller's.
	pending map[string]*mailbox
	calls   int
	// own takes what belongs to no request.
	own mailbox
	aftermath
}

// mailbox holds what has come for one exchange.
type mailbox struct {
	x     *exchange
	wake  signal
	queue []protocol.Message
	size  int
	// done means that nothing follows the queue but x.reply, or err.
	done bool
	err  error
}

func newMux(c *mcpClient, send func(context.Context, *exchange) error) *mux {
	return &mux{
		client: c, send: send, ended: make(chan struct{}),
		pending: map[string]*mailbox{}, own: mailbox{wake: newSignal()},
	}
}

func (m *mux) roundTrip(ctx context.Context, x *exchange) error {
	if !x.message.IsRequest() {
		return m.send(ctx, x)
	}
	b := &mailbox{x: x, wake: newSignal()}
	m.mu.Lock()
	if m.err != nil || m.retired {
		defer m.mu.Unlock()
		return m.refuse(x)
	}
	m.pending[string(x.message.ID)] = b
	if x.turn != nil {
		m.calls++
	}
	m.mu.Unlock()

	err := m.send(ctx, x)
	failure, _ := errors.AsType[*Error](err)
	unseen := x.rejected || failure != nil && failure.unsent
	if err == nil {
		err = m.drain(ctx, b, x.inbox)
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !unseen {
			m.abandon(b)
		}
		m.finish(b, err)
	}
	return err
}

// refuse turns a message away from a connection that has ended, so that it is sent on a new one.
func (m *mux) refuse(x *exchange) error {
	x.rejected = true
	reason := cmp.Or(m.err, errClosed())
	return &Error{Code: reason.Code, Reason: reason.Reason, Cause: errSessionGone, unsent: true}
}

// drain gives a mailbox's messages to an inbox, until the last or the end of ctx.
func (m *mux) drain(ctx context.Context, b *mailbox, to inbox) error {
	for {
		select {
		case <-b.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		m.mu.Lock()
		queue, done, failure := b.queue, b.done, b.err
		b.queue, b.size = nil, 0
		m.mu.Unlock()
		for i := range queue {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := to.receive(ctx, &queue[i]); err != nil {
				return err
			}
		}
		if done {
			return failure
		}
	}
}

func (m *mux) listen(ctx context.Context, x *exchange, opened func()) error {
	opened()
	return m.drain(ctx, &m.own, x.inbox)
}

// post queues a message. A reader that has fallen too far behind loses its request.
func (m *mux) post(b *mailbox, message *protocol.Message, size int) {
	switch {
	case b.size <= maxQueued:
		b.queue, b.size = append(b.queue, *message), b.size+size+queueOverhead
		b.wake.raise()
	case b == &m.own:
		m.client.drop("dropped an upstream's message, since too many wait to be handled", message.Method)
	default:
		m.client.drop("failed a call whose client reads its notifications too slowly", message.Method)
		b.queue = nil
		m.abandon(b)
		m.finish(b, unavailable(fmt.Sprintf("sent over %d MiB of notifications more than the client has read", maxQueued>>20), nil))
	}
}

// finish takes a request out of flight. The next call need not wait until its caller has read the mailbox.
func (m *mux) finish(b *mailbox, err error) {
	if b.done {
		return
	}
	b.done, b.err = true, err
	delete(m.pending, string(b.x.message.ID))
	if b.x.turn != nil {
		m.calls--
		b.x.turn.end()
	}
	b.wake.raise()
}

// fail ends the connection and all that is in flight. Only the first reason counts.
func (m *mux) fail(reason *Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return
	}
	m.err = reason
	close(m.ended)
	for _, b := range m.pending {
		m.finish(b, reason)
	}
	m.own.done = true
	m.own.wake.raise()
}
