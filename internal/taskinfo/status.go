// Package taskinfo describes tasks for operators: where an observed call has left its task, and a tool's settings.
package taskinfo

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/tasks"
)

// AfterRun gives the status of a task whose background run has ended like this. It is Working if the task was left to
// another process.
func AfterRun(result routes.Result, problem *protocol.Error) tasks.Status {
	switch {
	case result.Pending != nil:
		return tasks.InputRequired
	case problem == nil:
		return tasks.Completed
	case problem.Code == protocol.CodeCancelled:
		return tasks.Cancelled
	case problem.Code == protocol.CodeUnavailable && result.Invocation == nil:
		return tasks.Working
	case problem.Code == protocol.CodeInvalidParams && result.Refused():
		return tasks.InputRequired // an answer was not valid, so it asks again
	}
	return tasks.Failed
}

// Ended reports whether a status is final.
func Ended(status tasks.Status) bool { return status != tasks.Working && status != tasks.InputRequired }

// StillRunning reports whether a client's call got a task or its id, in place of the task's result.
func StillRunning(result routes.Result) bool {
	id := result.FollowedTask()
	if id == "" || result.IsTask {
		return result.IsTask
	}
	content := result.Fields.Object("structuredContent")
	return content.Text("task_id") == id && !Ended(tasks.Status(content.Text("status")))
}
