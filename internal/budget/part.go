package budget

import (
	"context"
	"errors"
)

// Part gives an account for one part of a call, such as a loop. It passes its charges and refunds on to a, and keeps
// their sum, so that the part can give back what it took. It is never admitted or closed.
func (a *Account) Part() *Account {
	if a == nil {
		return nil
	}
	return &Account{pool: a.pool, caller: a.caller, whole: a}
}

// Charged gives what a Part holds.
func (a *Account) Charged() int {
	if a == nil {
		return 0
	}
	return int(a.charged.Load())
}

// SetCharged charges or refunds a Part, so that it holds n bytes.
func (a *Account) SetCharged(ctx context.Context, n int) error {
	more := n - a.Charged()
	a.Refund(-more)
	return a.Charge(ctx, more)
}

// TryCharge is Charge without the wait.
func (a *Account) TryCharge(n int) error { return a.charge(context.Background(), n, false) }

// Take moves up to n charged bytes from another account, which is no Part and may be nil, and gives how many.
// It never waits, since the pool holds no more than before. The loan of the reserve moves with the bytes.
func (a *Account) Take(from *Account, n int) int {
	if a == nil || from == nil {
		return 0
	}
	if a.whole != nil {
		n = a.whole.Take(from, n)
		a.charged.Add(int64(n))
		return n
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.closed {
		return 0
	}
	moved := min(int64(n), from.held-from.admitted)
	p.hold(from, -moved)
	p.hold(a, moved)
	if p.borrower == from {
		p.borrower = a
	}
	return int(moved)
}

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

// Refused reports whether err is or wraps an *Error.
func Refused(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Busy reports whether err is a refusal that may pass, since other calls hold the memory.
func Busy(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Limit == 0
}
