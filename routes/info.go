package routes

import (
	"cmp"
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
	// Variables are the names in a resource template.
	Variables []string
	// ExposedBy names the upstream that exposes it, if any.
	ExposedBy string
	// Live means that it is served without --mock, and Mocked that this is its mock.
	Live, Mocked bool
	// Listed is false for "listed: false", and Acts for a notification that is only declared.
	Listed, Acts bool
	// GivesWhole means that it may answer with a protocol result in place of a value.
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
	// Front is what it stands in front of, or zero. MayHide is all that it keeps MCP upstreams from exposing, if none of
	// their tools is read-only.
	Front   backend.Target
	MayHide []backend.Target
}

// Info describes the route, less what it would inherit from an MCP upstream.
func (rt *Route) Info() *RouteInfo {
	body := cmp.Or(rt.body, &compile.Body{})
	info := &RouteInfo{
		Kind: rt.Kind, Name: rt.Name, Decl: rt.Decl, Params: rt.Params, Result: rt.Result, Variables: rt.Template.Variables(),
		ExposedBy: rt.ExposedBy, Live: rt.body != nil, Mocked: rt.Mocked, Listed: !rt.unlisted(), GivesWhole: body.GivesWhole,
		Allow: cmp.Or(rt.guard, &policy.Guard{}).Source, Sends: body.Sends,
		Forward: rt.forwardsTo(), Fixed: body.Fixed.Keys(), Front: *cmp.Or(body.Front, &backend.Target{}),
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
