package e2e

import (
	"fmt"
	"strings"
	"testing"

	"mcpproxy/internal/store/redistest"
)

// eachStore runs a parallel subtest with the setup on each kind of store.
func eachStore(t *testing.T, config string, test func(*testing.T, setup)) {
	for name, with := range map[string]func(*testing.T) setup{
		"memory": func(*testing.T) setup { return setup{Config: "store: memory\n" + config} },
		"file":   func(*testing.T) setup { return setup{Config: config} },
		"redis":  func(t *testing.T) setup { return onRedis(setup{Config: config}, "redis://"+redistest.Start(t).Addr) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, with(t))
		})
	}
}

func TestTaskCountsAreLimited(t *testing.T) {
	t.Parallel()
	eachStore(t, "server: {limits: {tasks: 8}}"+twoKeys+taskTools+`
  quick: {task: true, respond: done}
  undoes:
    steps: [{let: {order: 17}}, {task: true}]
    respond: started
    on_error: [{respond: "undid ${{ order }} after ${{ error.code }}"}]
`, func(t *testing.T, s setup) {
		p := startProxy(t, s)
		first, second := p.as(t, modern, readerKey), p.as(t, modern, adminKey).takingTasks()
		for range 4 { // a task whose id nobody has is not kept
			first.tool("quick", `{}`).wantSaid(t, "done")
		}
		first.takingTasks().beginTask("quick", `{}`).awaitText("done")
		running := first.beginTask("job", jobID("a"))
		for range 5 {
			first.beginTask("quick", `{}`)
		}
		first.tool("job", jobID("refused")).wantToolError(t, "its share", "server.limits.tasks")
		first.tool("undoes", `{}`).wantSaid(t, "undid 17 after 503")
		second.beginTask("job", jobID("b"))
		second.tool("job", jobID("refused")).wantToolError(t, "server.limits.tasks")
		first.wantKey("started/refused", "null")
		first.finish("a")
		running.awaitText("finished")
	})
}

func TestTaskSizesAreLimited(t *testing.T) {
	t.Parallel()
	eachStore(t, "server: {limits: {task_bytes: 4KiB}}"+taskTools+`
  gives: {task: true, params: {n: integer}, respond: "${{ join(map(1..params.n, 'x'), '') }}"}
  keeps: {task: true, steps: [{let: {all: "${{ map(1..5000, 'x') }}"}}, {state: {incr: n}}], respond: "${{ len(all) }}"}
`, func(t *testing.T, s setup) {
		c := startProxy(t, s).connect(t, modern).takingTasks()
		c.tool("job", jobID(strings.Repeat("x", 5000))).wantToolError(t, "task_bytes")
		wantText(t, string(c.beginTask("gives", `{"n":5000}`).await(`{"status":"failed"}`).Result), "was carried out", "task_bytes")
		wantText(t, string(c.beginTask("keeps", `{}`).await(`{"status":"failed"}`).Result), "task_bytes")

		task := c.beginTask("asks", `{}`)
		task.await(`{"status":"input_required"}`)
		tooLarge := fmt.Sprintf(`,"inputResponses":{"amount.1":{"action":"accept","content":{"n":2,"more":%q}}}`, strings.Repeat("x", 5000))
		task.send("tasks/update", tooLarge).wantError(t, -32603, "task_bytes")
		task.answer(`{"amount.1":` + acceptTwo + `}`)
		task.awaitText("got 2")

		// All tasks may take 64 times task_bytes.
		for kept := 0; ; kept++ {
			r := c.tool("job", jobID(strings.Repeat("x", 200)))
			if !r.holdsTask() || kept > 400 {
				r.wantToolError(t, "no more room for tasks", "task_bytes")
				return
			}
		}
	})
}

