package engine

import (
	"context"
	"time"
)

// Clock is time as steps see it.
type Clock interface {
	Now() time.Time
	// Sleep returns the context's error if that ends first.
	Sleep(ctx context.Context, d time.Duration) error
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
}

// RealClock is the Clock of a running server.
type RealClock struct{}

// Now implements Clock.
func (RealClock) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (RealClock) Sleep(ctx context.Context, d time.Duration) error {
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
	return context.WithTimeout(ctx, d)
}

// Scheduler is a Clock that also runs concurrent steps, so that it knows when all of them are waiting.
type Scheduler interface {
	Clock
	// Concurrently runs n jobs, limit at a time. The first error cancels the rest, and is returned.
	Concurrently(ctx context.Context, n, limit int, job func(ctx context.Context, i int) error) error
	// Alone holds back all other steps until done is called, for work that they would wait on without the clock.
	Alone() (done func())
}
