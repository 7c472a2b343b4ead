package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// sizedReplies is a REST service whose paths are /KIND/KILOBYTES.
type sizedReplies struct {
	url      string
	requests atomic.Int64
}

func startSizedReplies(t *testing.T) *sizedReplies {
	s := &sizedReplies{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, size, _ := strings.Cut(r.URL.Path[1:], "/")
		kb, _ := strconv.Atoi(size)
		n, text := s.requests.Add(1), strings.Repeat("x", kb*1000)
		switch kind {
		case "xml":
			w.Header().Set("Content-Type", "text/xml")
			text = "<a>" + strings.Repeat("<b/>", kb*250) + "</a>"
		case "latin":
			w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
		case "image":
			w.Header().Set("Content-Type", "image/png")
		default:
			w.Header().Set("Content-Type", "application/json")
			text = fmt.Sprintf(`{"n":%d,"text":"%s"}`, n, text)
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		if kind == "busy" && n%8 != 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// setup adds the service to a gate's config as the upstream sized, with these settings. Methods follow the gate's.
func (s *sizedReplies) setup(g *gate, settings, routes string) setup {
	config := g.setup(smallMemory).Config
	return setup{Config: strings.Replace(config, "upstreams:\n", "upstreams:\n  sized: {type: http, url: '"+s.url+"', "+settings+"}\n", 1) + routes}
}

// holdMemory makes large calls until one has to wait. Later ones then wait behind it, until the gate opens.
func (p *proxy) holdMemory(t *testing.T, g *gate) {
	c := p.connect(t, modern)
	for n := int64(1); g.arrived.Load() == n-1; n++ {
		c.start("test/held", paddedParams("large", 3e6))
		waitUntil(t, "a call to run or wait", func() bool { return g.arrived.Load() == n || p.awaitingMemory(t, 1) })
	}
}

func (p *proxy) awaitingMemory(t *testing.T, calls int) bool {
	return strings.Contains(p.scrape(t), fmt.Sprintf("calls_awaiting_memory %d\n", calls))
}

func (p *proxy) waitMemoryFree(t *testing.T) {
	t.Helper()
	waitUntil(t, "all memory to be given back", func() bool { return strings.Contains(p.scrape(t), "call_memory_bytes 0\n") })
}

func TestALackOfMemoryIsNoFaultOfTheUpstream(t *testing.T) {
	t.Parallel()
	for name, timeouts := range map[string][2]string{"route": {"1s", "5m"}, "upstream": {"5m", "1s"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := startGate(t), startSizedReplies(t)
			p := startProxy(t, s.setup(g, "retries: 3, timeout: "+timeouts[1], `
  test/read:
    timeout: `+timeouts[0]+`
    http: {upstream: sized, path: /json/3000}
    on_error: [{respond: {down: true}}]
  test/write:
    timeout: `+timeouts[0]+`
    http: {upstream: sized, method: POST, path: /json/3000}
`))
			c := p.connect(t, modern)
			p.holdMemory(t, g)
			wantBusy(t, c.call("test/read", `{}`), "server.limits.memory")
			r := c.call("test/write", `{}`).wantError(t, 503, "may have made a change")
			wantEqual(t, "Retry-After", r.Header.Get("Retry-After"), "")
			wantEqual(t, "the requests", s.requests.Load(), 2)
			g.open()
			p.waitMemoryFree(t)
		})
	}
}

func TestCopiesOfAReplyAreCharged(t *testing.T) {
	t.Parallel()
	p := startProxy(t, startSizedReplies(t).setup(startGate(t), "", `
  test/send:
    http: {upstream: sized, method: PUT, path: /json/1, json: "${{ map(1..params.n, params.padding) }}"}
  test/repeat:
    respond: {all: "${{ map(1..params.n, params.padding) }}"}
tools:
  get: {cache: 1h, http: {upstream: sized, path: "/${{ params.kind }}/${{ params.kb }}"}}
`))
	c := p.connect(t, modern)
	// Each of these replies fits on its own.
	for kind, kb := range map[string]int{"json": 9000, "image": 9000, "latin": 5000, "xml": 1000} {
		if r := c.tool("get", fmt.Sprintf(`{"kind":%q,"kb":%d}`, kind, kb/10)); r.Error != nil {
			t.Errorf("%s: %v", kind, r.Error)
		}
		c.tool("get", fmt.Sprintf(`{"kind":%q,"kb":%d}`, kind, kb)).wantError(t, 503, "one call may hold")
	}
	for _, method := range []string{"test/send", "test/repeat"} {
		c.call(method, `{"n":1000,"padding":"`+strings.Repeat("x", 100_000)+`"}`).wantError(t, 503, "one call may hold")
	}
	p.waitMemoryFree(t)
}

func TestLoopsAndRetriesGiveMemoryBack(t *testing.T) {
	t.Parallel()
	s := startSizedReplies(t)
	p := startProxy(t, s.setup(startGate(t), "retries: 7", `
  test/poll:
    steps:
      - repeat:
          steps: [{http: {upstream: sized, path: /json/1000}, as: got}]
          until: "${{ got.body.n == 60 }}"
          max: 100
    respond: {size: "${{ len(got.body.text) }}"}
  test/each:
    steps:
      - each:
          in: "${{ 1..40 }}"
          name: i
          concurrency: 3
          steps: [{http: {upstream: sized, path: /json/1000}}, {let: {size: "${{ len(response.body.text) }}"}}]
        as: sizes
    respond: {size: "${{ sum(sizes) }}"}
  test/gather:
    steps:
      - let: {texts: []}
      - each:
          in: "${{ 1..params.n }}"
          name: i
          steps: [{http: {upstream: sized, path: /json/1000}}, {let: {texts: "${{ concat(texts, [response.body.text]) }}"}}]
    respond: {count: "${{ len(texts) }}"}
  test/collect:
    steps:
      - {each: {in: "${{ 1..40 }}", name: i, concurrency: 2, steps: [{http: {upstream: sized, path: /json/1000}}]}, as: all}
    respond: {count: "${{ len(all) }}"}
  test/retry:
    http: {upstream: sized, path: /busy/6000}
    respond: {status: "${{ response.status }}"}
`))
	c := p.connect(t, modern)
	c.call("test/poll", `{}`).wantResult(t, `{"size":1000000}`)
	c.call("test/each", `{}`).wantResult(t, `{"size":40000000}`)
	c.call("test/gather", `{"n":8}`).wantResult(t, `{"count":8}`)
	c.call("test/gather", `{"n":40}`).wantError(t, 503, "one call may hold")
	c.call("test/collect", `{}`).wantError(t, 503, "one call may hold")
	s.requests.Store(1004)
	c.call("test/retry", `{}`).wantResult(t, `{"status":200}`)
	p.waitMemoryFree(t)
}

func TestATaskWaitsForMemory(t *testing.T) {
	t.Parallel()
	g, s := startGate(t), startSizedReplies(t)
	p := startProxy(t, s.setup(g, "timeout: 1s", `
tools:
  job:
    task: true
    http: {upstream: sized, path: /json/3000}
    respond: {size: "${{ len(response.body.text) }}"}
    on_error: [{http: {upstream: sized, path: /undo/1}}, {respond: failed}]
`))
	c := p.connect(t, modern)
	p.holdMemory(t, g)
	job := c.start("tools/call", toolParams("job", "{}"))
	waitUntil(t, "the task to try again", func() bool { return s.requests.Load() > 1 })
	g.open()
	job.reply(t).wantResult(t, `{"structuredContent":{"size":3000000}}`)
	p.waitMemoryFree(t)
}

func TestATimerIsCharged(t *testing.T) {
	t.Parallel()
	p := startProxy(t, startSizedReplies(t).setup(startGate(t), "", `
triggers:
  fetch: {every: 1s, http: {upstream: sized, path: /json/20000}}
`))
	// On a slow machine a tick is skipped first, since the run before it has not ended.
	for n := 1; !strings.Contains(p.waitLog(t, "a timer failed", n), "one call may hold"); n++ {
		wantText(t, p.waitLog(t, "a timer failed", n), "has not ended")
	}
	p.waitMemoryFree(t)
}

// sizedResults gives the settings of each kind of MCP upstream. Its tool, large, gives a text of kb kilobytes.
func sizedResults() map[string]func(*testing.T) string {
	const config = `tools: {large: {annotations: {readOnlyHint: true}, respond: "${{ repeat(repeat('x', 1000), params.kb) }}"}}`
	type size struct {
		KB int `json:"kb"`
	}
	sdkServer := func(*http.Request) *mcp.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "sized"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "large", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, func(_ context.Context, _ *mcp.CallToolRequest, in size) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("x", in.KB*1000)}}}, nil, nil
		})
		return server
	}
	serve := func(t *testing.T, handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return "url: " + server.URL
	}
	return map[string]func(*testing.T) string{
		"stdio": func(t *testing.T) string {
			dir := folder(t.TempDir())
			dir.write(t, configName, config)
			return child(binary, "serve", "--stdio", "-c", dir.path(configName))
		},
		"json": func(t *testing.T) string { return at(startProxy(t, setup{Config: config}).URL, modern) },
		"events": func(t *testing.T) string {
			return serve(t, mcp.NewStreamableHTTPHandler(sdkServer, nil)) + ", protocol: legacy"
		},
		"http+sse": func(t *testing.T) string { return serve(t, mcp.NewSSEHandler(sdkServer, nil)) },
	}
}

