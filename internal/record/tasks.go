package record

import (
	"context"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/tasks"
)

// beginRun records a task from its background run, which has the result however the client came by it.
func (r *Recorder) beginRun(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	key := suspensionKey{task: req.Task}
	w := r.resume(key)
	w.peer, req.Peer, req.Kept = req.Peer, w, true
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
	if !table.HasTasks() {
		return table.Listings(), nil
	}
	helpers = map[routeKey]bool{}
	for _, l := range table.Listings() {
		info := l.Info()
		if info.Helper {
			helpers[routeKey{l.Kind, l.Name}] = true
			continue
		}
		if info.Task != nil {
			l.Entry = withOwnOutputSchema(l.Entry)
		}
		listings = append(listings, l)
	}
	return listings, helpers
}

// withOwnOutputSchema takes "still running" out of the results that a tool's entry admits.
func withOwnOutputSchema(listed protocol.Raw) protocol.Raw {
	entry, _ := protocol.ParseObject(listed) // the table made it
	output := entry.Object("outputSchema")
	options := output.List("anyOf")
	if len(options) != 2 || !protocol.Equal(options[1], protocol.Raw(tasks.RunningSchema)) {
		return listed
	}
	own, _ := protocol.ParseObject(options[0]) // the schema true has no members
	for _, m := range output.Without("anyOf") {
		own = own.With(m.Name, m.Value)
	}
	return entry.With("outputSchema", own.Raw()).Raw()
}
