package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

func (p *proxy) openModern(method, fields string) *stream {
	return p.open(http.MethodPost, request(method, "{"+fields+modernMeta+"}"), "MCP-Protocol-Version", "2026-07-28", "Mcp-Method", method)
}

// startGated serves t/wait, which is silent until release.
func startGated(t *testing.T, keepAlive time.Duration) (p *proxy, arrived <-chan struct{}, release func()) {
	gate, arrivals := make(chan struct{}), make(chan struct{}, 1)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case arrivals <- struct{}{}:
		default:
		}
		<-gate
		_, _ = io.WriteString(w, "released")
	}))
	t.Cleanup(backend.Close)
	p = start(t, fmt.Sprintf("upstreams: {b: {type: http, url: %q}}\nmethods: {t/wait: {http: {upstream: b}}}\n", backend.URL), keepAlive)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return p, arrivals, release
}

func TestQuietStreamsGetComments(t *testing.T) {
	p := start(t, "tools: {a: {respond: 1}}\n", 5*time.Millisecond)
	session := p.open(http.MethodPost, request("initialize", `{"protocolVersion":"2025-11-25"}`), "Accept", "application/json").Header.Get("Mcp-Session-Id")
	streams := []*stream{
		p.open(http.MethodGet, "", "Mcp-Session-Id", session),
		p.openModern("subscriptions/listen", `"notifications":{"toolsListChanged":true},`),
	}
	streams[1].awaitText("acknowledged")
	for _, s := range streams {
		for range 3 {
			s.awaitComment()
		}
	}
	p.save("tools: {b: {respond: 1}}\n")
	for _, s := range streams {
		s.awaitText("notifications/tools/list_changed")
	}
}

func TestSilentCallBecomesAStream(t *testing.T) {
	p, _, release := startGated(t, 5*time.Millisecond)
	streams := []*stream{p.open(http.MethodPost, request("t/wait", "{}")), p.openModern("t/wait", "")}
	for _, s := range streams {
		if got := s.Header.Get("Content-Type"); got != "text/event-stream" {
			t.Fatalf("Content-Type is %q", got)
		}
		s.awaitComment()
		s.awaitComment()
	}
	release()
	for _, s := range streams {
		s.await("the result as an event", func(line string) bool { return strings.HasPrefix(line, "data:") && strings.Contains(line, "released") })
	}
}

func TestSilentCallStaysJSONForAClientThatCannotStream(t *testing.T) {
	p, arrived, release := startGated(t, time.Millisecond)
	go func() {
		<-arrived
		time.AfterFunc(30*time.Millisecond, release)
	}()
	s := p.open(http.MethodPost, request("t/wait", "{}"), "Accept", "application/json")
	body, err := io.ReadAll(s.Body)
	must(t, err)
	if kind := s.Header.Get("Content-Type"); kind != "application/json" || !strings.HasPrefix(string(body), "{") || !strings.Contains(string(body), "released") {
		t.Errorf("got %s %q", kind, body)
	}
}

func TestCallOutlivesTheConfigThatItBeganWith(t *testing.T) {
	p, arrived, release := startGated(t, 0)
	answer := make(chan string, 1)
	go func() { answer <- p.call("t/wait") }()
	<-arrived
	p.save("methods: {t/other: {respond: 1}}\n")
	eventually(t, "the new config is live", func() bool { return strings.Contains(p.call("t/other"), `"result"`) })
	release()
	if got := <-answer; !strings.Contains(got, "released") {
		t.Errorf("got %s", got)
	}
}

func TestSlowReader(t *testing.T) {
	const rounds = 1000 // of 64 KiB each, which is more than sockets hold
	p := start(t, fmt.Sprintf(`
data: {text: %s}
methods:
  t/quick: {respond: ok}
  t/flood:
    timeout: 5m
    steps: [{each: {in: "${{ 1..%d }}", steps: [{notify: {method: t/part, params: {n: "${{ item }}", text: "${{ data.text }}"}}}]}}]
    respond: whole
`, strings.Repeat("x", 64<<10), rounds), 0)
	before := liveHeap()
	slow := p.openModern("t/flood", "")
	for range 200 {
		if answer := p.call("t/quick"); !strings.Contains(answer, `"ok"`) {
			t.Fatalf("another client got %s", answer)
		}
	}
	if grown := liveHeap() - before; grown > 8<<20 {
		t.Errorf("%d KiB are queued for a client that does not read", grown>>10)
	}
	for n := 1; n <= rounds; n++ {
		slow.awaitText(fmt.Sprintf(`"n":%d,`, n))
	}
	slow.awaitText("whole")
}
