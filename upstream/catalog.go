package upstream

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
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
	s, err := within(ctx, c.timeout, func(ctx context.Context) (*session, error) { return c.acquire(ctx, &Call{Header: w.header}) })
	if err != nil {
		return err
	}
	defer c.release(s)
	lost, subscribed := newSignal(), false
	for {
		capabilities, err := within(ctx, refreshTimeout, func(ctx context.Context) (protocol.Object, error) { return w.refresh(ctx, s) })
		if err != nil {
			if s != c.stateless && !s.alive(ctx) {
				c.sessions.drop(s)
			}
			return err
		}
		w.markTried()
		if s == c.stateless && !subscribed && capabilities.Object("tools").True("listChanged") {
			subscribed = c.spawn(func() { w.subscribe(ctx, header, lost) })
		}
		select {
		case <-c.stale:
		case <-s.reopened:
		case <-time.After(pollInterval):
		case <-lost:
			return nil
		case <-s.ctx.Done():
			return nil
		case <-ctx.Done():
		}
		if !sleep(ctx, settleTime) {
			return nil
		}
		if now, _, err := c.ownHeader(ctx); err != nil || headerKey(now) != headerKey(header) {
			return err
		}
	}
}

// subscribe hears a modern server's changes. If the server refuses, polling has to do.
func (w *watcher) subscribe(ctx context.Context, header http.Header, lost signal) {
	c := w.client
	params := protocol.Object{}.With("notifications", protocol.Raw(`{"toolsListChanged":true}`))
	_, err := c.stateless.prepare(&Call{Method: protocol.MethodListen, Params: params, Header: header}, true).run(ctx)
	if code, _ := codeOf(err); code != protocol.CodeMethodNotFound {
		lost.raise()
	}
}

// refresh reads the whole catalogue and publishes it if it has changed. It gives the server's capabilities.
func (w *watcher) refresh(ctx context.Context, s *session) (protocol.Object, error) {
	c := w.client
	capabilities, err := w.capabilities(ctx, s)
	if err != nil {
		return nil, err
	}
	catalog := &Catalog{Extensions: capabilities.Object("extensions").Without(protocol.TasksExtension)}
	if capabilities.Get("tools") != nil {
		catalog.Tools, err = c.listTools(ctx, s, w.header)
		// Some servers declare tools and list none; their extensions still count.
		if code, _ := codeOf(err); err != nil && code != protocol.CodeMethodNotFound {
			return nil, err
		}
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
	if s != c.stateless {
		return s.capabilities, nil
	}
	result, err := within(ctx, c.timeout, func(ctx context.Context) (*Result, error) { return c.discover(ctx, w.header) })
	if era, _ := judgeProbe(result, err); era == eraLegacy && c.era.forget(eraModern) {
		return nil, badReply(0, "no longer speaks "+string(protocol.Latest), nil)
	}
	if err != nil {
		return nil, err
	}
	return result.Fields.Object("capabilities"), nil
}

// listTools reads every page of tools, up to the size limit of one reply, and notes which arguments go in headers.
func (c *mcpClient) listTools(ctx context.Context, s *session, header http.Header) ([]protocol.Object, error) {
	var tools []protocol.Object
	var params protocol.Object
	size := 0
	for range maxPages {
		page, err := within(ctx, c.timeout, s.prepare(&Call{Method: protocol.MethodListTools, Params: params, Header: header}, true).run)
		if err != nil {
			return nil, err
		}
		if size += page.Fields.Size(); int64(size) > c.maxResponse {
			return nil, badReply(0, fmt.Sprintf("lists more than %d bytes of tools (server.limits.response_bytes)", c.maxResponse), nil)
		}
		for _, raw := range page.Fields.List("tools") {
			if tool, _ := protocol.ParseObject(raw); tool.Text("name") != "" {
				tools = append(tools, tool)
			} else {
				c.log.Debug("left out an upstream's tool that has no name")
			}
		}
		// Some servers send an empty cursor on their last page.
		cursor := page.Fields.Text("nextCursor")
		if cursor == "" {
			c.mirrors.Store(new(findMirrors(tools)))
			return tools, nil
		}
		params = protocol.Object{}.WithText("cursor", cursor)
	}
	return nil, badReply(0, fmt.Sprintf("lists its tools in more than %d pages", maxPages), nil)
}

// findMirrors gives the arguments that each tool wants repeated in headers.
func findMirrors(tools []protocol.Object) map[string][]protocol.Mirror {
	byTool := map[string][]protocol.Mirror{}
	for _, tool := range tools {
		if mirrors, err := protocol.FindMirrors(tool.Get("inputSchema")); err == nil && mirrors != nil {
			byTool[tool.Text("name")] = mirrors
		}
	}
	return byTool
}
