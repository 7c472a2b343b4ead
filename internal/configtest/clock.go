package configtest

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"
)

// epoch is when every test begins: 2030-01-01T00:00:00Z.
const epoch = 1_893_456_000

// clock is an engine.Scheduler in which time moves only when every step is waiting.
//
// Scheduling is cooperative: one goroutine runs at a time, and yields when it sleeps or ends. So the order of concurrent
// steps, and which fake reply each gets, is the same in every run. Only the running goroutine uses sleepers and deadlines.
type clock struct {
	// elapsed is also read by the store's sweeper.
	elapsed   atomic.Int64
	sleepers  []*sleeper
	deadlines []*deadline
}

type sleeper struct {
	ctx  context.Context
	due  time.Duration
	wake chan struct{}
}

type deadline struct {
	due    time.Duration
	cancel func()
}

func (c *clock) since() time.Duration { return time.Duration(c.elapsed.Load()) }

// after gives the time that lies d from now, or the last that there is.
func (c *clock) after(d time.Duration) time.Duration {
	return c.since() + min(max(d, 0), math.MaxInt64-c.since())
}

func (c *clock) Now() time.Time { return time.Unix(epoch, 0).UTC().Add(c.since()) }

func (c *clock) Sleep(ctx context.Context, d time.Duration) error {
	s := c.enqueue(ctx, d)
	c.yield()
	<-s.wake
	return ctx.Err()
}

func (c *clock) AfterFunc(d time.Duration, f func()) (fireNow func()) {
	ctx, fireNow := context.WithCancel(context.Background())
	s := c.enqueue(ctx, d)
	go func() {
		<-s.wake
		f()
		c.yield()
	}()
	return fireNow
}

func (c *clock) enqueue(ctx context.Context, d time.Duration) *sleeper {
	s := &sleeper{ctx: ctx, due: c.after(d), wake: make(chan struct{})}
	c.sleepers = append(c.sleepers, s)
	return s
}

// yield wakes the first sleeper that is due or cancelled, moving time on until there is one.
func (c *clock) yield() {
	for {
		next := c.sleepers[0].due
		for i, s := range c.sleepers {
			if s.due <= c.since() || s.ctx.Err() != nil {
				c.sleepers = slices.Delete(c.sleepers, i, i+1)
				close(s.wake)
				return
			}
			next = min(next, s.due)
		}
		for _, d := range c.deadlines {
			next = min(next, d.due)
		}
		c.elapsed.Store(int64(next))
		c.deadlines = slices.DeleteFunc(c.deadlines, func(d *deadline) bool {
			if d.due <= next {
				d.cancel()
			}
			return d.due <= next
		})
	}
}

func (c *clock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return c.endAfter(ctx, d, context.DeadlineExceeded)
}

// endAfter gives a context that ends with a cause once d has passed.
func (c *clock) endAfter(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	own := &deadline{c.after(d), func() { cancel(cause) }}
	c.deadlines = append(c.deadlines, own)
	return deadlineContext{ctx}, func() {
		cancel(nil)
		c.deadlines = slices.DeleteFunc(c.deadlines, func(d *deadline) bool { return d == own })
	}
}

func (c *clock) Concurrently(ctx context.Context, n, limit int, job func(context.Context, int) error) (first error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next, workers, joined := 0, min(n, limit), make(chan struct{})
	if workers == 0 {
		return nil
	}
	for range workers {
		start := c.enqueue(ctx, 0)
		go func() {
			<-start.wake
			for next < n && ctx.Err() == nil {
				next++
				if err := job(deadlineContext{ctx}, next-1); err != nil && first == nil {
					first = err
					cancel()
				}
			}
			workers--
			if workers > 0 {
				c.yield()
			} else {
				close(joined)
			}
		}()
	}
	c.yield()
	<-joined
	return first
}

func (c *clock) Alone() (done func()) {
	held := c.sleepers
	c.sleepers = nil
	return func() { c.sleepers = held }
}

// deadlineContext is a context that a virtual deadline ends with the error that a real one gives.
type deadlineContext struct{ context.Context }

func (t deadlineContext) Err() error {
	err := t.Context.Err()
	if err != nil && errors.Is(context.Cause(t.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}