func TestTaskCanBeCancelledWhenThereIsNoRoom(t *testing.T) {
	t.Parallel()
	eachStore(t, "server: {limits: {task_bytes: 4KiB}}"+taskTools, func(t *testing.T, s setup) {
		p := startProxy(t, s)
		c := p.connect(t, modern).takingTasks()
		task := c.beginTask("asks", `{}`)
		task.await(`{"status":"input_required"}`)
		for c.tool("job", jobID(strings.Repeat("x", 1000))).holdsTask() {
		}
		// This leaves not one byte, as when others have written past the ceiling of a caller who is over its share.
		lowered := strings.Replace(readFile(t, p.path(configName)), "4KiB", "3KiB", 1)
		p.expectLog(t, "reloaded", func() { p.replace(t, configName, lowered) })
		task.send("tasks/cancel", "")
		task.await(`{"status":"cancelled"}`)
	})
}

func TestTaskTTL(t *testing.T) {
	t.Parallel()
	eachStore(t, "server: {limits: {tasks: 2}}"+taskTools+"  brief: {<<: *job, task: {ttl: 1s}}\n", func(t *testing.T, s setup) {
		c := startProxy(t, s).connect(t, modern).takingTasks()
		c.finish("ended")
		ended, running := c.beginTask("brief", jobID("ended")), c.beginTask("brief", jobID("running"))
		ended.awaitText("finished")
		c.awaitKey("cancelled/running")
		ended.wantRefused(-32602, "expired")
		running.wantRefused(-32602, "expired")
		for range 2 {
			waitUntil(t, "room for a task", func() bool { return c.tool("job", jobID("next")).holdsTask() })
		}
	})
}

func TestTaskOutlastsAReload(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: taskTools + "  same: {task: true, steps: [{ask: {amount: *form}}], respond: same}\n"})
	c := p.connect(t, modern).takingTasks()
	waiting, asking, same := c.beginTask("job", jobID("a")), c.beginTask("asks", `{}`), c.beginTask("same", `{}`)
	call := p.connect(t, legacy).start("tools/call", toolParams("held", jobID("b")))
	c.awaitKey("started/a")
	c.awaitKey("started/b")
	asking.await(`{"status":"input_required"}`)
	same.await(`{"status":"input_required"}`)

	changed := strings.NewReplacer("${{ done }}", "changed", "got ${{", "changed ${{").Replace(readFile(t, p.path(configName)))
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, changed) })
	c.finish("a")
	c.finish("b")
	waiting.awaitText("finished")
	call.reply(t).wantSaid(t, "finished")
	c.beginTask("job", jobID("a")).awaitText("changed")
	same.answer(`{"amount.1":` + acceptTwo + `}`)
	same.awaitText("same")
	asking.answer(`{"amount.1":` + acceptTwo + `}`)
	wantText(t, string(asking.await(`{"status":"failed"}`).Result), "the steps of asks have changed")
}

func TestTaskGivesItsIDAtAShutdown(t *testing.T) {
	t.Parallel()
	needUnix(t)
	eachEra(t, func(t *testing.T, e era) {
		s, _ := oneMachine(t, taskTools)
		p := startProxy(t, s)
		c := p.connect(t, e)
		call := c.start("tools/call", toolParams("held", jobID("a")))
		c.awaitKey("started/a")
		p.terminate()
		task := call.reply(t).wantRunning(t)
		wantEqual(t, "the exit status", p.wait(), 0)

		c = startProxy(t, s).connect(t, e)
		c.finish("a")
		c.awaitResult(task).wantSaid(t, "finished")
		c.wantKey("started/a", "1")
		c.wantKey("cancelled/a", "null")
	})
}

func TestTaskInMemoryIsCancelledAtAShutdown(t *testing.T) {
	t.Parallel()
	needUnix(t)
	service := startHeldService(t)
	p := startProxy(t, setup{Config: `
store: memory
upstreams: {api: {type: http, url: "` + service.url + `"}}
tools:
  job: {task: true, steps: [{http: {upstream: api, path: /}}, {sleep: 10m}], on_cancel: [{http: {upstream: api, path: /}}]}
`})
	p.connect(t, modern).takingTasks().beginTask("job", `{}`)
	service.await(t, 1)
	p.terminate()
	wantEqual(t, "the exit status", p.wait(), 0)
	wantEqual(t, "the requests", service.requests.Load(), 2)
}
