package mcp

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// listReader owns the legacy sessions and processes that only supply lists. No client's session has this id.
var listReader = upstream.Owner{Session: "(lists)"}

// catalogsByCapability has the server's catalogue for each set of questions that clients take, since some servers list a tool
// only for a client that can answer it. Each is read with the proxy's own credentials, on a session that is no
// client's own, so all clients with that set can share it.
type catalogsByCapability struct {
	client *Client
	// differ is set once some set has had a catalogue other than the shared one. Until then a call takes no lock.
	differ atomic.Bool

	mu    sync.Mutex // guards the map and its entries
	bySet map[string]*capabilityCatalog
}

// capabilityCatalog is what is known of one set.
type capabilityCatalog struct {
	// own is nil if the server shows this set the shared catalogue, or has yet to say.
	own *upstream.Catalog
	// shared is the shared catalogue as it was when the last read began, at started.
	shared  *upstream.Catalog
	started time.Time
	failed  bool
	// readDone is nil between reads, and is closed when one ends. again means that another is to follow it.
	readDone chan struct{}
	again    bool
	// used is when a client was last served by this entry, and is zero until then.
	used time.Time
}

// CatalogFor implements upstream.Lister.
func (c *Client) CatalogFor(client protocol.Client) *upstream.Catalog {
	q := &c.byCapability
	if !q.differ.Load() {
		return nil
	}
	set := q.setOf(client)
	q.mu.Lock()
	defer q.mu.Unlock()
	list := q.bySet[set]
	if list == nil {
		return nil
	}
	list.used = time.Now()
	return list.own
}

// AwaitCatalogFor implements upstream.Lister.
func (c *Client) AwaitCatalogFor(ctx context.Context, client protocol.Client, limit time.Duration) {
	q := &c.byCapability
	set, shared := q.setOf(client), c.Catalog()
	if shared == nil || set == q.setOf(c.sharedListsClient()) || c.runsLegacyProcesses() && c.shared {
		return
	}
	q.mu.Lock()
	list := q.bySet[set]
	if list == nil {
		list = &capabilityCatalog{}
		q.bySet[set] = list
	}
	// A server that has ignored this set is seldom asked again, since that may take a new process.
	mayDiffer := (list.failed || list.shared != shared) && time.Since(list.started) > pollInterval
	if list.readDone == nil && (mayDiffer || list.own != nil && list.shared != shared) {
		q.startRead(set, list)
	}
	readDone, left := list.readDone, limit-time.Since(list.started)
	q.mu.Unlock()
	if readDone != nil {
		select {
		case <-readDone:
		case <-ctx.Done():
		case <-time.After(left):
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	list.used = time.Now()
}

// setOf gives the questions that the server would be told of for a client.
func (q *catalogsByCapability) setOf(client protocol.Client) string {
	c := q.client
	set := c.capabilities.of(client).questions
	if c.runsLegacyProcesses() {
		return c.capabilities.of(protocol.Client{Capabilities: protocol.Raw(set)}).process
	}
	return set
}

// refresh reads again the catalogues that follow the shared one, and forgets those that no client has used lately.
func (q *catalogsByCapability) refresh() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for set, list := range q.bySet {
		switch {
		case list.readDone != nil:
			list.again = true
		case !q.follows(list):
		case time.Since(list.used) > sessionIdle:
			delete(q.bySet, set) // its session ends once it has been idle
		default:
			q.startRead(set, list)
		}
	}
}

// follows reports whether a set's catalogue is read whenever the shared one is. For a legacy server that takes a
// session or a process, so it is done only if the two differ.
func (q *catalogsByCapability) follows(list *capabilityCatalog) bool {
	return list.own != nil || q.client.era.get() == eraModern
}

// startRead reads in the background, so that a slow start outlasts the request that first waits for it.
// The caller holds the lock.
func (q *catalogsByCapability) startRead(set string, list *capabilityCatalog) {
	c, done := q.client, make(chan struct{})
	list.shared, list.started, list.again = c.Catalog(), time.Now(), false
	if c.spawn(func() {
		defer close(done)
		own, err := wait.Within(c.ctx, refreshTimeout, func(ctx context.Context) (*upstream.Catalog, error) { return q.read(ctx, set) })
		if err != nil && c.ctx.Err() == nil {
			c.log.WarnLimited("can't read the upstream's catalogue for clients with these capabilities, who get their last one or the shared one", set, err)
		}
		for _, method := range q.finishRead(set, list, own, err) {
			c.onNotice(upstream.Notice{Method: method})
		}
	}) {
		list.readDone = done
	}
}

// read gives the catalogue for a set, or nil if that is the shared one. Its session is kept only for a catalogue
// that differs, since the server announces there what it changes later.
func (q *catalogsByCapability) read(ctx context.Context, set string) (*upstream.Catalog, error) {
	c := q.client
	header, failed, err := c.ownHeader(ctx)
	if err != nil {
		return nil, err
	}
	call := &upstream.Call{Header: header, Client: protocol.Client{Capabilities: protocol.Raw(set)}}
	if c.era.get() != eraModern { // a modern server is told with each request, so the watcher's process will do
		call.Owner = listReader
	}
	own, err := c.ReadCatalog(ctx, call, nil)
	failed(err)
	if err == nil && own != c.Catalog() {
		return own, nil
	}
	if key := c.keyOf(call); key.Owner == listReader {
		c.sessions.dropKey(key)
	}
	return nil, err
}

// finishRead keeps the outcome of a read. It gives the notifications of the lists that clients now have to read again.
func (q *catalogsByCapability) finishRead(set string, list *capabilityCatalog, own *upstream.Catalog, err error) (changed []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	list.readDone, list.failed = nil, err != nil
	if err == nil && !reflect.DeepEqual(own, list.own) {
		shared := q.client.Catalog()
		for _, l := range listings() {
			if !list.used.IsZero() && !reflect.DeepEqual(*l.in(cmp.Or(list.own, shared)), *l.in(cmp.Or(own, shared))) {
				changed = append(changed, l.changed)
			}
		}
		list.own = own
		q.differ.Store(true)
	}
	if list.again && q.follows(list) {
		q.startRead(set, list)
	}
	return slices.Compact(changed)
}
