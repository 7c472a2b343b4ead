package server

import (
	"context"
	"hash/fnv"
	"sync"

	"mcpproxy/internal/protocol"
)

// registry has the calls that a notification can cancel, by scope: a legacy session or a stdio connection.
// The zero value is empty.
type registry struct {
	shards [32]registryShard
}

type registryShard struct {
	mu sync.Mutex // guards scopes and the links of its calls
	// scopes has the newest call of each scope.
	scopes map[string]*runningCall
}

// runningCall is in a list with the other calls of its scope, since two of them may have one id.
type runningCall struct {
	id         protocol.Raw
	cancel     context.CancelFunc
	prev, next *runningCall
}

func (r *registry) lock(scope string) *registryShard {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(scope))
	shard := &r.shards[hash.Sum32()%uint32(len(r.shards))]
	shard.mu.Lock()
	return shard
}

// add gives a call a context that only cancelling it ends. Remove must follow.
func (r *registry) add(scope string, id protocol.Raw) (context.Context, *runningCall) {
	ctx, cancel := context.WithCancel(context.Background())
	shard := r.lock(scope)
	defer shard.mu.Unlock()
	if shard.scopes == nil {
		shard.scopes = map[string]*runningCall{}
	}
	call := &runningCall{id: id, cancel: cancel, next: shard.scopes[scope]}
	if call.next != nil {
		call.next.prev = call
	}
	shard.scopes[scope] = call
	return ctx, call
}

func (r *registry) remove(scope string, call *runningCall) {
	call.cancel()
	shard := r.lock(scope)
	defer shard.mu.Unlock()
	if call.next != nil {
		call.next.prev = call.prev
	}
	switch {
	case call.prev != nil:
		call.prev.next = call.next
	case call.next != nil:
		shard.scopes[scope] = call.next
	default:
		delete(shard.scopes, scope)
	}
}

// cancel ends the calls of a scope that have the id whose protocol.IDKey is given.
func (r *registry) cancel(scope, idKey string) {
	shard := r.lock(scope)
	defer shard.mu.Unlock()
	for call := shard.scopes[scope]; call != nil; call = call.next {
		if call.id != nil && protocol.IDKey(call.id) == idKey {
			call.cancel()
		}
	}
}

func (r *registry) cancelScope(scope string) {
	shard := r.lock(scope)
	defer shard.mu.Unlock()
	shard.scopes[scope].cancelFrom()
}

func (r *registry) cancelAll() {
	for i := range r.shards {
		shard := &r.shards[i]
		shard.mu.Lock()
		for _, call := range shard.scopes {
			call.cancelFrom()
		}
		shard.mu.Unlock()
	}
}

func (c *runningCall) cancelFrom() {
	for ; c != nil; c = c.next {
		c.cancel()
	}
}
