package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

var taskBounds = bounds{
	100 * time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute,
	5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// beginRun counts a task's background run, apart from calls.
func (m *Metrics) beginRun(tool string) func(routes.Result, *protocol.Error) {
	start := time.Since(m.started)
	return func(result routes.Result, _ *protocol.Error) {
		loadOrCreate[series](&m.tasks, routeLabel{protocol.Tool, tool}).observe(&taskBounds, time.Since(m.started)-start, outcomeLabel(result))
	}
}

// outcomeLabel names how a run has ended its task, or gives "" if the task goes on.
func outcomeLabel(result routes.Result) string {
	switch status := result.TaskStatus; {
	case !status.Ended():
		return ""
	case status == engine.TaskCompleted && result.Fields.True("isError"):
		return toolError
	default:
		return string(status)
	}
}

const taskIDKey, taskStatusKey = "mcpproxy.task.id", "mcpproxy.task.status"

// SetTable notes which tools are tasks. It must be called for each table, before that is served.
func (t *Tracer) SetTable(table *routes.Table) {
	tools := map[routeLabel]bool{}
	if table.HasTasks() {
		for _, route := range table.Served() {
			if route.Task != nil {
				tools[routeLabel{route.Kind, route.Name}] = true
			}
		}
	}
	t.taskTools.Store(&tools)
}

// passToTask makes the span in ctx the parent of the task that a call may start. A task keeps its request's _meta, so
// this holds after a restart too.
func (t *Tracer) passToTask(ctx context.Context, req *routes.Request) {
	carrier := propagation.MapCarrier{}
	t.w3c.Inject(ctx, carrier)
	req.Meta = metaWithTrace(req.Meta, carrier)
}

// beginRun starts the span of a task's background run.
func (t *Tracer) beginRun(ctx context.Context, tool string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	ctx, span := t.spans.Start(ctx, t.spanText("task "+tool), trace.WithAttributes(attribute.String(taskIDKey, req.Task),
		attribute.String("mcpproxy.route", t.spanText(tool)), attribute.String("enduser.id", t.spanText(req.Caller.Name()))))
	return ctx, func(result routes.Result, problem *protocol.Error) {
		failure := ""
		if result.TaskStatus.Ended() {
			failure = callFailure(span, protocol.MethodCallTool, result, problem)
		}
		span.SetAttributes(attribute.String(taskStatusKey, string(result.TaskStatus)))
		endSpan(span, failure)
	}
}
