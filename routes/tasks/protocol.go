package tasks

import (
	"context"
	"strconv"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// Serve handles tasks/get, tasks/update and tasks/cancel.
// https://modelcontextprotocol.io/seps/2663-tasks-extension
func Serve(ctx context.Context, env *engine.Env, req *engine.Request) (engine.Result, *protocol.Error) {
	if !req.TakesTasks() {
		return engine.Result{}, protocol.MissingCapabilities(req.Method, []string{protocol.TasksExtension})
	}
	id := req.Params.Text("taskId")
	if id == "" {
		return engine.Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: taskId: expected a string", req.Method)
	}
	rec, problem := find(ctx, env, req, id)
	if problem != nil {
		return engine.Result{}, problem
	}
	var err error
	switch key := keyOf(req.Caller, id); req.Method {
	case protocol.MethodGetTask:
		if err = budget.Charge(ctx, 2*rec.size()); err != nil { // as it is read, and sent
			break
		}
		return engine.Result{Fields: rec.detailed(ctx, env, req, id)}, nil
	case protocol.MethodCancelTask:
		_, err = cancelTask(ctx, env, key)
	default:
		if req.Params.Get(protocol.ParamAnswers).Kind() != '{' {
			return engine.Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: %s: expected object", req.Method, protocol.ParamAnswers)
		}
		given := req.Params.Object(protocol.ParamAnswers)
		err = updateAndSignal(ctx, env, key, func(rec *record) {
			rec.answer(func(name string) protocol.Raw { return given.Get(rec.questionKey(name)) })
		})
	}
	return engine.Result{}, problemOf(ctx, env, id, err)
}

// questionKey is what a question goes by on the wire, where no key may be used twice in one task.
func (rec *record) questionKey(name string) string { return name + "." + strconv.Itoa(rec.Round) }

// summary gives the extension's Task.
func (rec *record) summary(id string) protocol.Object {
	const layout = "2006-01-02T15:04:05.000Z"
	return protocol.Object{}.WithText("taskId", id).WithText("status", string(rec.Status)).WithText("statusMessage", rec.Message).
		WithText("createdAt", rec.Created.UTC().Format(layout)).WithText("lastUpdatedAt", rec.Updated.UTC().Format(layout)).
		With("ttlMs", millis(rec.Expires.Sub(rec.Created))).With("pollIntervalMs", millis(rec.Poll))
}

func millis(d time.Duration) protocol.Raw { return protocol.Int(int(max(d.Milliseconds(), 1))) }

// detailed gives the extension's DetailedTask.
func (rec *record) detailed(ctx context.Context, env *engine.Env, req *engine.Request, id string) protocol.Object {
	task, revision := rec.summary(id), protocol.Revision(req.Version)
	switch rec.Status {
	case engine.TaskCompleted:
		got := rec.limitedResult(ctx, env, req)
		return task.With("result", protocol.JoinMeta(got.Fields, got.Meta).WithText("resultType", "complete").Raw())
	case engine.TaskFailed:
		return task.With("error", rec.Failure.Public.For(revision).Object().Raw())
	case engine.TaskInputRequired:
		var questions protocol.Object
		for _, m := range rec.unanswered() {
			questions = questions.With(rec.questionKey(m.Name), revision.Question(protocol.ParseQuestion(m.Value)).Raw())
		}
		return task.With("inputRequests", questions.Raw())
	}
	return task
}
