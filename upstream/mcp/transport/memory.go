package transport

import (
	"context"
	"sync/atomic"
	"time"

	"mcpproxy/internal/budget"
)

// eventMemory charges the events of one request's stream to its account.
type eventMemory struct {
	ctx     context.Context
	account *budget.Account
	// charged is what the present event has taken.
	charged int
}

// Charge implements protocol.Charger.
func (e *eventMemory) Charge(n int) error {
	err := e.account.Charge(e.ctx, n)
	if err == nil {
		e.charged += n
	}
	return err
}

// refund gives back what the present event has taken.
func (e *eventMemory) refund() {
	e.account.Refund(e.charged)
	e.charged = 0
}

// maxReaderWait is how long a shared reader waits for memory. All the messages behind the present one wait too, and the
// calls that hold the memory may be waiting for those.
const maxReaderWait = 10 * time.Second

// readerMemory charges the large messages of a stream that many calls share. Whose a message is shows only once it has
// been read, so each has an account of its own until its call takes the bytes over.
type readerMemory struct {
	pool *budget.Pool
	// ctx ends with the connection.
	ctx context.Context
	// latest is the account of the latest call. A message waits its turn as that caller's.
	latest  atomic.Pointer[budget.Account]
	waiting atomic.Bool

	// These belong to the reader. Message is nil until one needs it, and noWaitUntil follows a wait that failed.
	message     *budget.Account
	noWaitUntil time.Time
}

// Charge implements protocol.Charger.
func (r *readerMemory) Charge(n int) error {
	if r.message == nil {
		r.message = r.pool.OpenReader(r.latest.Load().Caller())
	}
	if time.Now().Before(r.noWaitUntil) {
		return r.message.TryCharge(n)
	}
	ctx, cancel := context.WithTimeout(r.ctx, maxReaderWait)
	defer cancel()
	r.waiting.Store(true)
	defer r.waiting.Store(false)
	err := r.message.Charge(ctx, n)
	if err != nil && ctx.Err() != nil {
		r.noWaitUntil = time.Now().Add(maxReaderWait)
	}
	return err
}

// endMessage gives back what no call has taken over.
func (r *readerMemory) endMessage() {
	r.message.Close()
	r.message = nil
}

// charge charges a queue for one more message, with the bytes that the reader holds for it first. The reader can't wait,
// and so a short queue goes uncharged if need be: a client that keeps up must not lose its call to a notification.
func (q *messageQueue) charge(reader *budget.Account, size int) error {
	const short = 64 << 10
	taken := q.memory.Take(reader, size)
	q.charged += taken
	rest := size + queueOverhead - taken
	err := q.memory.TryCharge(rest)
	if err == nil {
		q.charged += rest
	} else if q.size <= short {
		return nil
	}
	return err
}
