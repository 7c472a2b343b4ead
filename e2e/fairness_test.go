package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

const greedyAndModest = "auth: {api_keys: {greedy: " + greedyKey + ", modest: " + modestKey + "}}\n"

// wantBusy checks for a 503 that names a limit and says when to try again.
func wantBusy(t *testing.T, r reply, parts ...string) {
	t.Helper()
	wantJSON(t, r.wantError(t, 503, parts...).Error.Data, `{"retryAfter":1}`)
	wantEqual(t, "Retry-After", r.Header.Get("Retry-After"), "1")
}

func TestOneCallerCannotTakeEveryCall(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		g := startGate(t)
		p := startProxy(t, g.setup(greedyAndModest+"server: {limits: {in_flight: 16}}"))
		greedy, modest := p.as(t, e, greedyKey), p.as(t, e, modestKey)
		for range 14 {
			greedy.start("test/held", `{}`)
		}
		g.waitArrived(t, 14)
		wantBusy(t, greedy.call("test/echo", `{}`), "share", "in_flight")
		modest.call("test/echo", `{"tag":1}`).wantResult(t, `{"tag":1}`)
	})
}

func TestOneCallerCannotTakeEveryStream(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: greedyAndModest + "server: {limits: {sessions: 8}}" + quirksConfig})
	greedy := p.as(t, modern, greedyKey)
	for range 7 {
		greedy.listen(`{"toolsListChanged":true}`)
	}
	wantBusy(t, greedy.call("subscriptions/listen", `{"notifications":{}}`), "sessions")
	p.as(t, modern, modestKey).listen(`{"toolsListChanged":true}`)
}

func TestAQuestionEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "server: {limits: {in_flight: 1}}\ntools: {sure: {confirm: true, respond: done}}\nmethods: {test/echo: {respond: {}}}"})
	c := p.dial(t, legacy)
	c.Capabilities = `{"elicitation":{}}`
	c.initialize()
	asked := c.start("tools/call", toolParams("sure", "{}"))
	wantEqual(t, "the question", asked.next(t).Method, "elicitation/create")
	wantBusy(t, c.call("test/echo", `{}`), "in_flight")
	asked.drop()
	waitUntil(t, "the slot to be free", func() bool { return c.call("test/echo", `{}`).Error == nil })
}

// With this memory one call may hold 15.7 MiB, of which 7.4 are the reserve.
const smallMemory = "server: {limits: {memory: 32MiB}}\nadmin: {listen: '127.0.0.1:0'}\n"

func paddedParams(tag string, bytes int) string {
	return fmt.Sprintf(`{"tag":%q,"padding":%q}`, tag, strings.Repeat("x", bytes))
}

func TestLargeRequestsWaitTheirTurn(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		g := startGate(t)
		p, c := w.start(t, g.setup(smallMemory))
		const calls = 12
		var started []stream
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for range calls {
				started = append(started, c.start("test/held", paddedParams("large", 3e6)))
			}
		}()
		waitUntil(t, "a call to wait for memory", func() bool { return !strings.Contains(p.scrape(t), "calls_awaiting_memory 0") })
		if !w.stdio { // where later messages are behind the one that waits
			p.connect(t, w.era).call("test/echo", `{"tag":"small"}`).wantResult(t, `{"tag":"small"}`)
		}
		if n := g.arrived.Load(); n > 5 {
			t.Errorf("%d calls of 3 MB run at once", n)
		}
		g.open()
		<-sent
		for _, s := range started {
			s.reply(t).wantResult(t, `{"tag":"large"}`)
		}
		waitUntil(t, "all memory to be given back", func() bool { return strings.Contains(p.scrape(t), "call_memory_bytes 0\n") })
	})
}

func TestARequestThatCanNeverFitIsRefused(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, startGate(t).setup("server: {limits: {memory: 16MiB}}"))
		r := c.call("test/echo", paddedParams("large", 10e6)).wantError(t, 503, "7 MiB that one call may hold", "server.limits.memory")
		wantEqual(t, "Retry-After", r.Header.Get("Retry-After"), "")
		c.call("test/echo", `{"tag":"small"}`).wantResult(t, `{"tag":"small"}`)
	})
}

func TestMemoryFollowsTheProcessLimit(t *testing.T) {
	t.Parallel()
	s := startGate(t).setup("")
	s.Env = []string{"GOMEMLIMIT=32MiB", "GOGC=100"}
	startProxy(t, s).connect(t, modern).call("test/echo", paddedParams("large", 15e6)).wantError(t, 503, "11 MiB that one call may hold")
}

func TestLongHeadersAreRefused(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: quirksConfig}).connect(t, modern)
	c.Header.Set("X-Long", strings.Repeat("x", 30<<10))
	c.call("test/echo", `{}`).wantResult(t, `{}`)
	c.Header.Set("X-Long", strings.Repeat("x", 60<<10))
	wantEqual(t, "the status", c.request(http.MethodGet, "").head.Status, http.StatusRequestHeaderFieldsTooLarge)
}

func TestIdleConnectionsPastTheLimitAreClosed(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, g.setup("server: {limits: {memory: 16MiB}}"))
	held := p.connect(t, modern).start("test/held", `{"tag":"held"}`)
	g.waitArrived(t, 1)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimSuffix(strings.TrimPrefix(p.URL, "http://"), "/mcp"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	const opened, limit = 200, 128
	var closed atomic.Int64
	for range opened {
		go func(conn net.Conn) {
			if _, err := conn.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
				closed.Add(1)
			}
		}(dial())
	}
	waitUntil(t, "the connections past the limit to be closed", func() bool {
		must(t, dial().Close()) // the proxy looks when a new one comes
		return closed.Load() >= opened-limit
	})
	g.open()
	held.reply(t).wantResult(t, `{"tag":"held"}`)
}
