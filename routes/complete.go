package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// maxSuggestions is the protocol's limit.
const maxSuggestions = 100

// completers compiles a route's suggestions. Each is a small route of its own, whose params are the arguments so far.
func (c *compiler) completers(route *Route) map[string]*Route {
	arguments, closed := route.Template.Variables(), route.Kind == protocol.Resource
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
			c.Unknown(e.Pos, "argument", e.Key, arguments, "complete takes the names in params, or in the URI template")
		}
		var reads template.Reads
		n := c.Templates.CallerNames(&reads)
		n.Bind("params", nil)
		body := compile.BodyOf(suggest(n, e))
		body.Reads = reads
		completers[e.Key] = (&Route{Route: compile.Route{Kind: protocol.Method, Name: route.Name, Timeout: route.Timeout}, body: body}).bind()
	}
	return completers
}

// suggest responds with the choices that begin with what was typed, in any letter case.
func suggest(n *template.Names, e config.Entry[*node.Node]) engine.Action {
	choices, _ := template.Typed(n, e.Value, cmp.Or(e.Value, &node.Node{}).Pos, choiceTexts)
	return func(r *engine.Runner) (any, error) {
		values, err := choices(r.Scope)
		if err != nil {
			return nil, err
		}
		typed := strings.ToLower(r.Params.Object("argument").Text("value"))
		values = slices.DeleteFunc(values, func(text any) bool { return !strings.HasPrefix(strings.ToLower(text.(string)), typed) })
		return nil, &engine.Return{Value: completion(values), HasValue: true}
	}
}

// choiceTexts gives a new list, with each choice as a string.
func choiceTexts(choices any) (_ []any, err error) {
	list, ok := choices.([]any)
	if !ok && choices != nil {
		return nil, fmt.Errorf("suggestions must be a list, not %s", protocol.TypeName(choices))
	}
	texts := make([]any, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		texts[i], err = expr.Text(list[i])
	}
	return texts, err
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
	route := t.index.byName[key]
	switch {
	case key.name == "" || argument.Text("name") == "":
		return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: it needs ref, for a prompt or a resource, and argument.name", req.Method)
	case route == nil:
		return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Unknown %s: %.200s", key.kind, key.name)
	}
	if problem := route.allow.Check(ctx, t.env, req, key.name); problem != nil {
		return Result{}, problem
	}
	if pins := route.settings.Pins; pins != nil {
		if !pins.Values.Lacks(argument.Text("name")) {
			return noSuggestions(), nil
		}
		pinned := *req
		pinned.Params, req = pinContext(checkedCompletion(req.Params, key.kind), pins.Values), &pinned
	}
	completer := route.completers[argument.Text("name")]
	if completer == nil {
		return t.completeUpstream(ctx, route, req)
	}
	known := req.Params.Object("context").Object("arguments").With(argument.Text("name"), protocol.Quote(argument.Text("value")))
	return t.invoke(ctx, completer, req, route.Name, engine.Input{Fields: known})
}

// completeUpstream asks whoever a route forwards to. Where nobody can say, there are no suggestions.
func (t *Table) completeUpstream(ctx context.Context, route *Route, req *Request) (Result, *protocol.Error) {
	if to := route.forwardsTo(); to != nil && route.body.Fixed.Lacks(req.Params.Object("argument").Text("name")) {
		if catalog := t.catalogs[to.Upstream]; catalog != nil && catalog.Completes {
			params := pinContext(checkedCompletion(req.Params, to.Kind), route.body.Fixed)
			if to.Kind == protocol.Prompt {
				params = params.With("ref", params.Object("ref").WithText("name", to.Name).Raw())
			}
			unguarded := exposedUpstream{Backend: t.backends.Find(to.Upstream)} // the route's own guard has been checked
			relay := unguarded.forwarder(protocol.Method, route.Name, protocol.MethodComplete).bind()
			result, problem := t.invoke(ctx, relay, req, route.Name, engine.Input{Fields: params})
			if problem == nil || problem.Code != protocol.CodeMethodNotFound {
				return result, problem
			}
		}
	}
	return noSuggestions(), nil
}

func noSuggestions() Result {
	fields, _ := protocol.ObjectOf(completion([]any{}), nil) // it is plain JSON
	return Result{Fields: fields}
}

// checkedCompletion leaves a server no way to read a completion's params but the one in which they were checked.
func checkedCompletion(params protocol.Object, kind protocol.Kind) protocol.Object {
	params = params.WithoutLookalikes("ref", "argument", "context", "_meta")
	ref := params.Object("ref").WithoutLookalikes("type", "name", "uri")
	if kind == protocol.Prompt {
		ref = ref.Without("uri")
	} else {
		ref = ref.Without("name")
	}
	params = params.With("ref", ref.Raw()).With("argument", params.Object("argument").WithoutLookalikes("name", "value").Raw())
	if known := params.Object("context"); known != nil {
		params = params.With("context", known.WithoutLookalikes("arguments").Raw())
	}
	return params
}

// pinContext puts the fixed arguments in place of the caller's among those that a completion is based on.
// One that is worked out for each call is left out.
func pinContext(params protocol.Object, fixed *template.Template) protocol.Object {
	if fixed == nil {
		return params
	}
	known := params.Object("context").Object("arguments").Filter(fixed.Lacks)
	v, _ := fixed.Constant()
	if values, ok := v.(map[string]any); ok {
		pinned, _ := protocol.ObjectOf(values, nil) // it is plain JSON
		known = append(slices.Clip(known), protocol.TextArguments(pinned)...)
	}
	return params.With("context", params.Object("context").With("arguments", known.Raw()).Raw())
}
