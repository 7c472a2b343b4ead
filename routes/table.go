package routes

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// Deps is everything outside the config that routes touch.
type Deps struct {
	// Upstreams has a service for each of the plan's Specs.
	Upstreams *upstream.Set
	// Keyrings has the tokens and logins, which outlive a table.
	Keyrings *credentials.Keyrings
	Store    store.Store
	Clock    Clock
	Logger   *zap.Logger
	Masker   *mask.Masker
	// Announce tells subscribers of a change that a route made.
	Announce func(context.Context, Change)
	// OnInvalidNotice, unless nil, hears that an upstream's notification was dropped for breaking its schema.
	OnInvalidNotice func()
	// Mocks names the routes to mock. Seed, unless nil, makes chance repeat.
	Mocks     Mocks
	Seed      *Seed
	Observers []Observer
	// Replica names this process among those that share the store.
	Replica string
	// Version is the proxy's own, for a server that declares none.
	Version string
}

// Table serves one config, with its upstreams' catalogues as they were when it was made. It is never changed.
type Table struct {
	*Plan
	Identity Identity

	deps   Deps
	routes map[routeKey]*Route
	// all has the routes in the order in which they are listed.
	all        []*Route
	lists      map[string]*list
	extensions protocol.Object
	passages   []passage
	shelves    []*shelf
	mirrors    map[string][]protocol.Mirror
	// templates has the resource templates that the config declares.
	templates templateIndex
	// These are its parts of the store.
	state, mockState, cache, rates, seals, keys store.Space
	// flights maps a cache key to the *flight that is filling it.
	flights *sync.Map
	// covered is what declared routes hide.
	covered map[target]bool
	// offered is each entry of the upstreams' catalogues.
	offered map[target]protocol.Object
}

type routeKey struct {
	kind protocol.Kind
	name string
}

// Bind makes the table that serves a plan.
func (p *Plan) Bind(deps Deps) *Table {
	t := &Table{
		Plan: p, extensions: p.extensions, routes: make(map[routeKey]*Route, len(p.Routes)),
		covered: map[target]bool{}, offered: map[target]protocol.Object{},
		lists: newLists(), mirrors: map[string][]protocol.Mirror{},
	}
	t.use(deps)
	catalogs := map[string]*upstream.Catalog{}
	for name, service := range deps.Upstreams.MCP {
		if catalog := service.Catalog(); catalog != nil {
			catalogs[name] = catalog
			t.noteOffers(name, catalog)
		}
	}
	for _, route := range p.Routes {
		// A mock hides what its live body does.
		for _, to := range route.hides(t.readOnlyTool) {
			t.covered[to] = true
		}
	}
	for _, route := range p.Routes {
		if route.body == nil {
			route = t.withExposedBody(route)
		}
		served := route.under(deps.Mocks)
		if route.ExposedBy != "" || served == nil {
			continue
		}
		live := cmp.Or(route.body, served.body) // a mock is listed as its live body is
		t.checkOffered(route, live, catalogs)
		var inherited protocol.Object
		if to := live.forward; to != nil && to.kind == route.Kind {
			inherited = unpinned(t.offered[*to], live.fixed)
		}
		t.add(t.refuseIfMispinned(served), route.entry(inherited))
	}
	for _, s := range p.services {
		if s.decl.Expose != nil && s.decl.Type == "mcp" {
			t.expose(s, catalogs[s.name])
		}
		t.addOperations(s)
	}
	for _, l := range t.lists {
		l.seal()
	}
	t.warnOfIdleMocks()
	t.Identity = redactIdentity(t.outbound(&Request{}), t.identify())
	return t
}

// With gives the same routes and lists over other upstreams, store and clock, at no cost. The mocks stay as they are.
func (t *Table) With(deps Deps) *Table {
	twin := *t
	deps.Mocks = t.deps.Mocks
	twin.use(deps)
	return &twin
}

func (t *Table) use(deps Deps) {
	limits := &t.Config.Server.Limits
	t.deps, t.flights = deps, new(sync.Map)
	t.state = deps.Store.Space("state", store.Bounds{Keys: maxStateKeys, Bytes: int64(limits.StateBytes)})
	t.mockState = deps.Store.Space("mock-state", store.Bounds{Keys: maxStateKeys, Bytes: int64(limits.StateBytes)})
	t.cache = deps.Store.Space("cache", store.Bounds{Keys: maxCacheKeys, Bytes: int64(limits.CacheBytes), Evict: true})
	t.rates = deps.Store.Space("rates", store.Bounds{Keys: 1_000_000, Bytes: 256 << 20})
	t.seals = deps.Store.Space("seals", store.Bounds{Keys: 1_000_000, Bytes: 256 << 20})
	t.keys = deps.Store.Space("keys", store.Bounds{Keys: 16, Bytes: 4096})
}

func (t *Table) noteOffers(name string, catalog *upstream.Catalog) {
	for _, tool := range catalog.Tools {
		t.offered[target{name, protocol.Tool, tool.Text("name")}] = listable(tool)
	}
	for _, prompt := range catalog.Prompts {
		t.offered[target{name, protocol.Prompt, prompt.Text("name")}] = prompt
	}
	for _, resource := range slices.Concat(catalog.Resources, catalog.Templates) {
		t.offered[target{name, protocol.Resource, cmp.Or(resource.Text("uriTemplate"), resource.Text("uri"))}] = resource
	}
}

func (t *Table) add(route *Route, entry protocol.Object) {
	t.routes[routeKey{route.Kind, route.Name}] = route
	t.all = append(t.all, route)
	if l := t.lists[route.listMethod()]; l != nil && !route.unlisted() {
		l.add(route, entry)
		if route.pattern != nil && route.ExposedBy == "" {
			t.templates.add(route)
		}
	}
	if mirrors, _ := protocol.FindMirrors(entry.Get("inputSchema")); mirrors != nil && route.Kind == protocol.Tool {
		t.mirrors[route.Name] = mirrors
	}
}

// Mirrors gives the arguments of a tool that a modern client repeats in headers.
func (t *Table) Mirrors(req *Request) []protocol.Mirror {
	if len(t.mirrors) == 0 || req.Method != protocol.MethodCallTool {
		return nil
	}
	return t.mirrors[req.Params.Text("name")]
}

// Names gives the names of the routes of one kind, exposed ones and method patterns included.
func (t *Table) Names(kind protocol.Kind) []string {
	var names []string
	for _, route := range t.all {
		if route.Kind == kind {
			names = append(names, route.Name)
		}
	}
	for _, p := range t.passages {
		if kind == protocol.Method {
			names = append(names, p.service.decl.Expose.Methods...)
		}
	}
	return names
}

// Declares reports whether the config declares a notification.
func (p *Plan) Declares(notification string) bool {
	_, ok := p.notices[notification]
	return ok
}
