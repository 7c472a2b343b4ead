package server

import (
	"context"
	"sync"

	"mcpproxy/internal/protocol"
)

// runningCalls has the calls that a notification can cancel, by scope: a legacy session or a stdio connection.
type runningCalls struct {
	mu     sync.Mutex // guards scopes
	scopes map[string]map[*runningCall]struct{}
}

// runningCall has an id that need not be unique in its scope, and is nil for a notification.
type runningCall struct {
	id     protocol.Raw
	cancel context.CancelFunc
}

// add gives a call a context that only cancelling it ends. Remove must follow.
func (r *runningCalls) add(scope string, id protocol.Raw) (context.Context, *runningCall) {
	ctx, cancel := context.WithCancel(context.Background())
	call := &runningCall{id, cancel}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scopes[scope] == nil {
		r.scopes[scope] = map[*runningCall]struct{}{}
	}
	r.scopes[scope][call] = struct{}{}
	return ctx, call
}

func (r *runningCalls) remove(scope string, call *runningCall) {
	call.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.scopes[scope], call)
	if len(r.scopes[scope]) == 0 {
		delete(r.scopes, scope)
	}
}

// cancel ends the calls of a scope that have the id whose protocol.IDKey is given.
func (r *runningCalls) cancel(scope, idKey string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := range r.scopes[scope] {
		if call.id != nil && protocol.IDKey(call.id) == idKey {
			call.cancel()
		}
	}
}

func (r *runningCalls) cancelScope(scope string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for call := range r.scopes[scope] {
		call.cancel()
	}
}

func (r *runningCalls) cancelAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, calls := range r.scopes {
		for call := range calls {
			call.cancel()
		}
	}
}
