package mcp

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// subscribeTimeout bounds one pass over the subscriptions, during which the catalogue is not refreshed.
const subscribeTimeout = 5 * time.Second

// subscriptions is the resources whose updates the proxy wants from a server. The watcher's session subscribes to them
// all. An owner's session also subscribes to that owner's, since what changes there may change nowhere else.
type subscriptions struct {
	changed wait.Signal
	// offered means that the server takes subscriptions.
	offered atomic.Bool

	mu      sync.Mutex // guards the rest
	byOwner map[upstream.Owner]*uriSet
	all     uriSet
	// markApplied says that the watcher has tried to subscribe to all.
	markApplied func()
}

// ChangeSubscriptions implements upstream.MCPService.
func (c *Client) ChangeSubscriptions(ctx context.Context, changes upstream.SubscriptionChanges) {
	owners, pending := c.subscriptions.apply(changes)
	for _, s := range c.sessions.owned() {
		if !owners[s.key.Owner] {
			continue
		}
		done := make(chan struct{})
		if c.spawn(func() { defer close(done); <-s.ready; s.subscriber.syncWithOwner() }) {
			pending = append(pending, done)
		}
	}
	wait.All(ctx, pending)
}

// apply gives the owners whose URIs have changed and, if a URI is new, a channel that closes once the watcher has subscribed.
func (subs *subscriptions) apply(changes upstream.SubscriptionChanges) (owners map[upstream.Owner]bool, pending []<-chan struct{}) {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	owners, added := map[upstream.Owner]bool{}, false
	count := func(s upstream.Subscription, change int) {
		own := cmp.Or(subs.byOwner[s.Owner], &uriSet{})
		own.count(s.URI, change)
		owners[s.Owner], subs.byOwner[s.Owner] = true, own
		if len(own.owners) == 0 {
			delete(subs.byOwner, s.Owner)
		}
		if subs.all.count(s.URI, change) {
			added = added || change > 0
			subs.changed.Raise()
		}
	}
	for s, wanted := range changes.Wanted {
		if has := subs.byOwner[s.Owner].has(s.URI); wanted && !has {
			count(s, 1)
		} else if has && !wanted {
			count(s, -1)
		}
	}
	if changes.Complete {
		for owner, own := range subs.byOwner {
			for uri := range own.owners {
				if s := (upstream.Subscription{Owner: owner, URI: uri}); !changes.Wanted[s] {
					count(s, -1)
				}
			}
		}
	}
	if added {
		applied, markApplied := context.WithCancel(context.Background())
		subs.markApplied, pending = markApplied, append(pending, applied.Done())
	}
	return owners, pending
}

// onApplied gives the function to call once all that is wanted now has been subscribed to.
func (subs *subscriptions) onApplied() func() {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	return subs.markApplied
}

// diff is uriSet.diff for the URIs of one owner, or for nil those of all.
func (subs *subscriptions) diff(owner *upstream.Owner, sub *subscriber) (add, remove []string) {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	set := &subs.all
	if owner != nil {
		set = subs.byOwner[*owner]
	}
	return set.diff(&sub.cursor, sub.held)
}

// audience tells whom an update that came from this session concerns: its owner, or, if it has none, everyone who
// does not hear of that resource from a session of their own.
func (s *session) audience(uri string) func(upstream.Owner) bool {
	if s.hasOwner() {
		return func(o upstream.Owner) bool { return o == s.key.Owner }
	}
	served, enclosing := map[upstream.Owner]bool{}, protocol.Enclosing(uri)
	for _, other := range s.client.sessions.owned() {
		if len(other.subscriber.lost) == 0 && slices.ContainsFunc(enclosing, other.subscriber.holds) {
			served[other.key.Owner] = true
		}
	}
	return func(o upstream.Owner) bool { return !served[o] }
}
