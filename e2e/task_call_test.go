package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// These tests are of clients that lack the tasks extension.

func TestTaskAsAnOrdinaryCall(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.answering(t, setup{Config: taskTools})
		c.finish("quick")
		c.call("tools/call", `{"_meta":{"progressToken":"p"},"name":"held","arguments":{"id":"quick"}}`).
			wantNotifications(t, `{"params":{"progressToken":"p","progress":1}}`, `{"params":{"progressToken":"p","progress":2}}`).wantSaid(t, "finished")
		c.tool("held", jobID("quick")).wantNotifications(t).wantSaid(t, "finished")
		c.converse("asks", acceptTwo).wantSaid(t, "got 2")
		c.converse("asks", `{"action":"decline"}`).wantToolError(t, "declined")
		c.converse("asks", `{"action":"accept","content":{"n":9}}`).wantError(t, -32602, "amount")

		first := c.tool("job", jobID("slow"))
		slow := first.wantRunning(t)
		wantText(t, string(first.Result), "job is still running", "get_task", "cancel_task")
		wantEqual(t, "the task", c.tool("get_task", slow).wantRunning(t), slow)
		c.finish("slow")
		c.awaitResult(slow).wantSaid(t, "finished")
		c.tool("cancel_task", slow).wantResult(t, `{"structuredContent":{"status":"completed"}}`)
		c.tool("get_task", slow).wantSaid(t, "finished")
		c.wantKey("started/slow", "1")

		unwanted := c.tool("job", jobID("unwanted")).wantRunning(t)
		c.tool("cancel_task", unwanted).wantResult(t, `{"structuredContent":{"status":"cancelled"}}`)
		c.wantKey("cancelled/unwanted", "1")
		wantText(t, string(toJSON(c.tool("get_task", unwanted))), "The task was cancelled")

		for _, helper := range []string{"get_task", "cancel_task"} {
			c.tool(helper, `{"task_id":"nothing"}`).wantToolError(t, "Unknown task")
			c.tool(helper, `{}`).wantToolError(t, "task_id")
		}
	})
}

func TestTaskAsksThroughGetTask(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.answering(t, setup{Config: taskTools + `
  told:
    task: {wait: 2s}
    params: {id: string}
    steps: [*wait, {sleep: 200ms}, {notify: {method: notifications/progress, params: {progress: 1}}}, {ask: {amount: *form}}]
    respond: got ${{ amount.content.n }}
`})
		task := c.tool("told", jobID("a")).wantRunning(t)
		c.finish("a")
		call := c.start("tools/call", `{"_meta":{"progressToken":"g"},"name":"get_task","arguments":`+task+`}`)
		wantJSON(t, call.next(t).Params, `{"progressToken":"g","progress":1}`)
		if w.era == modern {
			pending := call.reply(t).wantPending(t)
			c.retry("get_task", task, pending.RequestState, answerAll(pending, acceptTwo)).wantSaid(t, "got 2")
			return
		}
		c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, call.next(t).ID, acceptTwo))
		call.reply(t).wantSaid(t, "got 2")
	})
}

func TestTaskIsCancelledOnlyBeforeItsIDIsGiven(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		p, c := w.answering(t, setup{Config: taskTools + "  slow: {<<: *job, task: {wait: 1s}}\n"})
		hangUps := map[string]func(stream){"cancel": c.cancel}
		if !w.stdio {
			hangUps["disconnect"] = func(s stream) { s.drop() }
		}
		for id, hangUp := range hangUps {
			call := c.start("tools/call", `{"_meta":{"progressToken":1},"name":"held","arguments":`+jobID(id)+`}`)
			call.next(t)
			hangUp(call)
			c.awaitKey("cancelled/" + id)
		}

		task := c.tool("slow", jobID("kept")).wantRunning(t)
		for _, hangUp := range hangUps {
			call := c.start("tools/call", toolParams("get_task", task))
			c.wantKey("started/kept", "1") // which gives the call time to arrive
			hangUp(call)
		}
		if !w.stdio {
			if w.era == legacy {
				c.endSession()
			}
			c = p.connect(t, w.era)
		}
		c.finish("kept")
		c.awaitResult(task).wantSaid(t, "finished")
		c.wantKey("cancelled/kept", "null")
	})
}

func TestTaskIsCancelledWhileItsQuestionWaits(t *testing.T) {
	t.Parallel()
	_, c := wire{era: legacy}.answering(t, setup{Config: taskTools})
	call := c.start("tools/call", toolParams("asks", `{}`))
	call.next(t)
	c.cancel(call)
	c.awaitKey("cancelled/asks")
}

