package routes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// maxSuggestions is the protocol's limit.
const maxSuggestions = 100

// completions compiles a route's suggestions. Each is a small route of its own, whose params are the arguments so far.
func (c *compiler) completions(route *Route) map[string]*Route {
	arguments, closed := route.Variables(), route.Kind == protocol.Resource
	if route.Params != nil && route.Kind == protocol.Prompt {
		fields, allNamed := route.Params.Fields()
		for _, f := range fields {
			arguments = append(arguments, f.Name)
		}
		closed = allNamed
	}
	completers := map[string]*Route{}
	for _, e := range route.Decl.Complete {
		if closed && !slices.Contains(arguments, e.Key) {
			c.unknown(e.Pos, "argument", e.Key, arguments, "complete takes the names in params, or in the URI template")
		}
		completer := &Route{Kind: protocol.Method, Name: route.Name, timeout: route.timeout, body: &body{}}
		n := c.callerNames(&completer.body.reads)
		n.bind("params", nil)
		completer.body.steps = []*step{{do: n.suggest(e)}}
		completers[e.Key] = completer
	}
	return completers
}

func (n *names) suggest(e config.Entry[*node.Node]) action {
	choices := n.template(e.Value)
	if v, ok := choices.constant(); ok {
		_, err := suggestions(v, "")
		n.check(e.Value.Pos, err)
	}
	return func(r *run) (any, error) {
		v, err := choices.eval(r)
		if err != nil {
			return nil, err
		}
		values, err := suggestions(v, r.req.Params.Object("argument").Text("value"))
		if err != nil {
			return nil, choices.at(err)
		}
		return nil, &answer{value: completion(values), from: choices}
	}
}

// suggestions gives the choices that begin with what was typed, in any letter case.
func suggestions(choices any, typed string) ([]any, error) {
	list, ok := choices.([]any)
	if !ok && choices != nil {
		return nil, fmt.Errorf("suggestions must be a list, not %s", protocol.TypeName(choices))
	}
	values, typed := []any{}, strings.ToLower(typed)
	for _, choice := range list {
		text, err := expr.Text(choice)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(strings.ToLower(text), typed) {
			values = append(values, text)
		}
	}
	return values, nil
}

func completion(values []any) map[string]any {
	return map[string]any{"completion": map[string]any{
		"values": values[:min(len(values), maxSuggestions)], "total": len(values), "hasMore": len(values) > maxSuggestions,
	}}
}

func (t *Table) complete(ctx context.Context, req *Request) (Result, *protocol.Error) {
	ref, argument := req.Params.Object("ref"), req.Params.Object("argument")
	key := routeKey{protocol.Prompt, ref.Text("name")}
	if ref.Text("type") == "ref/resource" {
		key = routeKey{protocol.Resource, ref.Text("uri")}
	}
	route := t.routes[key]
	switch {
	case key.name == "" || argument.Text("name") == "":
		return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: it needs ref, for a prompt or a resource, and argument.name", req.Method)
	case route == nil:
		return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Unknown %s: %.200s", key.kind, key.name)
	}
	if problem := t.checkAllowed(ctx, route, req, key.name); problem != nil {
		return Result{}, problem
	}
	completer := route.completers[argument.Text("name")]
	if completer == nil {
		return t.completeUpstream(ctx, route, req)
	}
	known := req.Params.Object("context").Object("arguments").With(argument.Text("name"), protocol.Quote(argument.Text("value")))
	return t.serve(ctx, completer, req, input{name: route.Name, fields: known})
}

// completeUpstream asks whoever a route forwards to. Where nobody can say, there are no suggestions.
func (t *Table) completeUpstream(ctx context.Context, route *Route, req *Request) (Result, *protocol.Error) {
	if to := route.body.forward; to != nil && to.kind == route.Kind && route.body.fixed.lacks(req.Params.Object("argument").Text("name")) {
		if catalog := t.deps.Upstreams.MCP[to.upstream].Catalog(); catalog != nil && catalog.Completes {
			params := route.body.pinContext(checkedCompletion(req.Params, to.kind))
			if to.kind == protocol.Prompt {
				params = params.With("ref", params.Object("ref").WithText("name", to.name).Raw())
			}
			relay := forwarder(t.service(to.upstream), protocol.Method, route.Name, protocol.MethodComplete)
			relay.guard = nil // the route's own has been checked
			if result, problem := t.serve(ctx, relay, req, input{name: route.Name, fields: params}); problem == nil || problem.Code != protocol.CodeMethodNotFound {
				return result, problem
			}
		}
	}
	fields, _ := protocol.ObjectOf(completion([]any{}), nil) // it is plain JSON
	return Result{Fields: fields}, nil
}

// checkedCompletion leaves a server no way to read a completion's params but the one in which they were checked.
func checkedCompletion(params protocol.Object, kind protocol.Kind) protocol.Object {
	params = withoutLookalikes(params, "ref", "argument", "context", "_meta")
	ref := withoutLookalikes(params.Object("ref"), "type", "name", "uri")
	if kind == protocol.Prompt {
		ref = ref.Without("uri")
	} else {
		ref = ref.Without("name")
	}
	params = params.With("ref", ref.Raw()).With("argument", withoutLookalikes(params.Object("argument"), "name", "value").Raw())
	if known := params.Object("context"); known != nil {
		params = params.With("context", withoutLookalikes(known, "arguments").Raw())
	}
	return params
}

// pinContext puts the fixed arguments in place of the caller's among those that a completion is based on.
// One that is worked out for each call is left out.
func (b *body) pinContext(params protocol.Object) protocol.Object {
	if b.fixed == nil {
		return params
	}
	known := params.Object("context").Object("arguments").Filter(b.fixed.lacks)
	v, _ := b.fixed.constant()
	if values, ok := v.(map[string]any); ok {
		pinned, _ := protocol.ObjectOf(values, nil) // it is plain JSON
		known = append(slices.Clip(known), protocol.TextArguments(pinned)...)
	}
	return params.With("context", params.Object("context").With("arguments", known.Raw()).Raw())
}
