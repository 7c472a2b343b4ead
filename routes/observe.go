package routes

import (
	"context"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// Observer follows the calls of a table.
type Observer interface {
	// Begin is told of a call before its route runs, and may wrap req.Peer. Route is nil if the name is unknown.
	// It gives the context for the call, and the function that hears how it ended.
	Begin(ctx context.Context, route *Route, name string, req *Request) (context.Context, func(Result, *protocol.Error))
}

// observed runs a call between its observers, and writes its one line, which has neither params nor result.
// A call that can't be run has its refusal in place of a route.
func (t *Table) observed(ctx context.Context, route *Route, req *Request, params input, refusal *protocol.Error) (result Result, problem *protocol.Error) {
	for _, observer := range t.deps.Observers {
		var end func(Result, *protocol.Error)
		ctx, end = observer.Begin(ctx, route, params.name, req)
		defer func() { end(result, problem) }()
	}
	logs := t.deps.Logger.Core().Enabled(zap.InfoLevel)
	var start time.Time
	if logs {
		start = time.Now()
	}
	problem = refusal
	if refusal == nil {
		result, problem = t.serve(ctx, route, req, params)
	}
	if !logs {
		return result, problem
	}
	// A URI's variables are params, so a resource goes by its template.
	name := params.name
	if req.Method == protocol.MethodReadResource {
		name = ""
		if route != nil {
			name = route.Name
		}
	}
	t.deps.Logger.Info("call", zap.String("method", req.Method[:min(len(req.Method), 200)]), zap.String("route", name[:min(len(name), 200)]),
		zap.String("caller", req.Caller.Name()), zap.Int("code", Code(result, problem)), zap.Duration("took", time.Since(start)))
	return result, problem
}

// Code is how a call ended: zero for a success, or else the code of its error, also where that became a tool's isError.
func Code(result Result, problem *protocol.Error) int {
	switch {
	case problem != nil:
		return problem.Code
	case result.Failure != nil:
		return result.Failure.Code
	}
	return 0
}

// Refused tells an observer that the call ended with no answer of the route's: allow, requires or a rate limit
// stopped it, its requestState was bad, or another replica has to serve it.
func (req *Request) Refused() bool { return req.call != nil && req.call.refused }
