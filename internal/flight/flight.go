// Package flight lets equal calls that run at the same time share one piece of work.
package flight

import (
	"context"
	"sync"
)

// Group is a set of such calls. The zero value works.
//
// The work runs on the goroutine of the call that came first, under that call's context and clock. So, unlike with
// x/sync/singleflight, it may turn out to be of use to that call alone, and then one of the others does it again.
type Group[K comparable, V any] struct{ running sync.Map }

type outcome[V any] struct {
	done   chan struct{}
	value  V
	err    error
	shared bool
}

// Do runs work, unless a call with this key is running it already and shares the outcome.
func (g *Group[K, V]) Do(ctx context.Context, key K, work func() (value V, shared bool, err error)) (V, error) {
	own := &outcome[V]{done: make(chan struct{})}
	for {
		found, waiting := g.running.LoadOrStore(key, own)
		if !waiting {
			break
		}
		other := found.(*outcome[V])
		select {
		case <-other.done:
		case <-ctx.Done():
			return own.value, ctx.Err()
		}
		if other.shared {
			return other.value, other.err
		}
	}
	defer close(own.done)
	defer g.running.Delete(key)
	own.value, own.shared, own.err = work()
	return own.value, own.err
}
