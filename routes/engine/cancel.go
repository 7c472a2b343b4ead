package engine

import (
	"context"
	"errors"

	"mcpproxy/internal/protocol"

	"go.uber.org/zap"
)

// OnCancelTimeout is how long on_cancel steps may run.
const OnCancelTimeout = OnErrorTimeout

// wasCancelled reports whether a run under ctx failed because its caller cancelled or left, and not for lack of time.
func wasCancelled(ctx context.Context, err error) bool {
	return errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, ErrCallerLeft)
}

// runOnCancel runs the program's on_cancel, or goes on with it from a state. Nobody waits for what those steps give, so
// only a failure is logged.
func (r *Runner) runOnCancel(ctx context.Context, resumed *State) {
	ctx = context.WithoutCancel(ctx)
	defer r.setTimeout(ctx, OnCancelTimeout, nil)()
	r.Unattended, r.Timeout = true, OnCancelTimeout
	if r.position != nil {
		r.position.own.Cancelling = true
	}
	_, ending := r.ResumeSteps(r.Program.OnCancel, resumed)
	if _, responded := errors.AsType[*Return](ending); ending != nil && !responded {
		r.CleanupFailed.Store(true)
		r.Logger.Warn("on_cancel failed", r.LogName(), zap.Int("code", r.Explain(ctx, ending).Public.Code))
	}
}

func cancelled() *Failure {
	return &Failure{Public: protocol.Errorf(protocol.CodeCancelled, "The request was cancelled")}
}

// CancelSuspended runs the on_cancel of each run that was waiting for answers when its caller cancelled, innermost first.
func (s *Shared) CancelSuspended(ctx context.Context) {
	for _, r := range s.suspended {
		r.runOnCancel(ctx, nil)
	}
}

// Uncancellable gives a context for steps that the caller must not be able to stop. In a task it still ends when the run
// is interrupted, since that goes on from where it was saved.
func (inv *Invocation) Uncancellable(ctx context.Context) (_ context.Context, release func()) {
	ctx = context.WithoutCancel(ctx)
	if inv.Checkpoints == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(inv.Checkpoints.task.Interruption(), cancel)
	return ctx, func() { stop(); cancel() }
}
