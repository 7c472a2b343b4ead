package policy

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Resume opens the state that a retry brings, before any step runs, and seals that of a run which asks. It is for a
// kind of route that can ask. A nested invocation leaves both to the outermost one.
func Resume(kind protocol.Kind) Middleware {
	if !kind.CanAsk() {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (got engine.Result, err error) {
			if inv.Nested {
				return next(ctx, inv)
			}
			inv.Answers = inv.Params.Get(protocol.ParamAnswers)
			if resuming(inv) {
				if inv.Resumed, err = inv.Unseal(ctx, inv.Params.Text(protocol.ParamState)); err != nil {
					inv.Refused = true
					return got, err
				}
				if holder := inv.Resumed.Replica; holder != "" && holder != inv.Replica {
					inv.Refused = true
					return engine.Result{Elsewhere: holder}, nil
				}
			}
			got, err = next(ctx, inv)
			if asked, ok := err.(*engine.Suspension); ok { //nolint:errorlint // it is never wrapped
				return inv.Pending(ctx, asked)
			}
			return got, err
		}
	}
}

func resuming(inv *engine.Invocation) bool {
	if inv.Nested {
		return inv.Resumed != nil
	}
	raw := inv.Params.Get(protocol.ParamState)
	return raw != nil && raw.Kind() != 'n' && inv.CanAsk
}
