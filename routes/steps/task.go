package steps

import (
	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

// task suspends the run, which the route's chain then hands to a task. It does nothing where no client has called the
// tool itself.
func task(b *compile.Block, decl *config.Task) engine.Action {
	switch at := b.Decl.KeyAt("task"); {
	case b.Route.Kind != protocol.Tool && b.Route.Decl.AsTool == "" || b.InHook:
		b.Hint(at, "only a tool's own steps can start a task", "write task: true on the tool, or in a rule")
	case !b.Top:
		b.Hint(at, "task must be one of the tool's own steps", "move it out of each, repeat, parallel, on_error and on_cancel")
	case decl.Off:
		b.Hint(at, "a step can't be task: false", "remove it, or give it an if")
	case b.Facts.Task != nil || b.Route.Decl.Task != nil:
		b.Hint(at, "the tool has task already", "keep one: the key runs the whole body in the background, and the step what comes after it")
	}
	b.Facts.Task = decl
	point := b.Resumable(func(_ *engine.Runner, state *engine.State) (any, error) { return nil, state.NotStarted })
	return func(r *engine.Runner) (any, error) {
		if r.Nested || r.InTask() || r.Callee.Kind != protocol.Tool {
			return nil, nil
		}
		next := &engine.Suspension{StartsTask: true}
		if point.KeepsReply {
			next.State.Last = r.Last
		}
		return nil, r.Suspend(next, point.Keep)
	}
}
