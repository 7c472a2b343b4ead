package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// circuit makes operations fail at once from the time that one has failed until a probe succeeds, so that calls do
// not queue for a Redis that hangs. Each space has its own, since a cluster may lose some slots and serve the rest.
type circuit struct {
	store *Redis
	// failure is nil while Redis answers.
	failure atomic.Pointer[error]
	tripped chan struct{}
}

// newCircuit runs probe every sweepEvery, and every retryEvery after a failure.
func (r *Redis) newCircuit(probe func(context.Context) error) *circuit {
	c := &circuit{store: r, tripped: make(chan struct{}, 1)}
	r.tasks.Go(func() {
		for {
			select {
			case <-r.open.Done():
				return
			case <-c.tripped:
			case <-time.After(sweepEvery):
			}
			// Over TLS, only using a pooled connection shows that it is dead, so a pool's worth of attempts come at once.
			for attempt := 0; c.try(probe) != nil; attempt++ {
				if attempt >= poolSize && !pause(r.open) {
					return
				}
			}
			if c.failure.Swap(nil) != nil {
				r.regained()
			}
		}
	})
	return c
}

// pause waits for the next attempt, and reports false if there is to be none.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryEvery):
		return true
	}
}

func (c *circuit) do(operation func(context.Context) error) error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return c.try(operation)
}

func (c *circuit) try(operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), redisTimeout)
	defer cancel()
	err := operation(ctx)
	if err == nil {
		return nil
	}
	// The cause is not wrapped, or a timeout here would pass for the caller's own.
	failure := fmt.Errorf("redis: %v", err)
	if redis.IsOOMError(err) {
		// Reads and deletes still work.
		c.store.log.Error("the store is out of memory, and refuses writes", zap.Error(err))
	} else if c.failure.CompareAndSwap(nil, &failure) {
		c.store.lost(err)
		select {
		case c.tripped <- struct{}{}:
		default:
		}
	}
	return failure
}

// lost and regained log the start and the end of an outage, however many parts it touches.
func (r *Redis) lost(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken++; r.broken == 1 && r.open.Err() == nil {
		r.log.Error("the store is out of reach", zap.Error(err))
	}
}

func (r *Redis) regained() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.broken--; r.broken == 0 {
		r.log.Info("the store is back")
	}
}
