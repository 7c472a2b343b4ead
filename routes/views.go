package routes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"mcpproxy/internal/flight"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

const (
	// maxViews bounds the catalogues that are kept for single clients, and maxViewTables the tables made from them.
	maxViews      = 1024
	maxViewTables = 128
	// viewTimeout is how long a request waits for a client's own catalogue.
	viewTimeout = 5 * time.Second
	// viewPause is how long an unknown name is no reason to read a catalogue again, and silencePause how long an
	// upstream that did not answer in time is left alone.
	viewPause    = time.Second
	silencePause = 15 * time.Second
)

// views has the catalogues that MCP upstreams show to single clients, and the tables that serve them. It belongs to
// the shared table, so a reload or a change of a shared catalogue empties it.
type views struct {
	shared  *Table
	deps    Deps
	sources []viewSource
	byKey   *lru.Cache[viewKey, *view]
	// tables are kept by the digests of their catalogues, so that clients who are shown the same share one.
	tables  *lru.Cache[string, *Table]
	binding flight.Group[string, *Table]
	// warned is when a failed read was last logged, in Unix seconds.
	warned atomic.Int64
}

// viewSource is an MCP upstream whose catalogue shows in the table.
type viewSource struct {
	*backend.Backend
	lister upstream.Lister
	// guard is nil unless only expose shows it, and that has an allow.
	guard *policy.Guard
}

// viewKey is all that an upstream can tell two clients apart by.
type viewKey struct {
	upstream, credential string
	owner                Owner
	capabilities         [sha256.Size]byte
}

// view is the outcome of reading an upstream's catalogue for one client. It is never changed.
type view struct {
	// catalog is nil if no read has succeeded. digest is empty if it is that or the shared one.
	catalog *upstream.Catalog
	digest  string
	read    time.Time
	// silent means that the read timed out, and changes is the lister's OwnChanges before it.
	silent  bool
	changes int64
}

// newViews gives nil for a table that shows no MCP upstream's catalogue.
func newViews(shared *Table, deps Deps) *views {
	forwarded := map[string]bool{}
	for _, route := range shared.Routes {
		if to := route.forwardsTo(); to != nil && to.Kind != protocol.Method && to.Kind != protocol.Notification {
			forwarded[to.Upstream] = true
		}
	}
	v := &views{shared: shared, deps: deps}
	for _, b := range shared.backends.All {
		switch lister, e := deps.Upstreams.Listers[b.Name], shared.exposure(b.Name); {
		case lister == nil:
		case forwarded[b.Name]:
			v.sources = append(v.sources, viewSource{b, lister, nil})
		case e != nil:
			v.sources = append(v.sources, viewSource{b, lister, e.guard})
		}
	}
	if v.sources == nil {
		return nil
	}
	v.byKey, _ = lru.New[viewKey, *view](maxViews) // it fails only for a size of zero
	v.tables, _ = lru.New[string, *Table](maxViewTables)
	return v
}

// For gives the table that serves the client of a request. That is t itself, unless an upstream shows this client other
// lists than the shared ones. It asks upstreams only for a list, a handshake, or a name that it can't serve otherwise.
func (t *Table) For(ctx context.Context, req *Request) *Table {
	v := t.views
	if v == nil {
		return t
	}
	keys := v.keysOf(req)
	if keys == nil {
		return t
	}
	table := v.tableOf(ctx, keys)
	method, maxAge := table.listToRead(req)
	if method == "" {
		return table
	}
	var all sync.WaitGroup
	for source, key := range keys {
		all.Go(func() { v.refresh(ctx, source, key, req, method, maxAge) })
	}
	all.Wait()
	return v.tableOf(ctx, keys)
}

// keysOf gives a key for each upstream that may show the client of a request lists of its own, or nil if none may.
func (v *views) keysOf(req *Request) (keys map[*viewSource]viewKey) {
	owner, extended := req.Owner(), declaresExtensions(req.Client)
	for i := range v.sources {
		source := &v.sources[i]
		if !extended && !source.Reads.VariesByCaller() && source.lister.OwnChanges(owner) == 0 {
			continue
		}
		if keys == nil {
			keys = map[*viewSource]viewKey{}
		}
		keys[source] = viewKey{source.Name, source.CredentialKey(v.shared.env, req), owner, sha256.Sum256(req.Client.Capabilities)}
	}
	return keys
}

// declaresExtensions leaves out that of tasks, which the proxy serves itself.
func declaresExtensions(client protocol.Client) bool {
	if !bytes.Contains(client.Capabilities, []byte(`"extensions"`)) {
		return false
	}
	declared, _ := protocol.ParseObject(client.Capabilities)
	return len(declared.Object("extensions").Without(protocol.TasksExtension)) > 0
}

// untilChanged is the age limit of a catalogue that only has to have been read, since its last announced change.
const untilChanged time.Duration = 1<<63 - 1

