package mcp

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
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
	byOwner map[upstream.Owner][]string
	// uris has those of all owners, sorted.
	uris []string
	// markApplied says that the watcher has tried to subscribe to uris.
	markApplied func()
}

// SetSubscriptions implements upstream.MCPService.
func (c *Client) SetSubscriptions(ctx context.Context, byOwner map[upstream.Owner][]string) {
	subs := &c.subscriptions
	uris := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(byOwner))...))))
	var pending []<-chan struct{}
	subs.mu.Lock()
	if !slices.Equal(uris, subs.uris) {
		applied, markApplied := context.WithCancel(context.Background())
		subs.markApplied = markApplied
		subs.changed.Raise()
		if len(without(uris, subs.uris)) > 0 {
			pending = append(pending, applied.Done())
		}
	}
	before := subs.byOwner
	subs.byOwner, subs.uris = byOwner, uris
	subs.mu.Unlock()
	for _, s := range c.sessions.owned() {
		done := make(chan struct{})
		if !slices.Equal(before[s.key.Owner], byOwner[s.key.Owner]) && c.spawn(func() { defer close(done); <-s.ready; s.subscriber.syncWithOwner() }) {
			pending = append(pending, done)
		}
	}
	wait.All(ctx, pending)
}

// wanted gives the URIs of all owners, and the function to call once they are subscribed to.
func (subs *subscriptions) wanted() ([]string, func()) {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	return subs.uris, subs.markApplied
}

// wantedBy gives the URIs of one owner, sorted.
func (subs *subscriptions) wantedBy(owner upstream.Owner) []string {
	subs.mu.Lock()
	defer subs.mu.Unlock()
	return slices.Sorted(slices.Values(subs.byOwner[owner]))
}

// audience tells whom an update that came from this session concerns: its owner, or, if it has none, everyone who
// does not hear of that resource from a session of their own.
func (s *session) audience(uri string) func(upstream.Owner) bool {
	if s.hasOwner() {
		return func(o upstream.Owner) bool { return o == s.key.Owner }
	}
	served, enclosing := map[upstream.Owner]bool{}, protocol.Enclosing(uri)
	covers := func(subscribed string) bool { return slices.Contains(enclosing, subscribed) }
	for _, other := range s.client.sessions.owned() {
		if uris := other.subscriber.published.Load(); uris != nil && len(other.subscriber.lost) == 0 && slices.ContainsFunc(*uris, covers) {
			served[other.key.Owner] = true
		}
	}
	return func(o upstream.Owner) bool { return !served[o] }
}

// subscriber keeps one session subscribed to a list of resources.
type subscriber struct {
	session *session
	header  http.Header
	// lost is raised when a stream ends.
	lost wait.Signal
	// uris is what it is subscribed to, sorted.
	uris []string
	// retry fires when a failed resources/subscribe is worth another try; pause is how long it was set for.
	retry <-chan time.Time
	pause time.Duration
	// stop ends a modern server's stream for uris.
	stop context.CancelFunc

	// mu is held by syncWithOwner, which leaves uris in published for readers that can't wait for it.
	mu        sync.Mutex
	published atomic.Pointer[[]string]
}

// syncWithOwner subscribes the session to what its owner wants.
func (sub *subscriber) syncWithOwner() {
	s := sub.session
	// One of an owner's processes is enough, or each update would come several times.
	if s.err != nil || !s.hasOwner() || s.key.ProcessIndex > 0 {
		return
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	select {
	case <-sub.lost:
		sub.uris = nil
	default:
	}
	sub.header = s.ownHeader()
	sub.sync(s.ctx, s.client.subscriptions.wantedBy(s.key.Owner))
	sub.published.Store(new(sub.uris))
}

// sync subscribes to exactly these sorted URIs. A server's refusal costs only the updates.
func (sub *subscriber) sync(ctx context.Context, uris []string) {
	if slices.Equal(uris, sub.uris) || !sub.session.client.subscriptions.offered.Load() {
		return
	}
	if sub.session.revision.Modern() {
		sub.listen(ctx, uris)
		sub.uris = uris
		return
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	failed := sub.send(ctx, protocol.MethodSubscribe, without(uris, sub.uris))
	sub.send(ctx, protocol.MethodUnsubscribe, without(sub.uris, uris))
	sub.uris = without(uris, failed)
	if len(failed) == 0 {
		sub.retry, sub.pause = nil, 0
		return
	}
	sub.pause = min(max(2*sub.pause, time.Second), pollInterval)
	sub.retry = time.After(sub.pause)
}

// without gives a copy of uris, less those in a sorted list.
func without(uris, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(uris), func(uri string) bool { _, found := slices.BinarySearch(sorted, uri); return found })
}

// send gives the URIs for which it failed, sorted. It shuffles uris, so that one which hangs does not always hold up the same others.
func (sub *subscriber) send(ctx context.Context, method string, uris []string) (failed []string) {
	rand.Shuffle(len(uris), func(i, j int) { uris[i], uris[j] = uris[j], uris[i] })
	for _, uri := range uris {
		err := ctx.Err()
		if err == nil {
			_, err = sub.session.prepare(&upstream.Call{Method: method, Params: protocol.Object{}.WithText("uri", uri), Header: sub.header}, true).run(ctx)
		}
		if err != nil {
			failed = append(failed, uri)
			sub.session.client.log.WarnLimited("could not change a subscription at the upstream", method, err)
		}
	}
	slices.Sort(failed)
	return failed
}

// listen opens a stream for the URIs before it ends the one for the old ones, so that no update falls between them.
func (sub *subscriber) listen(ctx context.Context, uris []string) {
	if old := sub.stop; old != nil {
		defer old()
	}
	ctx, sub.stop = context.WithCancel(ctx)
	if len(uris) == 0 {
		return
	}
	select {
	case <-sub.open(ctx, protocol.Object{{Name: "resourceSubscriptions", Value: protocol.QuoteAll(uris)}}):
	case <-ctx.Done():
	case <-time.After(subscribeTimeout): // a stream that is late still counts
	}
}

// open starts a subscriptions/listen. The signal says that the server has acknowledged it, or that it has ended.
func (sub *subscriber) open(ctx context.Context, filter protocol.Object) wait.Signal {
	opened := wait.NewSignal()
	call := &upstream.Call{Method: protocol.MethodListen, Params: protocol.Object{{Name: "notifications", Value: filter.Raw()}}, Header: sub.header}
	sub.session.client.spawn(func() {
		request, acknowledged := sub.session.prepare(call, true), false
		request.onAcknowledged = func() { acknowledged = true; opened.Raise() }
		_, err := request.run(ctx)
		opened.Raise()
		code, answered := codeOf(err)
		if code == protocol.CodeMethodNotFound || ctx.Err() != nil {
			return // if the server has no such method, polling has to do
		}
		if !acknowledged && (answered || statusOf(err) >= http.StatusBadRequest) {
			sub.session.client.log.WarnLimited("the upstream refused to announce changes; asking again in a minute", call.Method, err)
			if !wait.Sleep(ctx, pollInterval) {
				return
			}
		}
		sub.lost.Raise()
	})
	return opened
}
