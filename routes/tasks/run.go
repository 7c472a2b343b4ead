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

// run is a task in the process that is its worker. It goes in attempts: each reads the record, runs the engine from the
// saved state, and ends when the task does, waits or is interrupted. Between attempts it has no goroutine.
type run struct {
	m       *Manager
	key     store.Key
	claim   int
	expires time.Time
	records records
	workers store.Space
	// stopWatch ends the watch on its entry.
	stopWatch func()
	started   sync.Once

	// These belong to the present attempt. Observed is nil while the task has no table: at first, and while it asks.
	observed *observation
	// abandon, unless nil, frees an upstream's call that waits for the task's answers.
	abandon func()

	mu sync.Mutex // guards the rest
	// cancelSteps cancels the steps, and is nil while none run, or once they are cancelled.
	cancelSteps context.CancelFunc
	// interrupt ends those that a cancel does not, and is nil while none run.
	interrupt context.CancelFunc
	// fireNow ends the wait between two attempts, and is nil during one. Woken means that the next is to follow at once.
	fireNow func()
	woken   bool
	// cancelled means that the task is to be cancelled, and lost that it is no longer this process's.
	cancelled, lost bool
	// interrupted is as in engine.Task.
	interrupted bool
	// sending names an unrepeatable request that the saved state has under way, and abandoned one that a cancel cut short.
	sending, abandoned string
	// endReplyWait, unless nil, stops a cancel's wait for the reply to that request.
	endReplyWait func()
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

// fill sets the request from a saved call, and leaves what the task and its observers have put in it.
func (o *observation) fill(call *savedCall) {
	req := call.request(o.req.Task)
	req.Peer, req.Watcher, req.Captured = o.req.Peer, o.req.Watcher, o.req.Captured
	*o.req = *req
}

// start runs the first attempt, once.
func (r *run) start() { r.started.Do(func() { r.m.afterFunc(0, r.advance) }) }

// pause is how an attempt ends that leaves the task waiting. Until may be zero, and watch nil.
type pause struct {
	until time.Time
	watch engine.Watch
}

// advance makes one attempt, and arranges the next.
func (r *run) advance() {
	// This comes before the record is read, so that no change to it can be missed.
	r.mu.Lock()
	r.fireNow, r.woken, r.interrupted = nil, false, false
	r.mu.Unlock()

	next := r.attempt()
	if next == nil {
		r.release()
		return
	}
	if o := r.observed; o != nil {
		o.fill(&savedCall{Caller: o.req.Caller.ID}) // a task that waits holds nothing that the store has
	}
	longest, stop := r.timeLeft(), func() {}
	if longest <= 0 { // it has expired, and is being cancelled
		longest = storeRetry
	}
	if !next.until.IsZero() {
		longest = min(longest, next.until.Sub(r.m.opts.Clock.Now()))
	}
	if next.watch != nil {
		if stopWatch, err := next.watch(r.wake); err == nil {
			stop = stopWatch
		} else {
			longest = min(longest, storeRetry)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.woken {
		longest = 0
	}
	r.fireNow = r.m.afterFunc(longest, func() {
		stop()
		r.advance()
	})
}

func (r *run) timeLeft() time.Duration { return r.expires.Sub(r.m.opts.Clock.Now()) }

// cancelIfExpired cancels a task that has outlived its ttl.
func (r *run) cancelIfExpired() {
	if r.timeLeft() <= 0 {
		r.cancel()
	}
}

// release lets go of the task, whether or not it has ended.
func (r *run) release() {
	r.report(engine.TaskWorking, engine.Result{}, protocol.Errorf(protocol.CodeUnavailable, "The task was left to another process"))
	if r.abandon != nil {
		r.abandon()
	}
	r.stopWatch()
	r.m.forget(r)
}

// report tells the observers how the run ended, if they were told of it, and lets go of its table.
func (r *run) report(status engine.TaskStatus, result engine.Result, problem *protocol.Error) {
	if o := r.observed; o != nil {
		r.observed, result.TaskStatus = nil, status
		o.end(result, problem)
		o.table.Release()
	}
}

// nudged is told that the record may have changed. It must not block.
func (r *run) nudged() {
	r.m.afterFunc(0, func() {
		for r.m.closed.Err() == nil {
			rec, err := r.records.get(r.m.closed, r.key)
			if err == nil {
				r.reactTo(rec)
			}
			// A watch may fire before a new task is stored. If the task is really gone, its next attempt or write finds out.
			if err == nil || errors.Is(err, errUnknown) {
				break
			}
			_ = r.m.opts.Clock.Sleep(r.m.closed, storeRetry) // the loop looks at the context
		}
		r.wake()
	})
}

// reactTo acts on what another process may have done to the record, which is nil if it is gone.
func (r *run) reactTo(rec *record) {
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

// wake has the task look at its record and at the manager again, now or when the present attempt has ended.
func (r *run) wake() { r.change(func() {}) }

// change makes a change under the lock, ends the steps if they must end now, and wakes the task if it waits.
func (r *run) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	r.cancelStepsIfDue()
	r.woken = true
	if r.fireNow != nil {
		r.fireNow()
	}
}

// cancelStepsIfDue ends the attempt's steps if they must end now. It needs the lock.
func (r *run) cancelStepsIfDue() {
	if r.lost || r.m.closed.Err() != nil || r.m.stopping.Err() != nil && r.sending == "" && !r.cancelled {
		r.interrupted = true
	}
	if r.interrupted && r.interrupt != nil {
		r.interrupt()
	}
	switch {
	case r.cancelSteps == nil || !r.interrupted && !r.cancelled:
	case r.interrupted || r.sending == "":
		r.cancelSteps()
		r.cancelSteps = nil
	case r.endReplyWait == nil:
		// The reply may name what on_cancel has to undo.
		r.endReplyWait = r.m.afterFunc(replyWait, r.abandonRequest)
	}
	if r.cancelSteps == nil && r.endReplyWait != nil {
		r.endReplyWait()
	}
}

// replyWait is how long a cancel waits for the reply to a request that can't be repeated.
const replyWait = 5 * time.Second

func (r *run) abandonRequest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancelSteps != nil {
		r.abandoned, r.sending = r.sending, ""
		r.cancelStepsIfDue()
	}
}

// write changes the record, as long as the task is this run's. It outlasts a failure of the store. Its error is
// engine.ErrInterrupted, or the failure for a limit.
func (r *run) write(change func(*record)) error {
	rec, err := r.records.updateWithRetries(r.m.closed, r.key, func(rec *record) error {
		if rec.Claim != r.claim || rec.ended() {
			return errNotOurs
		}
		change(rec)
		return nil
	})
	if refusal := r.records.refusal(err); refusal != nil {
		return refusal
	}
	if err != nil {
		r.reactTo(nil)
		return engine.ErrInterrupted
	}
	r.reactTo(rec)
	return nil
}
