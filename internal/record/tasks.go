package record

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

// beginRun records a task from its background run, which has the result however the client came by it.
func (r *Recorder) beginRun(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	key := suspensionKey{task: req.Task}
	w := r.resume(key)
	r.noteStart(w)
	w.peer, req.Peer, req.Captured = req.Peer, w, true
	return ctx, func(result routes.Result, problem *protocol.Error) {
		switch status := result.TaskStatus; {
		case status == engine.TaskInputRequired:
			r.suspend(key, w)
		case result.Invocation == nil: // no step could run, so the failure is the proxy's own
		case status == engine.TaskCompleted || status == engine.TaskFailed:
			r.record(route, name, req, w, result, problem)
		}
	}
}

// withoutTasks gives what a table would list if its tasks were ordinary tools, and the helper tools that this leaves out.
func withoutTasks(table *routes.Table) (listings []routes.Listing, helpers map[routeKey]bool) {
	if len(table.Helpers) == 0 {
		return table.Listings(), nil
	}
	helpers = map[routeKey]bool{}
	for _, l := range table.Listings() {
		if l.Info().Helper {
			helpers[routeKey{l.Kind, l.Name}] = true
		} else {
			listings = append(listings, l.WithoutTask())
		}
	}
	return listings, helpers
}
