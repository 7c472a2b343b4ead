package upstream

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

const (
	maxPages = 1000
	// pollInterval is for servers that announce no changes, or lose an announcement.
	pollInterval = time.Minute
	// settleTime lets a burst of changes cost one refresh.
	settleTime     = 50 * time.Millisecond
	refreshTimeout = 2 * time.Minute
)

// watcher keeps a client's catalogue up to date.
type watcher struct {
	client   *mcpClient
	onChange func()
	stop     context.CancelFunc
	// tried is closed, by markTried, after the first attempt.
	tried     chan struct{}
	markTried func()
	// failing keeps an outage to one warning.
	failing bool
	// header is what follow is using.
	header http.Header
}

func (c *mcpClient) watch(onChange func()) *watcher {
	ctx, stop := context.WithCancel(c.ctx)
	w := &watcher{client: c, onChange: onChange, stop: stop, tried: make(chan struct{})}
	w.markTried = sync.OnceFunc(func() { close(w.tried) })
	if !c.spawn(func() { w.run(ctx) }) {
		w.markTried()
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	var retry backoff
	for {
		start := time.Now()
		if err := w.follow(ctx); err != nil && ctx.Err() == nil && !w.failing {
			w.failing = true
			w.client.log.Warn("can't read the upstream's catalogue; trying again until it answers", zap.Error(err))
		}
		w.markTried()
		_, applied := w.client.following.wanted()
		applied() // nobody should wait for a server that is down
		if !sleep(ctx, retry.after(time.Since(start))) {
			return
		}
	}
}

// follow reads the catalogue, and again whenever it may have changed, for as long as the server stays in touch.
func (w *watcher) follow(ctx context.Context) (err error) {
	c := w.client
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	header, failed, err := c.ownHeader(ctx)
	if err != nil {
		return err
	}
	defer func() { failed(err) }()
	w.header = header
	s, err := within(ctx, c.timeout(), func(ctx context.Context) (*session, error) {
		return c.acquire(ctx, &Call{Header: w.header, Client: ableClient()})
	})
	if err != nil {
		return err
	}
	defer c.release(s)
	sub := &subscriptions{session: s, header: header, lost: newSignal()}
	for first := true; ; first = false {
		capabilities, err := within(ctx, refreshTimeout, func(ctx context.Context) (protocol.Object, error) { return w.refresh(ctx, s) })
		if err != nil {
			if !s.revision.Modern() && !s.alive(ctx) {
				c.sessions.drop(s)
			}
			return err
		}
		w.markTried()
		var opened signal
		if filter := listFilter(capabilities); first && s.revision.Modern() && filter != nil {
			opened = sub.open(ctx, filter)
		}
		if !w.await(ctx, sub, opened) {
			return nil
		}
		if !sleep(ctx, settleTime) {
			return nil
		}
		if now, _, err := c.ownHeader(ctx); err != nil || headerKey(now, nil) != headerKey(header, nil) {
			return err
		}
	}
}

// ableClient has every capability that is relayed, since some servers list a tool only for a client that can use it.
func ableClient() protocol.Client {
	return protocol.Client{Capabilities: protocol.Raw(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)}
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

// await keeps the subscriptions in line until the catalogue may have changed, which includes the moment before a
// stream opened. It reports false once the server is out of touch.
func (w *watcher) await(ctx context.Context, sub *subscriptions, opened signal) bool {
	for poll := time.After(pollInterval); ; {
		uris, applied := w.client.following.wanted()
		sub.sync(ctx, uris)
		applied()
		select {
		case <-w.client.following.changed:
			continue
		case <-sub.retry:
			continue
		case <-w.client.stale:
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

// refresh reads the whole catalogue and publishes it if it has changed. It gives the server's capabilities.
func (w *watcher) refresh(ctx context.Context, s *session) (protocol.Object, error) {
	c := w.client
	capabilities, err := w.capabilities(ctx, s)
	if err != nil {
		return nil, err
	}
	c.following.offered.Store(capabilities.Object("resources").True("subscribe"))
	old := cmp.Or(c.catalog.Load(), &Catalog{})
	catalog := &Catalog{
		Extensions:   capabilities.Object("extensions").Without(protocol.TasksExtension),
		HasResources: capabilities.Get("resources") != nil, Completes: capabilities.Get("completions") != nil || s.revision < protocol.Rev20250326,
	}
	// unseen has the changes that were announced, and that the lists turn out not to show.
	unseen := map[string]bool{}
	for _, l := range []struct {
		listing
		into *[]protocol.Object
		old  []protocol.Object
	}{
		{toolListing(), &catalog.Tools, old.Tools},
		{listing{protocol.MethodListPrompts, "prompts", "name", protocol.NotePromptsChanged}, &catalog.Prompts, old.Prompts},
		{listing{protocol.MethodListResources, "resources", "uri", protocol.NoteResourcesChanged}, &catalog.Resources, old.Resources},
		{listing{protocol.MethodListTemplates, "resourceTemplates", "uriTemplate", protocol.NoteResourcesChanged}, &catalog.Templates, old.Templates},
	} {
		if capability, _, _ := strings.Cut(l.method, "/"); capabilities.Get(capability) == nil {
			continue
		}
		if _, announced := c.announced.LoadAndDelete(l.changed); announced {
			unseen[l.changed] = true
		}
		*l.into, err = c.list(ctx, s, w.header, l.listing)
		switch code, answered := codeOf(err); {
		case err == nil, code == protocol.CodeMethodNotFound: // some servers declare what they do not list
		case answered && l.method != protocol.MethodListTools:
			c.log.Warn("the upstream refused a list, so its last good one stays", zap.String("method", l.method), zap.Int("code", code))
			*l.into = l.old
		default:
			return nil, err
		}
		if !reflect.DeepEqual(*l.into, l.old) {
			delete(unseen, l.changed)
		}
	}
	for method := range unseen {
		c.onNotice(Notice{Method: method})
	}
	if w.failing {
		w.failing = false
		c.log.Info("the upstream answers again")
	}
	if !reflect.DeepEqual(catalog, c.catalog.Load()) {
		c.catalog.Store(catalog)
		w.onChange()
	}
	return capabilities, nil
}

func (w *watcher) capabilities(ctx context.Context, s *session) (protocol.Object, error) {
	c := w.client
	if !s.revision.Modern() {
		return s.capabilities, nil
	}
	result, err := within(ctx, c.timeout(), func(ctx context.Context) (*Result, error) { return s.discover(ctx, w.header) })
	if era, _ := judgeProbe(result, err); era == eraLegacy && c.era.forget(eraModern) {
		return nil, BadReply(0, "no longer speaks "+string(protocol.Latest), nil)
	}
	if err != nil {
		return nil, err
	}
	return result.Fields.Object("capabilities"), nil
}
