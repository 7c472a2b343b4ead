package mcp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

const (
	// pollInterval is for servers that announce no changes, or lose an announcement.
	pollInterval = time.Minute
	// debounce lets a burst of changes cost one refresh.
	debounce       = 50 * time.Millisecond
	refreshTimeout = 2 * time.Minute
)

// watcher keeps a catalogue up to date, and its session subscribed to the resources of all owners.
type watcher struct {
	client    *Client
	markTried func()
	// failing keeps an outage to one warning.
	failing bool
}

// Watch keeps the catalogue up to date until stop is called. Tried is closed after the first attempt to read it, or at the stop.
func (c *Client) Watch() (tried <-chan struct{}, stop func()) {
	ctx, stop := context.WithCancel(c.ctx)
	firstTry, markTried := context.WithCancel(ctx)
	w := &watcher{client: c, markTried: markTried}
	c.spawn(func() { w.run(ctx) })
	return firstTry.Done(), stop
}

func (w *watcher) run(ctx context.Context) {
	if await := w.client.awaitOnlyClient; await != nil {
		only := await(ctx)
		if ctx.Err() != nil {
			return
		}
		w.client.onlyClient.Store(&only)
	}
	var retry wait.Backoff
	for {
		start := time.Now()
		err := w.watchSession(ctx)
		if refused := upstream.ChallengeIn(err); refused != nil && !refused.InsufficientScope && w.client.settings.Load().credentials != nil && !w.failing {
			err = w.watchSession(ctx) // the refusal has had the token renewed
		}
		if err != nil && ctx.Err() == nil && !w.failing {
			w.failing = true
			w.logFailure(err)
		}
		w.markTried()
		w.client.subscriptions.onApplied()() // nobody should wait for a server that is down
		if !wait.Sleep(ctx, retry.After(time.Since(start))) {
			return
		}
	}
}

func (w *watcher) logFailure(err error) {
	const message = "can't read the upstream's catalogue; trying again until it answers"
	switch log, own := w.client.log, w.client.settings.Load(); {
	case upstream.ChallengeIn(err) == nil || own.credentials != nil || own.header.Get("Authorization") != "":
		log.Warn(message, zap.Error(err))
	case own.perCaller:
		log.Info("the upstream has no shared lists; each caller's are read with its own credentials")
	default:
		log.Warn(message, zap.Error(err), zap.String("hint", "it wants credentials; for OAuth, give it auth: {sign_in: {}} and run mcpproxy login"))
	}
}

// watchSession reads the catalogue, and again whenever it may have changed, for as long as the server can be reached.
func (w *watcher) watchSession(ctx context.Context) (err error) {
	c := w.client
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() == nil {
			c.catalog.failure.Store(new(err.Error()))
		}
	}()
	header, failed, err := c.ownHeader(ctx)
	if err != nil {
		return err
	}
	defer func() { failed(err) }()
	s, err := wait.Within(ctx, c.timeout(), func(ctx context.Context) (*session, error) {
		return c.connector.acquire(ctx, &upstream.Call{Header: header, Client: c.watcherClient()})
	})
	if err != nil {
		return err
	}
	defer s.release()
	s.markWatched()
	defer s.watched.Store(false)
	sub := &subscriber{session: s, header: header, lost: wait.NewSignal()}
	for first := true; ; first = false {
		capabilities, err := wait.Within(ctx, refreshTimeout, func(ctx context.Context) (protocol.Object, error) { return w.refresh(ctx, s, header) })
		if err != nil {
			if !s.revision.Modern() && !s.alive(ctx) {
				c.sessions.drop(s)
			}
			return err
		}
		if w.failing {
			w.failing = false
			c.log.Info("the upstream answers again")
		}
		w.markTried()
		c.byCapability.refresh()
		var opened wait.Signal
		if filter := listFilter(capabilities); first && s.revision.Modern() && filter != nil {
			opened = sub.open(ctx, filter)
		}
		if !w.awaitChange(ctx, sub, opened) || !wait.Sleep(ctx, debounce) {
			return nil
		}
		if now, _, err := c.ownHeader(ctx); err != nil || !maps.EqualFunc(now, header, slices.Equal) {
			return err
		}
	}
}

// catalogClient has every capability that is relayed, since some servers list a tool only for a client that can use it.
var catalogClient = protocol.Client{Capabilities: protocol.Raw(protocol.EveryQuestion)}

// watcherClient gives the client whose capabilities the watcher's legacy session is told.
func (c *Client) watcherClient() protocol.Client { return *cmp.Or(c.onlyClient.Load(), &catalogClient) }

// sharedListsClient gives the client that the shared lists are read as. With many clients, a modern server is told nothing.
func (c *Client) sharedListsClient() protocol.Client {
	if c.era.get() == eraModern && c.onlyClient.Load() == nil {
		return protocol.Client{}
	}
	return c.watcherClient()
}

// listFilter asks a modern server for each kind of list change that it announces.
func listFilter(capabilities protocol.Object) (filter protocol.Object) {
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if capabilities.Object(kind).True("listChanged") {
			filter = filter.With(kind+"ListChanged", protocol.Raw("true"))
		}
	}
	return filter
}

// awaitChange keeps the subscriptions up to date until the catalogue may have changed, as it may have
// just before a stream opened. It reports false once the server can't be reached.
func (w *watcher) awaitChange(ctx context.Context, sub *subscriber, opened wait.Signal) bool {
	for poll := time.After(pollInterval); ; {
		applied := w.client.subscriptions.onApplied()
		sub.sync(ctx, nil)
		applied()
		select {
		case <-w.client.subscriptions.changed:
			continue
		case <-sub.retry:
			continue
		case <-w.client.catalog.stale:
		case <-opened:
		case <-sub.session.reopened:
		case <-poll:
		case <-sub.lost:
			return false
		case <-sub.session.ctx.Done():
			return false
		case <-ctx.Done():
			return false
		}
		return true
	}
}

// refresh reads the server's capabilities, which it gives, and then the catalogue.
func (w *watcher) refresh(ctx context.Context, s *session, header http.Header) (protocol.Object, error) {
	c, about := w.client, s.initialized
	if s.revision.Modern() {
		result, err := wait.Within(ctx, c.timeout(), func(ctx context.Context) (*upstream.Result, error) { return s.discover(ctx, header) })
		if era, _ := eraOfProbe(result, err); era == eraLegacy && c.era.forget(eraModern) {
			return nil, upstream.BadReply(0, "no longer speaks "+string(protocol.Latest), nil)
		}
		if err != nil {
			return nil, err
		}
		about = result
	}
	capabilities := about.Fields.Object("capabilities")
	c.subscriptions.offered.Store(capabilities.Object("resources").True("subscribe"))
	return capabilities, c.catalog.refresh(ctx, s, header, about)
}