// listToRead gives the list that a request needs its client's own copy of, or "", and how old that copy may be.
func (t *Table) listToRead(req *Request) (method string, maxAge time.Duration) {
	var route *Route
	switch req.Method {
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		if req.Params.Text("cursor") != "" {
			return req.Method, untilChanged
		}
		return req.Method, 0
	case protocol.MethodInitialize, protocol.MethodDiscover, protocol.MethodComplete:
		return protocol.MethodListTools, untilChanged
	case methodReadDirectory:
		return protocol.MethodListResources, untilChanged
	case protocol.MethodCallTool:
		// An app's unprefixed name does not count as known, since the client's own list may have a tool of that name.
		method, route = protocol.MethodListTools, t.index.find(protocol.Tool, req.Params.Text("name"))
	case protocol.MethodGetPrompt:
		method, route = protocol.MethodListPrompts, t.index.find(protocol.Prompt, req.Params.Text("name"))
	case protocol.MethodReadResource, protocol.MethodSubscribe:
		method = protocol.MethodListResources
		route, _ = t.resource(req.Params.Text("uri"))
	default:
		return "", 0
	}
	switch {
	case route == nil, route.helper != nil && t.search != nil:
		return method, viewPause
	case route.ExposedBy != "" && (len(t.rules) > 0 || route.Kind == protocol.Resource), route.body.CallsRoutes:
		// Rules go by an entry's annotations, exclude by the listed templates, and a call step may name any route.
		return method, untilChanged
	}
	return "", 0
}

// refresh reads a client's catalogue unless it is recent enough. After a failure the last one stays.
func (v *views) refresh(ctx context.Context, source *viewSource, key viewKey, req *Request, method string, maxAge time.Duration) {
	env := v.shared.env
	known, _ := v.byKey.Get(key)
	next := *cmp.Or(known, &view{})
	age, changes := time.Since(next.read), source.lister.OwnChanges(key.owner)
	if next.catalog == nil {
		maxAge = min(maxAge, viewPause)
	}
	if next.silent {
		maxAge = max(maxAge, silencePause)
	}
	if known != nil && age < maxAge && changes == next.changes || !source.guard.Allows(ctx, env, req) {
		return
	}
	last := next.catalog
	if changes != next.changes {
		last = nil // any of its lists may have changed
	}
	bounded, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	catalog, err := source.ReadCatalog(bounded, env, req, method, last)
	if ctx.Err() != nil {
		return
	}
	next.read, next.changes, next.silent = time.Now(), changes, err != nil && bounded.Err() != nil
	switch {
	case err != nil:
		if now := time.Now().Unix(); now-v.warned.Load() >= 60 {
			v.warned.Store(now)
			env.Logger.Warn("can't read the upstream's catalogue for a client, who gets its last one or the shared one", zap.String("upstream", source.Name), zap.Error(err))
		}
	case catalog == v.shared.catalogs[source.Name]:
		next.catalog, next.digest = catalog, ""
	case catalog != next.catalog:
		next.catalog, next.digest = catalog, digestOf(catalog)
	}
	v.byKey.Add(key, &next)
}

func digestOf(c *upstream.Catalog) string {
	parts := [][]byte{c.Capabilities.Raw(), []byte(c.Instructions), []byte(c.Title), strconv.AppendBool(nil, c.Completes)}
	for i, entries := range [][]protocol.Object{c.Tools, c.Prompts, c.Resources, c.Templates} {
		parts = append(parts, []byte(strconv.Itoa(i)))
		for _, entry := range entries {
			parts = append(parts, entry.Raw())
		}
	}
	for _, method := range slices.Sorted(maps.Keys(c.TTL)) {
		parts = append(parts, []byte(method+c.TTL[method].String()))
	}
	return template.Digest(parts...)
}

// tableOf gives the table for the catalogues that are kept under these keys, and binds it if need be.
func (v *views) tableOf(ctx context.Context, keys map[*viewSource]viewKey) *Table {
	var name strings.Builder
	own := map[string]*upstream.Catalog{}
	for i := range v.sources {
		key, varies := keys[&v.sources[i]]
		if !varies {
			continue
		}
		if known, _ := v.byKey.Get(key); known != nil && known.digest != "" {
			name.WriteString(strconv.Itoa(i) + ":" + known.digest + " ")
			own[key.upstream] = known.catalog
		}
	}
	if len(own) == 0 {
		return v.shared
	}
	if table, bound := v.tables.Get(name.String()); bound {
		return table
	}
	// Binding waits for nothing, so a request that has ended may as well see it through.
	table, _ := v.binding.Do(context.WithoutCancel(ctx), name.String(), func() (*Table, bool, error) {
		catalogs := maps.Clone(v.shared.catalogs)
		maps.Copy(catalogs, own)
		table := v.shared.bind(v.deps, catalogs)
		v.tables.Add(name.String(), table)
		return table, true, nil
	})
	return table
}
