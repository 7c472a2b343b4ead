package app

import (
	"container/list"
	"net"
	"net/http"
	"sync"
	"time"
)

// leastIdleTime is how long a connection is left alone in any case, since its request may be on the way.
const leastIdleTime = time.Second

// connections knows the open connections of an http.Server, and closes the longest idle of them when too many are idle.
// Anyone can open one, and no call is charged for it.
type connections struct {
	// maxIdle gives the present limit.
	maxIdle func() int

	mu sync.Mutex // guards the rest
	// open has each connection's place in idle, or nil while it has a request.
	open map[net.Conn]*list.Element
	// idle has an idleConn for each that is new, between requests or still sending its headers, the oldest first.
	idle list.List
}

type idleConn struct {
	net.Conn
	since time.Time
}

func newConnections(maxIdle func() int) *connections {
	return &connections{maxIdle: maxIdle, open: map[net.Conn]*list.Element{}}
}

// track is for http.Server.ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if place := c.open[conn]; place != nil {
		c.idle.Remove(place)
	}
	switch state {
	case http.StateActive:
		c.open[conn] = nil
	case http.StateClosed, http.StateHijacked:
		delete(c.open, conn)
	default:
		c.open[conn] = c.idle.PushBack(idleConn{conn, time.Now()})
		c.closeExcess()
	}
}

func (c *connections) closeExcess() {
	for limit := c.maxIdle(); c.idle.Len() > limit && time.Since(c.idle.Front().Value.(idleConn).since) > leastIdleTime; {
		oldest := c.idle.Remove(c.idle.Front()).(idleConn)
		c.open[oldest.Conn] = nil
		go func() { _ = oldest.Close() }() // with TLS that writes, and so can wait
	}
}

func (c *connections) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}
