package tasks

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// catalogRetry is how soon a task looks again for a tool that an upstream has yet to list.
const catalogRetry = 2 * time.Second

// memoryRetry is how soon a task tries again that was refused memory.
const memoryRetry = time.Second

// attempt runs the task as far as it goes. It gives nil if this process is done with it.
func (r *run) attempt() *pause {
	rec, err := r.records.get(r.m.closed, r.key)
	switch {
	case errors.Is(err, errUnknown) || err == nil && rec.ended():
		r.removeEntry()
		return nil
	case err == nil && rec.Claim != r.claim:
		// The worker that took it over removes the entry. One that is there now may be that of a newer run in this process.
		return nil
	case err == nil:
		r.reactTo(rec)
	}
	r.cancelIfExpired()
	r.mu.Lock()
	r.cancelStepsIfDue()
	interrupted, cancelled := r.interrupted, r.cancelled
	r.mu.Unlock()
	switch {
	case interrupted:
		return nil
	case err != nil:
		return r.retryAfter(storeRetry)
	case rec.Status == engine.TaskInputRequired && !cancelled:
		return r.awaitAnswers()
	}
	return r.resume(rec, cancelled)
}

func (r *run) retryAfter(d time.Duration) *pause { return &pause{until: r.m.opts.Clock.Now().Add(d)} }

// awaitAnswers watches the record itself, since the process that stores the answers may fail before it tells this one.
func (r *run) awaitAnswers() *pause {
	return &pause{watch: func(wake func()) (stop func(), err error) {
		if stop, err = r.records.space.Watch(r.m.closed, r.key, wake); err != nil {
			return nil, err
		}
		// They may have come before the watch began. After a failure, the next attempt waits for the store.
		if rec, err := r.records.get(r.m.closed, r.key); err != nil || rec.Status != engine.TaskInputRequired {
			wake()
		}
		return stop, nil
	}}
}

// removeEntry is for a task that has ended. If it fails, the entry expires.
func (r *run) removeEntry() { _ = r.workers.Delete(r.m.closed, entryOf(r.m.opts.Worker, r.key.Name)) }

// resume opens the saved run, and goes on with it if it can. A task stays with the table that it began with, so that a
// reload does not end it. It takes the present one after a question, and in a new process.
func (r *run) resume(rec *record, cancelled bool) *pause {
	var table Table
	if r.observed != nil {
		table = r.observed.table
	} else {
		table = r.m.opts.Acquire()
		defer table.Release()
	}
	env := table.Env()
	memory := env.Memory.Open(strings.TrimPrefix(r.key.Group, callerGroup))
	defer memory.Close()
	if budget.Busy(memory.TryCharge(2 * rec.size())) { // as it is sealed, and opened
		return r.retryAfter(memoryRetry)
	}
	seals, err := newSealer(r.m.closed, env, r.key, r.expires)
	if err != nil {
		return r.retryAfter(storeRetry)
	}
	saved, err := seals.open(budget.With(r.m.closed, memory), rec.body)
	if _, again := errors.AsType[storeError](err); again {
		return r.retryAfter(storeRetry)
	}
	call := cmp.Or(saved.Call, &savedCall{})
	if err == nil {
		env = table.EnvFor(r.m.closed, rec.Tool, call.request(r.key.Name))
	}
	tool := env.Routes.Find(protocol.Tool, rec.Tool)
	if tool == nil && !cancelled && table.Incomplete(r.m.closed, call.request(r.key.Name)) {
		return r.retryAfter(catalogRetry)
	}
	if r.observed == nil {
		req := call.request(r.key.Name)
		req.Caller.ID, req.Peer = strings.TrimPrefix(r.key.Group, callerGroup), peer{r}
		r.observed = &observation{table: table.Hold(), req: req}
		r.observed.ctx, r.observed.end = table.Observe(r.m.closed, rec.Tool, req)
	} else if err == nil {
		r.observed.fill(call)
	}
	switch {
	case err != nil:
		return r.fail(nil, engine.Failf(protocol.CodeInternal, "The task can't go on, since it was sealed with another server.secret_key, or the store has lost a part of it"))
	case tool == nil:
		return r.fail(nil, engine.Failf(protocol.CodeInternal, "The task can't go on, since the tool %.200s is no longer served", rec.Tool))
	case !rec.fits(tool):
		return r.fail(nil, engine.Failf(protocol.CodeInternal, "The task can't go on, since the steps of %.200s have changed in the config", rec.Tool))
	case saved.State.Unrepeatable() != "" && !cancelled:
		return r.fail(nil, engine.OutcomeUnknown(saved.State.Unrepeatable()))
	}
	r.mu.Lock()
	r.abandoned = saved.State.Unrepeatable()
	r.mu.Unlock()
	inv := engine.NewInvocation(env, r.observed.req, tool.Callee, rec.Tool)
	if inv.Input, err = call.input(r.m.closed, inv.Request); err != nil {
		return r.fail(inv, inv.Explain(r.m.closed, err))
	}
	inv.ResumeTask(saved.State, seals.secrets)
	inv.Answers = rec.Answers
	return (&execution{run: r, inv: inv, seals: seals, call: call, memory: memory}).execute(tool, rec)
}

