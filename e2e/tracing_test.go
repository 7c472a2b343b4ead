package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	metaTrace, headerTrace = "11111111111111111111111111111111", "22222222222222222222222222222222"
	callerSpan             = "aaaaaaaaaaaaaaaa"
)

func parentIn(trace string) string { return "00-" + trace + "-" + callerSpan + "-01" }

// span is what a collector was told, with ids in hexadecimal.
type span struct {
	Name, Trace, ID, Parent string
	Failed                  bool
	Attributes              map[string]string
}

// collector takes OTLP over HTTP.
type collector struct {
	url  string
	down atomic.Bool
	// raw has every body as it came.
	raw processLog

	mu     sync.Mutex // guards the rest
	spans  []span
	header http.Header
}

func startCollector(t *testing.T) *collector {
	c := &collector{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var data otlp.TracesData
		body, _ := io.ReadAll(r.Body)
		if c.down.Load() || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &data) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = c.raw.Write(body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.header = r.Header
		for _, source := range data.ResourceSpans {
			for _, s := range source.ScopeSpans[0].Spans {
				got := span{s.Name, fmt.Sprintf("%x", s.TraceId), fmt.Sprintf("%x", s.SpanId), fmt.Sprintf("%x", s.ParentSpanId),
					s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR, map[string]string{}}
				for _, a := range slices.Concat(source.Resource.Attributes, s.Attributes) {
					got.Attributes[a.Key] = a.Value.GetStringValue()
				}
				c.spans = append(c.spans, got)
			}
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// await gives the first span of this name that is not a request to an upstream.
func (c *collector) await(t *testing.T, name string) span { return c.awaitSpan(t, name, false) }

func (c *collector) awaitRequest(t *testing.T, name string) span { return c.awaitSpan(t, name, true) }

func (c *collector) awaitSpan(t *testing.T, name string, request bool) (found span) {
	t.Helper()
	waitUntil(t, "the span "+name, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.IndexFunc(c.spans, func(s span) bool { return s.Name == name && (s.Attributes["mcpproxy.upstream"] != "") == request })
		if i >= 0 {
			found = c.spans[i]
		}
		return i >= 0
	})
	return found
}

func TestTracesPassThrough(t *testing.T) {
	t.Parallel()
	for _, far := range []era{modern, legacy} {
		t.Run(far.String(), func(t *testing.T) {
			t.Parallel()
			spans := startCollector(t)
			rest := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(w, r.Header.Get("Traceparent")+" "+r.Header.Get("Tracestate"))
			}))
			t.Cleanup(rest.Close)
			behind := startProxy(t, setup{Config: `methods: {a/far: {respond: "${{ request }}"}}`})
			p := startProxy(t, setup{Config: `
server: {name: shop}
tracing: {otlp: "` + spans.url + `", headers: {X-Tenant: blue}}
upstreams:
  rest: {type: http, url: "` + rest.URL + `"}
  behind: {type: mcp, url: "` + behind.URL + `", protocol: ` + far.String() + `}
tools:
  fetch: {http: {upstream: rest, path: "/${{ params.id }}"}}
methods:
  a/far: {mcp: behind}
  a/fail: {fail: {code: 404, message: "no ${{ params.id }}"}}
resources:
  note://{id}: {respond: text}
`})
			c := p.connect(t, modern)
			c.call("a/fail", `{"id":"a-param","_meta":{"traceparent":"nonsense"}}`)
			c.call("resources/read", `{"uri":"note://a-param"}`)
			c.Header.Set("Traceparent", parentIn(headerTrace))
			fetched := c.call("tools/call", `{"_meta":{"traceparent":"`+parentIn(metaTrace)+`","tracestate":"k=v"},"name":"fetch","arguments":{"id":"a-param"}}`)
			forwarded := c.call("a/far", `{"id":"a-param"}`)

			call, request := spans.await(t, "tools/call fetch"), spans.awaitRequest(t, "GET rest")
			wantJSON(t, toJSON(call), fmt.Sprintf(`{"Trace":%q,"Parent":%q,"Failed":false,
				"Attributes":{"service.name":"shop","mcp.method.name":"tools/call","mcpproxy.route":"fetch","enduser.id":"anonymous"}}`, metaTrace, callerSpan))
			wantEqual(t, "the request's parent", request.Parent, call.ID)
			fetched.wantResult(t, `{"content":[{"text":"00-`+metaTrace+`-`+request.ID+`-01 k=v"}]}`)

			call, request = spans.await(t, "a/far"), spans.awaitRequest(t, "a/far")
			wantEqual(t, "the request's parent", request.Parent, call.ID)
			passed := `{"traceparent":"00-` + headerTrace + `-` + request.ID + `-01"}`
			forwarded.wantResult(t, `{"meta":`+passed+`,"headers":`+passed+`}`)

			wantJSON(t, toJSON(spans.await(t, "a/fail")), `{"Parent":"","Failed":true,"Attributes":{"error.type":"404"}}`)
			wantJSON(t, toJSON(spans.await(t, "resources/read")), `{"Attributes":{"mcpproxy.route":"note://{id}"}}`)
			wantNoText(t, spans.raw.String(), "a-param")
			spans.mu.Lock()
			defer spans.mu.Unlock()
			wantEqual(t, "the collector's header", spans.header.Get("X-Tenant"), "blue")
		})
	}
}

