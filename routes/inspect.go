package routes

import (
	"cmp"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/policy"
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
	// EntryBytes is the size of that in a table's list, or zero if it is in none.
	EntryBytes int
	// Variables are the names in a resource template.
	Variables []string
	// ExposedBy names the upstream that exposes it, if any.
	ExposedBy string
	// Pack is the one that declares it or its upstream, or nil.
	Pack *config.Pack
	// Rules has where each rule that reaches it is written.
	Rules []string
	// Helper means that it is a tool of the proxy's own, such as get_task.
	Helper bool
	// Searchable means that search_tools finds it, and tools/list leaves it out.
	Searchable bool
	// Task is nil unless it runs as a task.
	Task *config.Task
	// Confirms means that the user may be asked before it runs.
	Confirms bool
	// Faults means that a rule has faults for it.
	Faults bool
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

	// Upstreams names those that it calls, some more than once.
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
		Allow: cmp.Or(rt.guard.And(rt.settings.Guard), &policy.Guard{}).Source, Pack: rt.pack, Confirms: rt.settings.Confirms(), EntryBytes: len(rt.listed),
		Forward: rt.forwardsTo(), Fixed: body.Fixed.Keys(), Wraps: *cmp.Or(body.Wraps, &backend.Target{}),
		MayHide: rt.hides(func(backend.Target) bool { return false }),
	}
	info.Helper, info.Faults = rt.helper != nil, len(rt.settings.Rules.WithFaults()) > 0
	if rt.Searchable() {
		info.Searchable, info.EntryBytes = true, 0
	}
	info.Task, _ = rt.task()
	info.Version = rt.hash + rt.settings.Hash() + info.Allow
	for _, rule := range rt.settings.Rules {
		info.Rules = append(info.Rules, rule.Label)
	}
	for _, part := range append(rt.settings.Bodies(), body) {
		info.Sends = append(info.Sends, slices.DeleteFunc(slices.Clone(part.Sends), func(name string) bool { return slices.Contains(info.Sends, name) })...)
		for _, called := range part.Backends {
			info.Upstreams = append(info.Upstreams, called.Name)
		}
	}
	if rt.ExposedBy != "" {
		info.Upstreams = append(info.Upstreams, rt.ExposedBy)
	}
	if rt.Decl == nil {
		return info
	}
	info.Entry, info.Acts, info.Requires = rt.publishedEntry(rt.entry(nil)), rt.Decl.Acts(), slices.Clone(rt.Decl.Requires)
	if pinned := rt.settings.Pinned(); pinned != nil && rt.Params != nil && rt.Kind != protocol.Resource {
		published := unpinned(protocol.Object{}.With("inputSchema", rt.Params.Published()), pinned)
		info.Params, _ = schema.CompileForeign(published.Get("inputSchema")) // it is less of one that compiled
	} else {
		info.Fixed = slices.Concat(info.Fixed, pinned)
	}
	info.Result = rt.reshaped(rt.checkedResult(), rt.picked())
	if info.Task != nil && info.Task.Required {
		info.Requires = append(info.Requires, protocol.TasksExtension)
	}
	for _, q := range slices.Concat(rt.settings.Needs(), body.Needs) {
		info.Requires = append(info.Requires, q.Capability())
	}
	info.Requires = slices.Compact(slices.Sorted(slices.Values(info.Requires)))
	info.Failures = rt.failures(body, len(info.Requires) > 0)
	return info
}

// Source says where a route comes from: an upstream, a pack or a line of the config.
func (info *RouteInfo) Source() string {
	switch {
	case info.Helper:
		return "built in"
	case info.ExposedBy != "":
		return "upstream " + info.ExposedBy
	case info.Pack != nil:
		return "pack " + info.Pack.Name
	}
	return fmt.Sprintf("%s:%d", info.Decl.Pos().File, info.Decl.Pos().Line)
}

func (rt *Route) failures(body *compile.Body, requires bool) (all []compile.Failure) {
	add := func(possible bool, code int, message string) {
		if f := (compile.Failure{Code: code, Message: message}); possible && !slices.Contains(all, f) {
			all = append(all, f)
		}
	}
	add(rt.Params != nil && (rt.Decl.Listed == nil || rt.Decl.Params != nil), protocol.CodeInvalidParams, "The params do not fit their schema")
	add(requires, protocol.CodeMissingCapability, "The client did not declare a required capability")
	add(rt.guard != nil || rt.settings.Guard != nil, protocol.CodeForbidden, "The caller is not allowed to use it")
	add(rt.Decl.Has("rate_limit") || rt.settings.Limits != nil, protocol.CodeRateLimited, "The caller is over its rate limit")
	add(rt.settings.Confirms() && rt.Kind.CanAsk(), protocol.CodeFailed, "The user did not confirm the call")
	add(rt.settings.Confirms() && !rt.Kind.CanAsk(), protocol.CodeForbidden, "The user must confirm the call, and only a tool can ask")
	calls := false
	for _, part := range append(rt.settings.Bodies(), body) {
		for _, f := range part.Failures {
			add(true, f.Code, f.Message)
		}
		calls = calls || len(part.Backends) > 0
	}
	add(calls, protocol.CodeBadUpstream, "An upstream answered with an error")
	add(calls, protocol.CodeUnavailable, "An upstream can't be reached")
	add(calls, protocol.CodeTimeout, "An upstream is too slow")
	return all
}
