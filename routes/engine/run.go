package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"mcpproxy/expr"
	"mcpproxy/internal/budget"
)

// DefaultTimeout bounds a run whose config gives no other time.
const DefaultTimeout = 30 * time.Second

// OnErrorTimeout is how long on_error steps may run, after the program's own time may be spent.
const OnErrorTimeout = 5 * time.Second

// Runner runs one line of steps. Concurrent steps each have their own, and share the Invocation.
type Runner struct {
	*Invocation
	Program *Program
	Ctx     context.Context
	Scope   *expr.Scope
	// Last is the latest reply of an upstream, or nil.
	Last *Reply
	// Pages has the address of each HTTP upstream's latest reply, if the program uses links. It is replaced, never changed.
	Pages map[string]Page
	// Checking is true while a step checks the answers that it resumes with. A failure then runs no step at all.
	Checking bool

	// seeded is nil until it is needed, and without a seed.
	seeded *rand.Rand
	// position is nil outside a task.
	position *taskPosition
}

// Run runs a program, from its start or from the invocation's Resumed state, and gives its result.
// Its error is a *Suspension, or is for Invocation.Explain.
func Run(ctx context.Context, program *Program, inv *Invocation) (Result, error) {
	r := NewRunner(ctx, program, inv)
	defer r.Release()
	if inv.Checkpoints != nil {
		r.position = &taskPosition{Checkpoints: *inv.Checkpoints}
	}
	if inv.Callee.AdoptsTasks() && r.InTask() && !inv.Nested {
		defer r.setTimeout(ctx, inv.Callee.AdoptedTimeout, inv.Resumed)()
	} else if inv.Callee.Timeout > 0 {
		defer r.setTimeout(ctx, inv.Callee.Timeout-inv.ParamsTime, inv.Resumed)()
	}
	if state := inv.Resumed; state != nil {
		switch err := r.restore(state); {
		case r.postponed(err):
			return Result{}, ErrInterrupted
		case err != nil:
			return Result{}, err
		case state.Failure != nil:
			return r.runOnError(ctx, state.Failure, state)
		case state.Cancelling:
			r.runOnCancel(ctx, state)
			return Result{}, cancelled()
		}
	}
	_, ending := r.ResumeSteps(program.Steps, inv.Resumed)
	if ending == nil {
		ending = &Return{Reply: r.Last, Implied: true}
	}
	result, err := r.finish(ending)
	switch suspension, suspended := err.(*Suspension); { //nolint:errorlint // it is never wrapped
	case suspended && !suspension.StartsTask && inv.Conversing && len(program.OnCancel) > 0:
		inv.suspended = append(inv.suspended, r.Fork(ctx))
	case err == nil || suspended || inv.Checkpoints.Interrupted():
	case r.postponed(err):
		return Result{}, ErrInterrupted
	case r.Checking:
		inv.Refused = true
	case len(program.OnCancel) > 0 && wasCancelled(ctx, err):
		r.runOnCancel(ctx, nil)
	case len(program.OnError) == 0 || beforeServer(err):
	case ctx.Err() == nil:
		return r.runOnError(ctx, r.Explain(ctx, err), nil)
	case inv.Nested && errors.Is(ctx.Err(), context.DeadlineExceeded): // the time of the route that called it is up
		ctx = context.WithoutCancel(ctx)
		return r.runOnError(ctx, r.Explain(ctx, err), nil)
	}
	return result, err
}

// setTimeout bounds the steps from here on. A task that is resumed, from a state that may be nil, has what was left.
func (r *Runner) setTimeout(ctx context.Context, timeout time.Duration, resumed *State) (cancel context.CancelFunc) {
	if p := r.position; p != nil {
		now := r.Clock.Now()
		if resumed != nil && !resumed.Deadline.IsZero() {
			timeout = resumed.Deadline.Sub(now)
		}
		p.own.Deadline = now.Add(timeout)
		p.deadline = earliest(p.deadline, p.own.Deadline)
	}
	if timeout > 0 {
		r.Ctx, cancel = r.Clock.WithTimeout(ctx, timeout)
	} else {
		r.Ctx, cancel = context.WithTimeout(ctx, 0) // which has ended on any clock
	}
	r.Scope.SetContext(r.Ctx)
	return cancel
}

