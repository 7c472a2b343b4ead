package mcp

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// A modern server's URIs are spread over streams of at most this size, since a change means sending a stream's whole list again.
const maxGroupURIs, maxGroupBytes = 128, 32 << 10

// subscriber keeps one session subscribed to a set of resources.
type subscriber struct {
	session *session
	header  http.Header
	// lost is raised when a stream ends.
	lost   wait.Signal
	cursor uriCursor
	// retry fires at retryAt, when a failed resources/subscribe is worth another try; pause is how long it was set for.
	retry   <-chan time.Time
	retryAt time.Time
	pause   time.Duration
	// withRoom has the groups that may take another URI.
	withRoom map[*listenGroup]bool

	// mu is held by syncWithOwner.
	mu sync.Mutex
	// held has the URIs that it is subscribed to, each with its group if the server is modern. Only sync changes it,
	// under heldMu, which is for other readers.
	heldMu sync.Mutex
	held   map[string]*listenGroup
}

// listenGroup is the URIs of one subscriptions/listen.
type listenGroup struct {
	uris  []string
	bytes int
	// stop ends its stream, and is nil until it has one.
	stop context.CancelFunc
}

func (sub *subscriber) holds(uri string) bool {
	sub.heldMu.Lock()
	defer sub.heldMu.Unlock()
	_, ok := sub.held[uri]
	return ok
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
	sub.header = s.ownHeader()
	select {
	case <-sub.lost:
		all := map[*listenGroup]bool{}
		for _, group := range sub.held {
			all[group] = true
		}
		sub.listen(s.ctx, all)
	default:
	}
	sub.sync(s.ctx, &s.key.Owner)
}

// sync subscribes to exactly the URIs of an owner, or for nil those of all. A server's refusal costs only the updates.
func (sub *subscriber) sync(ctx context.Context, owner *upstream.Owner) {
	subs := &sub.session.client.subscriptions
	if !subs.offered.Load() {
		return
	}
	retrying := sub.retry != nil && !time.Now().Before(sub.retryAt)
	if retrying {
		sub.cursor, sub.retry = uriCursor{}, nil
	}
	add, remove := subs.diff(owner, sub)
	if sub.session.revision.Modern() {
		sub.listen(ctx, sub.update(add, remove))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	failed := sub.send(ctx, protocol.MethodSubscribe, add)
	sub.send(ctx, protocol.MethodUnsubscribe, remove)
	sub.update(add, append(remove, failed...))
	if len(failed) > 0 && sub.retry == nil {
		sub.pause = min(max(2*sub.pause, time.Second), pollInterval)
		sub.retryAt = time.Now().Add(sub.pause)
		sub.retry = time.After(sub.pause)
	} else if retrying {
		sub.pause = 0
	}
}

// update adds URIs to held and then removes others. It gives the groups whose streams must change.
func (sub *subscriber) update(add, remove []string) map[*listenGroup]bool {
	sub.heldMu.Lock()
	defer sub.heldMu.Unlock()
	if sub.held == nil {
		sub.held, sub.withRoom = map[string]*listenGroup{}, map[*listenGroup]bool{}
	}
	changed := map[*listenGroup]bool{}
	for _, uri := range add {
		sub.held[uri] = nil
		if sub.session.revision.Modern() {
			group := sub.groupWithRoom(uri)
			group.uris, group.bytes = append(group.uris, uri), group.bytes+len(uri)
			sub.held[uri], changed[group] = group, true
		}
	}
	for _, uri := range remove {
		if group := sub.held[uri]; group != nil {
			group.uris, group.bytes = slices.DeleteFunc(group.uris, func(other string) bool { return other == uri }), group.bytes-len(uri)
			sub.withRoom[group] = true
			// An update may be lost with a stream that is replaced, so one with URIs to spare is left as it is.
			if len(group.uris) == 0 {
				changed[group] = true
				delete(sub.withRoom, group)
			}
		}
		delete(sub.held, uri)
	}
	return changed
}

func (sub *subscriber) groupWithRoom(uri string) *listenGroup {
	for group := range sub.withRoom {
		if len(group.uris) < maxGroupURIs && group.bytes+len(uri) <= maxGroupBytes {
			return group
		}
		delete(sub.withRoom, group)
	}
	group := &listenGroup{}
	sub.withRoom[group] = true
	return group
}

// send gives the URIs for which it failed. It shuffles uris, so that one which hangs does not always hold up the same others.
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
	return failed
}

// listen opens a new stream for each group before it ends the old one, so that no update falls between them.
func (sub *subscriber) listen(ctx context.Context, groups map[*listenGroup]bool) {
	var opened []<-chan struct{}
	for group := range groups {
		if group.stop != nil {
			defer group.stop()
		}
		if len(group.uris) > 0 {
			stream, stop := context.WithCancel(ctx)
			group.stop = stop
			opened = append(opened, sub.open(stream, protocol.Object{{Name: "resourceSubscriptions", Value: protocol.QuoteAll(group.uris)}}))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, subscribeTimeout) // a stream that is late still counts
	defer cancel()
	wait.All(ctx, opened)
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
