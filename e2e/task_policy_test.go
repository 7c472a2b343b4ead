package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestTaskBelongsToItsCaller(t *testing.T) {
	t.Parallel()
	config := twoKeys + taskTools + "rules: [{match: {name: job}, allow: 'len(caller.scopes) > 0'}]\n"
	p := startProxy(t, setup{Config: config})
	owner, other := p.as(t, modern, readerKey).takingTasks(), p.as(t, modern, adminKey).takingTasks()
	task := owner.beginTask("job", jobID("a"))
	arguments := fmt.Sprintf(`{"task_id":%q}`, task.id)
	taskHandle{other, task.id}.wantRefused(-32602, "Unknown task")
	other.tool("get_task", arguments).wantToolError(t, "Unknown task")
	other.tool("cancel_task", arguments).wantToolError(t, "Unknown task")

	p.expectLog(t, "reloaded", func() {
		p.replace(t, configName, strings.Replace(config, "len(caller.scopes) > 0", "len(caller.scopes) > 1", 1))
	})
	task.wantRefused(403)
	owner.tool("get_task", arguments).wantError(t, 403)
	owner.tool("cancel_task", arguments).wantError(t, 403)

	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config) })
	owner.finish("a")
	task.awaitText("finished")
}

func TestTaskUnderRules(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: `
x-note: &note {state: {incr: "${{ route.name }}", shared: true}}
methods:
  t/get: {steps: [{state: {get: "${{ params.k }}", shared: true}, as: v}], respond: {v: "${{ v }}"}}
  export/both: {as_tool: both, task: true, respond: {n: 1}}
prompts:
  export_prompt: {respond: hi}
tools:
  export_all: {respond: all}
  export_cached: {cache: 1m, steps: [{sleep: 1ms}], respond: cached}
  export_off: {task: false, respond: "off"}
  export_guarded: {steps: [{state: {wait: never}}], respond: never}
  export_audited: {respond: audited}
  export_rare: {rate_limit: {requests: 1, per: 1h}, respond: rare}
  export_barred: {respond: barred}
  unrelated: {respond: hi}
  stepped: {steps: [{task: {required: true}}], respond: stepped}
  outer: {steps: [{call: {tool: export_all}, as: a}, {call: {tool: stepped}, as: b}], respond: "${{ a }} ${{ b }}"}
rules:
  - {match: {name: "export*"}, task: {wait: 100ms}}
  - {match: {name: export_guarded}, confirm: "Sure?", before: [*note]}
  - {match: {name: export_audited}, after: [*note, {respond: rewritten}]}
  - {match: {name: export_barred}, before: [{fail: Not now}]}
  - {match: {kind: tool}, except: {name: ["export*", both, outer, stepped]}, before: [{fail: A rule has reached a helper}]}
`})
	c := p.connect(t, modern).takingTasks()
	task := c.beginTask("export_all", `{}`)
	task.awaitText("all")
	c.tool("get_task", fmt.Sprintf(`{"task_id":%q}`, task.id)).wantSaid(t, "all")
	c.tool("export_cached", `{}`).wantSaid(t, "cached")
	c.tool("export_off", `{}`).wantSaid(t, "off")
	c.call("prompts/get", `{"name":"export_prompt"}`).wantResult(t, `{"messages":[{}]}`)
	c.call("export/both", `{}`).wantResult(t, `{"n":1}`)
	c.beginTask("both", `{}`).await(`{"result":{"structuredContent":{"n":1}}}`)
	p.connect(t, modern).tool("outer", `{}`).wantSaid(t, "all stepped")
	c.tool("outer", `{}`).wantSaid(t, "all stepped")

	c.beginTask("export_rare", `{}`).awaitText("rare")
	c.tool("export_rare", `{}`).wantError(t, 429)
	c.tool("export_barred", `{}`).wantToolError(t, "Not now")
	c.beginTask("export_audited", `{}`).awaitText("rewritten")
	c.wantKey("export_audited", "1")
	c.taskIn(c.converse("export_guarded", `{"action":"accept","content":{}}`)).send("tasks/cancel", "").wantResult(t, `{}`)
	c.wantKey("export_guarded", "1")
	c.converse("export_guarded", `{"action":"decline"}`).wantToolError(t)
}

