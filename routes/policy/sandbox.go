package policy

import (
	"context"

	"mcpproxy/routes/engine"
)

// Sandbox opens the sandbox that a request names, for a route that is served in one. All that comes after it in the
// chain remembers things there.
func Sandbox(sandboxed bool) Middleware {
	if !sandboxed {
		return nil
	}
	return gate(func(ctx context.Context, inv *engine.Invocation) (err error) {
		if inv.SandboxName == "" || inv.Sandbox != nil {
			return nil
		}
		if inv.Sandbox, err = inv.Sandboxes.Open(ctx, inv.SandboxName, inv.Caller.ID); err != nil {
			return inv.StoreFailed(err)
		}
		return nil
	})
}
