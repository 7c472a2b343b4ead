package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const answersAndTakesTasks = `{"elicitation":{},"roots":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`

// taskTools ends in its tools, so that a test can add more. The tools job and held wait until finish is called for their id.
const taskTools = `
x-form: &form
  method: elicitation/create
  params: {message: How many?, requestedSchema: {type: object, required: [n], properties: {n: {type: integer, maximum: 5}}}}
x-wait: &wait {state: {wait: "done/${{ params.id }}", shared: true}, as: done}
x-job: &job
  params: {id: string}
  steps:
    - notify: {method: notifications/progress, params: {progress: 1, message: Waiting}}
    - state: {incr: "started/${{ params.id }}", shared: true}
    - *wait
    - notify: {method: notifications/progress, params: {progress: 2, total: 2}}
  respond: ${{ done }}
  on_cancel: [{state: {incr: "cancelled/${{ params.id }}", shared: true}}]
methods:
  t/set: {steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}", shared: true}}], respond: {}}
  t/get: {steps: [{state: {get: "${{ params.k }}", shared: true}, as: v}], respond: {v: "${{ v }}"}}
  t/await: {steps: [{state: {wait: "${{ params.k }}", shared: true}}], respond: {}}
tools:
  job: {<<: *job, task: {wait: 100ms}}
  held: {<<: *job, task: {wait: 5m}}
  asks: {task: true, steps: [{ask: {amount: *form}}], respond: "got ${{ amount.content.n }}", on_cancel: [{state: {incr: cancelled/asks, shared: true}}]}
`

func jobID(id string) string { return fmt.Sprintf(`{"id":%q}`, id) }

func (c *client) finish(id string) {
	c.t.Helper()
	c.call("t/set", fmt.Sprintf(`{"k":"done/%s","v":"finished"}`, id)).wantResult(c.t, `{}`)
}

func (c *client) awaitKey(key string) {
	c.t.Helper()
	c.call("t/await", fmt.Sprintf(`{"k":%q}`, key)).wantResult(c.t, `{}`)
}

func (c *client) wantKey(key, value string) {
	c.t.Helper()
	c.call("t/get", fmt.Sprintf(`{"k":%q}`, key)).wantResult(c.t, `{"v":`+value+`}`)
}

// takingTasks makes a modern client declare the extension.
func (c *client) takingTasks() *client {
	c.Capabilities = answersAndTakesTasks
	return c
}

// wantRunning checks for the result which says that a task goes on, and gives the arguments for get_task.
func (r reply) wantRunning(t testing.TB) (arguments string) {
	t.Helper()
	return fmt.Sprintf(`{"task_id":%q}`, r.runningID(t))
}

func (r reply) runningID(t testing.TB) string {
	t.Helper()
	var result struct {
		StructuredContent struct {
			ID string `json:"task_id"`
		}
	}
	must(t, json.Unmarshal(r.wantResult(t, `{"structuredContent":{"status":"working"}}`).Result, &result))
	return result.StructuredContent.ID
}

// awaitResult calls get_task until the task has ended.
func (c *client) awaitResult(arguments string) (r reply) {
	c.t.Helper()
	waitUntil(c.t, "the task to end", func() bool {
		r = c.tool("get_task", arguments)
		return !strings.Contains(string(r.Result), "is still running")
	})
	return r
}

// taskHandle is a task as a client with the extension reaches it.
type taskHandle struct {
	c  *client
	id string
}

func (c *client) beginTask(name, arguments string) taskHandle {
	c.t.Helper()
	return c.taskIn(c.tool(name, arguments))
}

func (r reply) holdsTask() bool { return holds(decode(r.Result), map[string]any{"resultType": "task"}) }

func (c *client) taskIn(r reply) taskHandle {
	c.t.Helper()
	var task struct{ TaskID string }
	must(c.t, json.Unmarshal(r.wantResult(c.t, `{"resultType":"task","status":"working"}`).Result, &task))
	return taskHandle{c, task.TaskID}
}

// send makes a request about the task. More is empty, or further params with a comma before them.
func (task taskHandle) send(method, more string) reply {
	task.c.t.Helper()
	if task.c.http != nil {
		task.c.Header.Set("Mcp-Name", task.id)
		defer task.c.Header.Del("Mcp-Name")
	}
	return task.c.call(method, fmt.Sprintf(`{"taskId":%q%s}`, task.id, more))
}

func (task taskHandle) answer(answers string) {
	task.c.t.Helper()
	task.send("tasks/update", `,"inputResponses":`+answers).wantResult(task.c.t, `{"resultType":"complete"}`)
}

// await polls until the task holds want, which it must before it ends.
func (task taskHandle) await(want string) (r reply) {
	t := task.c.t
	t.Helper()
	waitUntil(t, want, func() bool {
		r = task.send("tasks/get", "").wantResult(t, `{"resultType":"complete"}`)
		got := decode(r.Result)
		running := holds(got, map[string]any{"status": "working"}) || holds(got, map[string]any{"status": "input_required"})
		return !running || holds(got, decode([]byte(want)))
	})
	return r.wantResult(t, want)
}

func (task taskHandle) awaitText(text string) {
	task.c.t.Helper()
	task.await(fmt.Sprintf(`{"status":"completed","result":{"content":[{"text":%q}]}}`, text))
}

// wantRefused checks that all three methods fail for the task.
func (task taskHandle) wantRefused(code int, parts ...string) {
	task.c.t.Helper()
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel"} {
		task.send(method, `,"inputResponses":{}`).wantError(task.c.t, code, parts...)
	}
}
