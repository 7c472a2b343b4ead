package server

import (
	"context"
	"sync/atomic"
	"time"

	"mcpproxy/routes"
)

// followWait is how long a subscription waits to take effect on an upstream. One that takes longer does so later.
const followWait = 2 * time.Second

// follower keeps upstreams reporting on the resources that this replica's streams follow.
type follower struct {
	// asked counts the requests for a pass, and done is how many of them the latest pass covered.
	asked, done atomic.Int64
	// turn is a lock that a shutdown need not wait for.
	turn chan struct{}
}

// follow brings upstreams in line with the streams. Requests that come during a pass share the next one.
func (s *Server) follow() {
	f := &s.follower
	ticket := f.asked.Add(1)
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-s.closing:
		return
	}
	if f.done.Load() >= ticket {
		return
	}
	f.done.Store(f.asked.Load())
	ctx, cancel := context.WithTimeout(context.Background(), followWait)
	defer cancel()
	table := s.Tables.Acquire()
	defer table.Release()
	table.Follow(ctx, s.listeners.followed())
}

// addListener adds a stream, once upstreams report on its resources. It gives nil if there are too many.
func (s *Server) addListener(session string, owner routes.Owner, wants []routes.Change) *listener {
	l := s.listeners.add(session, owner, wants, s.settings.Load().limits.Sessions)
	if l != nil && followsResources(wants) {
		s.follow()
	}
	return l
}

// unlisten removes a stream, and the upstream subscriptions that only it needed.
func (s *Server) unlisten(l *listener) {
	if s.listeners.remove(l) {
		s.follow()
	}
}
