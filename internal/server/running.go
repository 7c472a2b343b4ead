package server

import (
	"context"
	"sync"

	"mcpproxy/internal/protocol"
)

// runningCalls has the calls that a notification can cancel, by scope: a legacy session or a stdio connection.
// The zero value is empty.
type runningCalls struct {
	mu sync.Mutex // guards scopes and the links of its calls
	// scopes has the newest call of each scope.
	scopes map[string]*runningCall
}

// runningCall is in a list with the other calls of its scope, since two of them may have one id.
// The list is linked so that adding a call allocates nothing more.
type runningCall struct {
	id         protocol.Raw
	cancel     context.CancelFunc
	prev, next *runningCall
}

// add gives a call a context that only cancelling it ends. Remove must follow.
func (r *runningCalls) add(scope string, id protocol.Raw) (context.Context, *runningCall) {
	ctx, cancel := context.WithCancel(context.Background())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scopes == nil {
		r.scopes = map[string]*runningCall{}
	}
	call := &runningCall{id: id, cancel: cancel, next: r.scopes[scope]}
	if call.next != nil {
		call.next.prev = call
	}
	r.scopes[scope] = call
	return ctx, call
}

func (r *runningCalls) remove(scope string, call *runningCall) {
	call.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	if call.next != nil {
		call.next.prev = call.prev
	}
	switch {
	case call.prev != nil:
		call.prev.next = call.next
	case call.next != nil:
		r.scopes[scope] = call.next
	default:
		delete(r.scopes, scope)
	}
}

// cancel ends the calls of a scope that have the id whose protocol.IDKey is given.
func (r *runningCalls) cancel(scope, idKey string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := r.scopes[scope]; call != nil; call = call.next {
		if call.id != nil && protocol.IDKey(call.id) == idKey {
			call.cancel()
		}
	}
}

func (r *runningCalls) cancelScope(scope string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := r.scopes[scope]; call != nil; call = call.next {
		call.cancel()
	}
}

func (r *runningCalls) cancelAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, call := range r.scopes {
		for ; call != nil; call = call.next {
			call.cancel()
		}
	}
}
