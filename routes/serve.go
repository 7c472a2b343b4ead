package routes

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// Serve answers a request for a route or a list.
func (t *Table) Serve(ctx context.Context, req *Request) (Result, *protocol.Error) {
	switch req.Method {
	case protocol.MethodCallTool:
		return t.serveNamed(ctx, Tool, req)
	case protocol.MethodGetPrompt:
		return t.serveNamed(ctx, Prompt, req)
	case protocol.MethodReadResource:
		return t.readResource(ctx, req)
	case protocol.MethodComplete:
		return t.complete(ctx, req)
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
		return t.page(ctx, t.lists[req.Method], req)
	}
	route := t.routes[routeKey{Method, req.Method}]
	if route == nil {
		route = t.passage(Method, req.Method)
	}
	if route == nil {
		return t.logged(req, req.Method, time.Now())(Result{}, protocol.MethodNotFound(req.Method))
	}
	return t.logged(req, req.Method, time.Now())(t.serve(ctx, route, req, input{name: req.Method, fields: req.Params}))
}

// serveNamed serves a request that names its route and has arguments.
func (t *Table) serveNamed(ctx context.Context, kind Kind, req *Request) (Result, *protocol.Error) {
	name, arguments := req.Params.Text("name"), req.Params.Get("arguments")
	done := t.logged(req, name, time.Now())
	route := t.routes[routeKey{kind, name}]
	switch {
	case name == "":
		return done(Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: name: expected the name of a %s", req.Method, kind))
	case route == nil:
		return done(Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Unknown %s: %.200s", kind, name))
	case arguments.Kind() == 'n':
		arguments = nil
	case arguments != nil && arguments.Kind() != '{':
		return done(Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: arguments: expected object", name))
	}
	return done(t.serve(ctx, route, req, input{name: name, raw: arguments}))
}

// Notify handles a client's notification. One that nothing handles is ignored; an error means that it was refused.
func (t *Table) Notify(ctx context.Context, req *Request) *protocol.Error {
	route := t.routes[routeKey{Notification, req.Method}]
	if route == nil || len(route.body.steps) == 0 {
		// A declaration with no body only checks what is passed on.
		if passage := t.passage(Notification, req.Method); passage != nil && route != nil {
			checked := *route
			checked.body, checked.guard = passage.body, cmp.Or(route.guard, passage.guard)
			route = &checked
		} else if passage != nil {
			route = passage
		}
	}
	if route == nil {
		return nil
	}
	_, err := t.logged(req, req.Method, time.Now())(t.serve(ctx, route, req, input{name: req.Method, fields: req.Params}))
	return err
}

// logged gives the function that ends a call by writing its one line, which has neither params nor result.
func (t *Table) logged(req *Request, name string, start time.Time) func(Result, *protocol.Error) (Result, *protocol.Error) {
	return func(result Result, err *protocol.Error) (Result, *protocol.Error) {
		line := t.deps.Logger.Check(zap.InfoLevel, "call")
		if line == nil {
			return result, err
		}
		code := 0
		if err != nil {
			code = err.Code
		} else if result.Failure != nil {
			code = result.Failure.Code
		}
		line.Write(zap.String("method", req.Method[:min(len(req.Method), 200)]), zap.String("route", name[:min(len(name), 200)]),
			zap.String("caller", req.Caller.Name()), zap.Int("code", code), zap.Duration("took", time.Since(start)))
		return result, err
	}
}
