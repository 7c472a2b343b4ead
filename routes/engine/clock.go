package engine

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"
)

// Clock is time as steps see it.
type Clock interface {
	Now() time.Time
	// Sleep returns the context's error if that ends first.
	Sleep(ctx context.Context, d time.Duration) error
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	// AfterFunc calls f once, on a goroutine of its own, when d has passed or fireNow is called. FireNow does not block.
	AfterFunc(d time.Duration, f func()) (fireNow func())
}

// Forever is a time to wait that never passes.
const Forever = time.Duration(math.MaxInt64)

// RealClock is the Clock of a running server.
type RealClock struct{}

// Now implements Clock.
func (RealClock) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (RealClock) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WithTimeout implements Clock.
func (RealClock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	c := &lazyTimeout{parent: ctx, deadline: time.Now().Add(d)}
	return c, c.cancel
}

// AfterFunc implements Clock.
func (RealClock) AfterFunc(d time.Duration, f func()) (fireNow func()) {
	if d <= 0 {
		go f()
		return func() {}
	}
	timer := time.AfterFunc(d, f)
	return func() {
		if timer.Stop() {
			go f()
		}
	}
}

// lazyTimeout is a context with a deadline that starts its timer only once something waits on it. Most calls that
// reach no upstream never do, and the timer would be a twentieth of their cost.
type lazyTimeout struct {
	parent   context.Context
	deadline time.Time

	mu sync.Mutex // guards the rest
	// timed and stop are nil until Done is called.
	timed     context.Context
	stop      context.CancelFunc
	cancelled bool
}

// current gives the real context. It makes that if it must, or if it would have ended by now, and otherwise gives the parent.
func (c *lazyTimeout) current(must bool) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed == nil && (must || c.cancelled || time.Until(c.deadline) <= 0) {
		if c.timed, c.stop = context.WithDeadline(c.parent, c.deadline); c.cancelled {
			c.stop()
		}
	}
	return cmp.Or(c.timed, c.parent)
}

func (c *lazyTimeout) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelled = true
	if c.stop != nil {
		c.stop()
	}
}

func (c *lazyTimeout) Deadline() (time.Time, bool) { return c.current(true).Deadline() }
func (c *lazyTimeout) Done() <-chan struct{}       { return c.current(true).Done() }
func (c *lazyTimeout) Err() error                  { return c.current(false).Err() }

// Value does not look at the time, which would cost more than the look-up.
func (c *lazyTimeout) Value(key any) any {
	c.mu.Lock()
	ctx := cmp.Or(c.timed, c.parent)
	c.mu.Unlock()
	return ctx.Value(key)
}

// Scheduler is a Clock that also runs concurrent steps, so that it knows when all of them are waiting.
type Scheduler interface {
	Clock
	// Concurrently runs n jobs, limit at a time. The first error cancels the rest, and is returned.
	Concurrently(ctx context.Context, n, limit int, job func(ctx context.Context, i int) error) error
	// Alone holds back all other steps until done is called, for work that they would wait on without the clock.
	Alone() (done func())
}
