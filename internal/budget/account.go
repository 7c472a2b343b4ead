package budget

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"
)

const (
	// callBytes is what a call or a stream costs before it charges anything: its goroutines, its connection's buffers,
	// and freeBytes.
	callBytes = 32 << 10
	// freeBytes is how much an account may charge without asking the pool, so that a small call never waits.
	freeBytes = 16 << 10
	// maxWait is how long a charge waits if its context has no deadline.
	maxWait = 30 * time.Second
)

// Account is the memory that one call holds. It is safe for concurrent use. A nil Account counts nothing.
type Account struct {
	pool   *Pool
	caller string
	// unpooled is how much of freeBytes it has charged.
	unpooled atomic.Int64
	// reader is set by OpenReader, and awaitedReplies counts the open calls of AwaitReply.
	reader         bool
	awaitedReplies atomic.Int32
	// whole is set on a Part, which uses no field below it but charged.
	whole   *Account
	charged atomic.Int64

	// The pool's mu guards the rest. Held includes admitted, which is what Admit took.
	held, admitted int64
	// place is its turn among the accounts that wait; zero until it needs one.
	place  uint64
	closed bool
}

// Open gives an empty account for a caller's call. Close must follow. A nil pool gives a nil account.
func (p *Pool) Open(caller string) *Account {
	if p == nil {
		return nil
	}
	return &Account{pool: p, caller: caller}
}

// Admit charges for what any call costs, and reports false, without waiting, if there is no room for one more.
func (a *Account) Admit() bool {
	if a == nil {
		return true
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return a.pool.admit(a, 0)
}

// AdmitStream is Admit for a listening stream. Those may last for days, so they leave some room for calls.
func (a *Account) AdmitStream() bool {
	if a == nil {
		return true
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return a.pool.admit(a, a.pool.common/16)
}

// Charge holds n more bytes, which the caller is about to allocate, and waits for them until ctx ends.
// Its error is an *Error, or that of a context that was cancelled.
func (a *Account) Charge(ctx context.Context, n int) error { return a.charge(ctx, n, true) }

// TryCharge is Charge without the wait.
func (a *Account) TryCharge(n int) error { return a.charge(context.Background(), n, false) }

func (a *Account) charge(ctx context.Context, n int, mayWait bool) error {
	if a == nil || n <= 0 {
		return nil
	}
	if a.whole != nil {
		err := a.whole.charge(ctx, n, mayWait)
		if err == nil {
			a.charged.Add(int64(n))
		}
		return err
	}
	if n <= freeBytes && a.addUnpooled(int64(n)) {
		return nil
	}
	w, err := a.pool.request(a, int64(n), mayWait)
	if w == nil {
		return err
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
	}
	if !a.pool.withdraw(w) {
		return <-w.done
	}
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return &Error{}
	}
	return ctx.Err()
}

// Refund gives back n charged bytes that nothing refers to any more.
func (a *Account) Refund(n int) {
	if a == nil || n <= 0 {
		return
	}
	if a.whole != nil {
		n = min(n, a.Charged())
		a.charged.Add(int64(-n))
		a.whole.Refund(n)
		return
	}
	if a.addUnpooled(-int64(n)) {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	pooled := min(int64(n), a.held-a.admitted)
	a.pool.release(a, pooled)
	a.addUnpooled(-min(int64(n)-pooled, a.unpooled.Load()))
}

// addUnpooled changes unpooled if it stays between zero and freeBytes, and reports whether it did.
func (a *Account) addUnpooled(n int64) bool {
	for {
		old := a.unpooled.Load()
		if old+n < 0 || old+n > freeBytes {
			return false
		}
		if a.unpooled.CompareAndSwap(old, old+n) {
			return true
		}
	}
}

// RefundAll gives back all but what Admit took, for a call that goes on without its bytes.
func (a *Account) RefundAll() { a.Refund(math.MaxInt) }

// Caller gives whose account it is.
func (a *Account) Caller() string {
	if a == nil {
		return ""
	}
	return a.caller
}

// Limit gives the most that the account could ever hold.
func (a *Account) Limit() int {
	if a == nil {
		return 0
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return int(a.pool.accountLimit())
}

// Close gives back everything. Later charges count nothing.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.closed, a.admitted = true, 0
	a.pool.release(a, a.held)
}

type accountKey struct{}

// With gives a context whose work is charged to an account.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// From gives the account of a context, or nil.
func From(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}

// Charge is Account.Charge for the account of a context.
func Charge(ctx context.Context, n int) error { return From(ctx).Charge(ctx, n) }
