// Package wait has the ways of waiting that the upstream packages share: signals, pauses and timeouts.
package wait

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Signal wakes one waiter. Raising it many times before that counts once.
type Signal chan struct{}

// NewSignal gives a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// All returns when all the channels are closed, or when ctx ends.
func All(ctx context.Context, channels []<-chan struct{}) {
	for _, c := range channels {
		select {
		case <-c:
		case <-ctx.Done():
		}
	}
}

// ClosedWithin waits until c is closed, and reports false if d passed first.
func ClosedWithin(c <-chan struct{}, d time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(d):
		return false
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	return !ClosedWithin(ctx.Done(), d) && ctx.Err() == nil
}

// Backoff spaces out the attempts at something that should last, such as a stream.
type Backoff struct{ delay time.Duration }

// After gives the pause that follows an attempt. One that lasted starts the series afresh.
func (b *Backoff) After(lasted time.Duration) time.Duration {
	const shortest, longest = 100 * time.Millisecond, 3 * time.Second
	if lasted > longest {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, shortest), longest)
	return b.delay/2 + rand.N(b.delay/2)
}

// Within runs work under a timeout, if there is one, and says whose time ran out:
// if ctx has ended the error is its own, and if the timeout has passed it is an *upstream.Error.
// Time that ran out in a wait for memory is no fault of the upstream's, so that error stays.
func Within[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (T, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	result, err := work(limited)
	switch {
	case err == nil || budget.Refused(err):
	case ctx.Err() != nil:
		err = ctx.Err()
	case limited.Err() != nil:
		err = &upstream.Error{Code: protocol.CodeTimeout, Reason: fmt.Sprintf("did not answer within %s", timeout), Transient: true}
	}
	return result, err
}

// DoWithin is Within for work that has no result.
func DoWithin(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	_, err := Within(ctx, timeout, func(ctx context.Context) (any, error) { return nil, work(ctx) })
	return err
}
