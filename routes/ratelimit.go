package routes

import (
	"cmp"
	"context"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

// RetryAfterKey is where a rate limit's error has the whole seconds until a call would be let in.
const RetryAfterKey = "retryAfter"

// checkRate counts a call against its caller's allowance, in a window that starts with the first call.
func (c *call) checkRate(ctx context.Context) error {
	if c.route.Decl == nil || c.route.Decl.RateLimit == nil {
		return nil
	}
	limit, kind := c.route.Decl.RateLimit, c.route.Kind
	if c.route.method != "" {
		kind = protocol.Method // a method and its tool are one route
	}
	key := store.Key{Group: "caller:" + c.req.Caller.ID, Name: string(kind) + ":" + cmp.Or(c.route.method, c.route.Name) + ":" + limit.Per.String()}
	if c.route.Mocked {
		key.Name = "mock:" + key.Name
	}
	calls, left, err := c.table.rates.Incr(ctx, key, 0, limit.Per)
	if err != nil {
		return c.storeFailed(err)
	}
	if calls <= limit.Requests {
		return nil
	}
	seconds := max(int((left+time.Second-1)/time.Second), 1)
	refusal := protocol.Errorf(protocol.CodeRateLimited, "%s allows %d calls in %s; try again in %d s", c.params.name, limit.Requests, limit.Per, seconds)
	return &failure{public: refusal.WithData(map[string]any{RetryAfterKey: seconds})}
}
