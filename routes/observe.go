package routes

import (
	"context"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Observer follows the calls of a table.
type Observer interface {
	// Begin is told of a call before its route runs, and may wrap req.Peer. Route is nil if the name is unknown.
	// It gives the context for the call, and the function that hears how it ended.
	Begin(ctx context.Context, route *Route, name string, req *Request) (context.Context, func(Result, *protocol.Error))
}

// observed runs a call between its observers, and writes its one line, which has neither params nor result.
// A call that can't be run has its refusal in place of a route.
func (t *Table) observed(ctx context.Context, route *Route, req *Request, name string, params engine.Input, refusal *protocol.Error) (result Result, problem *protocol.Error) {
	for _, observer := range t.observers {
		var end func(Result, *protocol.Error)
		ctx, end = observer.Begin(ctx, route, name, req)
		defer func() { end(result, problem) }()
	}
	logs := t.env.Logger.Core().Enabled(zap.InfoLevel)
	var start time.Time
	if logs {
		start = time.Now()
	}
	problem = refusal
	if refusal == nil {
		result, problem = t.invoke(ctx, route, req, name, params)
	}
	if !logs {
		return result, problem
	}
	// A URI's variables are params, so a resource goes by its template.
	if req.Method == protocol.MethodReadResource {
		name = ""
		if route != nil {
			name = route.Name
		}
	}
	t.env.Logger.Info("call", zap.String("method", protocol.Shorten(req.Method, 200)), zap.String("route", protocol.Shorten(name, 200)),
		zap.String("caller", req.Caller.Name()), zap.Int("code", engine.Code(result, problem)), zap.Duration("took", time.Since(start)))
	return result, problem
}
