package routes

import (
	"context"
	"errors"

	"mcpproxy/internal/protocol"
)

// Serve answers a request for a route or a list.
func (t *Table) Serve(ctx context.Context, req *Request) (Result, *protocol.Error) {
	result, problem := t.dispatch(ctx, req)
	filter := t.outbound(req)
	return redactResult(filter, result), redactError(filter, problem)
}

func (t *Table) dispatch(ctx context.Context, req *Request) (Result, *protocol.Error) {
	switch req.Method {
	case protocol.MethodCallTool:
		return t.serveNamed(ctx, protocol.Tool, req)
	case protocol.MethodGetPrompt:
		return t.serveNamed(ctx, protocol.Prompt, req)
	case protocol.MethodReadResource:
		return t.readResource(ctx, req)
	case protocol.MethodComplete:
		return t.complete(ctx, req)
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		return t.page(ctx, t.lists[req.Method], req)
	}
	route := t.routes[routeKey{protocol.Method, req.Method}]
	if route == nil {
		route = t.passage(protocol.Method, req.Method)
	}
	if route == nil {
		return t.observed(ctx, nil, req, input{name: req.Method}, protocol.MethodNotFound(req.Method))
	}
	return t.observed(ctx, route, req, input{name: req.Method, fields: req.Params}, nil)
}

// serveNamed serves a request that names its route and has arguments.
func (t *Table) serveNamed(ctx context.Context, kind protocol.Kind, req *Request) (Result, *protocol.Error) {
	name, arguments := req.Params.Text("name"), req.Params.Get("arguments")
	route := t.routes[routeKey{kind, name}]
	var refusal *protocol.Error
	switch {
	case name == "":
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: name: expected the name of a %s", req.Method, kind)
	case route == nil:
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Unknown %s: %.200s%s", kind, name, t.whyUnknown(kind, name))
	case arguments.Kind() == 'n':
		arguments = nil
	case arguments != nil && arguments.Kind() != '{':
		refusal = protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: arguments: expected object", name)
	}
	return t.observed(ctx, route, req, input{name: name, raw: arguments}, refusal)
}

// Notify handles a client's notification. One that nothing handles is ignored; an error means that it was refused.
func (t *Table) Notify(ctx context.Context, req *Request) *protocol.Error {
	route := t.routes[routeKey{protocol.Notification, req.Method}]
	if route == nil || len(route.body.steps) == 0 {
		// A declaration with no body only checks what is passed on.
		if passage := t.passage(protocol.Notification, req.Method); passage != nil && route != nil {
			checked := *route
			checked.body, checked.guard = passage.body, route.guard.and(passage.guard)
			route = &checked
		} else if passage != nil {
			route = passage
		}
	}
	if route == nil {
		return nil
	}
	_, err := t.observed(ctx, route, req, input{name: req.Method, fields: req.Params}, nil)
	return redactError(t.outbound(req), err)
}

// serve takes one call from its raw params to its result.
func (t *Table) serve(ctx context.Context, route *Route, req *Request, params input) (Result, *protocol.Error) {
	call := &call{table: t, route: route, req: req, params: params, watcher: req.Watcher}
	req.call = call
	result, err := call.answer(ctx)
	if err == nil {
		return result, nil
	}
	if errors.Is(err, errDropped) {
		return Result{Dropped: true}, protocol.Errorf(protocol.CodeUnavailable, "A fault dropped the call, so a client would get no answer")
	}
	failure := call.explain(ctx, err)
	if route.Kind == protocol.Tool && failure.toolError {
		return errorResult(failure.public, failure.deliberate), nil
	}
	return Result{}, failure.public
}
