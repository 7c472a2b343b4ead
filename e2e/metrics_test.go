package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

const withAdmin = "\nadmin: {listen: \"127.0.0.1:0\"}\n"

// scrape gives the metrics as Prometheus would get them.
func (p *proxy) scrape(t *testing.T) string {
	t.Helper()
	var line struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &line))
	return get(t, line.URL+"/metrics").Body
}

// wantMetrics checks for whole lines, given without the common prefix.
func (p *proxy) wantMetrics(t *testing.T, lines ...string) {
	t.Helper()
	got := p.scrape(t)
	for _, line := range lines {
		if !strings.Contains(got, "\nmcpproxy_"+line+"\n") {
			name := line[:strings.IndexAny(line, "{ ")]
			_, near, _ := strings.Cut(got, "\nmcpproxy_"+name)
			t.Errorf("no metric %s; there is: %.600s", line, near)
		}
	}
}

// startStatusServer answers with the status that is its path.
func startStatusServer(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestMetricsOfCallsAndUpstreams(t *testing.T) {
	t.Parallel()
	rest := startStatusServer(t)
	behind := startProxy(t, setup{Config: `
methods:
  far/chatty: {steps: [{notify: {method: far/note, params: {n: text}}}], respond: {}}
resources:
  file://{name}: {respond: text}
`})
	config := withAdmin + `
upstreams:
  rest: {type: http, url: "` + rest.URL + `", retries: 0}
  behind: {type: mcp, url: "` + behind.URL + `", expose: all}
notifications:
  far/note: {params: {n: integer}}
methods:
  a/fetch: {as_tool: fetch, http: {upstream: rest, path: "/${{ params.status }}"}, respond: {}}
  a/odd: {fail: {code: 777, message: odd}}
  a/slow: {steps: [{sleep: 6ms}], respond: {}}
`
	p := startProxy(t, setup{Config: config})
	c := p.connect(t, modern)
	waitUntil(t, "the upstream's catalogue", func() bool { return strings.Contains(string(c.call("resources/templates/list", "").Result), "file://") })
	for _, status := range []string{"200", "200", "404", "500"} {
		c.call("a/fetch", `{"status":`+status+`}`)
	}
	c.tool("fetch", `{"status":500}`).wantToolError(t)
	c.call("a/odd", "")
	c.call("a/slow", "")
	c.call("far/chatty", "").wantNotifications(t)
	for i := range 5 {
		c.call(fmt.Sprint("chosen/", i), "")
		c.tool(fmt.Sprint("chosen", i), "{}")
		c.call("resources/read", fmt.Sprintf(`{"uri":"file://chosen%d"}`, i))
	}
	rest.Close()
	for range 6 {
		c.call("a/fetch", `{"status":200}`)
	}
	p.wantMetrics(t,
		`calls_total{kind="method",route="a/fetch"} 10`,
		`call_errors_total{code="502",kind="tool",route="fetch"} 1`,
		`call_errors_total{code="503",kind="method",route="a/fetch"} 6`,
		`call_errors_total{code="other",kind="method",route="a/odd"} 1`,
		`call_duration_seconds_bucket{kind="method",route="a/slow",le="0.005"} 0`,
		`call_duration_seconds_bucket{kind="method",route="a/slow",le="30"} 1`,
		`calls_total{kind="method",route="behind:*"} 6`,
		`calls_total{kind="resource",route="behind:*"} 5`,
		`calls_total{kind="unknown",route=""} 5`,
		`upstream_requests_total{upstream="rest"} 11`,
		`upstream_duration_seconds_count{upstream="behind"} 11`,
		`upstream_errors_total{reason="4xx",upstream="rest"} 1`,
		`upstream_errors_total{reason="5xx",upstream="rest"} 2`,
		`upstream_errors_total{reason="unreachable",upstream="rest"} 6`,
		`upstream_errors_total{reason="rpc_error",upstream="behind"} 5`,
		`upstream_state{state="down",upstream="rest"} 1`,
		`upstream_state{state="up",upstream="behind"} 1`,
		`invalid_notifications_total 1`)
	all := p.scrape(t)
	wantNoText(t, all, "chosen")
	wantText(t, all, `version="`+builtVersion+`"} 1`, "go_goroutines")
	problems, err := promlint.New(strings.NewReader(all)).Lint()
	must(t, err)
	if len(problems) > 0 {
		t.Errorf("Prometheus's own lint finds %v", problems)
	}

	p.expectLog(t, "reloaded", func() { p.replace(t, configName, withAdmin+"methods: {a/slow: {respond: {}}}") })
	p.wantMetrics(t, `calls_total{kind="method",route="a/slow"} 1`, `calls_total{kind="unknown",route=""} 5`)
	wantNoText(t, p.scrape(t), "fetch", "behind", `"rest"`)
}

func TestMetricsOfTheServer(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, g.setup(withAdmin+twoKeys+"server: {limits: {in_flight: 1}}"))
	c := p.as(t, modern, readerKey)
	p.as(t, legacy, readerKey).listen("")
	c.listen(`{"toolsListChanged":true}`)
	c.start("test/held", `{}`)
	g.waitArrived(t, 1)
	wantEqual(t, "Retry-After", c.call("test/echo", `{}`).wantError(t, 503, "in_flight").Header.Get("Retry-After"), "1")
	p.dial(t, modern).refused(401, "test/echo")
	p.wantMetrics(t, "calls_in_flight 1", "shed_total 1", "unauthorized_total 1", "streams 2", "sessions 1", "store_up 1", "config_last_reload_successful 1")

	p.expectLog(t, "reload failed", func() { p.replace(t, configName, "methds: {}\n") })
	p.wantMetrics(t, "config_last_reload_successful 0", "config_reload_failures_total 1")
	wantNoText(t, p.scrape(t), "success_timestamp_seconds 0")
}

