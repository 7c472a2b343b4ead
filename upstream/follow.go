package upstream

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
)

// subscribeTimeout bounds one pass over the subscriptions, during which the catalogue is not refreshed.
const subscribeTimeout = 5 * time.Second

// following is the resources whose updates the proxy wants from a server. The watcher's session subscribes to them
// all. An owner's session also subscribes to that owner's, since what changes there may change nowhere else.
type following struct {
	changed signal
	// offered means that the server takes subscriptions.
	offered atomic.Bool

	mu      sync.Mutex // guards the rest
	byOwner map[Owner][]string
	// uris has those of all owners, sorted.
	uris []string
	// applied is closed once the watcher has tried to put uris in force; nil if there never were any.
	applied chan struct{}
}

// Follow implements MCPService.
func (c *mcpClient) Follow(ctx context.Context, byOwner map[Owner][]string) {
	f := &c.following
	uris := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(byOwner))...))))
	f.mu.Lock()
	before := f.byOwner
	f.byOwner = byOwner
	added := slices.ContainsFunc(uris, func(uri string) bool { _, had := slices.BinarySearch(f.uris, uri); return !had })
	if !slices.Equal(uris, f.uris) {
		f.uris, f.applied = uris, make(chan struct{})
		f.changed.raise()
	}
	applied := f.applied
	f.mu.Unlock()
	var pending []<-chan struct{}
	if added {
		pending = append(pending, applied)
	}
	for _, s := range c.sessions.owned() {
		done := make(chan struct{})
		if !slices.Equal(before[s.key.owner], byOwner[s.key.owner]) && c.spawn(func() { defer close(done); <-s.ready; s.followOwn() }) {
			pending = append(pending, done)
		}
	}
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// followOwn brings the subscriptions of an owner's session in line with what that owner follows.
func (s *session) followOwn() {
	// One of an owner's processes is enough, or each update would come several times.
	if s.err != nil || s.key.owner == (Owner{}) || s.key.lane > 0 {
		return
	}
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	f := &s.client.following
	f.mu.Lock()
	uris := slices.Sorted(slices.Values(f.byOwner[s.key.owner]))
	f.mu.Unlock()
	select {
	case <-s.subscribed.lost:
		s.subscribed.uris = nil
	default:
	}
	s.subscribed.session, s.subscribed.header = s, s.ownHeader()
	s.subscribed.sync(s.ctx, uris)
	s.subscribedURIs.Store(new(s.subscribed.uris))
}

// audience tells whom an update that came from this session concerns: its owner, or, if it has none, everyone who
// does not hear of that resource from a session of their own.
func (s *session) audience(uri string) func(Owner) bool {
	if s.key.owner != (Owner{}) {
		return func(o Owner) bool { return o == s.key.owner }
	}
	served := map[Owner]bool{}
	for _, other := range s.client.sessions.owned() {
		if uris := other.subscribedURIs.Load(); uris != nil && len(other.subscribed.lost) == 0 && slices.Contains(*uris, uri) {
			served[other.key.owner] = true
		}
	}
	return func(o Owner) bool { return !served[o] }
}

// wanted gives the URIs, and the function to call once they are in force.
func (f *following) wanted() ([]string, func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	applied := f.applied
	return f.uris, func() {
		select {
		case <-applied:
		default:
			if applied != nil {
				close(applied)
			}
		}
	}
}

// subscriptions is what one session is subscribed to.
type subscriptions struct {
	session *session
	header  http.Header
	// lost is raised when a stream ends.
	lost signal
	// uris are in force, and sorted.
	uris []string
	// retry fires when a failed resources/subscribe is worth another try; pause is how long it was set for.
	retry <-chan time.Time
	pause time.Duration
	// stop ends a modern server's stream for uris.
	stop context.CancelFunc
}

// sync brings the subscriptions in line with some sorted URIs. A server's refusal costs only the updates.
func (sub *subscriptions) sync(ctx context.Context, uris []string) {
	if slices.Equal(uris, sub.uris) || !sub.session.client.following.offered.Load() {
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
func (sub *subscriptions) send(ctx context.Context, method string, uris []string) (failed []string) {
	rand.Shuffle(len(uris), func(i, j int) { uris[i], uris[j] = uris[j], uris[i] })
	for _, uri := range uris {
		err := ctx.Err()
		if err == nil {
			_, err = sub.session.prepare(&Call{Method: method, Params: protocol.Object{}.WithText("uri", uri), Header: sub.header}, true).run(ctx)
		}
		if err != nil {
			failed = append(failed, uri)
			sub.session.client.warn("could not change a subscription at the upstream", method, err)
		}
	}
	slices.Sort(failed)
	return failed
}

// listen opens a stream for the URIs before it ends the one for the old ones, so that no update falls between them.
func (sub *subscriptions) listen(ctx context.Context, uris []string) {
	if old := sub.stop; old != nil {
		defer old()
	}
	ctx, sub.stop = context.WithCancel(ctx)
	if len(uris) == 0 {
		return
	}
	list := make([]protocol.Raw, len(uris))
	for i, uri := range uris {
		list[i] = protocol.Quote(uri)
	}
	opened := sub.open(ctx, protocol.Object{{Name: "resourceSubscriptions", Value: protocol.List(list)}})
	_, _ = within(ctx, subscribeTimeout, func(ctx context.Context) (any, error) { // a stream that is late still counts
		select {
		case <-opened:
		case <-ctx.Done():
		}
		return nil, nil
	})
}

// open starts a subscriptions/listen. The signal says that the server has acknowledged it, or that it has ended.
func (sub *subscriptions) open(ctx context.Context, filter protocol.Object) signal {
	opened := newSignal()
	call := &Call{Method: protocol.MethodListen, Params: protocol.Object{{Name: "notifications", Value: filter.Raw()}}, Header: sub.header, opened: opened}
	sub.session.client.spawn(func() {
		request := sub.session.prepare(call, true)
		_, err := request.run(ctx)
		opened.raise()
		code, answered := codeOf(err)
		if code == protocol.CodeMethodNotFound || ctx.Err() != nil {
			return // if the server has no such method, polling has to do
		}
		if !request.acknowledged && (answered || statusOf(err) >= http.StatusBadRequest) {
			sub.session.client.warn("the upstream refused to announce changes; asking again in a minute", call.Method, err)
			if !sleep(ctx, pollInterval) {
				return
			}
		}
		sub.lost.raise()
	})
	return opened
}
