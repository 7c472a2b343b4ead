package routes

import (
	"cmp"
	"context"
	"crypto/cipher"
	"maps"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
	"mcpproxy/upstream"
)

// These are the engine's types that a user of a Table handles.
type (
	// Request is a call from a client of any era.
	Request = engine.Request
	// Caller is who authenticated.
	Caller = engine.Caller
	// Peer is the way back to the client while its call runs.
	Peer = engine.Peer
	// Result is a protocol result.
	Result = engine.Result
	// Change is a notice for subscribers.
	Change = engine.Change
	// Notice is a notification for listening clients.
	Notice = engine.Notice
	// Owner is whom the things belong to that upstreams remember.
	Owner = upstream.Owner
)

// Deps is everything outside the config that a table touches.
type Deps struct {
	engine.Services
	// Mocks names the routes to mock.
	Mocks Mocks
	// LiveFaults puts the faults of rules before live routes too.
	LiveFaults bool
	Observers  []Observer
	// ForTests makes flows callable, by a Request's Flow. TestedPack, unless nil, leaves out the rules from outside it.
	ForTests   bool
	TestedPack *config.Pack
	// Version is the proxy's own, for a server that declares none.
	Version string
}

// Table serves one config, with its upstreams' catalogues as they were when it was made. It is never changed.
type Table struct {
	*Plan
	Identity Identity

	env        *engine.Env
	observers  []Observer
	mocks      Mocks
	liveFaults bool
	version    string
	rules      rules.Set
	testedPack *config.Pack
	index      *index
	// audiences has the guard of each notification that is sent to listeners, or nil if all may hear it.
	audiences map[string]*policy.Guard
	// helperNames has the name under which each helper tool is served, by its usual one.
	helperNames map[string]string
	// search is nil unless the table has search_tools.
	search *toolSearch
	// hidden is what declared routes keep upstreams from exposing.
	hidden map[backend.Target]bool
	// methods and resources serve what MCP upstreams expose by pattern, and do not list.
	methods   []methodPatterns
	resources exposedResources
	// catalogs has that of each MCP upstream that has been reached.
	catalogs map[string]*upstream.Catalog
	// byClient is nil in a table that is itself for single clients, and in one that shows no catalogue.
	byClient *clientTables
}

// Identity is what the proxy says of itself.
type Identity struct {
	// About is the protocol's Implementation, and Info the part of it that goes with every result.
	About                    protocol.Object
	Info                     protocol.Raw
	Instructions             string
	Extensions, Experimental protocol.Object
	// Tasks means that modern clients are told of the tasks extension too.
	Tasks bool
}

// binding is what the sources of routes know while a table is made.
type binding struct {
	*Table
	// offered is each entry of the catalogues.
	offered map[backend.Target]protocol.Object
	// entries has the URIs that declared templates list.
	entries map[string]bool
}

// Bind makes the table that serves a plan.
func (p *Plan) Bind(deps Deps) *Table {
	catalogs := map[string]*upstream.Catalog{}
	for name, service := range deps.Upstreams.MCP {
		if catalog := service.Catalog(); catalog != nil {
			catalogs[name] = catalog
		}
	}
	t := p.bind(deps, catalogs)
	t.warnOfUnmatchedMocks()
	t.warnOfUnmatchedRules()
	t.byClient = newClientTables(t, deps)
	return t
}

// bind is Bind for given catalogues.
func (p *Plan) bind(deps Deps, catalogs map[string]*upstream.Catalog) *Table {
	t := (&Table{Plan: p, catalogs: catalogs, mocks: deps.Mocks, liveFaults: deps.LiveFaults, rules: p.rules.Of(deps.TestedPack), testedPack: deps.TestedPack, index: newIndex(len(p.Routes)), Identity: Identity{Extensions: p.Extensions, Tasks: p.hasTasks}}).With(deps)
	b := &binding{Table: t}
	b.readCatalogs()
	b.hidden = hiddenBy(p.Routes, func(to backend.Target) bool { return b.offered[to].Object("annotations").True("readOnlyHint") })
	for _, listing := range b.declared() {
		b.add(listing)
	}
	b.addEntries()
	if deps.ForTests {
		for _, flow := range p.flows {
			t.index.byName[routeKey{protocol.Flow, flow.Name}] = flow.withMocks(deps.Mocks).bind()
		}
	}
	for _, e := range p.exposures {
		source := b.catalog
		if e.Decl.Type == "http" {
			source = b.operations
		}
		for _, listing := range source(e) {
			b.addExposed(listing)
		}
	}
	b.addHelpers()
	b.addOwnNames()
	b.indexTools()
	b.guardListedURIs()
	for method, l := range t.index.lists {
		l.ttl = t.listTTL(method, l)
		l.buildPages()
	}
	t.audiences = t.findAudiences()
	t.identify()
	return t
}

