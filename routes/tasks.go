package routes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/tasks"
	"mcpproxy/routes/template"
)

// task gives the settings with which the route runs as a task, or nil if it does not. Its own come before its rules'.
// AtStart is false if a task step says where the task begins.
func (rt *Route) task() (settings *config.Task, atStart bool) {
	if rt.Kind != protocol.Tool || rt.helper != nil {
		return nil, false
	}
	decl := cmp.Or(rt.Decl, &config.Route{})
	if rt.body != nil && rt.body.Task != nil {
		return rt.body.Task, false
	}
	// A mock is a task if its live body is.
	settings = cmp.Or(cmp.Or(rt.live, &compile.Body{}).Task, decl.Task)
	if settings == nil && decl.Cache == 0 {
		settings = rt.settings.Task
	}
	if settings == nil || settings.Off {
		return nil, false
	}
	return settings, true
}

// adoptedTask gives the settings of a task that stands for an upstream's.
func adoptedTask() *config.Task {
	return &config.Task{TTL: 24 * time.Hour, Poll: time.Second, Wait: 45 * time.Second}
}

// stepsHash covers the text of the steps that a task of the route may stand in. It leaves out what a task can go on
// under as well, such as a description, a timeout, a secret or an upstream's settings. It is part of the stored format.
func (rt *Route) stepsHash() string {
	parts := [][]byte{[]byte(rt.storedName())}
	add := func(written *node.Node, keys ...string) {
		for _, key := range keys {
			if value := written.Get(key); value != nil {
				parts = append(parts, []byte(key), value.JSON())
			}
		}
	}
	if rt.Decl != nil {
		add(rt.Decl.Node, "steps", "http", "mcp", "call", "respond", "respond_raw", "fail", "replay", "on_error", "on_cancel", "before", "confirm", "after")
		if rt.Mocked {
			add(rt.Decl.Node, "mock")
		}
	}
	for _, rule := range rt.settings.Rules {
		add(rule.Decl.Node, "before", "confirm", "after")
	}
	return template.Digest(parts...)
}

// declaresTask reports whether any body of the route, or the route itself, says that it is a task.
func (rt *Route) declaresTask() bool {
	return rt.Decl.Task != nil && !rt.Decl.Task.Off || rt.body != nil && rt.body.Task != nil || rt.mock != nil && rt.mock.Task != nil
}

// checkTask reports a task on a route that can't be one.
func (c *compiler) checkTask(route *Route) {
	decl := route.Decl
	switch {
	case decl.Task != nil && route.Kind != protocol.Tool && decl.AsTool == "":
		c.Hint(decl.KeyAt("task"), fmt.Sprintf("a %s can't be a task", route.Kind), "the protocol has tasks only for tools; make it one, or add as_tool to a method")
	case route.declaresTask() && decl.Cache > 0:
		c.Hint(decl.KeyAt("cache"), "a task can't be cached", "remove cache, or keep the result with a state step")
	}
}

// checkTTL reports a task that its ttl would end before it can finish, or before its timeout does.
func (c *compiler) checkTTL(route *Route) {
	settings, _ := route.task()
	switch {
	case settings == nil || route.body == nil:
	case route.body.Waits >= settings.TTL:
		c.Hint(settings.At("ttl"), fmt.Sprintf("its sleeps and polls can take %s, but its task is cancelled after its ttl of %s", route.body.Waits, settings.TTL), "set a longer ttl, or wait less")
	case route.Decl.Has("timeout") && route.Timeout > settings.TTL:
		c.Warn(route.Decl.At("timeout"), fmt.Sprintf("its timeout is %s, but its task is cancelled after its ttl of %s", route.Timeout, settings.TTL), "set a longer ttl under task")
	}
}

// addTaskTools adds get_task and cancel_task, if a route or a rule declares a task.
func (c *compiler) addTaskTools() {
	plan := c.plan
	plan.hasTasks = slices.ContainsFunc(plan.Routes, (*Route).declaresTask) ||
		slices.ContainsFunc(plan.rules, func(rule *rules.Rule) bool { return rule.Decl.Task != nil && !rule.Decl.Task.Off })
	if !plan.hasTasks {
		return
	}
	const params = `{"type":"object","properties":{"task_id":{"type":"string","description":"As an earlier result gave it."}},"required":["task_id"]}`
	c.addHelper(tasks.GetTool, "Wait for a call that is still running, and get its result. If that takes long, this says so, and can be called again.",
		params, map[string]any{"readOnlyHint": true}, tasks.Get)
	c.addHelper(tasks.CancelTool, "Stop a call that is still running.", params, map[string]any{"idempotentHint": true}, tasks.Cancel)
}

// admittingTask gives a tool's entry with an output schema that also admits word that its task is still running.
func admittingTask(entry protocol.Object) protocol.Object {
	output := entry.Get("outputSchema")
	if output == nil {
		return entry
	}
	own, err := schema.CompileForeign(output)
	if err != nil {
		return entry.Without("outputSchema")
	}
	return entry.With("outputSchema", own.PublishedOr(protocol.Raw(tasks.RunningSchema)))
}

// WithoutTask gives the listing as it would be if its tool were no task.
func (l Listing) WithoutTask() Listing {
	if l.ownOutputSchema != nil {
		entry, _ := protocol.ParseObject(l.Entry) // it was written from one
		l.Entry = entry.With("outputSchema", l.ownOutputSchema).Raw()
	}
	return l
}

func (rt *Route) mayOutlastCall() bool {
	settings, _ := rt.task()
	return settings.MayOutlastCall()
}

// HasTasks reports whether a route or a rule declares a task.
func (p *Plan) HasTasks() bool { return p.hasTasks }

// HasTasks reports whether the plan declares a task, or an upstream's tasks are exposed.
func (t *Table) HasTasks() bool { return t.Identity.Tasks }

// ForTasks holds the present table for a tasks.Manager.
func (c *Current) ForTasks() tasks.Table { return taskTable{c.Acquire()} }

// taskTable is a table as tasks see it.
type taskTable struct{ *Lease }

func (t taskTable) Env() *engine.Env { return t.env }

func (t taskTable) EnvFor(ctx context.Context, tool string, req *Request) *engine.Env {
	if own := t.For(ctx, req); own.index.find(protocol.Tool, tool) != nil {
		return own.env
	}
	return t.env
}

func (t taskTable) Incomplete(ctx context.Context, req *Request) bool {
	return t.byClient != nil && t.byClient.catalogs.Of(ctx, req).Incomplete()
}

func (t taskTable) Hold() tasks.Table {
	t.holders.Add(1)
	return t
}

func (t taskTable) Observe(ctx context.Context, tool string, req *Request) (context.Context, func(Result, *protocol.Error)) {
	ctx, call := t.observe(ctx, t.index.find(protocol.Tool, tool), tool, req)
	return ctx, call.end
}
