package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
)

const (
	// maxQueued is about how many bytes may wait for one reader. A message counts as its size and queueOverhead.
	maxQueued, queueOverhead = 32 << 20, 512
	// A server needs a moment to hear of a cancellation, and many never confirm one.
	cancelGrace, exclusiveCancelGrace = 250 * time.Millisecond, time.Second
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
	// abandoned has the ids of cancelled calls that the server may still be working on. Suspect is the exclusive one
	// among them, which stays until it is answered. They are waited for until graceEnd; calm is closed when none is left.
	abandoned map[string]struct{}
	suspect   string
	graceEnd  time.Time
	calm      chan struct{}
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
		pending: map[string]*mailbox{}, own: mailbox{wake: newSignal()}, abandoned: map[string]struct{}{},
	}
}

func (m *mux) roundTrip(ctx context.Context, x *exchange) error {
	if !x.message.IsRequest() {
		return m.send(ctx, x)
	}
	b := &mailbox{x: x, wake: newSignal()}
	m.mu.Lock()
	if m.err != nil {
		m.mu.Unlock()
		return m.refuse(x)
	}
	if m.pending[string(x.message.ID)] = b; x.turn != nil {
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
	return &Error{Code: m.err.Code, Reason: m.err.Reason, Cause: errSessionGone, unsent: true}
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
		m.client.dropped.Add(1)
	default:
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
	if delete(m.pending, string(b.x.message.ID)); b.x.turn != nil {
		m.calls--
		b.x.turn.end()
	}
	b.wake.raise()
}

// abandon notes that a call is about to be finished without its answer.
func (m *mux) abandon(b *mailbox) {
	if b.done || b.x.turn == nil {
		return
	}
	if len(m.abandoned) == 0 {
		m.calm = make(chan struct{})
	}
	id := string(b.x.message.ID)
	m.abandoned[id] = struct{}{}
	if b.x.turn.exclusive {
		m.suspect, m.graceEnd = id, time.Now().Add(exclusiveCancelGrace)
		return
	}
	// The timer below comes first.
	m.graceEnd = time.Now().Add(2 * cancelGrace)
	time.AfterFunc(cancelGrace, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.forget(id)
	})
}

func (m *mux) forget(id string) {
	if m.suspect == id {
		m.suspect = ""
	}
	if _, ok := m.abandoned[id]; ok {
		if delete(m.abandoned, id); len(m.abandoned) == 0 {
			close(m.calm)
		}
	}
}

// settle gives cancelled calls their grace before a new call starts. It reports false if an exclusive one is still
// unanswered after that.
func (m *mux) settle(ctx context.Context) bool {
	m.mu.Lock()
	// Beside another call, a new one has nothing traced to it anyway.
	clean, calm, until := len(m.abandoned) == 0 || m.calls > 0, m.calm, m.graceEnd
	m.mu.Unlock()
	if clean {
		return true
	}
	select {
	case <-calm:
	case <-m.ended:
	case <-ctx.Done():
	case <-time.After(time.Until(until)):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.suspect == ""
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
