package e2e

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

const observedTasks = `
tools:
  export:
    task: {wait: 10ms}
    result: {rows: integer}
    steps:
      - notify: {method: notifications/progress, params: {progress: 1, message: Reading}}
      - {state: {wait: "done/${{ params.id }}", shared: true}, as: rows}
    respond: {rows: "${{ rows }}"}
  refuse: {task: true, fail: {code: 409, message: Taken}}
  greet:
    task: true
    steps:
      - notify: {method: notifications/progress, params: {progress: 1, message: Asking}}
      - ask: {sure: {method: elicitation/create, params: {message: "Sure?", requestedSchema: {type: object, properties: {}}}}}
    respond: Hello.
triggers:
  done:
    webhook: {bearer: token-of-the-sender-0123}
    steps: [{state: {set: "done/${{ params.id }}", value: 42, shared: true}}]
`

// startExport gives the id of a task that waits for finishExport.
func startExport(t *testing.T, c *client, job string) string {
	t.Helper()
	got := c.tool("export", `{"id":"`+job+`"}`).wantResult(t, `{"structuredContent":{"status":"working"}}`)
	return regexp.MustCompile(`"task_id":"(\w+)"`).FindStringSubmatch(string(got.Result))[1]
}

// finishExport sends the webhook, in the trace headerTrace, and waits for the task's result.
func finishExport(t *testing.T, p *proxy, c *client, job, id string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.TrimSuffix(p.URL, "/mcp")+"/hooks/done", strings.NewReader(`{"id":"`+job+`"}`))
	must(t, err)
	req.Header = http.Header{"Authorization": {"Bearer token-of-the-sender-0123"}, "Content-Type": {"application/json"}, "Traceparent": {parentIn(headerTrace)}}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	must(t, resp.Body.Close())
	waitUntil(t, "the task's result", func() bool {
		return strings.Contains(string(c.tool("get_task", `{"task_id":"`+id+`"}`).Result), `"rows":42`)
	})
}

func TestMetricsOfTasksAndTriggers(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: observedTasks, Args: []string{"--admin", "127.0.0.1:0"}})
	c := p.connect(t, modern)
	first, second := startExport(t, c, "1"), startExport(t, c, "2")
	p.wantMetrics(t, "tasks_running 2", "calls_in_flight 0")
	finishExport(t, p, c, "1", first)
	c.tool("cancel_task", `{"task_id":"`+second+`"}`)
	c.tool("refuse", `{}`).wantToolError(t, "Taken")
	waitUntil(t, "the runs to end", func() bool { return strings.Contains(p.scrape(t), "mcpproxy_tasks_running 0") })
	p.wantMetrics(t, `calls_total{kind="tool",route="export"} 2`, `calls_total{kind="trigger",route="done"} 1`,
		`tasks_ended_total{outcome="completed",route="export"} 1`, `tasks_ended_total{outcome="cancelled",route="export"} 1`,
		`tasks_ended_total{outcome="tool_error",route="refuse"} 1`, `task_run_duration_seconds_bucket{route="export",le="3600"} 2`)
	wantNoText(t, p.scrape(t), `code="499"`)
}

func TestTracesOfTasksAndTriggers(t *testing.T) {
	t.Parallel()
	needUnix(t)
	spans := startCollector(t)
	s := setup{
		Config: observedTasks + "  tick: {every: 1s, steps: [{state: {incr: ticks}}]}\ntracing: {otlp: \"" + spans.url + "\"}\n",
		Dir:    folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir()},
	}
	p := startProxy(t, s)
	id := startExport(t, p.connect(t, modern), "1") // in no trace of the client's
	p.terminate()
	p.wait()
	call := spans.await(t, "tools/call export")
	wantEqual(t, "the call's task", call.Attributes["mcpproxy.task.id"], id)
	wantRun := func(status string) {
		t.Helper()
		wantJSON(t, toJSON(spans.await(t, "task export")), `{"Trace":"`+call.Trace+`","Parent":"`+call.ID+`","Failed":false,
			"Attributes":{"mcpproxy.task.id":"`+id+`","mcpproxy.task.status":"`+status+`"}}`)
	}
	wantRun("working")
	spans.mu.Lock()
	spans.spans = nil
	spans.mu.Unlock()

	p = startProxy(t, s)
	finishExport(t, p, p.connect(t, modern), "1", id)
	wantRun("completed")
	wantJSON(t, toJSON(spans.await(t, "trigger done")), `{"Trace":"`+headerTrace+`","Failed":false,"Attributes":{"enduser.id":"trigger:done"}}`)
	wantJSON(t, toJSON(spans.await(t, "trigger tick")), `{"Parent":"","Failed":false}`)
}

