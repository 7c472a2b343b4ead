package admin_test

import (
	"bufio"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/telemetry"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"

	"github.com/chromedp/chromedp"
)

const exports = `
upstreams: {shop: {type: http, url: "${{ env.SHOP }}"}}
tools:
  export:
    description: Export the orders of a month.
    task: {wait: 10ms}
    params: {month: string}
    steps:
      - http: {upstream: shop, path: /orders/17}
      - notify: {method: notifications/progress, params: {progress: 1, message: "Reading ${{ params.month }}"}}
      - {state: {wait: "done/${{ params.month }}", shared: true}, as: done}
    respond: Exported ${{ done }} orders.
    on_cancel: [{state: {incr: undone}}]
triggers:
  finished:
    webhook: {bearer: token-of-the-sender-0123}
    params: {month: string}
    steps: [{state: {set: "done/${{ params.month }}", value: 42, shared: true}}]
`

// await repeats a request until its reply has a text.
func (p *proxy) await(request, text string, header ...string) response {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if got := p.api(request, "", header...); strings.Contains(got.body, text) || time.Now().After(deadline) {
			return got.want(200, text)
		}
	}
}

// export starts a task as a client that lacks the extension, and gives its id.
func (p *proxy) export(month string) string {
	p.t.Helper()
	got := p.call("tools/call", `{"name":"export","arguments":{"month":"`+month+`"}}`).want(200, "task_id")
	return regexp.MustCompile(`"task_id":"(\w+)"`).FindStringSubmatch(got.body)[1]
}

func (p *proxy) finish(month string) {
	p.t.Helper()
	url := strings.TrimSuffix(p.mcp, "/mcp") + "/hooks/finished"
	got := p.send(http.MethodPost, url, `{"month":"`+month+`"}`, "Authorization", "Bearer token-of-the-sender-0123", "Content-Type", "application/json")
	if got.status >= 300 {
		p.t.Fatal(got.status, got.body)
	}
}

