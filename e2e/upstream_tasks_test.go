package e2e

import (
	"fmt"
	"testing"
)

// behindAProxy starts a server with tasks, and gives a client of that and a proxy that exposes it.
func behindAProxy(t *testing.T, more string) (origin *client, front *proxy) {
	back := startProxy(t, setup{Config: taskTools + `
  only: {task: {required: true, poll: 20ms}, steps: [{ask: {amount: *form}}], respond: "got ${{ amount.content.n }}"}
  broken: {task: {required: true, poll: 20ms}, fail: {code: -32603, message: It broke.}}
  slow: {<<: *job, task: {required: true, poll: 20ms}}
`})
	front = startProxy(t, setup{Config: exposingMCP(at(back.URL, modern)) + more})
	front.connect(t, modern).awaitTool("asks")
	return back.connect(t, modern), front
}

func TestUpstreamsTaskIsHandedToTheClient(t *testing.T) {
	t.Parallel()
	origin, front := behindAProxy(t, "rules: [{match: {name: only}, allow: 'false'}]\n")
	c := front.connect(t, modern)
	c.tool("slow", jobID("a")).wantError(t, -32021)

	task := c.takingTasks().beginTask("slow", jobID("a"))
	task.await(`{"status":"working","statusMessage":"Waiting"}`)
	origin.finish("a")
	task.awaitText("finished")
	origin.wantKey("started/a", "1")

	task = c.beginTask("slow", jobID("b"))
	task.await(`{"statusMessage":"Waiting"}`)
	task.send("tasks/cancel", "").wantResult(t, `{}`)
	origin.call("t/await", `{"k":"cancelled/b"}`).wantResult(t, `{}`)

	task = c.beginTask("asks", "{}")
	task.await(`{"status":"input_required"}`)
	task.send("tasks/cancel", "").wantResult(t, `{}`)
	origin.call("t/await", `{"k":"cancelled/asks"}`).wantResult(t, `{}`)

	if c.tool("only", "{}").holdsTask() {
		t.Error("a tool that allow refuses gave a task")
	}
}

func TestUpstreamsTaskIsFollowedWithinTheCall(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, near era) {
		origin, front := behindAProxy(t, `tools:
  only: {mcp: {upstream: up}}
  broken: {mcp: {upstream: up}}
  slow: {mcp: {upstream: up}}
`)
		c := front.dial(t, near)
		c.Capabilities = canAnswerAll
		if near == legacy {
			c.initialize()
		}
		c.converse("only", `{"action":"accept","content":{"n":3}}`).wantSaid(t, "got 3")
		c.tool("broken", "{}").wantError(t, -32603, "It broke.")

		call := c.start("tools/call", fmt.Sprintf(`{"_meta":{"progressToken":1},"name":"slow","arguments":%s}`, jobID("a")))
		wantJSON(t, call.next(t).Params, `{"message":"Waiting"}`)
		c.cancel(call)
		origin.call("t/await", `{"k":"cancelled/a"}`).wantResult(t, `{}`)
	})
}

func TestLegacyToolThatRequiresATask(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, near era) {
		_, c := wire{era: near}.answering(t, setup{Config: exposingMCP(child(published(t, "server-everything", "stdio")...)) + `tools:
  research: {mcp: {upstream: up, tool: simulate-research-query, fixed: {topic: python, ambiguous: true}}}
`})
		c.awaitTool("echo")
		got := c.converse("research", `{"action":"accept","content":{"interpretation":"snake"}}`)
		wantText(t, string(got.Result), "Research Report: python", "snake")
	})
}

func TestUpstreamsTaskOutlivesARestart(t *testing.T) {
	t.Parallel()
	needUnix(t)
	back := startProxy(t, setup{Config: taskTools})
	origin := back.connect(t, modern)
	s := setup{
		Config: exposingMCP(at(back.URL, modern)) + "tools: {own: {task: true, respond: done}}\n",
		Dir:    folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir()},
	}
	front := startProxy(t, s)
	c := front.polling(t)
	c.awaitTool("held")
	task := c.beginTask("held", jobID("a"))
	task.await(`{"statusMessage":"Waiting"}`)
	front.terminate()
	front.wait()

	task.c = startProxy(t, s).polling(t)
	origin.finish("a")
	task.awaitText("finished")
	origin.wantKey("started/a", "1")
}