// add serves a route, under its rules.
func (b *binding) add(listing Listing) {
	route := b.withRules(listing.Route, listing.Entry)
	if route.settings.Pins != nil || route.loosensResult() || route.mayOutlastCall() || route.reshapes() {
		entry, _ := protocol.ParseObject(listing.Entry) // it was written from one
		listing.Entry = route.publishedEntry(entry).Raw()
		if route.mayOutlastCall() && !route.loosensResult() {
			route.ownOutputSchema = route.withReshapedOutput(entry).Get("outputSchema")
		}
	}
	b.index.add(Listing{route, listing.Entry})
}

// addExposed adds a route unless its name is taken.
func (b *binding) addExposed(listing Listing) {
	first := b.index.find(listing.Kind, listing.Name)
	if first == nil {
		b.add(listing)
		b.warnOfLongName(listing.Route)
	} else if first.ExposedBy != "" {
		b.env.Logger.Warn("two upstreams expose one name, and the first declared wins", zap.String(string(listing.Kind), listing.Name),
			zap.String("served", first.ExposedBy), zap.String("hidden", listing.ExposedBy))
	}
}

func (t *Table) identify() {
	server, filter := &t.Config.Server, t.env.Outbound(nil)
	inherited := t.upstreamIdentity()
	info := protocol.Object{}.WithText("name", cmp.Or(server.Name, "mcpproxy")).WithText("version", cmp.Or(server.Version, t.version, "0"))
	t.Identity.Info, t.Identity.Instructions = filter.JSON(info.Raw()), filter.Text(cmp.Or(server.Instructions, inherited.instructions))
	about := info.WithText("title", server.Title).WithText("description", server.Description).
		With("icons", server.Icons.JSON()).WithText("websiteUrl", server.WebsiteURL)
	t.Identity.About, _ = filter.Object(slices.Concat(about, inherited.display.Filter(func(name string) bool { return about.Get(name) == nil })))
	t.Identity.Experimental, _ = filter.Object(inherited.experimental)
	for _, e := range server.Experimental {
		t.Identity.Experimental = t.Identity.Experimental.With(e.Key, filter.JSON(e.Value.JSON()))
	}
	t.Identity.Extensions, _ = filter.Object(t.Identity.Extensions)
}

// With gives the same routes and lists over other upstreams, store and clock, at no cost. The mocks stay as they are.
func (t *Table) With(deps Deps) *Table {
	twin := *t
	twin.observers, twin.version, twin.byClient = deps.Observers, deps.Version, nil
	twin.env = &engine.Env{
		Services: deps.Services, Config: t.Config, Notifications: t.notifications, StartingState: t.startingState,
		Spaces: engine.OpenSpaces(deps.Store, &t.Config.Server.Limits), Routes: router{&twin},
	}
	if len(t.mocks) > 0 || t.Config.Recording > 0 {
		twin.env.Sandboxes = engine.OpenSandboxes(deps.Store, &t.Config.Server.Limits)
	}
	return &twin
}

// WithStartingState gives the same table with more starting values for the state of a pack, or with nil of the config.
func (t *Table) WithStartingState(pack *config.Pack, values protocol.Object) *Table {
	twin, env := *t, *t.env
	twin.env, env.StartingState = &env, maps.Clone(env.StartingState)
	env.StartingState[pack] = maps.Clone(env.StartingState[pack])
	for _, m := range values {
		env.StartingState[pack][m.Name] = m.Value
	}
	return &twin
}

// Sealer gives the cipher for what clients carry between requests.
func (t *Table) Sealer(ctx context.Context) (cipher.AEAD, error) { return t.env.Sealer(ctx) }

// Mirrors gives the arguments of a tool that a modern client repeats in headers.
func (t *Table) Mirrors(req *Request) []protocol.Mirror {
	if len(t.index.mirrors) == 0 || req.Method != protocol.MethodCallTool {
		return nil
	}
	if route := t.index.called(protocol.Tool, req.Params.Text("name")); route != nil {
		return t.index.mirrors[route.Name]
	}
	return nil
}