const tracedRoutes = "\nmethods: {a/one: {respond: {}}, a/two: {respond: {}}}\n"

func TestSpansFollowTheConventionsForMCP(t *testing.T) {
	t.Parallel()
	spans := startCollector(t)
	behind := startProxy(t, setup{Config: `tools: {far: {fail: {code: 409, message: no}}}`})
	p := startProxy(t, setup{Config: `
tracing: {otlp: "` + spans.url + `"}
upstreams: {behind: {type: mcp, url: "` + behind.URL + `"}}
tools:
  passed: {mcp: {upstream: behind, tool: far}}
  own: {fail: {code: 409, message: no}}
  fine: {respond: ok}
prompts: {greet: {respond: hello}}
resources: {"note://one": {respond: text}}
methods: {a/missing: {mcp: behind}}
`})
	c := p.connect(t, legacy)
	c.send(c.encode(`"first"`, "tools/call", toolParams("fine", `{}`))).reply(t)
	for _, tool := range []string{"passed", "own", "nothing"} {
		c.tool(tool, `{}`)
	}
	c.call("prompts/get", `{"name":"greet"}`)
	c.call("resources/read", `{"uri":"note://one"}`)
	c.call("a/missing", `{}`)
	for name, want := range map[string]string{
		"tools/call fine": `{"Failed":false,"Attributes":{"gen_ai.tool.name":"fine","gen_ai.operation.name":"execute_tool",
			"jsonrpc.request.id":"first","mcp.protocol.version":"2025-11-25","network.transport":"tcp"}}`,
		"tools/call passed": `{"Failed":true,"Attributes":{"error.type":"tool_error"}}`,
		"tools/call own":    `{"Failed":true,"Attributes":{"error.type":"tool_error"}}`,
		"tools/call":        `{"Failed":false,"Attributes":{"gen_ai.tool.name":"nothing","rpc.response.status_code":"-32602"}}`,
		"prompts/get greet": `{"Attributes":{"gen_ai.prompt.name":"greet"}}`,
		"resources/read":    `{"Attributes":{"mcp.resource.uri":"note://one"}}`,
	} {
		wantJSON(t, toJSON(spans.await(t, name)), want)
	}
	wantJSON(t, toJSON(spans.awaitRequest(t, "tools/call far")), `{"Failed":true,"Attributes":{"gen_ai.tool.name":"far","error.type":"tool_error"}}`)
	wantJSON(t, toJSON(spans.awaitRequest(t, "a/missing")), `{"Failed":true,"Attributes":{"error.type":"-32601","rpc.response.status_code":"-32601"}}`)
	wantText(t, spans.raw.String(), "mcp.session.id")
	wantNoText(t, spans.raw.String(), c.Header.Get("Mcp-Session-Id"))
}

