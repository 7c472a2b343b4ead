package upstream

import (
	"context"
	"math/rand/v2"
	"time"
)

// signal wakes one waiter. Raising it many times before that counts once, and never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// backoff spaces out the attempts at something that should last, such as a stream.
type backoff struct{ delay time.Duration }

// after gives the pause that follows an attempt. One that lasted starts the series afresh.
func (b *backoff) after(lasted time.Duration) time.Duration {
	const shortest, longest = 100 * time.Millisecond, 3 * time.Second
	if lasted > longest {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, shortest), longest)
	return b.delay/2 + rand.N(b.delay/2)
}

func closedWithin(c <-chan struct{}, d time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(d):
		return false
	}
}