func TestMetricsOfChildProcesses(t *testing.T) {
	t.Parallel()
	needUnix(t)
	// The child is this program, after one message that belongs to no call.
	p := startProxy(t, setup{Files: map[string]string{"child.yaml": "methods: {a/hi: {respond: {}}}"}, Config: withAdmin + `
upstreams:
  child:
    type: mcp
    command: sh
    args: [-c, 'echo "$1"; exec "$0" serve --stdio -c child.yaml', "` + binary + `", '{"jsonrpc":"2.0","method":"notifications/progress","params":{}}']
methods:
  a/hi: {mcp: child}
`})
	c := p.connect(t, modern)
	c.call("a/hi", "").wantResult(t, `{}`)
	waitUntil(t, "the stray message to be counted", func() bool { return strings.Contains(p.scrape(t), `dropped_messages_total{upstream="child"} 1`) })
	p.waitLog(t, "started the upstream's process", 1)
	must(t, signalProcess(p.pids(t, "child")[0], syscall.SIGKILL))
	waitUntil(t, "another process", func() bool { return c.call("a/hi", "").Error == nil && len(p.pids(t, "child")) == 2 })
	p.wantMetrics(t, `upstream_restarts_total{upstream="child"} 1`, `upstream_processes{upstream="child"} 1`, `upstream_sessions{upstream="child"} 1`)
}

func TestWatchedUpstreamsKeepTheirLogin(t *testing.T) {
	t.Parallel()
	var logins atomic.Int64
	rest := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			logins.Add(1)
		}
	}))
	t.Cleanup(rest.Close)
	config := withAdmin + `
upstreams:
  rest: {type: http, url: "` + rest.URL + `", auth: {login: {steps: [{http: {upstream: rest, path: /login}}, {respond: done}]}}}
methods:
  a/fetch: {http: {upstream: rest, path: /}, respond: {}}
`
	p := startProxy(t, setup{Config: config})
	c := p.connect(t, modern)
	c.call("a/fetch", "").wantResult(t, `{}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config+"  a/more: {respond: {}}\n") })
	c.call("a/fetch", "").wantResult(t, `{}`)
	wantEqual(t, "logins", logins.Load(), 1)
}
