package tasks

import (
	"context"
	"fmt"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// The usual names of the tools with which a client that lacks the extension reaches a task.
const (
	GetTool    = "get_task"
	CancelTool = "cancel_task"
)

// RunningSchema describes the structured content of a result which says that its task has not ended.
const RunningSchema = `{"type":"object","description":"The call has not ended yet.","required":["task_id","status"],"properties":{` +
	`"task_id":{"type":"string"},"status":{"enum":["working","input_required"]},"message":{"type":"string"}}}`

func stillRunning(id string, rec *record, routes engine.Router) engine.Result {
	text := rec.Tool + " is still running"
	if rec.Status == engine.TaskInputRequired {
		text = rec.Tool + " has a question that this client can't be asked"
	}
	if rec.Message != "" {
		text += " (" + rec.Message + ")"
	}
	text += fmt.Sprintf(". Do not call it again: call %s with task_id %q to wait for its result, or %s to stop it.",
		routes.HelperName(GetTool), id, routes.HelperName(CancelTool))
	return statusResult(id, rec, text)
}

func statusResult(id string, rec *record, text string) engine.Result {
	value := protocol.Object{}.WithText("task_id", id).WithText("status", string(rec.Status)).WithText("message", rec.Message).Raw()
	return engine.Result{Fields: result.OfText(text).Fields.With("structuredContent", value), Value: value, HasValue: true, TaskStatus: rec.Status}
}

// taskOf gives the id in the params of one of the two tools, if the caller has such a task.
func taskOf(ctx context.Context, inv *engine.Invocation) (string, error) {
	id, _ := inv.Input.Value["task_id"].(string)
	if _, problem := find(ctx, inv.Env, inv.Request, id); problem != nil {
		return "", &engine.Failure{Public: problem, ToolError: problem.Code == protocol.CodeInvalidParams}
	}
	return id, nil
}

// Get is the body of get_task.
func Get(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
	id, err := taskOf(ctx, inv)
	if err != nil {
		return engine.Result{}, err
	}
	return inv.Tasks.Follow(ctx, inv, id)
}

// Cancel is the body of cancel_task.
func Cancel(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
	id, err := taskOf(ctx, inv)
	if err != nil {
		return engine.Result{}, err
	}
	inv.Followed = id
	rec, err := cancelTask(ctx, inv.Env, keyOf(inv.Caller, id))
	switch {
	case err != nil:
		return engine.Result{}, &engine.Failure{Public: problemOf(ctx, inv.Env, id, err)}
	case rec.Status == engine.TaskCancelled:
		return statusResult(id, rec, rec.Message+"."), nil
	case rec.ended():
		return statusResult(id, rec, fmt.Sprintf("The task had ended already; %s gives its result.", inv.Routes.HelperName(GetTool))), nil
	}
	return statusResult(id, rec, "The task is being cancelled."), nil
}
