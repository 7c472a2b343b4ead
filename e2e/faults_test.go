package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const refusingMocks = `
tools:
  busy: {mock: {faults: {http_status: 429, retry_after: 1500ms}, respond: {}, on_error: [{respond: {caught: true}}]}}
  worded: {mock: {faults: {http_status: 502, error: "No way to ${{ params.to }}"}, respond: {}}}
  signed_out: {mock: {faults: {http_status: 401}, respond: {}}}
  never: {mock: {faults: {http_status: 503, error_rate: 0}, respond: {ok: true}}}
  outer: {call: {tool: busy}, on_error: [{respond: {caught: true}}]}
  late: {steps: [{notify: {method: acme/started}}, {call: {tool: busy}}]}
notifications:
  acme/started: {}
  acme/seen: {mock: {faults: {http_status: 503, retry_after: 0s}, steps: [{let: {a: 1}}]}}
tests:
  - {name: a refusal is an error, call: busy, mock: true, expect: {error: {code: 429, data: {retryAfter: 2}}}}
`

func wantHTTPRefusal(t *testing.T, in *inbox, status int, retryAfter, text string) {
	t.Helper()
	if r, err := in.tryReply(); err == nil && (r.Result != nil || r.Error != nil) {
		t.Fatalf("got the JSON-RPC message %s", toJSON(r))
	}
	wantEqual(t, "the status", in.head.Status, status)
	wantEqual(t, "Retry-After", in.head.Header.Get("Retry-After"), retryAfter)
	wantText(t, in.head.Header.Get("Content-Type"), "text/plain")
	wantText(t, in.head.Body, text)
}

func TestHTTPRefusals(t *testing.T) {
	t.Parallel()
	s := setup{Args: []string{"--mock"}, Config: refusingMocks}
	p := startProxy(t, s)
	eachEra(t, func(t *testing.T, e era) {
		c := p.connect(t, e)
		call := func(name string) *inbox { return c.start("tools/call", toolParams(name, `{"to":"Rome"}`)).inbox }
		wantHTTPRefusal(t, call("busy"), 429, "2", "Too Many Requests")
		wantHTTPRefusal(t, call("outer"), 429, "2", "Too Many Requests")
		wantHTTPRefusal(t, call("worded"), 502, "", "No way to Rome")
		wantHTTPRefusal(t, c.send(c.encode("", "acme/seen", "")), 503, "0", "Service Unavailable")
		signedOut := call("signed_out")
		wantHTTPRefusal(t, signedOut, 401, "", "Unauthorized")
		wantText(t, signedOut.head.Header.Get("Www-Authenticate"), "Bearer")
		c.tool("never", "{}").wantResult(t, `{"structuredContent":{"ok":true}}`)

		streamed := c.tool("late", "{}").wantError(t, 429).wantNotifications(t, `{"method":"acme/started"}`)
		wantEqual(t, "the status of a stream", streamed.Status, http.StatusOK)

		_, c = startStdio(t, s, e)
		wantExactJSON(t, c.tool("busy", "{}").wantError(t, 429).Error.Data, `{"retryAfter":2}`)
		c.tool("worded", `{"to":"Rome"}`).wantError(t, 502, "No way to Rome")
	})
	wantText(t, runCLI(t, setup{Config: refusingMocks}, "call", "--mock", "busy").wantExit(t, 1).Stderr, "error 429", `"retryAfter": 2`)
}

func TestHTTPRefusalsInABatch(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Args: []string{"--mock"}, Config: refusingMocks}).connect(t, batchRevision)
	call := func(id, name string) string { return c.encode(id, "tools/call", toolParams(name, "{}")) }
	wantHTTPRefusal(t, c.send("["+call("1", "busy")+","+call("2", "outer")+"]"), 429, "2", "Too Many Requests")
	status, body := c.postBatch(call("1", "busy"), call("2", "never"))
	wantEqual(t, "the status", status, http.StatusOK)
	wantJSON(t, body, `[{"id":1,"error":{"code":429}},{"id":2,"result":{"content":[{"text":"{\"ok\":true}"}]}}]`)
}

