package policy

import (
	"context"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// RequiresTasks refuses a client that can't take a task, if the settings say so. They may be nil.
func RequiresTasks(settings *config.Task) Middleware {
	if settings == nil || !settings.Required {
		return nil
	}
	return gate(func(_ context.Context, inv *engine.Invocation) error {
		if inv.Nested || inv.TakesTasks() {
			return nil
		}
		return &engine.Failure{Public: protocol.MissingCapabilities(inv.Name, []string{protocol.TasksExtension})}
	})
}

// Task hands a run to a task when the run asks for that, and gives the caller what it gets of the task. All that comes
// after it in the chain is what the task runs. Settings may be nil.
func Task(settings *config.Task) Middleware {
	if settings == nil {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if inv.Resumed != nil && inv.Resumed.Followed != nil {
				return inv.Tasks.Follow(ctx, inv, inv.Resumed.Followed.ID)
			}
			got, err := next(ctx, inv)
			suspension, ok := err.(*engine.Suspension) //nolint:errorlint // it is never wrapped
			if !ok || !suspension.StartsTask {
				return got, err
			}
			state := &suspension.State
			id, err := inv.Tasks.Start(ctx, inv, settings, state)
			switch {
			case err == nil:
				return inv.Tasks.Follow(ctx, inv, id)
			case len(state.Path) == 0:
				return engine.Result{}, err
			}
			// The task step fails, so that on_error can undo the steps before it.
			inv.Resumed, state.NotStarted = state, err
			return next(ctx, inv)
		}
	}
}

// StartTask stands for a task step ahead of a body's first.
func StartTask(next Handler) Handler {
	return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
		if inv.Nested || inv.Task != "" {
			return next(ctx, inv)
		}
		return engine.Result{}, &engine.Suspension{StartsTask: true}
	}
}
