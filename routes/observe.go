package routes

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Observer is told of the calls of a table. A task's run in the background is one too, whose request has a Task.
type Observer interface {
	// Begin is told of a call before its route runs, and may wrap req.Peer. Route is nil if the name is unknown.
	// It gives the context for the call, and the function that hears how it ended.
	Begin(ctx context.Context, route *Route, name string, req *Request) (context.Context, func(Result, *protocol.Error))
}

// invokeObserved runs a call between its observers. A call that can't be run has its refusal in place of a route.
func (t *Table) invokeObserved(ctx context.Context, route *Route, req *Request, name string, params engine.Input, refusal *protocol.Error) (result Result, problem *protocol.Error) {
	ctx, call := t.observe(ctx, route, name, req)
	problem = refusal
	if refusal == nil {
		result, problem = t.invoke(ctx, route, req, name, params)
	}
	call.end(result, problem)
	return result, problem
}

// observedCall is one that the observers have been told of.
type observedCall struct {
	log  *zap.Logger
	req  *Request
	name string
	ends []func(Result, *protocol.Error)
	// start is zero if calls are not logged.
	start time.Time
}

func (t *Table) observe(ctx context.Context, route *Route, name string, req *Request) (context.Context, observedCall) {
	call := observedCall{log: t.env.Logger, req: req, name: name, ends: make([]func(Result, *protocol.Error), len(t.observers))}
	for i, observer := range t.observers {
		ctx, call.ends[i] = observer.Begin(ctx, route, name, req)
	}
	if call.log.Core().Enabled(zap.InfoLevel) {
		call.start = time.Now()
	}
	// A URI's variables are params, so a resource goes by its template.
	if req.Method == protocol.MethodReadResource {
		call.name = ""
		if route != nil {
			call.name = route.Name
		}
	}
	return ctx, call
}

// end tells the observers, and writes the call's one line, which has neither params nor result.
func (call *observedCall) end(result Result, problem *protocol.Error) {
	for _, end := range slices.Backward(call.ends) {
		end(result, problem)
	}
	if call.start.IsZero() {
		return
	}
	message, req := "call", call.req
	if req.Task != "" {
		message = "task"
	}
	call.log.Info(message, zap.String("method", protocol.Shorten(req.Method, 200)), zap.String("route", protocol.Shorten(call.name, 200)),
		zap.String("caller", req.Caller.Name()), zap.Int("code", engine.Code(result, problem)), zap.Duration("took", time.Since(call.start)))
}
