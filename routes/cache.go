package routes

import (
	"context"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

const maxCacheKeys = 1_000_000

// flight is a call whose result the equal calls that come meanwhile wait for.
type flight struct {
	done   chan struct{}
	result Result
	err    error
	// shared is false when the outcome is of use only to the call that made it: a cancellation or a question.
	shared bool
}

func (c *compiler) checkCache(route *Route) {
	at := route.Decl.KeyAt("cache")
	switch {
	case route.cache == 0 || route.body == nil:
	case route.body.asks:
		c.hint(at, "a route that asks can't be cached", "remove cache: a cached answer would skip the question")
	case route.body.writes:
		c.hint(at, "a route that writes can't be cached", `remove cache; or, if its POST only reads, say so with "idempotent: true"`)
	}
}

// cached gives a remembered result, or else runs the route once for all the equal calls that are waiting.
func (c *call) cached(ctx context.Context) (Result, error) {
	key, err := c.cacheKey()
	if err != nil {
		return Result{}, err
	}
	for {
		if result, ok := c.recall(ctx, key); ok {
			return result, nil
		}
		own := &flight{done: make(chan struct{})}
		found, waiting := c.table.flights.LoadOrStore(key, own)
		if !waiting {
			return c.fly(ctx, key, own)
		}
		select {
		case <-found.(*flight).done:
		case <-ctx.Done():
			return Result{}, ctx.Err()
		}
		if f := found.(*flight); f.shared {
			return f.result, f.err
		}
	}
}

func (c *call) fly(ctx context.Context, key store.Key, f *flight) (Result, error) {
	defer close(f.done)
	defer c.table.flights.Delete(key)
	// A flight may have landed between the miss and the start of this one.
	if f.result, f.shared = c.recall(ctx, key); f.shared {
		return f.result, nil
	}
	if f.result, f.err = c.run(ctx, nil); f.err != nil {
		known := c.explain(ctx, f.err)
		f.err, f.shared = known, known.public.Code != protocol.CodeCancelled
		return Result{}, f.err
	}
	// The calls that share the result will not know this one's tokens.
	f.result = redactResult(c.table.outbound(c.req), f.result)
	f.shared = f.result.Pending == nil
	if f.shared && !c.recovered && (c.route.Kind != protocol.Tool || !f.result.Fields.True("isError")) {
		f.result.TTL = c.route.cache
		entry := protocol.Object{{Name: "fields", Value: f.result.Fields.Raw()}, {Name: "meta", Value: f.result.Meta.Raw()},
			{Name: "expires", Value: protocol.Int(int(c.table.deps.Clock.Now().Add(c.route.cache).UnixMilli()))}}
		_ = c.table.cache.Set(ctx, key, entry.Raw(), c.route.cache) // with the store down or the entry too large, the cache misses
	}
	return f.result, nil
}

func (c *call) recall(ctx context.Context, key store.Key) (Result, bool) {
	data, err := c.table.cache.Get(ctx, key)
	if data == nil || err != nil {
		return Result{}, false
	}
	entry, err := protocol.ParseObject(data)
	expires, _ := strconv.ParseInt(string(entry.Get("expires")), 10, 64)
	left := max(time.UnixMilli(expires).Sub(c.table.deps.Clock.Now()), 0)
	return Result{Fields: entry.Object("fields"), Meta: entry.Object("meta"), TTL: left}, err == nil
}

// cacheKey covers all that can change the answer: the call's identity, what the body reads or forwards of the request, and
// whose upstream session or cookies it uses.
func (c *call) cacheKey() (store.Key, error) {
	identity, err := c.identity()
	if err != nil {
		return store.Key{}, err
	}
	seen := c.seen(&c.route.body.reads)
	if slices.ContainsFunc(c.route.body.services, (*service).keepsCallerState) {
		seen = append(seen, c.req.Owner().Session)
	}
	if len(c.route.body.targets) > 0 {
		// Trace context differs on every call, and changes no answer.
		meta := protocol.EndToEnd(c.req.Meta).Without("traceparent", "tracestate", "baggage")
		seen = append(seen, meta.Raw(), string(c.req.Client.Capabilities), c.req.Params.Without("arguments").Raw())
	}
	more, err := protocol.Marshal(seen)
	sum := digest(identity, more)
	return store.Key{Group: sum[:2], Name: sum[2:]}, err
}

// seen gives the values of the request, client and caller that expressions read.
func (c *call) seen(reads *reads) (seen []any) {
	if reads.request || reads.client || reads.caller {
		names := map[string]any{"request": c.req.value(c.params.name), "client": clientValue(c.req.Client), "caller": c.req.Caller.value()}
		for _, path := range reads.paths {
			if slices.Equal(path, subjectTokenPath()) {
				seen = append(seen, c.subjectToken())
			} else if names[path[0]] != nil {
				seen = append(seen, valueAt(names, path))
			}
		}
	}
	return seen
}

// valueAt follows a path as far as it leads through maps.
func valueAt(v any, path []string) any {
	for _, name := range path {
		fields, ok := v.(map[string]any)
		if !ok {
			break
		}
		v = fields[name]
	}
	return v
}
