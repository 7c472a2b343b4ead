package rest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/upstream"
)

const (
	// breakerThreshold is how many connections in a row must fail before calls are refused.
	breakerThreshold = 5
	// The pause before the next probe is as long as the last failure took, within these bounds:
	// a refused connection is cheap to try again, and a silent host is not.
	shortestPause, longestPause = 100 * time.Millisecond, 2 * time.Second
)

// breaker refuses calls to a server that takes no connections. Nothing else opens it, since a slow or failed reply
// may be caused by one caller's request.
type breaker struct {
	// up spares a healthy server's calls the lock.
	up atomic.Bool

	mu        sync.Mutex
	health    upstream.Health
	failures  int
	nextProbe time.Time
}

// Health gives the present state.
func (b *breaker) Health() upstream.Health {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.health
}

// allow lets one call at a time through an open breaker, as its probe.
func (b *breaker) allow() bool {
	if b.up.Load() {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.health.State != upstream.Down {
		return true
	}
	now := time.Now()
	if now.Before(b.nextProbe) {
		return false
	}
	b.nextProbe = now.Add(longestPause)
	return true
}

func (b *breaker) succeeded() {
	if !b.up.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.failures = 0
		b.setState(upstream.Up)
	}
}

func (b *breaker) failed(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.health.LastError = err.Error()
	if b.health.State != upstream.Down {
		b.setState(upstream.Failing)
	}
}

func (b *breaker) setState(state upstream.State) {
	b.health.SetState(state)
	b.up.Store(state == upstream.Up)
}

// dial connects, and counts the outcome. It outlives a request that gives up, so a silent host is noticed too.
func (b *breaker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	start := time.Now()
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.failures = 0
		if b.health.State == upstream.Down {
			b.setState(upstream.Up)
		}
	case ctx.Err() == nil:
		b.health.LastError = err.Error()
		b.failures++
		if b.failures < breakerThreshold {
			b.setState(upstream.Failing)
			break
		}
		b.setState(upstream.Down)
		b.nextProbe = time.Now().Add(min(max(time.Since(start), shortestPause), longestPause))
	}
	return conn, err
}