func TestTaskUnderMock(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Args: []string{"--mock"}, Config: `
upstreams: {api: {type: http, url: "` + untouched(t) + `"}}
tools:
  key: {task: true, http: {upstream: api, path: /}, mock: {respond: mocked}}
  step: {steps: [{task: true}, {http: {upstream: api, path: /}}], mock: {respond: mocked}}
  own: {http: {upstream: api, path: /}, mock: {steps: [{task: true}], respond: mocked}}
  made_up: {task: true, result: {n: integer}, http: {upstream: api, path: /}}
`}).connect(t, modern).takingTasks()
	for _, tool := range []string{"key", "step", "own"} {
		c.beginTask(tool, `{}`).awaitText("mocked")
	}
	wantText(t, string(c.beginTask("made_up", `{}`).await(`{"status":"completed"}`).Result), `"structuredContent":{"n":`)
}

func TestTaskKeepsSecrets(t *testing.T) {
	t.Parallel()
	const secret, header = "s3cret-of-the-upstream", "a-header-of-the-caller"
	api := serveREST(t, map[string]http.HandlerFunc{"/": func(w http.ResponseWriter, r *http.Request) {
		sendJSON(w, http.StatusOK, fmt.Sprintf(`{"heard":%q}`, r.Header.Get("Authorization")))
	}})
	s, stateHome := oneMachine(t, twoKeys+`
secrets: {key: {env: KEY}}
upstreams: {api: {type: http, url: "`+api+`", auth: {bearer: "${{ secrets.key }}"}}}
`+taskTools+`
  leaks:
    task: {wait: 1s}
    params: {id: string}
    steps:
      - {http: {upstream: api, path: /}, as: got}
      - notify: {method: notifications/progress, params: {progress: 1, message: "${{ got.body.heard }}"}}
      - *wait
      - ask: {sure: {method: elicitation/create, params: {message: "${{ got.body.heard }}", requestedSchema: {type: object, properties: {}}}}}
    respond: ${{ got.body.heard }}
  fails: {task: true, steps: [{http: {upstream: api, path: /}}, {fail: "${{ response.body.heard }}"}]}
  cut:
    task: true
    steps:
      - http: {upstream: api, path: /}
      - notify: {method: notifications/progress, params: {progress: 1, message: "`+strings.Repeat("x", 975)+`${{ response.body.heard }}"}}
      - sleep: 10m
    respond: done
`)
	s.Env = append(s.Env, "KEY="+secret)
	p := startProxy(t, s)
	c := p.as(t, modern, readerKey).takingTasks()
	c.Header.Set("X-Private", header)
	wantNoneStored := func() {
		t.Helper()
		files, err := filepath.Glob(storeFiles(t, stateHome)[0] + "*")
		must(t, err)
		for _, file := range files {
			for _, private := range []string{secret[:10], readerKey, header} {
				wantEqual(t, "whether "+file+" has "+private, strings.Contains(readFile(t, file), private), false)
			}
		}
	}

	task := c.beginTask("leaks", jobID("a"))
	task.await(`{"statusMessage":"Bearer ***"}`)
	c.beginTask("cut", `{}`).await(`{"statusMessage":"` + strings.Repeat("x", 975) + `Bearer ***"}`)
	c.finish("a")
	task.await(`{"inputRequests":{"sure.1":{"params":{"message":"Bearer ***"}}}}`)
	task.answer(`{"sure.1":{"action":"accept","content":{}}}`)
	task.awaitText("Bearer ***")
	c.beginTask("fails", `{}`).awaitText("Bearer ***")

	c.Capabilities = canAnswerAll
	running := c.call("tools/call", `{"_meta":{"progressToken":1},"name":"leaks","arguments":{"id":"b"}}`)
	running.wantNotifications(t, `{"params":{"message":"Bearer ***"}}`).wantRunning(t)
	wantNoText(t, string(running.Result)+p.log.String(), secret)
	wantNoneStored()
}

func TestATaskThatWaitsInAfterOutlivesARestart(t *testing.T) {
	t.Parallel()
	needUnix(t)
	s := setup{Dir: folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir()}, Config: `
methods:
  t/set: {steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}", shared: true}}], respond: {}}
  t/await: {steps: [{state: {wait: "${{ params.k }}", shared: true}}], respond: {}}
tools: {export: {task: true, respond: exported}}
rules:
  - match: {name: export}
    after:
      - state: {set: waiting, value: true, shared: true}
      - {state: {wait: done/audit, shared: true}, as: audit}
      - respond: "${{ result }} and ${{ audit }}"
`}
	first := startProxy(t, s)
	task := first.polling(t).beginTask("export", "{}")
	task.c.awaitKey("waiting")
	first.terminate()
	first.wait()
	wantNoText(t, first.log.String(), "tasks were still waiting")

	task.c = startProxy(t, s).polling(t)
	task.c.finish("audit")
	task.awaitText("exported and finished")
}
