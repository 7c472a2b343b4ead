package policy

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// Hook is steps that run around a route's body, bound to one route.
type Hook struct {
	Program *engine.Program
	// Callee is the route's, with the format for what the steps respond with.
	Callee engine.Callee
	// Locals gives the names that they read beside the built-in ones. If it gives nil, steps before the body are skipped.
	Locals func(context.Context, *engine.Invocation) (map[string]any, error)
	// Explain, unless nil, adds to the message of a failure.
	Explain func(name, message string) string
}

// errNoResponse ends a hook that was skipped or did not respond, so that the call goes on.
var errNoResponse = errors.New("the steps did not respond")

// NewHook binds steps to a route.
func NewHook(program *engine.Program, route *engine.Callee, format result.Format) *Hook {
	h := &Hook{Program: program, Callee: *route}
	h.Callee.Format = func(ctx context.Context, ret *engine.Return, name string) (engine.Result, error) {
		if ret.Implied {
			return engine.Result{}, errNoResponse
		}
		return format.Of(ctx, ret, name)
	}
	return h
}

func (h *Hook) explain(ctx context.Context, inv *engine.Invocation, err error) error {
	if h.Explain == nil {
		return err
	}
	failure := inv.Explain(ctx, err)
	if !failure.Deliberate {
		public := *failure.Public
		public.Message, failure.Public = h.Explain(inv.Name, public.Message), &public
	}
	return failure
}

// Before runs hooks in order, and goes on unless one fails, responds or asks. A retry goes on with the one that asked.
func Before(hooks []*Hook) Middleware {
	if len(hooks) == 0 {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			for i, hook := range hooks {
				if inv.Resumed != nil && inv.Resumed.Hook != i+1 {
					continue // it ran in an earlier round
				}
				got, err := hook.before(ctx, inv, i+1)
				if asked, ok := err.(*engine.Suspension); ok { //nolint:errorlint // it is never wrapped
					asked.State.Hook = i + 1
					return got, asked
				}
				if err == nil {
					return got, nil
				}
				if !errors.Is(err, errNoResponse) {
					return got, hook.explain(ctx, inv, err)
				}
			}
			return next(ctx, inv)
		}
	}
}

// before runs the nth hook, counted from 1.
func (h *Hook) before(ctx context.Context, inv *engine.Invocation, n int) (_ engine.Result, err error) {
	child := inv.Child(&h.Callee, inv.Input)
	if inv.Checkpoints != nil {
		child.Checkpoints = inv.Checkpoints.Marking(func(state *engine.State) { state.Hook = n })
	}
	if inv.Resumed != nil { // with the locals that it had
		child.Resumed, child.Answers, inv.Resumed = inv.Resumed, inv.TakeAnswers(), nil
	} else if child.Locals, err = h.Locals(ctx, inv); child.Locals == nil {
		return engine.Result{}, cmp.Or(err, errNoResponse)
	}
	got, err := engine.Run(ctx, h.Program, child)
	inv.Refused = child.Refused
	return got, err
}

// After runs hooks in order once the call has succeeded. Each sees the result so far, and may respond with another.
// That keeps the notes on paging.
func After(hooks []*Hook, format result.Format) Middleware {
	if len(hooks) == 0 {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			var got engine.Result
			var err error
			first, resumed := 0, inv.Resumed
			if resumed != nil && resumed.After > 0 { // a task that had got as far as a hook
				stored, _ := protocol.ParseObject(resumed.Result) // it was written from one
				got, first = engine.StoredResult(stored), resumed.After-1
			} else {
				resumed = nil
				got, err = next(ctx, inv)
			}
			if err != nil || inv.Callee.Kind == protocol.Tool && got.Fields.True("isError") {
				return got, err
			}
			// The body has had its effect, so hanging up must be no way to skip what follows, such as an audit.
			ctx, release := inv.Uncancellable(ctx)
			defer release()
			for i := first; i < len(hooks); i, resumed = i+1, nil {
				other, err := hooks[i].after(ctx, afterChild(inv, hooks[i], i+1, got, resumed), got, format.Value)
				if err == nil && other.Notes == nil {
					other = format.WithNotes(other, got.Notes.OnPaging())
				}
				if err == nil {
					got = other
				} else if !errors.Is(err, errNoResponse) {
					return engine.Result{}, hooks[i].explain(ctx, inv, err)
				}
			}
			return got, nil
		}
	}
}

// afterChild gives the invocation of the nth hook, counted from 1. Resumed may be nil.
func afterChild(inv *engine.Invocation, hook *Hook, n int, got engine.Result, resumed *engine.State) *engine.Invocation {
	child := inv.Child(&hook.Callee, inv.Input)
	child.CanAsk, child.Unattended, child.Resumed = false, true, resumed
	if inv.Checkpoints != nil {
		stored := sync.OnceValue(func() protocol.Raw { return got.Stored(inv.Callee.Kind).Raw() })
		child.Checkpoints = inv.Checkpoints.Marking(func(state *engine.State) { state.After, state.Result = n, stored() })
	}
	return child
}

func (h *Hook) after(ctx context.Context, child *engine.Invocation, got engine.Result, value func(context.Context, engine.Result) (any, error)) (_ engine.Result, err error) {
	if child.Locals, err = h.Locals(ctx, child); err == nil && h.Program.Reads.Result {
		child.Locals["result"], err = value(ctx, got)
	}
	if err != nil {
		return engine.Result{}, err
	}
	return engine.Run(ctx, h.Program, child)
}
