package policy

import (
	"context"
	"errors"

	"mcpproxy/routes/engine"
)

// Faults runs the hooks that inject the faults of rules. They run once for a call, however many questions it asks.
func Faults(hooks []*Hook) Middleware {
	if len(hooks) == 0 {
		return nil
	}
	return gate(func(ctx context.Context, inv *engine.Invocation) error {
		if resuming(inv) {
			return nil
		}
		for _, hook := range hooks {
			child := inv.Child(&hook.Callee, inv.Input)
			child.Checkpoints = nil // a task that is resumed draws again
			if _, err := engine.Run(ctx, hook.Program, child); !errors.Is(err, errNoResponse) {
				return err
			}
		}
		return nil
	})
}
