package app

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// idleCheckInterval is the least time between two looks at the idle connections.
const idleCheckInterval = time.Second

// connections knows the open connections of an http.Server, and closes idle ones when there are too many.
// Anyone can open one, and no call is charged for it.
type connections struct {
	// maxIdle gives the present limit.
	maxIdle func() int

	mu sync.Mutex // guards the rest
	// open has, for each connection, the number of the check after which it became idle, or else active.
	// One that is new, or still sending its headers, is idle too.
	open map[net.Conn]int
	// checks counts them, and checked is the time of the latest.
	checks  int
	checked time.Time
}

// active marks a connection that has a request.
const active = -1

func newConnections(maxIdle func() int) *connections {
	return &connections{maxIdle: maxIdle, open: map[net.Conn]int{}}
}

// track is for http.Server.ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.closeExcess()
		c.open[conn] = c.checks
	case http.StateIdle:
		c.open[conn] = c.checks
	case http.StateActive:
		c.open[conn] = active
	default:
		delete(c.open, conn)
	}
}

// closeExcess closes only connections that were idle at the last check already, since a newer one's request may be on the way.
func (c *connections) closeExcess() {
	if time.Since(c.checked) < idleCheckInterval {
		return
	}
	excess := -c.maxIdle()
	var stale []net.Conn
	for conn, since := range c.open {
		if since != active {
			excess++
		}
		if since != active && since < c.checks {
			stale = append(stale, conn)
		}
	}
	c.checks, c.checked = c.checks+1, time.Now()
	slices.SortFunc(stale, func(a, b net.Conn) int { return c.open[a] - c.open[b] })
	for _, conn := range stale[:min(max(excess, 0), len(stale))] {
		go func() { _ = conn.Close() }() // with TLS that writes, and so can wait
	}
}

func (c *connections) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}