func TestATaskIsRecordedAsAnOrdinaryTool(t *testing.T) {
	t.Parallel()
	needUnix(t)
	out := filepath.Join(t.TempDir(), "out.yaml")
	p := startProxy(t, setup{Config: observedTasks, Args: []string{"--record", out, "--admin", "127.0.0.1:0"}})
	c := p.connect(t, modern)
	finished, cancelled, left := startExport(t, c, "1"), startExport(t, c, "cancelled"), startExport(t, c, "unfinished")
	finishExport(t, p, c, "1", finished)
	c.tool("cancel_task", `{"task_id":"`+cancelled+`"}`)
	c.tool("get_task", `{"task_id":"unknown"}`)

	// A try puts a task's question, and takes its answer.
	admin := regexp.MustCompile(`http://[^"]+`).FindString(p.waitLog(t, "admin", 1))
	post := func(path, body string) io.Reader {
		resp, err := http.Post(admin+path, "application/json", strings.NewReader(body))
		must(t, err)
		t.Cleanup(func() { _ = resp.Body.Close() })
		return resp.Body
	}
	for lines := bufio.NewScanner(post("/api/try", `{"name":"greet"}`)); lines.Scan(); {
		if question := regexp.MustCompile(`"question":{"id":"(\w+)"`).FindStringSubmatch(lines.Text()); question != nil {
			post("/api/answers/"+question[1], `{"action":"accept","content":{}}`)
		}
	}
	wantNoText(t, p.scrape(t), `outcome="input_required"`, `outcome="failed"`)
	c.tool("refuse", `{}`)
	p.terminate()
	p.wait()

	text := readFile(t, out)
	wantNoText(t, text, finished, cancelled, left, "_task", "task_id", "running", "cancelled", "unfinished", "times")
	wantEqual(t, "the number of recorded calls", strings.Count(text, " result:"), 3)
	replay := startProxy(t, setup{Config: text}).connect(t, modern)
	replay.tool("export", `{"id":"1"}`).wantResult(t, `{"structuredContent":{"rows":42}}`)
	replay.tool("refuse", `{}`).wantToolError(t, "Taken")
	replay.call("tools/call", `{"_meta":{"progressToken":1},"name":"greet"}`).wantResult(t, `{"content":[{"text":"Hello."}]}`).wantNotifications(t, `{}`)
	wantText(t, string(replay.call("tools/list", "").Result), `"rows":{"type":"integer"}`)
}

func TestARecordedTaskMasksWhatItExchangedBeforeItWaited(t *testing.T) {
	t.Parallel()
	needUnix(t)
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "visit=planted-cookie")
		_, _ = io.WriteString(w, "Your visit is planted-cookie")
	}))
	t.Cleanup(shop.Close)
	out := filepath.Join(t.TempDir(), "out.yaml")
	p := startProxy(t, setup{Args: []string{"--record", out}, Config: `
upstreams: {shop: {type: http, url: "` + shop.URL + `"}}
tools: {visit: {task: true, steps: [{http: {upstream: shop, path: /}, as: page}, {sleep: 1s}], respond: "${{ page.body }}"}}
`})
	p.connect(t, modern).tool("visit", `{}`)
	p.terminate()
	p.wait()
	wantText(t, readFile(t, out), "Your visit is ***")
}

func TestListShowsTasks(t *testing.T) {
	t.Parallel()
	s := setup{Config: observedTasks}
	wantText(t, runCLI(t, s, "list").wantExit(t, 0).Stdout, "TASK\n", "ttl 24h, poll 1s, wait 10ms\n", "get_task", "built in")
	wantText(t, runCLI(t, s, "list", "--format", "json").wantExit(t, 0).Stdout, `"wait": "10ms"`)
}

// undoneJobs gives a config whose tasks send a DELETE when they are cancelled, and the count of all requests.
func undoneJobs(t *testing.T) (setup, *atomic.Int32) {
	var requests atomic.Int32
	jobs := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(jobs.Close)
	return setup{Config: `
upstreams: {jobs: {type: http, url: "` + jobs.URL + `"}}
tools:
  short:
    task: {wait: 1ms}
    steps: [{notify: {method: notifications/progress, params: {progress: 1, total: 2}}}, {sleep: 50ms}]
    respond: Done.
  long:
    task: true
    steps:
      - http: {upstream: jobs, path: /jobs, json: {}}
      - notify: {method: notifications/progress, params: {progress: 1, message: Waiting}}
      - sleep: 30m
    on_cancel: &undo [{sleep: 200ms}, {http: {upstream: jobs, method: DELETE, path: /jobs/1}}]
  asking:
    task: true
    steps:
      - http: {upstream: jobs, path: /jobs, json: {}}
      - ask: {sure: {method: elicitation/create, params: {message: Waiting, requestedSchema: {type: object, properties: {}}}}}
    respond: Done.
    on_cancel: *undo
`}, &requests
}

func TestCallFollowsATask(t *testing.T) {
	t.Parallel()
	s, requests := undoneJobs(t)
	got := runCLI(t, s, "call", "short").wantExit(t, 0)
	wantText(t, got.Stdout, "Done.")
	if !regexp.MustCompile(`^\[\d+s\] 1 of 2\n$`).MatchString(got.Stderr) {
		t.Errorf("standard error has %q", got.Stderr)
	}
	got = runCLI(t, s, "call", "--dry-run", "long").wantExit(t, 0)
	wantText(t, got.Stdout, "POST http://127.0.0.1:")
	wantNoText(t, got.Stdout, "DELETE")
	wantEqual(t, "a dry run's standard error", got.Stderr, "")
	wantEqual(t, "the requests", requests.Load(), 0)
}

func TestInterruptingCallWaitsForOnCancel(t *testing.T) {
	t.Parallel()
	needUnix(t)
	for _, tool := range []string{"long", "asking"} {
		s, requests := undoneJobs(t)
		cmd := s.command(testContext(t), t, "call", tool)
		_, err := cmd.StdinPipe() // which stays open, so that a question waits
		must(t, err)
		var stderr processLog
		cmd.Stderr = &stderr
		must(t, cmd.Start())
		waitUntil(t, "the task to wait", func() bool { return strings.Contains(stderr.String(), "Waiting") })
		must(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait() // the status is read from ProcessState
		wantEqual(t, tool+": the exit status", cmd.ProcessState.ExitCode(), 1)
		wantEqual(t, tool+": the requests", requests.Load(), 2)
		wantText(t, stderr.String(), "cancelling", "error 499")
	}
}
