package mcp

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// ReadCatalog implements upstream.Lister. It uses the session that would carry the client's calls.
func (c *Client) ReadCatalog(ctx context.Context, call *upstream.Call, last *upstream.Catalog) (*upstream.Catalog, error) {
	for first := true; ; first = false {
		s, err := c.connector.acquire(ctx, call)
		if err != nil {
			return nil, err
		}
		if call.Identity != nil && !s.stateless {
			s.header.Store(new(call.Header))
		}
		fresh, err := c.catalog.readAs(ctx, s, call, last)
		gone := err != nil && ctx.Err() == nil && !s.revision.Modern() && !s.alive(ctx)
		if gone {
			c.sessions.drop(s)
		}
		s.release()
		if !gone || !first {
			return fresh, err
		}
	}
}

// readAs is ReadCatalog on one session. It gives last, or the shared catalogue, in place of an equal one.
func (cat *catalog) readAs(ctx context.Context, s *session, as *upstream.Call, last *upstream.Catalog) (*upstream.Catalog, error) {
	var fresh upstream.Catalog
	if last != nil {
		fresh = *last
	} else {
		about, err := s.about(ctx, as)
		if err != nil {
			return nil, err
		}
		fresh = *describe(about, s.revision)
	}
	for _, l := range listings() {
		if !l.declaredIn(fresh.Capabilities) || last != nil && l.method != as.Method {
			continue
		}
		err := cat.read(ctx, s, as, l, &fresh)
		if code, answered := codeOf(err); err != nil && code != protocol.CodeMethodNotFound && (!answered || l.method == protocol.MethodListTools) {
			return nil, err
		}
	}
	for _, known := range []*upstream.Catalog{last, cat.current.Load()} {
		if reflect.DeepEqual(known, &fresh) {
			return known, nil
		}
	}
	return &fresh, nil
}

// about gives what the server says of itself to a client: the result of the handshake, or of server/discover.
func (s *session) about(ctx context.Context, as *upstream.Call) (*upstream.Result, error) {
	if !s.revision.Modern() {
		return s.initialized, nil
	}
	return s.prepare(&upstream.Call{Method: protocol.MethodDiscover, Header: as.Header, Client: as.Client}, true).run(ctx)
}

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
