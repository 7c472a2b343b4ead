package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// wantRefusal checks for an error that names the limit. That it carries the request's id is checked by client.call.
func wantRefusal(t *testing.T, r reply, limit string) {
	t.Helper()
	if r.Error == nil {
		t.Fatalf("got %s, want a refusal for %s", toJSON(r), limit)
	}
	wantText(t, r.Error.Message, limit)
}

func TestMessageLimits(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: "server: {limits: {message_bytes: 4KiB, depth: 16}}" + quirksConfig})
		text := func(n int) string { return `{"a":"` + strings.Repeat("x", n) + `"}` }
		nested := func(n int) string { return `{"a":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}` }

		wantRefusal(t, c.call("test/echo", text(100_000)), "message_bytes")
		c.call("test/echo", text(3000)).wantResult(t, `{"got":`+text(3000)+`}`)
		wantRefusal(t, c.call("test/echo", nested(17)), "depth")
		c.call("test/echo", nested(10)).wantResult(t, `{"got":`+nested(10)+`}`)
	})
}

// The Go SDK's client closes for good when a refusal is not a JSON-RPC error with the request's id.
func TestGoClientOutlivesARefusal(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		session := w.goSession(t, setup{
			Config: example(t, "search.yaml"),
			Env:    []string{"MCPPROXY_SERVER__LIMITS__MESSAGE_BYTES=4KiB", "MCPPROXY_SERVER__LIMITS__DEPTH=16"},
		})
		for limit, query := range map[string]any{
			"message_bytes": strings.Repeat("x", 100_000),
			"depth":         decode([]byte(strings.Repeat("[", 17) + strings.Repeat("]", 17))),
		} {
			_, err := goSearch(t, session, query)
			wantText(t, fmt.Sprint(err), limit)
			found, err := goSearch(t, session, "mcp")
			must(t, err)
			wantJSON(t, toJSON(found), threeItems)
		}
	})
}

func TestInFlightLimit(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		g := startGate(t)
		_, c := w.start(t, g.setup("server: {limits: {in_flight: 2}}"))
		cancelled, kept := c.start("test/held", `{}`), c.start("test/held", `{"tag":"kept"}`)
		g.waitArrived(t, 2)
		wantRefusal(t, c.call("test/echo", `{}`), "in_flight")

		// A full server still hears a cancellation, which makes room.
		c.cancel(cancelled)
		waitUntil(t, "room for a call", func() bool { return c.call("test/echo", `{}`).Error == nil })
		g.open()
		kept.reply(t).wantResult(t, `{"tag":"kept"}`)
	})
}

func TestSessionLimit(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "server: {limits: {sessions: 2}}" + quirksConfig})
	first := p.connect(t, legacy)
	p.connect(t, legacy)
	wantRefusal(t, p.dial(t, legacy).hello(), "sessions")
	first.call("test/echo", "").wantResult(t, `{}`)
	p.connect(t, modern).call("test/echo", "").wantResult(t, `{}`)
}

func TestResponseLimit(t *testing.T) {
	t.Parallel()
	s := ordersSetup(t, startShop(t))
	s.Config += "server: {limits: {response_bytes: 1KiB}}\n"
	c := startProxy(t, s).connect(t, modern)
	c.call("shop/getOrder", `{"id":"`+strings.Repeat("9", 2000)+`"}`).wantError(t, 502)
	c.call("shop/getOrder", `{"id":"9"}`).wantResult(t, `{"id":"9"}`)
}

func TestLoopOverACallersListStopsAtTheTimeout(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: `
methods:
  test/triples:
    timeout: 200ms
    respond:
      found: "${{ any(params.list, any(params.list, any(params.list, # < 0))) }}"
`}).connect(t, modern)
	c.call("test/triples", `{"list":[`+strings.Repeat("1,", 20_000)+`1]}`).wantError(t, 504)
	c.call("test/triples", `{"list":[1,-1]}`).wantResult(t, `{"found":true}`)
}
