package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/policy"
	"mcpproxy/upstream"
)

// RouteInfo is what a route promises to clients, as far as the config says. Describe, diff, tests and the console read it.
type RouteInfo struct {
	Kind protocol.Kind
	Name string
	// Decl is nil for a route that an MCP upstream exposes. Params and Result are nil when anything passes.
	Decl           *config.Route
	Params, Result *schema.Schema
	// Entry is the route as it is listed, or would be if its kind had a list.
	Entry protocol.Object
	// Variables are the names in a resource template.
	Variables []string
	// ExposedBy names the upstream that exposes it, if any.
	ExposedBy string
	// Live means that it is served without --mock, and Mocked that this is its mock.
	Live, Mocked bool
	// Listed is false for "listed: false", and Acts for a notification that is only declared.
	Listed, Acts bool
	// GivesWhole means that it may respond with a protocol result in place of a value.
	GivesWhole bool
	// Version is equal for two routes that were compiled from the same text, schemas and guard.
	Version string

	// Allow is the rule that guards it as that was written, or "".
	Allow string
	// Requires is what a client must declare, with what the questions that are always asked imply.
	Requires []string
	// Sends are the notifications that its own steps can send.
	Sends []string
	// Failures are its errors, less the timeout and the internal error that any route can give.
	Failures []compile.Failure

	// Upstreams names those that it calls.
	Upstreams []string
	// Forward is set if an MCP upstream supplies the description and schemas that it lacks, and Fixed has the names of
	// the arguments that it pins.
	Forward *backend.Target
	Fixed   []string
	// Wraps is what it stands in front of, or zero. MayHide is all that it keeps MCP upstreams from exposing, if none of
	// their tools is read-only.
	Wraps   backend.Target
	MayHide []backend.Target
}

// Info describes the route, less what it would inherit from an MCP upstream.
func (rt *Route) Info() *RouteInfo {
	body := cmp.Or(rt.body, &compile.Body{})
	info := &RouteInfo{
		Kind: rt.Kind, Name: rt.Name, Decl: rt.Decl, Params: rt.Params, Result: rt.Result, Variables: rt.Template.Variables(),
		ExposedBy: rt.ExposedBy, Live: rt.body != nil, Mocked: rt.Mocked, Listed: !rt.unlisted(), GivesWhole: body.GivesWhole,
		Allow: cmp.Or(rt.guard, &policy.Guard{}).Source, Sends: body.Sends,
		Forward: rt.forwardsTo(), Fixed: body.Fixed.Keys(), Wraps: *cmp.Or(body.Wraps, &backend.Target{}),
		MayHide: rt.hides(func(backend.Target) bool { return false }),
	}
	info.Version = rt.hash + info.Allow
	for _, called := range body.Backends {
		info.Upstreams = append(info.Upstreams, called.Name)
	}
	if rt.ExposedBy != "" {
		info.Upstreams = []string{rt.ExposedBy}
	}
	if rt.Decl == nil {
		return info
	}
	info.Entry, info.Acts, info.Requires = rt.entry(nil), rt.Decl.Acts(), slices.Clone(rt.Decl.Requires)
	for _, q := range body.Needs {
		info.Requires = append(info.Requires, q.Capability())
	}
	info.Requires = slices.Compact(slices.Sorted(slices.Values(info.Requires)))
	info.Failures = rt.failures(body, len(info.Requires) > 0)
	return info
}

func (rt *Route) failures(body *compile.Body, requires bool) (all []compile.Failure) {
	add := func(possible bool, code int, message string) {
		if f := (compile.Failure{Code: code, Message: message}); possible && !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	add(rt.Params != nil && (rt.Decl.Listed == nil || rt.Decl.Params != nil), protocol.CodeInvalidParams, "The params do not fit their schema")
	add(requires, protocol.CodeMissingCapability, "The client did not declare a required capability")
	add(rt.guard != nil, protocol.CodeForbidden, "The caller is not allowed to use it")
	add(rt.Decl.Has("rate_limit"), protocol.CodeRateLimited, "The caller is over its rate limit")
	for _, f := range body.Failures {
		add(true, f.Code, f.Message)
	}
	calls := len(body.Backends) > 0
	add(calls, protocol.CodeBadUpstream, "An upstream answered with an error")
	add(calls, protocol.CodeUnavailable, "An upstream can't be reached")
	add(calls, protocol.CodeTimeout, "An upstream is too slow")
	return all
}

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

// Listings gives every tool, prompt, resource and template that is listed to any caller.
func (t *Table) Listings() (all []Listing) {
	for _, method := range []string{protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates} {
		for _, route := range t.index.lists[method].routes {
			all = append(all, Listing{route, route.listed})
		}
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
	return t.env.Spaces.State.ClearAll(ctx)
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

// Unreached gives a sentence for each MCP upstream whose exposed things are missing, since its lists were never read.
func (t *Table) Unreached() (reasons []string) {
	for _, e := range t.exposures {
		if service := t.env.Upstreams.MCP[e.Name]; service != nil && service.Catalog() == nil {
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
		Client: protocol.Client{Info: protocol.Object{}.WithText("name", "mcpproxy").WithText("version", t.version).Raw(), Capabilities: t.everyCapability()},
	}
	switch kind {
	case protocol.Tool, protocol.Prompt:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("name", name).With("arguments", req.Params.Raw())
	case protocol.Resource:
		req.Method, req.Params = kind.Request(), protocol.Object{}.WithText("uri", name)
	}
	return req
}

func (t *Table) everyCapability() protocol.Raw {
	none := protocol.Raw("{}")
	extensions := map[string]any{}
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