func TestJournalTellsARunFromItsCalls(t *testing.T) {
	p := start(t, exports)
	id := p.export("May")
	get := `{"name":"get_task","arguments":{"task_id":"` + id + `"}}`
	p.call("tools/call", get).want(200, "still running")
	p.api("GET /api/calls?outcome=working&task="+id, "").want(200, `"count":2`, `"route":"get_task"`, `"route":"export"`).without("background")
	p.api("GET /api/calls?outcome=ok", "").want(200, `"count":0`)

	p.finish("May")
	p.await("GET /api/calls?background=true", `"count":1`).
		want(200, `"route":"export"`, `"outcome":"ok"`, `"background":true,"task":"`+id, `"action":"http"`, `"action":"state"`, `"upstream":"shop"`)
	p.call("tools/call", get).want(200, "Exported 42")
	p.api("GET /api/calls?background=false&outcome=ok&task="+id, "").want(200, `"count":1`, `"route":"get_task"`)
	p.api("GET /api/calls?route=finished", "").want(200, `"kind":"trigger"`, `"caller":"trigger:finished"`, `"outcome":"ok"`, `"action":"state"`)
	p.api("GET /api/calls?background=maybe", "").want(400, "background: expected true or false")

	p.call("tools/call", `{"name":"export","arguments":{"month":"June"},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
		"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}`,
		"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "export").want(200, `"resultType":"task"`)
	p.api("GET /api/calls?limit=1", "").want(200, `"route":"export"`, `"outcome":"working"`, `"task":"`)
}

func TestTasksAreListedAndCancelled(t *testing.T) {
	p := start(t, exports+"admin: {token: "+adminToken+"}")
	operator := []string{"Authorization", "Bearer " + adminToken}
	may := p.export("May")
	p.await("GET /api/tasks", "Reading May", operator...)
	june := p.export("June")
	p.api("GET /api/tasks", "", operator...).want(200, `"count":2`, june, may, `"tool":"export","caller":"anonymous","status":"working"`, `"age_ms":`, `"here":true`)
	p.api("GET /api/tasks?limit=0", "", operator...).want(200, `{"count":2,"tasks":[]}`)
	for _, query := range []string{"limit=-1", "limit=10001", "tool=export", "7"} {
		p.api("GET /api/tasks?"+query, "", operator...).want(400, "limit=N")
	}
	p.api("GET /api/routes", "", operator...).want(200, `"task":{"required":false,"ttl":"24h","poll":"1s","wait":"10ms"}`, `"name":"get_task"`, `"helper":true`)

	p.api("GET /api/tasks", "").want(401)
	p.api("DELETE /api/tasks/"+may, "").want(401)
	p.api("DELETE /api/tasks/"+may, "", append(operator, "Origin", "http://elsewhere.example")...).want(403)
	p.api("DELETE /api/tasks/"+may[:5], "", operator...).want(404, "No such task")
	p.api("DELETE /api/tasks/"+may, "", operator...).want(200, `{"status":"cancelled"}`)
	p.await("GET /api/calls?background=true", `"code":499`, operator...)
	p.api("DELETE /api/tasks/"+may, "", operator...).want(404)
	p.api("GET /api/tasks", "", operator...).want(200, `"count":1`, june).without(may)
}

func TestAConfigWithNoTasksListsNone(t *testing.T) {
	start(t, "{}").api("GET /api/tasks", "").want(200, `{"count":0,"tasks":[]}`)
}

func TestATryFollowsATaskPastItsWait(t *testing.T) {
	p := start(t, exports)
	lines := bufio.NewScanner(p.open("POST", p.admin+"/api/try", `{"name":"export","params":{"month":"May"}}`).Body) //nolint:bodyclose // closed when the test ends
	p.await("GET /api/tasks", "Reading May")
	p.finish("May")
	for _, want := range []string{"Reading May", "Exported 42 orders."} {
		lines.Scan()
		response{t: t, body: lines.Text()}.want(0, want)
	}
}

func TestARunMasksWhatItExchangedBeforeItWaited(t *testing.T) {
	p := start(t, capturing+`
upstreams:
  shop: {type: http, url: "${{ env.SHOP }}", forward_headers: [X-Session]}
  desk:
    type: http
    url: ${{ env.SHOP }}
    headers: {X-Session: "${{ login }}"}
    auth: {login: {steps: [{http: {upstream: desk, path: /login}}, {respond: "${{ response.body.token }}"}]}}
tools:
  slow:
    task: true
    steps:
      - {http: {upstream: shop, path: /echo, headers: {X-Api-Key: planted-in-a-step}}, as: echo}
      - {http: {upstream: desk, path: /echo}}
      - sleep: 1s
    respond: done ${{ echo.body.seen }}
`)
	p.call("tools/call", `{"name":"slow"}`, "X-Session", "planted-by-the-caller").want(200, "done")
	run := p.await("GET /api/calls?background=true", `"count":1`).want(200, `"seen"`, `"seen"`).without("planted")
	p.api("GET /api/calls", "").want(200, `"count":2`, "done").without("planted")
	if !regexp.MustCompile(`"action":"sleep"[^}]*"took_ms":\d{4}`).MatchString(run.body) {
		t.Errorf("the sleep does not show as a second or more: %s", run.body)
	}
}

func TestConsoleShowsTasksAndTriggers(t *testing.T) {
	p := start(t, exports)
	b := openBrowser(t)
	b.do(chromedp.Navigate(p.admin))
	b.pick("tool", "get_task")
	b.see(".detail", "built in")
	b.pick("tool", "export")
	b.see(".facts", "Task", "ttl 24h, poll 1s, wait 10ms")
	b.enter("[name=month]", "May")
	b.click("#run")
	b.see("#events", "Reading May")
	b.shoot("task-route")

	other := p.export(strings.ReplaceAll(markup, `"`, `\"`))
	b.click(`a[href="#tasks"]`)
	b.see(".page", "2 running", "export", "anonymous", "working", "Reading May", markup, other)
	b.until(`/\d m?s$/.test(` + element(".age") + `.innerText)`)
	b.wantNoMarkup()
	b.shoot("tasks")
	b.eval("window.confirm = () => true")
	b.click(".cancel") // the newest
	b.see(".page", "1 running")
	p.call("tools/call", `{"name":"get_task","arguments":{"task_id":"`+other+`"}}`).want(200, "cancelled")

	p.finish("May")
	b.see(".page", "No task is running")
	b.click(`a[href="#routes"]`)
	b.see("#events", "Exported 42 orders.")

	b.pick("trigger", "finished")
	b.enter("[name=month]", "June")
	b.click("#run")
	b.see("#events", "result")
	b.click(`a[href="#calls"]`)
	b.see(".detail", "finished", "trigger:finished")
	b.see(".items", "task run", "task "+other[:6])
	b.click(".item:has(.dot.working)")
	b.see(".detail", "still running", other)
	b.click(".item:has(.dot.ok):has(.accent)")
	b.see(".detail", "task run", "as done", "→ shop")
	b.shoot("task-run")
	b.until(element("#trouble") + ".hidden")
}

// BenchmarkOpenRun gives what the journal and the metrics allocate for a task that waits after one step.
func BenchmarkOpenRun(b *testing.B) {
	table := start(b, exports).Table()
	defer table.Release()
	var tables routes.Current
	tables.Swap(table.Table, func() {})
	observers := []routes.Observer{telemetry.NewMetrics(), admin.NewJournal(&tables, new(mask.Masker))}
	route, req, step := table.Lookup(protocol.Tool, "export"), &routes.Request{Task: "id"}, &engine.StepInfo{Action: "http"}
	b.ReportAllocs()
	for b.Loop() {
		for _, observer := range observers {
			observer.Begin(b.Context(), route, route.Name, req)
		}
		req.Watcher.Stepped(step, time.Now(), engine.StepDone)
	}
}
