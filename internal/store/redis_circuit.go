package store

import (
	"context"
	"errors"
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
	// probeNow wakes the probe.
	probeNow chan struct{}
	// successes counts the operations that its server has answered, for any circuit.
	successes *atomic.Int64
}

// newCircuit runs probe every sweepEvery, and every retryEvery after a failure.
func (r *Redis) newCircuit(probe func(context.Context) error) *circuit {
	c := &circuit{store: r, probeNow: make(chan struct{}, 1), successes: &r.successes}
	if r.sharded {
		c.successes = new(atomic.Int64)
	}
	r.tasks.Go(func() {
		for {
			select {
			case <-r.ctx.Done():
				return
			case <-c.probeNow:
			case <-time.After(sweepEvery):
			}
			// Over TLS, only using a pooled connection shows that it is dead, so a pool's worth of attempts come at once.
			for attempt := 0; !c.probePasses(probe); attempt++ {
				if attempt >= poolSize && !waitToRetry(r.ctx) {
					return
				}
			}
			if c.failure.Swap(nil) != nil {
				r.noteRecovery(true)
			}
		}
	})
	return c
}

// waitToRetry waits for the next attempt, and reports false if there is to be none.
func waitToRetry(ctx context.Context) bool {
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
	// A timeout may be one slow operation, or a wait for a connection, so the probe decides.
	if !timedOut(err) {
		c.trip(err)
	}
	if !redis.IsOOMError(err) {
		select {
		case c.probeNow <- struct{}{}:
		default:
		}
	}
	return opaqueError(err)
}

// probePasses runs the probe. A Redis that answered others while the probe waited is busy, and is not given up.
func (c *circuit) probePasses(probe func(context.Context) error) bool {
	before := c.successes.Load()
	err := c.try(probe)
	if err == nil || timedOut(err) && c.successes.Load() > before && c.failure.Load() == nil {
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
		c.successes.Add(1)
	}
	return err
}

func (c *circuit) trip(err error) {
	if redis.IsOOMError(err) {
		// Reads and deletes still work.
		c.store.log.Error("the store is out of memory, and refuses writes", zap.Error(err))
		return
	}
	failure := opaqueError(err)
	c.store.noteOutage(err, c.failure.Swap(&failure) == nil)
}

// opaqueError does not wrap the cause, or a timeout here would pass for the caller's own.
func opaqueError(err error) error { return errors.New("redis: " + err.Error()) }

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, redis.ErrPoolTimeout)
}

// errorClass is equal for errors that an operator would fix in the same way.
func errorClass(err error) string {
	if _, network := errors.AsType[net.Error](err); network || timedOut(err) || errors.Is(err, io.EOF) {
		return "network"
	}
	// Redis starts an error with its code.
	code, _, _ := strings.Cut(err.Error(), " ")
	return code
}

// noteOutage logs each cause of an outage once, however many circuits and subscriptions fail. Newly means that this one worked until now.
func (r *Redis) noteOutage(err error, newly bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if newly {
		r.broken++
	}
	if class := errorClass(err); !slices.Contains(r.loggedClasses, class) && r.ctx.Err() == nil {
		r.loggedClasses = append(r.loggedClasses, class)
		r.log.Error("the store is out of reach", zap.Error(err))
	}
}

// Recoveries counts the outages that have ended. Messages from other replicas may have been missed in each.
func (r *Redis) Recoveries() int64 { return r.recoveries.Load() }

// noteRecovery records that a circuit or subscription is no longer broken: Redis has answered it, or it is no longer used.
func (r *Redis) noteRecovery(answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken--
	if r.broken != 0 {
		return
	}
	r.loggedClasses = nil
	r.recoveries.Add(1)
	if answered {
		r.log.Info("the store is back")
	}
}
