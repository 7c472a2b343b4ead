package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// ownChanges notes the sessions, other than the watcher's, on which a server has announced a change of its lists.
type ownChanges struct {
	count atomic.Int64
	// byOwner has an ownChange for each upstream.Owner with such a session.
	byOwner sync.Map
	// noting keeps a change from being noted while the watcher takes its session.
	noting sync.Mutex
}

type ownChange struct {
	session *session
	count   int64
}

// OwnChanges implements upstream.Lister.
func (c *Client) OwnChanges(owner upstream.Owner) int64 {
	if c.ownChanges.count.Load() == 0 {
		return 0
	}
	if c.shared {
		owner = upstream.Owner{}
	}
	if change, ok := c.ownChanges.byOwner.Load(owner); ok {
		return change.(ownChange).count
	}
	return 0
}

// markWatched makes it the watcher's session. What the server has announced on it so far was no client's own change.
func (s *session) markWatched() {
	changes := &s.client.ownChanges
	changes.noting.Lock()
	defer changes.noting.Unlock()
	s.watched.Store(true)
	if latest, noted := changes.byOwner.Load(s.key.Owner); noted && latest.(ownChange).session == s {
		changes.byOwner.Delete(s.key.Owner)
	}
}

// listenForOwnChanges asks an owner's modern process to announce changes of its lists, which it does only on request.
// It waits briefly for the acknowledgement, since the first call may already change one.
func (s *session) listenForOwnChanges() {
	catalog := s.client.Catalog()
	if !s.revision.Modern() || !s.hasOwner() || s.key.Owner == listReader || catalog == nil {
		return
	}
	if filter := listFilter(catalog.Capabilities); filter != nil {
		select {
		case <-(&subscriber{session: s, lost: wait.NewSignal()}).open(s.ctx, filter):
		case <-time.After(streamWait):
		}
	}
}

// listChanged handles a server's announcement. The shared catalogue is always read again, since the change may be for everyone.
func (s *session) listChanged(method string) {
	c := s.client
	defer c.catalog.stale.Raise()
	c.ownChanges.noting.Lock()
	defer c.ownChanges.noting.Unlock()
	if s.stateless || s.watched.Load() {
		c.catalog.announced.Store(method, true)
		return
	}
	select {
	case <-s.ready:
	default:
		return // many servers add their tools just after the handshake
	}
	if s.key.Owner == listReader {
		return // the watcher has these lists read again
	}
	changes, owner := &c.ownChanges, s.key.Owner
	concerns := func(o upstream.Owner) bool { return c.shared || o == owner }
	before, _ := changes.byOwner.Swap(owner, ownChange{s, changes.count.Add(1)})
	if known, _ := before.(ownChange); known.session != s {
		context.AfterFunc(s.ctx, func() {
			latest, _ := changes.byOwner.Load(owner)
			if known, _ := latest.(ownChange); known.session == s && changes.byOwner.CompareAndDelete(owner, latest) && c.ctx.Err() == nil {
				c.onNotice(upstream.Notice{Method: method, Concerns: concerns})
			}
		})
	}
	c.onNotice(upstream.Notice{Method: method, Concerns: concerns})
}