func TestMCPResultsAreCharged(t *testing.T) {
	t.Parallel()
	for name, start := range sizedResults() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGate(t)
			s := g.setup(smallMemory + "tools:\n  large: {mcp: {upstream: up}}\n  hurried: {timeout: 3s, mcp: {upstream: up, tool: large}}\n")
			s.Config = strings.Replace(s.Config, "upstreams:\n", "upstreams:\n  up: {type: mcp, "+start(t)+"}\n", 1)
			p := startProxy(t, s)
			c := p.declaring(t, modern, `{"elicitation":{}}`)
			c.tool("large", `{"kb":18000}`).wantError(t, 503, "one call may hold")
			c.tool("large", `{"kb":0}`).wantResult(t, `{}`)

			p.holdMemory(t, g)
			wantBusy(t, c.tool("hurried", `{"kb":2000}`), "server.limits.memory")
			g.open()
			p.waitMemoryFree(t)

			var calls []stream
			for range 8 {
				calls = append(calls, c.start("tools/call", toolParams("large", `{"kb":3000}`)))
			}
			for _, call := range calls {
				if r := call.reply(t); len(r.Result) < 3e6 {
					t.Errorf("got %.300s, %v", r.Result, r.Error)
				}
			}
			p.waitMemoryFree(t)
		})
	}
}

