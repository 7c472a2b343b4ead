package routes

import (
	"cmp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/steps"
)

// readCatalogs notes what the MCP upstreams list.
func (b *binding) readCatalogs() {
	b.offered = map[backend.Target]protocol.Object{}
	for name, catalog := range b.catalogs {
		offer := func(kind protocol.Kind, key string, entry protocol.Object) {
			b.offered[backend.Target{Upstream: name, Kind: kind, Name: key}] = entry
		}
		for _, tool := range catalog.Tools {
			offer(protocol.Tool, tool.Text("name"), listable(tool))
		}
		for _, prompt := range catalog.Prompts {
			offer(protocol.Prompt, prompt.Text("name"), prompt)
		}
		for _, resource := range slices.Concat(catalog.Resources, catalog.Templates) {
			offer(protocol.Resource, cmp.Or(resource.Text("uriTemplate"), resource.Text("uri")), resource)
		}
	}
}

// listable mends what in an upstream's tool would cost a client the whole list.
func listable(tool protocol.Object) protocol.Object {
	if input := tool.Object("inputSchema"); input.Text("type") != "object" {
		tool = tool.With("inputSchema", input.WithText("type", "object").Raw())
	}
	return tool.Without("execution")
}

// catalog is the source of the routes that an MCP upstream exposes. What it exposes and does not list goes by pattern,
// and is added to the table here.
func (b *binding) catalog(e *exposedUpstream) (listings []Listing) {
	if len(e.Expose.Methods) > 0 {
		b.methods = append(b.methods, methodPatterns{
			e, b.withRules(e.forwarder(protocol.Method, e.Name+":*", ""), nil), b.withRules(e.forwarder(protocol.Notification, e.Name+":*", ""), nil),
		})
	}
	catalog := b.catalogs[e.Name]
	if catalog == nil { // it has never been reached
		return nil
	}
	for _, m := range catalog.Extensions {
		if e.exposesExtension(m.Name) && b.Identity.Extensions.Get(m.Name) == nil {
			b.Identity.Extensions = b.Identity.Extensions.With(m.Name, m.Value)
		}
	}
	adoptsTasks := catalog.HasTasks && e.exposesExtension(protocol.TasksExtension)
	b.Identity.Tasks = b.Identity.Tasks || adoptsTasks
	add := func(kind protocol.Kind, entry protocol.Object) {
		if name := entry.Text("name"); e.exposes(kind, name, b.hidden) {
			route := e.forwarder(kind, e.Expose.Prefix+name, name)
			route.adoptsTasks = adoptsTasks && kind == protocol.Tool
			listings = append(listings, b.listing(route, entry.WithText("name", e.Expose.Prefix+name)))
		}
	}
	for _, tool := range catalog.Tools {
		if _, err := protocol.FindMirrors(tool.Get("inputSchema")); err != nil {
			b.env.Logger.Warn("left out a tool that clients would refuse", zap.String("upstream", e.Name), zap.String("tool", tool.Text("name")), zap.Error(err))
		} else {
			add(protocol.Tool, listable(tool))
		}
	}
	for _, prompt := range catalog.Prompts {
		add(protocol.Prompt, prompt)
	}
	return append(listings, b.catalogResources(e, catalog)...)
}

// listing gives a forwarder, or its mock, with the upstream's entry for it.
func (b *binding) listing(route *Route, entry protocol.Object) Listing {
	if b.mocks.covers(route) {
		route = mockExposed(route, entry)
	}
	return Listing{route, entry.Raw()}
}

// forwarder gives the route that passes calls of name on to the upstream, under its own name for the thing.
func (e *exposedUpstream) forwarder(kind protocol.Kind, name, upstreamName string) *Route {
	return &Route{
		Route:     compile.Route{Kind: kind, Name: name, Timeout: max(engine.DefaultTimeout, e.Decl.Timeout)},
		ExposedBy: e.Name, pack: e.Decl.Pack, guard: e.guard, hash: e.hash, body: steps.Forward(e.Backend, kind, upstreamName),
	}
}

// withExposedBody gives a route that has only a mock the live body of what an MCP upstream exposes under its name, if
// anything. The guards of both apply.
func (b *binding) withExposedBody(route *Route) *Route {
	for _, e := range b.exposures {
		_, prefix := e.patterns(route.Kind)
		name, prefixed := strings.CutPrefix(route.Name, prefix)
		offered := route.Kind == protocol.Method || route.Kind != protocol.Resource && prefixed && b.offered[e.Target(route.Kind, name)] != nil
		if offered && e.exposes(route.Kind, name, b.hidden) {
			live, both := e.forwarder(route.Kind, route.Name, name), *route
			both.body, both.guard, both.Timeout = live.body, route.guard.And(e.guard), max(route.Timeout, live.Timeout)
			return &both
		}
	}
	return route
}

// methodPatterns lets the custom methods and notifications that fit an upstream's patterns through to it.
type methodPatterns struct {
	*exposedUpstream
	method, notification *Route
}

// exposedMethod finds the route for a custom name that no route declares, or gives nil.
func (t *Table) exposedMethod(kind protocol.Kind, name string) *Route {
	return cmp.Or(t.exposedMethods(kind, name)...)
}

// exposedMethods gives such a route for each upstream that exposes the name, in the order declared.
func (t *Table) exposedMethods(kind protocol.Kind, name string) (routes []*Route) {
	if protocol.Reserved(name) {
		return nil
	}
	// Many servers run a method whether or not it has an id, so leaving it out, or adding it, must be no way round a route.
	other := otherCustomKind(kind)
	for _, p := range t.methods {
		switch {
		case t.index.find(other, name) != nil || t.hidden[p.Target(other, name)]:
		case !p.exposesMethod(kind, name, t.hidden):
		case protocol.MatchAny(t.mocks, name) && kind == protocol.Method:
			return []*Route{t.forName(t.withRules(mockExposed(p.method, nil), nil), name)}
		case protocol.MatchAny(t.mocks, name):
			return nil
		case kind == protocol.Method:
			routes = append(routes, t.forName(p.method, name))
		default:
			routes = append(routes, t.forName(p.notification, name))
		}
	}
	return routes
}

// otherCustomKind gives Notification for Method, and Method for Notification.
func otherCustomKind(kind protocol.Kind) protocol.Kind {
	if kind == protocol.Method {
		return protocol.Notification
	}
	return protocol.Method
}
