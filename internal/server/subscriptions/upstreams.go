package subscriptions

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"mcpproxy/routes"
)

// syncWait is how long a subscription waits to take effect on an upstream. One that takes longer does so later.
const syncWait = 2 * time.Second

// upstreamSync lets one pass over the upstreams run at a time.
type upstreamSync struct {
	tables  *routes.Current
	closing <-chan struct{}
	// asked counts the requests for a pass, and covered is how many of them had come when the latest pass began.
	asked, covered atomic.Int64
	// lock is a channel, so that a shutdown need not wait for it.
	lock chan struct{}
}

// SyncUpstreams subscribes upstreams to exactly the resources that streams want. Calls that come during a pass share the next.
func (s *Streams) SyncUpstreams() {
	u := &s.upstreams
	request := u.asked.Add(1)
	select {
	case u.lock <- struct{}{}:
		defer func() { <-u.lock }()
	case <-u.closing:
		return
	}
	if u.covered.Load() >= request {
		return
	}
	u.covered.Store(u.asked.Load())
	ctx, cancel := context.WithTimeout(context.Background(), syncWait)
	defer cancel()
	table := u.tables.Acquire()
	defer table.Release()
	table.Follow(ctx, s.urisByOwner())
}

// urisByOwner gives the URIs that each owner's streams want, sorted.
func (s *Streams) urisByOwner() map[routes.Owner][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	uris := map[routes.Owner][]string{}
	for change, streams := range s.byChange {
		if change.URI == "" {
			continue
		}
		for stream := range streams {
			uris[stream.owner] = append(uris[stream.owner], change.URI)
		}
	}
	for owner, list := range uris {
		slices.Sort(list)
		uris[owner] = slices.Compact(list)
	}
	return uris
}

func hasResources(wants []routes.Change) bool {
	return slices.ContainsFunc(wants, func(change routes.Change) bool { return change.URI != "" })
}