// fail ends the task with a failure, in the form that a call would. Inv is nil if no step could run.
func (r *run) fail(inv *engine.Invocation, failure *engine.Failure) *pause {
	r.mu.Lock()
	cancelled := r.cancelled
	r.mu.Unlock()
	status := engine.TaskFailed
	switch {
	case cancelled:
		status, failure = engine.TaskCancelled, r.cancellation(inv)
	case failure.ToolError && failure.Public.Code != protocol.CodeInternal:
		got := result.OfError(failure.Public, failure.Deliberate)
		got.Invocation = inv
		return r.complete(got)
	}
	return r.endWith(status, inv, failure)
}

// cancellation says that the task was cancelled, and what may be left of it. Inv is nil if no step could run.
func (r *run) cancellation(inv *engine.Invocation) *engine.Failure {
	text := "The task was cancelled"
	if r.timeLeft() <= 0 {
		text += " at the end of its ttl"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.abandoned != "" {
		text += ", with the outcome of " + r.abandoned + " unknown"
	}
	if inv == nil {
		text += "; no on_cancel could be run"
	} else if inv.CleanupFailed.Load() {
		text += "; its on_cancel failed"
	}
	return engine.Failf(protocol.CodeCancelled, "%s", text)
}

// endWith ends the task with no result.
func (r *run) endWith(status engine.TaskStatus, inv *engine.Invocation, failure *engine.Failure) *pause {
	masked := *failure
	masked.Public = engine.RedactError(r.observed.table.Env().Outbound(inv), failure.Public)
	var tool string
	end := func(rec *record) {
		tool = rec.Tool
		rec.end(status, nil, &masked)
	}
	err := r.write(end)
	if refusal, ok := errors.AsType[*engine.Failure](err); ok {
		// The failure itself did not fit. This one is smaller than any saved run, and a write that shrinks is never refused.
		status, masked = engine.TaskFailed, *refusal
		err = r.write(end)
	}
	if err == nil {
		r.removeEntry()
		if status == engine.TaskFailed {
			r.m.opts.Logger.Warn("a task failed", zap.String("task", r.key.Name), zap.String("route", tool), zap.String("error", masked.Public.Message))
		}
		r.report(status, engine.Result{Invocation: inv}, masked.Public)
	}
	return nil
}

// complete ends the task with a result.
func (r *run) complete(got engine.Result) *pause {
	filter := r.observed.table.Env().Outbound(got.Invocation)
	got = engine.RedactResult(filter, got)
	var reason *engine.Failure
	if got.Failure != nil {
		reason = &engine.Failure{Public: engine.RedactError(filter, got.Failure), ToolError: true}
	}
	stored := got.Stored(protocol.Tool).Raw()
	err := r.write(func(rec *record) { rec.end(engine.TaskCompleted, stored, reason) })
	if refusal, ok := errors.AsType[*engine.Failure](err); ok {
		refusal.Public.Message = "The task was carried out, but its result could not be kept. " + refusal.Public.Message
		return r.endWith(engine.TaskFailed, got.Invocation, refusal)
	}
	if err == nil {
		r.removeEntry()
		r.report(engine.TaskCompleted, got, nil)
	}
	return nil
}
