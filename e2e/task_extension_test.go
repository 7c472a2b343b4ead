package e2e

import (
	"encoding/json"
	"testing"
)

func TestTaskExtension(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, setup) (first, second *client){
		"memory over stdio": func(t *testing.T, s setup) (*client, *client) {
			_, c := startStdio(t, setup{Config: "store: memory" + s.Config}, modern)
			return c, c
		},
		"two processes on a file": func(t *testing.T, s setup) (*client, *client) {
			s, _ = oneMachine(t, s.Config)
			return startProxy(t, s).connect(t, modern), startProxy(t, s).connect(t, modern)
		},
		"two replicas on redis": func(t *testing.T, s setup) (*client, *client) {
			f := startFleet(t, s)
			return f.a.connect(t, modern), f.b.connect(t, modern)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker, c := start(t, setup{Config: taskTools + `
  pair:
    task: true
    steps: [{ask: {amount: *form, where: {method: roots/list}}}, {ask: {more: *form}}]
    respond: ${{ amount.content.n + more.content.n }} at ${{ where.roots[0].uri }}
`})
			worker.takingTasks()
			c.takingTasks()
			begin := func(name, id string) taskHandle { return taskHandle{c, worker.beginTask(name, id).id} }

			task := begin("job", jobID("a"))
			task.await(`{"status":"working","statusMessage":"Waiting","ttlMs":86400000,"pollIntervalMs":1000}`)
			c.finish("a")
			task.awaitText("finished")
			task.send("tasks/cancel", "").wantResult(t, `{}`)
			task.answer(`{}`)
			task.awaitText("finished")
			c.tool("get_task", `{"task_id":"`+task.id+`"}`).wantSaid(t, "finished")

			task = begin("job", jobID("b"))
			c.awaitKey("started/b")
			task.send("tasks/cancel", "").wantResult(t, `{"resultType":"complete"}`)
			task.await(`{"status":"cancelled"}`)
			c.wantKey("cancelled/b", "1")

			task = begin("asks", `{}`)
			task.await(`{"status":"input_required"}`)
			task.send("tasks/cancel", "").wantResult(t, `{}`)
			task.await(`{"status":"cancelled"}`)
			c.wantKey("cancelled/asks", "1")

			checkTaskAnswers(t, begin("pair", `{}`))
			taskHandle{c, "nothing"}.wantRefused(-32602, "Unknown task")
		})
	}
}

// checkTaskAnswers gives the tool pair partial, invalid and stale answers, and then sound ones.
func checkTaskAnswers(t *testing.T, task taskHandle) {
	task.await(`{"status":"input_required","inputRequests":{"amount.1":{"method":"elicitation/create"},"where.1":{"method":"roots/list"}}}`)
	task.send("tasks/update", "").wantError(t, -32602, "inputResponses")
	task.answer(`{"where.1":` + oneRoot + `,"never.1":{},"amount":` + acceptTwo + `}`)
	wantNoText(t, string(task.await(`{"status":"input_required","inputRequests":{"amount.1":{}}}`).Result), "where.1")

	task.answer(`{"amount.1":{"action":"accept","content":{"n":9}}}`)
	wantText(t, string(task.await(`{"inputRequests":{"amount.2":{},"where.2":{}}}`).Result), `"statusMessage":"`, "at most 5")
	task.answer(`{"amount.1":` + acceptTwo + `,"where.1":` + oneRoot + `}`)
	task.await(`{"inputRequests":{"amount.2":{},"where.2":{}}}`)
	task.answer(`{"amount.2":7,"where.2":null}`)
	task.await(`{"inputRequests":{"amount.3":{},"where.3":{}}}`)

	task.answer(`{"amount.3":` + acceptTwo + `,"where.3":` + oneRoot + `}`)
	wantNoText(t, string(task.await(`{"inputRequests":{"more.4":{}}}`).Result), "statusMessage")
	task.answer(`{"more.4":` + acceptTwo + `}`)
	task.awaitText("4 at file:///work")
}

func TestTaskStatuses(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: taskTools + `
  refuses: {task: true, steps: [{fail: Not today}]}
  broken: {task: true, params: {type: object}, respond: "${{ params.a + 1 }}"}
  slow: {task: true, timeout: 20ms, steps: [{state: {wait: never}}], respond: late}
  counts: {task: {poll: 5s, ttl: 1h}, steps: [{notify: {method: notifications/progress, params: {progress: 1, total: 4}}}, {sleep: 10m}], respond: done}
  reindex: {steps: [{ask: {amount: *form}}, {task: true}], respond: "got ${{ amount.content.n }}"}
`})
	c := p.connect(t, modern).takingTasks()
	for tool, want := range map[string]string{
		"refuses": `{"status":"completed","result":{"isError":true,"content":[{"text":"Not today"}]}}`,
		"broken":  `{"status":"failed","error":{"code":-32603}}`,
		"slow":    `{"status":"completed","result":{"isError":true}}`,
		"counts":  `{"status":"working","statusMessage":"1 of 4","pollIntervalMs":5000,"ttlMs":3600000}`,
	} {
		c.beginTask(tool, `{}`).await(want)
	}
	c.tool("job", `{"id":7}`).wantToolError(t, "id")
	c.taskIn(c.converse("reindex", acceptTwo)).awaitText("got 2")
}

func TestTaskMethodsNeedTheExtension(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: taskTools})
	c := p.connect(t, modern).takingTasks()
	c.call("server/discover", "").wantResult(t, `{"capabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`)
	id := c.beginTask("job", jobID("a")).id
	filter := `{"notifications":{"toolsListChanged":true,"taskIds":["` + id + `"]}}`
	listening := c.start("subscriptions/listen", filter)
	acknowledged := listening.next(t).Params
	wantJSON(t, acknowledged, `{"notifications":{"toolsListChanged":true}}`)
	wantNoText(t, string(acknowledged), "taskIds")
	listening.drop()

	plain := p.connect(t, modern)
	taskHandle{plain, id}.wantRefused(-32021, "io.modelcontextprotocol/tasks")
	plain.call("subscriptions/listen", filter).wantError(t, -32021)

	old := p.dial(t, legacy).takingTasks()
	wantNoText(t, string(old.initialize().Result), `tasks"`)
	taskHandle{old, id}.wantRefused(-32601)
	old.call("tools/call", `{"name":"job","arguments":{"id":"b"},"task":{"ttl":60000}}`).wantRunning(t)
}

func TestTaskPassesOnAnUpstreamsQuestion(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		p, c := wire{era: modern}.answering(t, askingFront(t, far, "rules: [{match: {name: order}, task: true}]\n"))
		c.awaitTool("order")
		c.converse("order", acceptTwo).wantResult(t, `{"structuredContent":{"ticket":1,"amount":{"n":2}}}`)

		old := p.dial(t, legacy)
		old.Capabilities = canAnswerAll
		old.initialize()
		old.converse("order", acceptTwo).wantResult(t, `{"structuredContent":{"ticket":2}}`)

		task := c.takingTasks().beginTask("order", `{}`)
		var asked pendingCall
		must(t, json.Unmarshal(task.await(`{"status":"input_required"}`).Result, &asked))
		task.answer(answerAll(asked, acceptTwo))
		task.await(`{"status":"completed","result":{"structuredContent":{"ticket":3}}}`)
		old.wantTrace("after=3 before=3")
	})
}
