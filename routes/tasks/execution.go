package tasks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// execution is the engine's part of one attempt. It implements engine.Task.
type execution struct {
	*run
	inv   *engine.Invocation
	seals *sealer
	call  *savedCall
	// memory is charged until the attempt ends.
	memory *budget.Account
	// interruption ends when the run is interrupted.
	interruption context.Context
	// parked is set by Park.
	parked *pause
}

// execute runs the steps, and stores how they ended. Rec is the record that the attempt began with.
func (e *execution) execute(tool *engine.Endpoint, rec *record) *pause {
	ctx, cancelSteps := context.WithCancel(budget.With(e.observed.ctx, e.memory))
	defer cancelSteps()
	interruption, interrupt := context.WithCancel(e.m.closed)
	defer interrupt()
	e.interruption = interruption
	defer e.setCancelSteps(nil, nil)
	defer e.m.afterFunc(e.timeLeft(), e.cancelIfExpired)()
	e.setCancelSteps(cancelSteps, interrupt)
	if ctx.Err() == nil {
		e.abandon = nil // the upstream's call is about to get its answers
	}
	e.inv.Checkpoints = engine.NewCheckpoints(e)

	got, err := continueTool(ctx, tool, e.inv)
	suspension, asks := err.(*engine.Suspension) //nolint:errorlint // it is never wrapped
	switch {
	case err == nil:
		got.Invocation = e.inv
		_ = e.memory.Charge(ctx, 2*got.Fields.Size()) // for storing it, which waits its turn but is never given up
		return e.complete(got)
	case asks:
		return e.ask(suspension, rec.Round+1)
	case e.Interrupted() || budget.Busy(err) && ctx.Err() == nil && e.Postpone():
		return e.parked
	case errors.Is(err, engine.ErrDropped):
		return e.endWith(engine.TaskFailed, e.inv, &engine.Failure{Public: protocol.Errorf(protocol.CodeUnavailable, "A fault dropped the task")})
	}
	failure := e.inv.Explain(ctx, err)
	if e.inv.Refused && rec.Answers != nil && failure.Public.Code == protocol.CodeInvalidParams {
		return e.askAgain(rec, failure)
	}
	return e.fail(e.inv, failure)
}

func (e *execution) setCancelSteps(end, interrupt context.CancelFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cancelSteps, e.interrupt = end, interrupt
	e.cancelStepsIfDue()
}

func continueTool(ctx context.Context, tool *engine.Endpoint, inv *engine.Invocation) (_ engine.Result, err error) {
	defer engine.RecoverPanic(&err)
	return tool.Continue(ctx, inv)
}

// ask stores the task's questions, for the client to find.
func (e *execution) ask(suspension *engine.Suspension, round int) *pause {
	e.abandon = suspension.Abandon
	asked := engine.RedactResult(e.inv.Outbound(e.inv), engine.Result{Pending: &protocol.Pending{Questions: suspension.Questions}, Invocation: e.inv})
	err := e.save(&suspension.State, func(rec *record) {
		rec.Status, rec.Round, rec.Questions = engine.TaskInputRequired, round, asked.Pending.Questions.Raw()
		rec.answer(func(string) protocol.Raw { return nil }) // an upstream may want only to be called again
	})
	switch {
	case errors.Is(err, engine.ErrInterrupted):
		return nil
	case err != nil:
		return e.fail(e.inv, e.inv.Explain(e.m.closed, err))
	case len(suspension.Questions) == 0:
		return e.retryAfter(storeRetry)
	}
	e.report(engine.TaskInputRequired, asked, nil)
	return e.awaitAnswers()
}

// askAgain puts the same questions under new keys, since an answer was not valid.
func (e *execution) askAgain(before *record, why *engine.Failure) *pause {
	why.Public = engine.RedactError(e.inv.Outbound(e.inv), why.Public)
	err := e.write(func(rec *record) {
		rec.Status, rec.Round, rec.Answers = engine.TaskInputRequired, before.Round+1, nil
		rec.Failure, rec.Message = why, protocol.Shorten(why.Public.Message, maxMessageBytes)
	})
	if refusal, ok := errors.AsType[*engine.Failure](err); ok {
		return e.endWith(engine.TaskFailed, e.inv, refusal)
	}
	e.report(engine.TaskInputRequired, engine.Result{Invocation: e.inv}, why.Public)
	return e.awaitAnswers()
}

// Save implements engine.Task.
func (e *execution) Save(state *engine.State) error { return e.save(state, func(*record) {}) }

func (e *execution) save(state *engine.State, also func(*record)) error {
	e.inv.NoteCredentials(state)
	sealed, values, err := e.seal(state)
	if err != nil {
		return err
	}
	// From before the write until one without such a request has been made, a shutdown or a cancel must not end the steps.
	sending := state.Unrepeatable()
	e.mu.Lock()
	refused := sending != "" && e.interrupted
	if !refused {
		e.sending = cmp.Or(sending, e.sending)
	}
	e.mu.Unlock()
	if refused {
		return engine.ErrInterrupted
	}
	err = e.write(func(rec *record) {
		rec.body, rec.Values, rec.Questions, rec.Answers = sealed, values, nil, nil
		also(rec)
	})
	if err == nil && sending == "" {
		e.mu.Lock()
		e.sending = ""
		e.cancelStepsIfDue()
		e.mu.Unlock()
	}
	return err
}

// seal outlasts a failure of the store.
func (e *execution) seal(state *engine.State) (sealed []byte, values []string, err error) {
	for {
		sealed, values, err = e.seals.seal(e.m.closed, savedRun{e.call, state})
		if refusal := e.records.refusal(err); refusal != nil {
			return nil, nil, refusal
		}
		if _, again := errors.AsType[storeError](err); !again {
			return sealed, values, err
		}
		if e.m.opts.Clock.Sleep(e.m.closed, storeRetry) != nil {
			return nil, nil, engine.ErrInterrupted
		}
	}
}

// Park implements engine.Task.
func (e *execution) Park(until time.Time, watch engine.Watch) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.parked, e.interrupted = &pause{until, watch}, true
	e.cancelStepsIfDue()
}

// Postpone implements engine.Task.
func (e *execution) Postpone() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sending != "" || e.cancelled {
		return false
	}
	e.parked, e.interrupted = e.retryAfter(memoryRetry), true
	e.cancelStepsIfDue()
	return true
}

// Interrupted implements engine.Task.
func (e *execution) Interrupted() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.interrupted || e.m.closed.Err() != nil
}

// Interruption implements engine.Task.
func (e *execution) Interruption() context.Context { return e.interruption }

// Stopping implements engine.Task.
func (e *execution) Stopping() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.cancelled || e.m.stopping.Err() != nil
}
