package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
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
}

// Run runs a program, from its start or from the invocation's Resumed state, and gives its result.
// Its error is a *Suspension, or is for Invocation.Explain.
func Run(ctx context.Context, program *Program, inv *Invocation) (Result, error) {
	bounded := ctx
	if inv.Callee.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = inv.Clock.WithTimeout(ctx, inv.Callee.Timeout)
		defer cancel()
	}
	r := NewRunner(bounded, program, inv)
	defer r.Release()
	result, err := r.finish(r.runProgram())
	switch _, asked := err.(*Suspension); { //nolint:errorlint // it is never wrapped
	case asked && inv.Conversing && len(program.OnCancel) > 0:
		inv.suspended = append(inv.suspended, r.Fork(ctx))
	case err == nil || asked:
	case r.Checking:
		inv.Refused = true
	case len(program.OnCancel) > 0 && wasCancelled(ctx, err):
		r.runOnCancel(ctx)
	case errors.Is(err, ErrDropped) || len(program.OnError) == 0:
	case ctx.Err() == nil:
		return r.runOnError(ctx, err)
	case inv.Nested && errors.Is(ctx.Err(), context.DeadlineExceeded): // the time of the route that called it is up
		return r.runOnError(context.WithoutCancel(ctx), err)
	}
	return result, err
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

// runProgram gives a *Return, a *Suspension or a real error.
func (r *Runner) runProgram() (ending error) {
	if state := r.Resumed; state == nil {
		_, ending = r.Steps(r.Program.Steps)
	} else if ending = r.restore(state); ending == nil {
		_, ending = r.ResumeSteps(r.Program.Steps, state)
	}
	if ending == nil {
		return &Return{Reply: r.Last, Implied: true}
	}
	return ending
}

// finish turns the way that steps ended into a result.
func (r *Runner) finish(ending error) (Result, error) {
	if ret, ok := ending.(*Return); ok { //nolint:errorlint // it is never wrapped
		return r.Callee.Format(ret, r.Name)
	}
	return Result{}, ending
}

// runOnError runs the program's on_error. If those steps do not respond, the failure stands.
func (r *Runner) runOnError(ctx context.Context, err error) (Result, error) {
	r.Recovered.Store(true)
	cause := r.Explain(ctx, err)
	bounded, cancel := r.Clock.WithTimeout(ctx, OnErrorTimeout)
	defer cancel()
	r.Ctx = bounded
	r.Scope.SetContext(bounded)
	data, _ := protocol.Decode(cause.Public.Data) // no data is nil
	r.Scope.Set("error", map[string]any{"code": cause.Public.Code, "message": cause.Public.Message, "data": data})
	_, ending := r.Steps(r.Program.OnError)
	if ending == nil {
		return Result{}, cause
	}
	result, err := r.finish(ending)
	if f, ok := errors.AsType[*Failure](err); err == nil || ok && f.Deliberate {
		return result, err
	}
	r.Logger.Warn("on_error failed", r.LogName(), zap.Int("code", r.Explain(ctx, err).Public.Code))
	return Result{}, cause
}

// Steps runs steps in order, and gives the outcome of the last one that ran.
func (r *Runner) Steps(steps []*Step) (any, error) { return r.stepsFrom(steps, 0, nil) }

// ResumeSteps goes on with the step that a state's path names, and then runs those after it.
// The Resume of a step that holds others calls it with the state that it was given.
func (r *Runner) ResumeSteps(steps []*Step, state *State) (any, error) {
	if len(state.Path) == 0 || state.Path[0] >= len(steps) || steps[state.Path[0]].Resume == nil {
		r.Checking = true
		return nil, ErrChanged()
	}
	inner := *state
	inner.Path = state.Path[1:]
	return r.stepsFrom(steps, state.Path[0], &inner)
}

func (r *Runner) stepsFrom(steps []*Step, first int, resumed *State) (last any, err error) {
	for i := first; i < len(steps); i++ {
		outcome, ran, err := r.step(steps[i], resumed)
		if suspension, ok := err.(*Suspension); ok { //nolint:errorlint // it is never wrapped
			suspension.State.Path = slices.Insert(suspension.State.Path, 0, i)
		}
		if err != nil {
			return nil, err
		}
		if ran {
			last = outcome
		}
		resumed = nil
	}
	return last, nil
}

// step runs or resumes one step, and tells the Watcher.
func (r *Runner) step(s *Step, resumed *State) (outcome any, ran bool, err error) {
	if r.Watcher != nil && s.Info != nil {
		defer func(start time.Time) { r.report(s.Info, start, stepOutcome(ran, err)) }(time.Now())
	}
	if err := r.Ctx.Err(); err != nil {
		return nil, false, err
	}
	ran = true
	if resumed == nil && s.When != nil {
		ran, err = s.When.Holds(r.Scope)
	}
	if resumed != nil {
		outcome, err = s.Resume(r, resumed)
	} else if ran && err == nil {
		outcome, err = s.Do(r)
	}
	if err == nil && s.As != "" {
		if outcome, err = decodeOutcome(outcome); err == nil {
			r.Scope.Set(s.As, outcome)
		}
	}
	return outcome, ran, err
}

func (r *Runner) report(info *StepInfo, start time.Time, outcome StepOutcome) {
	if r.StepDepth > 0 {
		deeper := *info
		deeper.Depth, info = info.Depth+r.StepDepth, &deeper
	}
	r.Watcher.Stepped(info, start, outcome)
}

func stepOutcome(ran bool, err error) StepOutcome {
	switch err.(type) { //nolint:errorlint // neither is ever wrapped
	case nil, *Return:
		if !ran {
			return StepSkipped
		}
		return StepDone
	case *Suspension:
		return StepAsked
	}
	return StepFailed
}

// decodeOutcome decodes an outcome that expressions are about to see.
func decodeOutcome(outcome any) (_ any, err error) {
	switch outcome := outcome.(type) {
	case *Reply:
		return outcome.Value(true, true)
	case Outcomes:
		values := make([]any, len(outcome))
		for i, round := range outcome {
			if values[i], err = decodeOutcome(round); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	return outcome, nil
}

// Concurrently runs n jobs, limit at a time, each on a runner of its own. The first to fail or respond cancels the rest.
func (r *Runner) Concurrently(n, limit int, job func(r *Runner, i int) error) error {
	branch := func(ctx context.Context, i int, seeded *rand.Rand) (err error) {
		defer RecoverPanic(&err)
		fork := r.Fork(ctx)
		defer fork.Release()
		fork.seeded = seeded
		return job(fork, i)
	}
	if scheduler, ok := r.Clock.(Scheduler); ok {
		return cmp.Or(scheduler.Concurrently(r.Ctx, n, limit, func(ctx context.Context, i int) error { return branch(ctx, i, r.childGenerator()) }), r.Ctx.Err())
	}
	group, ctx := errgroup.WithContext(r.Ctx)
	group.SetLimit(max(limit, 1))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		seeded := r.childGenerator()
		group.Go(func() error { return branch(ctx, i, seeded) })
	}
	return cmp.Or(group.Wait(), r.Ctx.Err())
}

// RecoverPanic is deferred to confine a panic to the call that caused it.
func RecoverPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