func TestTaskRequired(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: taskTools + `
  key: {<<: *job, task: {required: true}}
  step: {params: {id: string}, steps: [{state: {incr: started/a, shared: true}}, {task: {required: true}}], respond: finished}
`})
	for _, e := range []era{modern, legacy} {
		c := p.connect(t, e)
		c.tool("key", jobID("a")).wantError(t, -32021, "io.modelcontextprotocol/tasks")
		c.tool("step", jobID("a")).wantError(t, -32021, "io.modelcontextprotocol/tasks")
		c.wantKey("started/a", "null")
	}
	p.connect(t, modern).takingTasks().beginTask("step", jobID("a")).awaitText("finished")
}

func TestTaskToolsAreListedOnlyWithATask(t *testing.T) {
	t.Parallel()
	none := startProxy(t, setup{Config: "tools: {plain: {task: false, respond: hi}}"}).connect(t, modern).takingTasks()
	wantEqual(t, "the tools", none.toolNames(), "plain")
	wantNoText(t, string(none.call("server/discover", "").Result), "modelcontextprotocol/tasks")
	taskHandle{none, "a"}.wantRefused(-32601)

	c := startProxy(t, setup{Config: taskTools + "  get_task: {respond: mine}\n  cancel_task: {respond: mine}\n"}).connect(t, modern)
	wantEqual(t, "the tools", c.toolNames(), "asks cancel_task get_task held job mcpproxy_cancel_task mcpproxy_get_task")
	running := c.tool("job", jobID("a"))
	wantText(t, string(running.Result), "call mcpproxy_get_task", "or mcpproxy_cancel_task")
	c.tool("get_task", `{}`).wantSaid(t, "mine")
	c.tool("mcpproxy_get_task", running.wantRunning(t)).wantRunning(t)
	c.tool("mcpproxy_cancel_task", running.wantRunning(t)).wantSaid(t, "The task was cancelled.")
}

// The SDK's clients check each result against the tool's output schema.
func TestTaskOutputSchemaAdmitsTheRunningResult(t *testing.T) {
	t.Parallel()
	const tools = `
tools:
  fields: {result: {n: integer}, params: &ms {ms: integer}, steps: &nap [{sleep: "${{ params.ms }}ms"}], annotations: &reads {readOnlyHint: true}, respond: {n: 1}}
  list: {result: {type: array, items: {type: integer}}, params: *ms, steps: *nap, annotations: *reads, respond: [1]}
  defs:
    result:
      type: object
      additionalProperties: false
      required: [n]
      properties: {n: {$ref: "#/$defs/count"}, next: {$ref: "#"}}
      $defs: {count: {type: integer}}
    params: *ms
    steps: *nap
    annotations: *reads
    respond: {n: 1, next: {n: 2}}
`
	origin := startProxy(t, setup{Config: tools})
	p := startProxy(t, setup{Config: tools + `
upstreams: {up: {type: mcp, ` + at(origin.URL, modern) + `, expose: {tools: ["*"], prefix: up_}}}
rules: [{task: {wait: 2s}}]
`})
	p.connect(t, modern).awaitTool("up_defs")
	names := []string{"fields", "list", "defs", "up_fields", "up_list", "up_defs"}
	var sessions []sdkSession
	for _, name := range names {
		ops := []sdkOp{{Op: "listTools"}, sdkTool(name, `{"ms":20000}`), sdkTool(name, `{"ms":0}`)}
		sessions = append(sessions, sdkSession{URL: p.URL, SDK: "v1", Ops: ops}, sdkSession{URL: p.URL, Era: "legacy", Ops: ops}, sdkSession{URL: p.URL, Era: "modern", Ops: ops})
	}
	for i, report := range runSDK(t, sessions...) {
		name := names[i/3]
		t.Run(name+"/"+sessions[i].SDK+sessions[i].Era, func(t *testing.T) {
			wantText(t, string(report.Outcomes[0].Result), `"task_id"`, `"$ref"`)
			report.Outcomes[1].wantRunning(t)
			ended := report.Outcomes[2].wantResult(t, `{}`)
			if !strings.HasSuffix(name, "list") {
				ended.wantResult(t, `{"structuredContent":{"n":1}}`)
			}
			wantNoText(t, string(ended.Result), `"isError":true`, "task_id")
		})
	}
}
