package policy

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Resume opens the state that a retry brings, before any step runs, for a kind of route that can ask.
func Resume(kind protocol.Kind) Middleware {
	if !kind.CanAsk() {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (_ engine.Result, err error) {
			if !resuming(inv) {
				return next(ctx, inv)
			}
			if inv.Resumed, err = inv.Unseal(ctx, inv.Params.Text(protocol.ParamState)); err != nil {
				inv.Refused = true
				return engine.Result{}, err
			}
			if holder := inv.Resumed.Replica; holder != "" && holder != inv.Replica {
				inv.Refused = true
				return engine.Result{Elsewhere: holder}, nil
			}
			return next(ctx, inv)
		}
	}
}

func resuming(inv *engine.Invocation) bool {
	raw := inv.Params.Get(protocol.ParamState)
	return raw != nil && raw.Kind() != 'n' && inv.Callee.Kind.CanAsk()
}
