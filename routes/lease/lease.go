// Package lease lets one run at a time hold a key, among all the processes that share a store.
package lease

import (
	"context"
	"crypto/rand"
	"time"

	"mcpproxy/internal/store"
)

// TTL is how long a lease outlasts a process that has died.
const TTL = 15 * time.Second

// Acquire holds a key, and keeps renewing it, until release is called. Release is nil if another has the key.
func Acquire(ctx context.Context, space store.Space, key store.Key) (release func(), err error) {
	token := []byte(rand.Text())
	if won, err := space.Swap(ctx, key, nil, token, TTL); !won || err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	// renew also takes the key again if it has expired while the store was out of reach.
	renew := func() bool {
		held, err := space.Swap(ctx, key, token, token, TTL)
		if !held && err == nil {
			held, _ = space.Swap(ctx, key, nil, token, TTL) // the next renewal tries again
		}
		return held
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for due := time.Tick(TTL / 5); ; {
			select {
			case <-due:
				renew()
			case <-stop:
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		// Once renewed, the key can't pass to another before it is deleted.
		if renew() {
			_ = space.Delete(ctx, key) // or else it expires
		}
	}, nil
}
