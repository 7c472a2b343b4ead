package policy

import (
	"context"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
)

// RateLimit counts a call against its caller's allowance, in a window that starts with the first call.
// Counter names what is counted, and is part of the stored format.
func RateLimit(limit *config.RateLimit, counter string) Middleware {
	if limit == nil {
		return nil
	}
	counter += ":" + limit.Per.String()
	return gate(func(ctx context.Context, inv *engine.Invocation) error {
		if resuming(inv) {
			return nil // a retry with answers is not a new call
		}
		counts, key := inv.Spaces.Rates, store.Key{Group: "caller:" + inv.Caller.ID, Name: counter, Owner: inv.Caller.ID}
		if inv.Sandbox != nil {
			counts, key.Group = inv.MockState(), "rates:"+key.Group
		}
		calls, left, err := counts.Incr(ctx, key, 0, limit.Per)
		if err != nil {
			return inv.StoreFailed(err)
		}
		if calls <= limit.Requests {
			return nil
		}
		seconds := max(int((left+time.Second-1)/time.Second), 1)
		refusal := protocol.Errorf(protocol.CodeRateLimited, "%s allows %d calls in %s; try again in %d s", inv.Name, limit.Requests, limit.Per, seconds)
		return &engine.Failure{Public: refusal.WithData(map[string]any{protocol.RetryAfterKey: seconds})}
	})
}
