package routes

import (
	"context"
	"errors"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// Serve answers a request for a route or a list. Secrets are masked in all that it gives.
func (t *Table) Serve(ctx context.Context, req *Request) (Result, *protocol.Error) {
	result, problem := t.dispatch(ctx, req)
	filter := t.env.Outbound(result.Invocation)
	return engine.RedactResult(filter, result), engine.RedactError(filter, problem)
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
		return t.page(ctx, t.index.lists[req.Method], req)
	}
	route := t.index.find(protocol.Method, req.Method)
	if route == nil {
		route = t.exposedMethod(protocol.Method, req.Method)
	}
	if route == nil {
		return t.observed(ctx, nil, req, req.Method, engine.Input{}, protocol.MethodNotFound(req.Method))
	}
	return t.observed(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
}

// serveNamed serves a request that names its route and has arguments.
func (t *Table) serveNamed(ctx context.Context, kind protocol.Kind, req *Request) (Result, *protocol.Error) {
	name, arguments := req.Params.Text("name"), req.Params.Get("arguments")
	route := t.index.find(kind, name)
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
	return t.observed(ctx, route, req, name, engine.Input{Raw: arguments}, refusal)
}

// Notify handles a client's notification. One that nothing handles is ignored; an error means that it was refused.
func (t *Table) Notify(ctx context.Context, req *Request) *protocol.Error {
	route := t.index.find(protocol.Notification, req.Method)
	if route == nil || len(route.body.Steps) == 0 {
		// A declaration with no body only checks what is passed on.
		if exposed := t.exposedMethod(protocol.Notification, req.Method); exposed != nil && route != nil {
			checked := *route
			checked.body, checked.guard = exposed.body, route.guard.And(exposed.guard)
			route = checked.bind()
		} else if exposed != nil {
			route = exposed
		}
	}
	if route == nil {
		return nil
	}
	result, problem := t.observed(ctx, route, req, req.Method, engine.Input{Fields: req.Params}, nil)
	return engine.RedactError(t.env.Outbound(result.Invocation), problem)
}

// invoke takes one call through its route's chain, and words its failure for the caller. Name is what was asked for.
func (t *Table) invoke(ctx context.Context, route *Route, req *Request, name string, params engine.Input) (outcome Result, problem *protocol.Error) {
	inv := &engine.Invocation{Env: t.env, Request: *req, Callee: route.callee, Name: name, Input: params}
	outcome, err := handle(ctx, route, inv)
	if errors.Is(err, engine.ErrDropped) {
		outcome, problem = Result{Dropped: true}, protocol.Errorf(protocol.CodeUnavailable, "A fault dropped the call, so a client would get no answer")
	} else if err != nil {
		failure := inv.Explain(ctx, err)
		outcome, problem = Result{}, failure.Public
		if route.Kind == protocol.Tool && failure.ToolError {
			outcome, problem = result.OfError(failure.Public, failure.Deliberate), nil
		}
	}
	if req.Kept {
		for _, called := range route.body.Backends {
			called.NoteCallerHeaders(inv)
		}
	}
	outcome.Invocation = inv
	return outcome, problem
}

func handle(ctx context.Context, route *Route, inv *engine.Invocation) (_ Result, err error) {
	defer engine.RecoverPanic(&err)
	return route.handler(ctx, inv)
}
