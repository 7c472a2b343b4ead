package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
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
	// doubted wakes the probe.
	doubted chan struct{}
	// answered counts the successes that show its server to be alive.
	answered *atomic.Int64
}

// newCircuit runs probe every sweepEvery, and every retryEvery after a failure.
func (r *Redis) newCircuit(probe func(context.Context) error) *circuit {
	c := &circuit{store: r, doubted: make(chan struct{}, 1), answered: &r.answered}
	if r.sharded {
		c.answered = new(atomic.Int64)
	}
	r.tasks.Go(func() {
		for {
			select {
			case <-r.open.Done():
				return
			case <-c.doubted:
			case <-time.After(sweepEvery):
			}
			// Over TLS, only using a pooled connection shows that it is dead, so a pool's worth of attempts come at once.
			for attempt := 0; !c.passes(probe); attempt++ {
				if attempt >= poolSize && !pause(r.open) {
					return
				}
			}
			if c.failure.Swap(nil) != nil {
				r.regained(true)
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
	err := c.try(operation)
	if err == nil {
		return nil
	}
	// A timeout may be one slow operation, or a wait for a connection, so the probe judges it.
	if !timedOut(err) {
		c.trip(err)
	}
	if !redis.IsOOMError(err) {
		select {
		case c.doubted <- struct{}{}:
		default:
		}
	}
	return unreached(err)
}

// passes runs the probe. A Redis that answered others while the probe waited is busy, and is not given up.
func (c *circuit) passes(probe func(context.Context) error) bool {
	before := c.answered.Load()
	err := c.try(probe)
	if err == nil || timedOut(err) && c.answered.Load() > before && c.failure.Load() == nil {
		return true
	}
	c.trip(err)
	return false
}

func (c *circuit) try(operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), redisTimeout)
	defer cancel()
	err := operation(ctx)
	if err == nil {
		c.answered.Add(1)
	}
	return err
}

func (c *circuit) trip(err error) {
	if redis.IsOOMError(err) {
		// Reads and deletes still work.
		c.store.log.Error("the store is out of memory, and refuses writes", zap.Error(err))
		return
	}
	failure := unreached(err)
	c.store.lost(err, c.failure.Swap(&failure) == nil)
}

// unreached does not wrap the cause, or a timeout here would pass for the caller's own.
func unreached(err error) error { return fmt.Errorf("redis: %v", err) }

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, redis.ErrPoolTimeout)
}

// cause is equal for errors that an operator would mend in the same way.
func cause(err error) string {
	if _, network := errors.AsType[net.Error](err); network || timedOut(err) || errors.Is(err, io.EOF) {
		return "network"
	}
	// Redis starts an error with its code.
	code, _, _ := strings.Cut(err.Error(), " ")
	return code
}

// lost logs each cause of an outage once, however many parts it touches. Newly says that this part worked until now.
func (r *Redis) lost(err error, newly bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if newly {
		r.broken++
	}
	if why := cause(err); !slices.Contains(r.causes, why) && r.open.Err() == nil {
		r.causes = append(r.causes, why)
		r.log.Error("the store is out of reach", zap.Error(err))
	}
}

// regained counts a part out of an outage, because Redis has answered it or because it is no longer used.
func (r *Redis) regained(answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken--
	if r.broken != 0 {
		return
	}
	r.causes = nil
	if answered {
		r.log.Info("the store is back")
	}
}
