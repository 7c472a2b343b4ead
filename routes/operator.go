package routes

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// The methods below are for an operator's tools, and so obey no allow rule.

// Served describes every route, with the entry that is listed for it.
func (t *Table) Served() (all []*RouteInfo) {
	for _, route := range t.index.all {
		info := route.Info()
		if route.listed != nil {
			info.Entry, _ = protocol.ParseObject(route.listed) // it was written from one
		}
		all = append(all, info)
	}
	return all
}

// Others describes what is served with no route of its own: each entry of a template's list, and each pattern of the
// methods and resources that MCP upstreams expose. A pattern's rules are those that reach every name that fits it.
func (t *Table) Others() (all []*RouteInfo) {
	for _, route := range t.index.lists[protocol.MethodListResources].routes {
		if route.entries != nil {
			all = append(all, route.Info())
		}
	}
	add := func(route *Route, patterns []string) {
		for _, pattern := range patterns {
			info := t.forName(route, pattern).Info()
			info.Name, all = pattern, append(all, info)
		}
	}
	for _, p := range t.methods {
		add(p.method, p.Expose.Methods)
	}
	for _, p := range t.resources.upstreams {
		add(p.unlisted, p.Expose.Resources)
	}
	return all
}

// Listings gives every tool, prompt, resource and template that is listed to any caller, and then the searchable tools.
func (t *Table) Listings() (all []Listing) {
	for _, method := range []string{protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates} {
		for _, route := range t.index.lists[method].routes {
			all = append(all, Listing{route, route.listed})
		}
	}
	for _, route := range t.index.searchable {
		all = append(all, Listing{route, route.listed})
	}
	return all
}

// Health says what is known of an upstream.
func (t *Table) Health(name string) upstream.Health { return t.env.Upstreams.Health(name) }

// Mocks names the routes that are mocked.
func (t *Table) Mocks() Mocks { return t.mocks }

// ResetState takes the state of every caller, and the shared state, back to the starting values.
func (t *Table) ResetState(ctx context.Context, mock bool) error {
	if mock {
		return t.env.Spaces.MockState.ClearAll(ctx)
	}
	for _, space := range t.env.Spaces.LiveState() {
		if err := space.ClearAll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Names gives the names of the routes of one kind, exposed ones and method patterns included.
func (t *Table) Names(kind protocol.Kind) (names []string) {
	for _, route := range t.index.all {
		if route.Kind == kind {
			names = append(names, route.Name)
		}
	}
	if kind == protocol.Method {
		for _, p := range t.methods {
			names = append(names, p.Expose.Methods...)
		}
	}
	return names
}

// Lookup gives the route that would serve a name, or nil.
func (t *Table) Lookup(kind protocol.Kind, name string) *Route {
	if kind == protocol.Resource {
		route, _ := t.resource(name)
		return route
	}
	route := t.index.find(kind, name)
	if route != nil && len(route.body.Steps) == 0 && route.Decl.Mock != nil {
		route = nil // a notification that only its mock handles
	}
	if route == nil && !kind.CanAsk() {
		return t.exposedMethod(kind, name)
	}
	return route
}

// GuessKind gives the kind of thing that a typed name most likely means: what has that name, or else a method if it
// has a slash and a tool if not.
func (t *Table) GuessKind(name string) protocol.Kind {
	for _, kind := range protocol.Kinds() {
		if t.index.find(kind, name) != nil {
			return kind
		}
	}
	switch route, _ := t.resource(name); {
	// An exposed pattern such as "*" fits any name, so it counts only for one with a scheme.
	case route != nil && (route.ExposedBy == "" || strings.Contains(name, ":")) || strings.Contains(name, "://"):
		return protocol.Resource
	case strings.Contains(name, "/"):
		return protocol.Method
	}
	return protocol.Tool
}

// HasCatalog reports whether the table was made with the lists of an MCP upstream.
func (t *Table) HasCatalog(name string) bool { return t.catalogs[name] != nil }

// Unreached gives a sentence for each MCP upstream whose exposed things are missing, since its lists were never read.
func (t *Table) Unreached() (reasons []string) {
	for _, e := range t.exposures {
		if service := t.env.Upstreams.MCP[e.Name]; service != nil && service.Catalog() == nil && !t.HasCatalog(e.Name) {
			cause := cmp.Or(t.env.Upstreams.Health(e.Name).LastError, "it has not given its lists")
			reasons = append(reasons, t.env.Masker.Text(fmt.Sprintf("what upstream %q exposes is missing: %s", e.Name, cause)))
		}
	}
	return reasons
}

// Request makes the request of a client in this process. That client has every capability that the config could
// ask for, and wants progress and logs.
func (t *Table) Request(kind protocol.Kind, name string, params protocol.Object) *Request {
	req := &Request{
		Method: name, Params: params.Without("_meta"), Version: string(protocol.Latest), LogLevel: "debug",
		Meta:   params.Object("_meta").With(protocol.MetaProgressToken, protocol.Int(1)),
		Client: protocol.Client{Info: protocol.Object{}.WithText("name", "mcpproxy").WithText("version", t.version).Raw(), Capabilities: t.everyCapability(), Operator: true},
	}
	switch kind {
	case protocol.Tool, protocol.Prompt:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("name", name).With("arguments", req.Params.Raw())
	case protocol.Flow:
		req = t.Request(protocol.Tool, name, params)
		req.Flow = true
	case protocol.Resource:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("uri", name)
	}
	return req
}

func (t *Table) everyCapability() protocol.Raw {
	none := protocol.Raw("{}")
	extensions := map[string]any{}
	if t.hasTasks {
		extensions[protocol.TasksExtension] = none
	}
	for _, m := range t.Identity.Extensions {
		extensions[m.Name] = none
	}
	for _, route := range t.Routes {
		for _, name := range route.Decl.Requires {
			if strings.Contains(name, "/") {
				extensions[name] = none
			}
		}
	}
	declared, _ := protocol.Marshal(map[string]any{ // all of it is JSON
		"elicitation": protocol.Raw(`{"form":{},"url":{}}`), "sampling": none, "roots": none, "extensions": extensions,
	})
	return declared
}