func TestSDKsSeeAnHTTPError(t *testing.T) {
	t.Parallel()
	s := setup{Args: []string{"--mock"}, Config: refusingMocks}
	eachEra(t, func(t *testing.T, e era) {
		session := wire{era: e}.goSession(t, s)
		_, err := session.CallTool(testContext(t), &mcp.CallToolParams{Name: "busy"})
		if err == nil {
			t.Fatal("the call succeeded")
		}
		wantText(t, err.Error(), "Too Many Requests")
		_, err = session.CallTool(testContext(t), &mcp.CallToolParams{Name: "never"})
		must(t, err)
	})
	t.Run("TypeScript", func(t *testing.T) {
		url, ops := startProxy(t, s).URL, []sdkOp{sdkTool("busy", "{}"), sdkTool("never", "{}")}
		// These SDKs also pass an HTTP error to onerror, which runSDK would fail.
		for _, report := range runNode[[]sdkReport](t, "client.mjs", []sdkSession{
			{Era: "modern", URL: url, Ops: ops}, {Era: "legacy", URL: url, Ops: ops}, {SDK: "v1", URL: url, Ops: ops},
		}) {
			refusal := report.Outcomes[0].Error
			if refusal == nil {
				t.Fatal("the call succeeded")
			}
			wantText(t, string(toJSON(refusal)), "Error POSTing to endpoint", "429")
			report.Outcomes[1].wantResult(t, `{"structuredContent":{"ok":true}}`)
		}
	})
}

func TestFaultsInRules(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"live":true}`))
	}))
	t.Cleanup(api.Close)
	s := setup{Env: []string{"API=" + api.URL}, Config: `
upstreams:
  api: {type: http, url: "${{ env.API }}"}
tools:
  refused: {http: {upstream: api}, mock: {respond: {}}}
  job: {task: true, respond: {}}
  failing: {http: {upstream: api}, mock: {respond: {}}, on_error: [{respond: {caught: true}}]}
  spared: {respond: {ok: true}}
resources:
  "note://{id}": {respond: text}
rules:
  - faults: {delay: 1ms}
  - match: {name: [refused, job, "note://7"]}
    faults: {http_status: 503, retry_after: 5s}
  - match: {name: failing}
    faults: {error_rate: 1, error: {code: 409, message: "Not ${{ params.n }}"}}
`}
	const warning = "--faults is on, so rules inject their faults before live routes"
	serve := func(args ...string) (*proxy, *client) {
		s := s
		s.Args = args
		p := startProxy(t, s)
		return p, p.connect(t, modern)
	}
	for _, flag := range []string{"--mock", "--faults"} {
		p, c := serve(flag)
		for _, name := range []string{"refused", "job"} {
			wantHTTPRefusal(t, c.start("tools/call", toolParams(name, "{}")).inbox, 503, "5", "Service Unavailable")
		}
		wantHTTPRefusal(t, c.start("resources/read", `{"uri":"note://7"}`).inbox, 503, "5", "Service Unavailable")
		c.call("resources/read", `{"uri":"note://8"}`).wantResult(t, `{"contents":[{"text":"text"}]}`)
		c.tool("failing", `{"n":3}`).wantToolError(t, "Not 3")
		c.tool("spared", "{}").wantResult(t, `{"structuredContent":{"ok":true}}`)
		if flag == "--faults" {
			wantText(t, p.waitLog(t, warning, 1), configName+":12")
		}
	}
	wantEqual(t, "requests under faults", requests.Load(), 0)

	for _, args := range [][]string{nil, {"--mock=spared"}} {
		_, c := serve(args...)
		c.tool("refused", "{}").wantResult(t, `{"structuredContent":{"live":true}}`)
		c.tool("failing", "{}").wantResult(t, `{"structuredContent":{"live":true}}`)
		c.call("resources/read", `{"uri":"note://7"}`).wantResult(t, `{"contents":[{"text":"text"}]}`)
	}
	wantText(t, runCLI(t, s, "list").wantExit(t, 0).Stdout, configName+":12, "+configName+":15")
	wantText(t, runCLI(t, s, "describe").wantExit(t, 0).Stdout, "Faults are injected")
}

func TestFaultsReachARecording(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: `
recording: 1
tools:
  recorded: {replay: [{result: {content: []}}]}
resources:
  "note://{id}": {replay: [{when: {}, result: {contents: []}}]}
rules:
  - match: {name: [recorded, "note://7"]}
    faults: {http_status: 503}
`}).connect(t, modern)
	wantHTTPRefusal(t, c.start("tools/call", toolParams("recorded", "{}")).inbox, 503, "", "Service Unavailable")
	wantHTTPRefusal(t, c.start("resources/read", `{"uri":"note://7"}`).inbox, 503, "", "Service Unavailable")
	c.call("resources/read", `{"uri":"note://8"}`).wantResult(t, `{"contents":[]}`)
}

func TestBadHTTPFaults(t *testing.T) {
	t.Parallel()
	for faults, want := range map[string]string{
		`{http_status: 200}`:                   "http_status must be from 400 to 599",
		`{retry_after: 1s}`:                    "retry_after is a header of an HTTP refusal",
		`{http_status: 429, retry_after: -1s}`: "retry_after",
		`{http_status: 429, retry_after: 2}`:   "2 has no unit",
	} {
		got := runCLI(t, setup{Config: "tools: {a: {respond: {}}}\nrules: [{faults: " + faults + "}]"}, "check").wantExit(t, 1)
		wantText(t, got.Stdout+got.Stderr, want)
	}
}
