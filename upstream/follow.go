package upstream

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// following is the resources whose updates the proxy wants from a server.
type following struct {
	changed signal

	mu   sync.Mutex // guards the rest
	uris []string
	// applied is closed once the watcher has tried to put uris in force; nil if there never were any.
	applied chan struct{}
}

// Follow implements MCPService.
func (c *mcpClient) Follow(ctx context.Context, uris []string) {
	f := &c.following
	uris = slices.Sorted(slices.Values(uris))
	f.mu.Lock()
	added := slices.ContainsFunc(uris, func(uri string) bool { _, had := slices.BinarySearch(f.uris, uri); return !had })
	if !slices.Equal(uris, f.uris) {
		f.uris, f.applied = uris, make(chan struct{})
		f.changed.raise()
	}
	applied := f.applied
	f.mu.Unlock()
	if added {
		select {
		case <-applied:
		case <-ctx.Done():
		}
	}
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

// subscriptions is what one session of the watcher's is subscribed to.
type subscriptions struct {
	session *session
	header  http.Header
	lost    signal
	uris    []string
	// stop ends a modern server's stream for uris.
	stop context.CancelFunc
}

// sync brings the subscriptions in line with what is wanted. A server's refusal costs only the updates.
func (sub *subscriptions) sync(ctx context.Context, capabilities protocol.Object) {
	c := sub.session.client
	uris, applied := c.following.wanted()
	defer applied()
	if slices.Equal(uris, sub.uris) || !capabilities.Object("resources").True("subscribe") {
		return
	}
	if sub.session.revision.Modern() {
		sub.listen(ctx, uris)
	} else {
		sub.send(ctx, protocol.MethodSubscribe, uris, sub.uris)
		sub.send(ctx, protocol.MethodUnsubscribe, sub.uris, uris)
	}
	sub.uris = uris
}

func (sub *subscriptions) send(ctx context.Context, method string, uris, except []string) {
	for _, uri := range uris {
		if _, skip := slices.BinarySearch(except, uri); skip {
			continue
		}
		request := sub.session.prepare(&Call{Method: method, Params: protocol.Object{}.WithText("uri", uri), Header: sub.header}, true)
		if _, err := within(ctx, setupTimeout, request.run); err != nil {
			sub.session.client.log.Debug("could not change a subscription", zap.String("method", method), zap.Error(err))
		}
	}
}

// listen opens a stream for the URIs before it ends the one for the old ones, so that no update falls between them.
func (sub *subscriptions) listen(ctx context.Context, uris []string) {
	if old := sub.stop; old != nil {
		defer old()
	}
	if ctx, sub.stop = context.WithCancel(ctx); len(uris) == 0 {
		return
	}
	list := make([]protocol.Raw, len(uris))
	for i, uri := range uris {
		list[i] = protocol.Quote(uri)
	}
	opened := sub.open(ctx, protocol.Object{{Name: "resourceSubscriptions", Value: protocol.List(list)}})
	_, _ = within(ctx, setupTimeout, func(ctx context.Context) (any, error) { // a stream that is late still counts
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
		defer opened.raise()
		_, err := sub.session.prepare(call, true).run(ctx)
		// If the server has no such method, polling has to do.
		if code, _ := codeOf(err); code != protocol.CodeMethodNotFound && ctx.Err() == nil {
			sub.lost.raise()
		}
	})
	return opened
}