func (r *Runner) setContext(ctx context.Context) {
	r.Ctx = ctx
	r.Scope.SetContext(ctx)
}

// NewRunner gives a runner with the built-in names that the program reads. It must be released.
func NewRunner(ctx context.Context, program *Program, inv *Invocation) *Runner {
	r := &Runner{Invocation: inv, Program: program, Ctx: ctx, Scope: expr.NewScope(ctx)}
	r.Scope.SetRandom(r)
	inv.BindNames(r.Scope, &program.Reads)
	return r
}

// Fork gives a runner that starts with the names bound so far, and whose own stay apart. It must be released.
func (r *Runner) Fork(ctx context.Context) *Runner {
	fork := &Runner{Invocation: r.Invocation, Program: r.Program, Ctx: ctx, Scope: r.Scope.Fork(ctx), Last: r.Last, Pages: r.Pages}
	fork.Scope.SetRandom(fork)
	return fork
}

// Release ends the runner's use.
func (r *Runner) Release() { r.Scope.Release() }

// ErrBadResult means that what steps returned does not fit the route's result.
var ErrBadResult = errors.New("the result breaks its schema")

// finish turns the way that steps ended into a result.
func (r *Runner) finish(ending error) (Result, error) {
	if ret, ok := ending.(*Return); ok { //nolint:errorlint // it is never wrapped
		result, err := r.Callee.Format(r.Ctx, ret, r.Name)
		if err != nil && r.Program.Fallback != nil && errors.Is(err, ErrBadResult) {
			r.Logger.Warn("a mock answers with an example, since the documented reply does not give its result", zap.String("route", r.Name), zap.Error(err))
			_, err = r.Program.Fallback(r)
			if ret, ok := errors.AsType[*Return](err); ok {
				return r.Callee.Format(r.Ctx, ret, r.Name)
			}
		}
		return result, err
	}
	return Result{}, ending
}

// runOnError runs the program's on_error, or goes on with it from a state. If those steps do not respond, the failure stands.
func (r *Runner) runOnError(ctx context.Context, cause *Failure, resumed *State) (Result, error) {
	r.Recovered.Store(true)
	defer r.setTimeout(ctx, OnErrorTimeout, nil)()
	// No data is nil, and so is data for which there is no memory: the steps may have to clean up all the same.
	data, _, _ := budget.DecodeOnly(r.Ctx, cause.Public.Data, r.Program.Reads.Parts.Field("error").Field("data"))
	r.Scope.Set("error", map[string]any{"code": cause.Public.Code, "message": cause.Public.Message, "data": data})
	if p := r.position; p != nil {
		p.own.Failure, p.mayPark = cause, false
		if resumed == nil {
			// The step that failed is no longer under way. If this can't be saved, the clean-up is still worth trying.
			_ = r.checkpoint(&State{})
		}
	}
	_, ending := r.ResumeSteps(r.Program.OnError, resumed)
	// After a lack of memory the steps only clean up: what they respond with was written for other failures.
	if ending == nil || cause.NoMemory && !r.Checkpoints.Interrupted() {
		return Result{}, cause
	}
	result, err := r.finish(ending)
	if f, ok := errors.AsType[*Failure](err); err == nil || ok && f.Deliberate || r.Checkpoints.Interrupted() {
		return result, err
	}
	r.Logger.Warn("on_error failed", r.LogName(), zap.Int("code", r.Explain(ctx, err).Public.Code))
	return Result{}, cause
}

// RecoverPanic is deferred to confine a panic to the call that caused it.
func RecoverPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
