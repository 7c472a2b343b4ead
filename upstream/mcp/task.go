package mcp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// taskTools remembers the tools that a legacy server runs only as tasks.
type taskTools struct{ required sync.Map }

func (t *taskTools) note(tools []protocol.Object) {
	for _, tool := range tools {
		if name := tool.Text("name"); tool.Object("execution").Text("taskSupport") == "required" {
			t.required.Store(name, true)
		} else {
			t.required.Delete(name)
		}
	}
}

// mustAskForTask reports whether a call on a legacy session needs the task param.
// https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/tasks
func (s *session) mustAskForTask(call *upstream.Call) bool {
	if call.Tasks == upstream.NoTasks || call.Method != protocol.MethodCallTool || s.capabilities.Get("tasks") == nil {
		return false
	}
	_, required := s.client.taskTools.required.Load(call.Params.Text("name"))
	return required
}

// wantsTasks reports whether a modern server refused a call for lack of the tasks extension.
func wantsTasks(err error) bool {
	refusal, ok := errors.AsType[*protocol.Error](err)
	if !ok || refusal.Code != protocol.CodeMissingCapability {
		return false
	}
	data, _ := protocol.ParseObject(refusal.Data)
	return data.Object("requiredCapabilities").Object("extensions").Get(protocol.TasksExtension) != nil
}

// taskRef says where a server's task is found.
type taskRef struct {
	modern bool
	// process is as in upstream.Call.
	process int
	id      string
}

// state gives the State of a call that follows the task.
func (t taskRef) state() string {
	return fmt.Sprintf("%s%t:%d:%s", stateTask, t.modern, t.process, t.id)
}

// parseTaskRef undoes state. It reports false for any other State.
func parseTaskRef(state string) (taskRef, bool) {
	state, ok := strings.CutPrefix(state, stateTask)
	if !ok {
		return taskRef{}, false
	}
	modern, state, _ := strings.Cut(state, ":")
	process, id, _ := strings.Cut(state, ":")
	number, _ := strconv.Atoi(process) // it was written from one
	return taskRef{modern: modern == "true", process: number, id: id}, true
}

// startedTask gives the result of a request that the server answered with a task.
func (r *request) startedTask(task protocol.Object) (*upstream.Result, error) {
	ref := taskRef{modern: r.Revision.Modern(), id: task.Text("taskId")}
	if r.call.Tasks == upstream.NoTasks || r.call.Method != protocol.MethodCallTool || ref.id == "" {
		return nil, upstream.BadReply(0, "answered with a task that has no id, or to a request that can't take one", nil)
	}
	if r.Ticket != nil {
		ref.process = r.Ticket.ProcessIndex + 1
	}
	return &upstream.Result{Task: ref.state()}, nil
}