func TestOpenTelemetryVariables(t *testing.T) {
	t.Parallel()
	needUnix(t)
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=URL OTEL_EXPORTER_OTLP_HEADERS=x-key=a%20b,x-other=c "
	// Want is the service's name, its team and the collector's two headers, or "" for no span.
	for name, test := range map[string]struct{ config, env, want, warning string }{
		"alone":            {env: endpoint + "OTEL_SERVICE_NAME=shop OTEL_RESOURCE_ATTRIBUTES=team=blue", want: "shop|blue|a b|c"},
		"for traces":       {env: "OTEL_EXPORTER_OTLP_ENDPOINT=URL/other OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=URL/v1/traces", want: "mcpproxy|||"},
		"disabled":         {env: endpoint + "OTEL_SDK_DISABLED=true"},
		"no exporter":      {env: endpoint + "OTEL_TRACES_EXPORTER=none"},
		"sampler":          {env: endpoint + "OTEL_TRACES_SAMPLER=traceidratio OTEL_TRACES_SAMPLER_ARG=0"},
		"grpc":             {env: endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", warning: "http/protobuf"},
		"bad headers":      {env: endpoint + "OTEL_EXPORTER_OTLP_TRACES_HEADERS=a-key", warning: "NAME=VALUE"},
		"no endpoint":      {config: "tracing: {sample: 1}", warning: "needs otlp"},
		"another endpoint": {config: "tracing: {otlp: URL}", env: endpoint + "OTEL_EXPORTER_OTLP_ENDPOINT=OTHER", want: "mcpproxy|||"},
		"only headers":     {config: "tracing: {otlp: URL}", env: "OTEL_EXPORTER_OTLP_HEADERS=x-key=a", want: "mcpproxy|||"},
		"the config wins": {
			config: "server: {name: own}\ntracing: {otlp: URL, sample: 1, headers: {X-Key: own}}",
			env:    endpoint + "OTEL_SERVICE_NAME=shop OTEL_TRACES_SAMPLER=always_off OTEL_SDK_DISABLED=true", want: "own||own|",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spans := startCollector(t)
			fill := strings.NewReplacer("URL", spans.url, "OTHER", startCollector(t).url).Replace
			p := startProxy(t, setup{Config: fill(test.config) + tracedRoutes, Env: strings.Fields(fill(test.env))})
			p.connect(t, modern).call("a/one", "")
			p.terminate()
			p.wait()
			spans.mu.Lock()
			defer spans.mu.Unlock()
			got := ""
			for _, s := range spans.spans {
				got += strings.Join([]string{s.Attributes["service.name"], s.Attributes["team"], spans.header.Get("X-Key"), spans.header.Get("X-Other")}, "|")
			}
			wantEqual(t, "what the collector got", got, test.want)
			wantText(t, strings.Join(p.log.lines("tracing is off"), ""), test.warning)
		})
	}
}

func TestSamplingAndTheLastFlush(t *testing.T) {
	t.Parallel()
	needUnix(t)
	spans := startCollector(t)
	p := startProxy(t, setup{Config: `tracing: {otlp: "` + spans.url + `/v1/traces", sample: 0}` + tracedRoutes})
	c := p.connect(t, modern)
	c.call("a/one", "")
	c.call("a/two", `{"_meta":{"traceparent":"`+parentIn(metaTrace)+`"}}`)
	p.terminate()
	p.wait()
	wantText(t, spans.raw.String(), "a/two")
	wantNoText(t, spans.raw.String(), "a/one")
}

func TestAFailingCollectorHarmsNothing(t *testing.T) {
	t.Parallel()
	spans := startCollector(t)
	spans.down.Store(true)
	config := `tracing: {otlp: "` + spans.url + `"}` + tracedRoutes
	p := startProxy(t, setup{Config: config})
	c := p.connect(t, modern)
	c.call("a/one", "").wantResult(t, `{}`)
	wantText(t, p.waitLog(t, "the trace collector fails, so spans are dropped", 1), "503")
	spans.down.Store(false)
	c.call("a/two", "").wantResult(t, `{}`)
	spans.await(t, "a/two")

	wantText(t, p.expectLog(t, "some changes need a restart", func() { p.replace(t, configName, strings.Replace(config, `"}`, `", sample: 0.5}`, 1)) }), "tracing")
}

func TestASilentCollectorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	needUnix(t)
	g := startGate(t)
	p := startProxy(t, setup{Config: `tracing: {otlp: "` + g.url + `"}` + tracedRoutes})
	c := p.connect(t, modern)
	c.call("a/one", "")
	g.waitArrived(t, 1)
	c.call("a/two", "").wantResult(t, `{}`)
	p.terminate()
	wantEqual(t, "the exit status", p.wait(), 0)
}

func TestTracingMistakes(t *testing.T) {
	t.Parallel()
	got := runCLI(t, setup{Config: `tracing: {otlp: "localhost:4318", sample: 10, headers: {"a b": c}}`}, "check").wantExit(t, 1)
	wantText(t, got.Stdout+got.Stderr, "must start with http://", "from 0 to 1", `"a b" can't be sent`)
	got = runCLI(t, setup{Config: `tracing: {headers: {X-Key: a}}`}, "check").wantExit(t, 1)
	wantText(t, got.Stdout+got.Stderr, "needs otlp", "OTEL_EXPORTER_OTLP_HEADERS")
}
