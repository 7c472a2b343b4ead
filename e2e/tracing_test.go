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

// await gives the first span of this name.
func (c *collector) await(t *testing.T, name string) (found span) {
	t.Helper()
	waitUntil(t, "the span "+name, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.IndexFunc(c.spans, func(s span) bool { return s.Name == name })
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

			call, request := spans.await(t, "tools/call fetch"), spans.await(t, "GET rest")
			wantJSON(t, toJSON(call), fmt.Sprintf(`{"Trace":%q,"Parent":%q,"Failed":false,
				"Attributes":{"service.name":"shop","mcp.method.name":"tools/call","mcpproxy.route":"fetch","enduser.id":"anonymous"}}`, metaTrace, callerSpan))
			wantEqual(t, "the request's parent", request.Parent, call.ID)
			fetched.wantResult(t, `{"content":[{"text":"00-`+metaTrace+`-`+request.ID+`-01 k=v"}]}`)

			call, request = spans.await(t, "a/far"), spans.await(t, "a/far behind")
			wantEqual(t, "the request's parent", request.Parent, call.ID)
			passed := `{"traceparent":"00-` + headerTrace + `-` + request.ID + `-01"}`
			forwarded.wantResult(t, `{"meta":`+passed+`,"headers":`+passed+`}`)

			wantJSON(t, toJSON(spans.await(t, "a/fail")), `{"Parent":"","Failed":true,"Attributes":{"error.type":"404"}}`)
			spans.await(t, "resources/read note://{id}")
			wantNoText(t, spans.raw.String(), "a-param")
			spans.mu.Lock()
			defer spans.mu.Unlock()
			wantEqual(t, "the collector's header", spans.header.Get("X-Tenant"), "blue")
		})
	}
}

const tracedRoutes = "\nmethods: {a/one: {respond: {}}, a/two: {respond: {}}}\n"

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
}
