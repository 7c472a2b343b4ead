package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// run is a task in the process that is its worker. It goes in rounds: each reads the record, runs the engine from the
// saved state, and ends when the task does, waits or is interrupted. Between rounds it has no goroutine.
type run struct {
	m       *Manager
	key     store.Key
	claim   int
	expires time.Time
	records records
	workers store.Space
	// life ends when this process lets go of the task, which letGo does.
	life      context.Context
	letGo     context.CancelFunc
	stopWatch func()
	started   sync.Once

	// These belong to the present round. Observed is nil while the task has no table: at first, and while it asks.
	observed *observation
	// abandon, unless nil, frees an upstream's call that waits for the task's answers.
	abandon func()

	mu sync.Mutex // guards the rest
	// endRound cancels the steps of the latest round, and wake ends the wait after it. Both are nil before the first.
	endRound, wake context.CancelFunc
	// cancelled means that the task is to be cancelled, and lost that it is no longer this process's.
	cancelled, lost bool
	// interrupted is as in engine.Task, and sending means that the saved state has an unrepeatable request under way.
	interrupted, sending bool
	// message is progress that has yet to be written, or "".
	message string
}

// observation is the table that a task runs under, across its waits, and what its observers were told.
type observation struct {
	table Table
	req   *engine.Request
	ctx   context.Context
	end   func(engine.Result, *protocol.Error)
}

func newRun(m *Manager, env *engine.Env, key store.Key, rec *record) *run {
	r := &run{m: m, key: key, claim: rec.Claim, expires: rec.Expires, records: recordsOf(env), workers: env.Spaces.Workers}
	r.life, r.letGo = context.WithCancel(m.closed)
	return r
}

// start runs the first round, once.
func (r *run) start() {
	r.started.Do(func() {
		r.m.afterFunc(r.life, r.expires.Sub(r.m.opts.Clock.Now()), func() {
			if r.life.Err() == nil {
				r.cancel()
			}
		})
		r.m.afterFunc(r.life, 0, r.advance)
	})
}

// pause is how a round ends that leaves the task waiting. Until may be zero, and watch nil.
type pause struct {
	until time.Time
	watch engine.Watch
}

// advance makes one round, and arranges the next.
func (r *run) advance() {
	// This comes before the record is read, so that no change to it can be missed.
	asleep, wake := context.WithCancel(r.life)
	r.mu.Lock()
	r.wake, r.interrupted = wake, false
	r.mu.Unlock()

	next := r.round()
	if next == nil {
		wake()
		r.release()
		return
	}
	longest, stop := engine.Forever, func() {}
	if !next.until.IsZero() {
		longest = next.until.Sub(r.m.opts.Clock.Now())
	}
	if next.watch != nil {
		if stopWatch, err := next.watch(wake); err == nil {
			stop = stopWatch
		} else {
			longest = min(longest, storeRetry)
		}
	}
	r.m.afterFunc(asleep, longest, func() {
		stop()
		wake()
		r.advance()
	})
}

// release lets go of the task, whether or not it has ended.
func (r *run) release() {
	r.report(engine.Result{}, protocol.Errorf(protocol.CodeUnavailable, "The task was left to another process"))
	if r.abandon != nil {
		r.abandon()
	}
	r.stopWatch()
	r.letGo()
	r.m.forget(r)
}

// report tells the observers how the run ended, if they were told of it, and lets go of its table.
func (r *run) report(result engine.Result, problem *protocol.Error) {
	if o := r.observed; o != nil {
		r.observed = nil
		o.end(result, problem)
		o.table.Release()
	}
}

// nudged is told that the record may have changed. It must not block.
func (r *run) nudged() {
	r.m.afterFunc(r.life, 0, func() {
		for r.life.Err() == nil {
			rec, err := r.records.get(r.life, r.key)
			if err == nil || errors.Is(err, errUnknown) {
				r.notice(rec)
				break
			}
			_ = r.m.opts.Clock.Sleep(r.life, storeRetry) // the loop looks at the context
		}
		r.change(func() {})
	})
}

// notice acts on what another process may have done to the record, which is nil if it is gone.
func (r *run) notice(rec *record) {
	switch {
	case rec == nil || rec.Claim > r.claim:
		r.change(func() { r.lost = true })
	case rec.Cancel:
		r.cancel()
	}
}

func (r *run) cancel() {
	r.mu.Lock()
	already := r.cancelled
	r.mu.Unlock()
	if !already {
		r.change(func() { r.cancelled = true })
	}
}

func (r *run) stopIfSafe() { r.change(func() {}) }

// change makes a change under the lock, ends the steps if they must end now, and wakes the task if it waits.
func (r *run) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	r.settle()
	if r.wake != nil {
		r.wake()
	}
}

// settle ends the round's steps if they must end now. It needs the lock.
func (r *run) settle() {
	if r.lost || r.m.closed.Err() != nil || r.m.stopping.Err() != nil && !r.sending && !r.cancelled {
		r.interrupted = true
	}
	if r.endRound != nil && (r.interrupted || r.cancelled) {
		r.endRound()
	}
}

// write changes the record, as long as the task is this run's. It outlasts a failure of the store. Its error is
// engine.ErrInterrupted, or the failure for a limit.
func (r *run) write(change func(*record)) error {
	for {
		rec, err := r.records.update(r.life, r.key, func(rec *record) error {
			if rec.Claim != r.claim || rec.ended() {
				return errClaimed
			}
			change(rec)
			return nil
		})
		if refusal := r.records.refusal(err); refusal != nil {
			return refusal
		}
		switch {
		case err == nil:
			r.notice(rec)
			return nil
		case errors.Is(err, errClaimed) || errors.Is(err, errUnknown) || r.m.opts.Clock.Sleep(r.life, storeRetry) != nil:
			r.notice(nil)
			return engine.ErrInterrupted
		}
	}
}
