package policy

import (
	"context"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/flight"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Cache remembers a body's successes for a time, and runs it once for all the equal calls that wait meanwhile.
func Cache(ttl time.Duration, body *compile.Body) Middleware {
	if ttl == 0 || body.Constant != nil {
		return nil
	}
	return func(next Handler) Handler { return (&cache{ttl: ttl, body: body, next: next}).handle }
}

type cache struct {
	ttl     time.Duration
	body    *compile.Body
	next    Handler
	filling flight.Group[cacheEntry, engine.Result]
}

// cacheEntry is a key in the store of one env.
type cacheEntry struct {
	env *engine.Env
	key store.Key
}

func (c *cache) handle(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
	if inv.Resumed != nil || inv.Sandbox != nil {
		return c.next(ctx, inv)
	}
	key, err := c.key(ctx, inv)
	if err != nil {
		return engine.Result{}, err
	}
	if result, ok, err := cached(ctx, inv, key); ok || err != nil {
		return result, err
	}
	if _, virtual := inv.Clock.(engine.Scheduler); virtual { // where waiting for another call would stop the clock
		result, _, err := c.fill(ctx, inv, key)
		return result, err
	}
	filled := false
	result, err := c.filling.Do(ctx, cacheEntry{inv.Env, key}, func() (engine.Result, bool, error) {
		filled = true
		return c.fill(ctx, inv, key)
	})
	if err == nil && !filled { // this call may hold the result for longer than the one that made it
		err = budget.Charge(ctx, result.Fields.Size())
	}
	return result, err
}

// fill runs the body. A cancellation, a lack of memory or a question is of use only to the call that got it, and so is not shared.
func (c *cache) fill(ctx context.Context, inv *engine.Invocation, key store.Key) (_ engine.Result, shared bool, _ error) {
	// Another call may have filled it since the miss.
	if result, ok, err := cached(ctx, inv, key); ok || err != nil {
		return result, ok, err
	}
	result, err := c.next(ctx, inv)
	if _, asked := err.(*engine.Suspension); asked { //nolint:errorlint // it is never wrapped
		return result, false, err
	}
	if err == nil {
		// The calls that share the result will not know this one's tokens.
		result, err = engine.RedactCharged(ctx, inv.Outbound(inv), result)
	}
	if err != nil {
		known := inv.Explain(ctx, err)
		return engine.Result{}, known.Public.Code != protocol.CodeCancelled && !known.NoMemory, known
	}
	// An extension's kind of result is for the client that declared it, and may be good for one use.
	if result.Fields.Get("resultType") != nil {
		return result, false, nil
	}
	if !inv.Recovered.Load() && (inv.Callee.Kind != protocol.Tool || !result.Fields.True("isError")) {
		result.TTL = c.ttl
		c.store(ctx, inv, key, result)
	}
	return result, true, nil
}

// store keeps a result. With the store down, the entry too large or no memory free to write it, the cache misses.
func (c *cache) store(ctx context.Context, inv *engine.Invocation, key store.Key, result engine.Result) {
	memory, copies := budget.From(ctx), 2*result.Fields.Size()
	if memory.TryCharge(copies) != nil {
		return
	}
	defer memory.Refund(copies)
	entry := result.Stored(inv.Callee.Kind).With("expires", protocol.Int(int(inv.Clock.Now().Add(c.ttl).UnixMilli())))
	_ = inv.Spaces.Cache.Set(ctx, key, entry.Raw(), c.ttl)
}

// cached gives an error only for a lack of memory.
func cached(ctx context.Context, inv *engine.Invocation, key store.Key) (_ engine.Result, found bool, _ error) {
	data, err := engine.ReadStored(ctx, inv.Spaces.Cache, key)
	if budget.Refused(err) {
		return engine.Result{}, false, err
	}
	if data == nil || err != nil {
		return engine.Result{}, false, nil
	}
	entry, err := protocol.ParseObject(data)
	expires, _ := strconv.ParseInt(string(entry.Get("expires")), 10, 64)
	result := engine.StoredResult(entry)
	result.TTL = max(time.UnixMilli(expires).Sub(inv.Clock.Now()), 0)
	return result, err == nil, nil
}

// key covers all that can change the result: the call's identity, what the body reads or forwards of the request, and
// whose upstream session, cookies or sign-in it uses.
func (c *cache) key(ctx context.Context, inv *engine.Invocation) (store.Key, error) {
	identity, err := inv.Identity(ctx)
	if err != nil {
		return store.Key{}, err
	}
	seen := inv.CallerValues(&c.body.Reads)
	if slices.ContainsFunc(c.body.Backends, (*backend.Backend).KeepsCallerState) {
		seen = append(seen, inv.Owner().Session)
	}
	for _, called := range c.body.Backends {
		if called.SignIn != nil {
			id, err := called.SignIn.SessionID(ctx, inv)
			if err != nil {
				return store.Key{}, err
			}
			seen = append(seen, id)
		}
	}
	if len(c.body.Targets) > 0 {
		// Trace context differs on every call, and changes no result.
		meta := protocol.EndToEnd(inv.Meta).Without("traceparent", "tracestate", "baggage")
		seen = append(seen, meta.Raw(), string(inv.Client.Capabilities), inv.Params.Without("arguments").Raw())
	}
	more, err := protocol.Marshal(seen)
	sum := template.Digest(identity, more)
	return store.Key{Group: sum[:2], Name: sum[2:], Owner: inv.Caller.ID}, err
}