func TestStoredValuesAreChargedAsTheyAreRead(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, startSizedReplies(t).setup(g, "", `
  test/set: {steps: [{state: {set: k, value: "${{ params.padding }}"}}], respond: {}}
  test/get: {steps: [{state: {get: k}, as: v}], respond: {size: "${{ len(v) }}"}}
  test/cached: {cache: 1h, http: {upstream: sized, path: /json/900}}
`))
	c := p.connect(t, modern)
	c.call("test/set", paddedParams("", 900_000)).wantResult(t, `{}`)
	c.call("test/cached", `{}`).wantResult(t, `{"n":1}`)
	p.holdMemory(t, g)
	state, cached, leaving := c.start("test/get", `{}`), c.start("test/cached", `{}`), c.start("test/get", `{}`)
	waitUntil(t, "three more calls to wait", func() bool { return p.awaitingMemory(t, 4) })
	leaving.drop()
	waitUntil(t, "one to leave", func() bool { return p.awaitingMemory(t, 3) })
	g.open()
	state.reply(t).wantResult(t, `{"size":900000}`)
	cached.reply(t).wantResult(t, `{"n":1}`)
	p.waitMemoryFree(t)
}

func TestNotificationsThatWaitForASlowClientAreCharged(t *testing.T) {
	t.Parallel()
	dir := folder(t.TempDir())
	dir.write(t, configName, `
tools:
  chatty:
    steps:
      - each:
          in: "${{ 1..3000 }}"
          name: i
          steps: [{notify: {method: notifications/progress, params: {progress: "${{ i }}", message: "${{ repeat('x', 10000) }}"}}}]
    respond: done
`)
	p := startProxy(t, setup{Config: smallMemory + exposingMCP(child(binary, "serve", "--stdio", "-c", dir.path(configName)))})
	p.connect(t, modern).awaitTool("chatty")
	call := rpc("tools/call", `{"name":"chatty","_meta":{"progressToken":1}}`)
	req, err := http.NewRequestWithContext(testContext(t), http.MethodPost, p.URL, strings.NewReader(call))
	must(t, err)
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := p.HTTP.RoundTrip(req)
	must(t, err)
	defer func() { _ = resp.Body.Close() }()
	p.waitLog(t, "failed a call whose client reads its notifications too slowly", 1)
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	wantText(t, string(body[max(len(body)-1000, 0):]), "server.limits.memory")
	p.waitMemoryFree(t)
}

func TestAChildIsReadWhileItsCallsHoldAllMemory(t *testing.T) {
	t.Parallel()
	g, dir := startGate(t), folder(t.TempDir())
	dir.write(t, configName, g.setup(`
tools:
  triple:
    params: {tag: string, padding: string}
    http: {upstream: gate, path: /}
    respond: "${{ repeat(params.padding, 3) }}"
`).Config)
	p := startProxy(t, setup{Config: smallMemory + exposingMCP(child(binary, "serve", "--stdio", "-c", dir.path(configName)))})
	c := p.connect(t, modern)
	c.awaitTool("triple")
	var calls []stream
	for n := int64(1); g.arrived.Load() == n-1; n++ {
		calls = append(calls, c.start("tools/call", toolParams("triple", paddedParams("", 400_000))))
		waitUntil(t, "a call to run or wait", func() bool { return g.arrived.Load() == n || p.awaitingMemory(t, 1) })
	}
	g.open()
	for _, call := range calls {
		if r := call.reply(t); len(r.Result) < 1_200_000 {
			t.Errorf("got %.300s, %v", r.Result, r.Error)
		}
	}
	p.waitMemoryFree(t)
}
