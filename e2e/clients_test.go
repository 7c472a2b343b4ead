package e2e

import (
	"net/http"
	"strings"
	"testing"
)

const quirksConfig = `
methods:
  test/echo:
    respond: {got: "${{ params }}"}
  test/progress:
    steps:
      - notify: {method: notifications/progress, params: {progress: 1, total: 2}}
    respond: {ok: true}
tools:
  typed:
    params:
      count: {type: integer, optional: true}
      filter: {type: object, optional: true}
    respond: {got: "${{ params }}"}
`

func TestAcceptHeader(t *testing.T) {
	t.Parallel()
	const plain, events = "application/json", "text/event-stream"
	eachEra(t, func(t *testing.T, e era) {
		c := startProxy(t, setup{Config: example(t, "search.yaml")}).connect(t, e)
		for _, accept := range [][]string{{"*/*"}, {plain}, {events}, {plain + ", " + events}, nil} {
			c.Header["Accept"] = accept
			r := c.call("acme/search", searchThree).wantResult(t, threeItems)
			quiet := c.call("tools/list", "").wantResult(t, `{"tools":[{}]}`)
			switch strings.Join(accept, "") {
			case plain:
				wantText(t, r.wantNotifications(t).Header.Get("Content-Type"), plain)
			case events:
				r.wantNotifications(t, searchStart, searchDone)
				wantText(t, quiet.Header.Get("Content-Type"), events)
			case plain + ", " + events:
				r.wantNotifications(t, searchStart, searchDone)
				wantText(t, quiet.Header.Get("Content-Type"), plain)
			}
		}
	})
}

func TestBareRequestNeedsNoHandshake(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: example(t, "search.yaml")}).dial(t, legacy)
	c.Header.Set("Accept", "*/*")
	wantExactJSON(t, c.call("acme/search", searchThree).Result, threeItems)
}

func TestNotificationIsAcceptedAfterItsRouteHasRun(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		g := startGate(t)
		g.open()
		c := startProxy(t, g.setup(`
notifications:
  test/seen:
    params: {id: string}
    steps:
      - sleep: 100ms
      - http: {upstream: gate, path: /}
`)).connect(t, e)
		c.Header["Mcp-Method"] = nil
		c.notify("test/seen", `{"id":"a"}`)
		wantEqual(t, "the number of upstream requests", g.arrived.Load(), 1)
		c.notify("test/undeclared", `{}`)
	})
}

func TestHandshakeAfterProbes(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, c *client) {
		c.call("test/absent", "").wantError(t, -32601)
		c.call("server/discover", "") // with no version it may be refused
		c.era = modern
		c.call("server/discover", "").wantResult(t, `{"resultType":"complete","capabilities":`+featureFlags+`}`)
		c.era, c.Capabilities = legacy, `{"telepathy":{"range":3},"experimental":{"x":{}}}`
		c.initialize().wantResult(t, `{"capabilities":`+featureFlags+`}`)
		c.call("acme/search", searchThree).wantResult(t, threeItems)
	}
	s := setup{Config: example(t, "search.yaml")}
	t.Run("http", func(t *testing.T) { check(t, startProxy(t, s).dial(t, legacy)) })
	t.Run("stdio", func(t *testing.T) {
		_, c := dialStdio(t, s, legacy)
		check(t, c)
	})
}

func TestEveryLegacyRevisionIsServed(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: example(t, "search.yaml")})
	for _, revision := range []era{"2024-11-05", "2025-03-26", "2025-06-18", legacy} {
		p.connect(t, revision).call("acme/search", searchThree).wantResult(t, threeItems).wantNotifications(t, searchStart, searchDone)
	}
}

func TestModernStatusCodes(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: quirksConfig})
	c := p.connect(t, modern)
	wantEqual(t, "an unknown method's status", c.call("test/absent", "").wantError(t, -32601).Status, 404)
	bare := c.send(`{"jsonrpc":"2.0","id":1,"method":"test/echo"}`).reply(t)
	wantEqual(t, "the status with no _meta", bare.wantError(t, -32602).Status, 400)
	for _, header := range []string{"Mcp-Method", "Mcp-Name"} {
		c.Header = http.Header{header: {"other"}}
		wantEqual(t, "the status with a wrong "+header, c.tool("typed", `{}`).wantError(t, -32020).Status, 400)
	}
	c.Header = http.Header{"Mcp-Protocol-Version": {"2099-01-01"}}
	future := c.send(strings.Replace(c.encode("1", "test/echo", ""), string(modern), "2099-01-01", 1)).reply(t)
	wantEqual(t, "an unknown version's status", future.wantError(t, -32022).Status, 400)
	wantText(t, string(future.Error.Data), string(modern))

	wantEqual(t, "an unknown method's legacy status", p.connect(t, legacy).call("test/absent", "").wantError(t, -32601).Status, 200)
}

func TestEachCallGetsItsOwnID(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		g := startGate(t)
		_, c := w.start(t, g.setup(""))
		ids := map[string]string{"a": `1`, "b": `1`, "c": `"1"`, "d": `1234567890123456789`, "e": `9999999999999999999`}
		var calls []*inbox
		for tag, id := range ids {
			calls = append(calls, c.send(c.encode(id, "test/held", `{"tag":"`+tag+`"}`)))
		}
		g.waitArrived(t, int64(len(ids)))
		g.open()
		for _, call := range calls {
			r := call.reply(t).wantResult(t, `{}`)
			tag, _ := decode(r.Result).(map[string]any)["tag"].(string)
			wantEqual(t, "the id of call "+tag, string(r.ID), ids[tag])
			delete(ids, tag)
		}
	})
}

func TestProgressNeedsAToken(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: quirksConfig})
		c.call("test/progress", "").wantResult(t, `{"ok":true}`).wantNotifications(t)

		call := c.start("test/progress", `{"_meta":{"progressToken":7}}`)
		call.reply(t).wantResult(t, `{"ok":true}`).wantNotifications(t,
			`{"method":"notifications/progress","params":{"progressToken":7,"progress":1,"total":2}}`)
		if w.stdio {
			c.call("test/echo", "").wantNotifications(t)
		} else {
			call.wantSilence(t)
		}
	})
}

func TestIdleSessionsAreFreed(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "server: {limits: {sessions: 1000, session_idle: 1s}}" + quirksConfig})
	open := p.dial(t, legacy).hello
	old := p.dial(t, legacy)
	old.Header.Set("Mcp-Session-Id", open().wantResult(t, `{}`).Header.Get("Mcp-Session-Id"))
	for range 999 {
		open().wantResult(t, `{}`)
	}
	// A second thousand fits only once all of the first are gone.
	opened := 0
	waitUntil(t, "room for new sessions", func() bool {
		for opened < 1000 && open().Error == nil {
			opened++
		}
		return opened == 1000
	})
	wantEqual(t, "an old session's status", old.start("ping", "").reply(t).Status, http.StatusNotFound)
}

func TestDeleteEndsASession(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: quirksConfig}).connect(t, legacy)
	notices := c.listen("")
	wantEqual(t, "the class of DELETE's status", c.request(http.MethodDelete, "").reply(t).Status/100, 2)
	notices.wantSilence(t)
	wantEqual(t, "a deleted session's status", c.start("ping", "").reply(t).Status, http.StatusNotFound)
}

func TestLooseArguments(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: quirksConfig})
		c.tool("typed", `{"count":"5"}`).wantToolError(t, "count", "integer")
		c.tool("typed", `{"filter":"{\"id\":1}"}`).wantToolError(t, "filter", "object")

		wantText(t, string(c.call("test/echo", "").Result), `"got":{}`)
		wantText(t, string(c.call("tools/call", `{"name":"typed"}`).Result), `"structuredContent":{"got":{}}`)
	})
}

func TestMalformedRequests(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: quirksConfig})
		sound := c.encode("41", "test/echo", `{"a":1}`)
		for name, text := range map[string]string{
			"a method twice":      strings.Replace(sound, `"params"`, `"method":"test/echo","params"`, 1),
			"a param twice":       c.encode("41", "test/echo", `{"a":1,"a":2}`),
			"a nested key twice":  c.encode("41", "test/echo", `{"a":{"b":1,"b":2}}`),
			"upper-case METHOD":   strings.Replace(sound, `"method"`, `"METHOD"`, 1),
			"half an emoji":       c.encode("41", "test/echo", `{"a":"\ud83d"}`),
			"bytes outside UTF-8": c.encode("41", "test/echo", "{\"a\":\"\xff\"}"),
			"the id after a flaw": `{"jsonrpc":"2.0","method":"test/echo","params":{"a":"\ud83d"},"id":41}`,
			"a cut-off message":   sound[:len(sound)-2],
		} {
			if r := c.send(text).reply(t); r.Error == nil || string(r.ID) != "41" {
				t.Errorf("%s: got %s, want an error with id 41", name, toJSON(r))
			}
			c.call("test/echo", `{"a":1}`).wantResult(t, `{"got":{"a":1}}`)
		}
		c.send("not JSON").reply(t).wantError(t, -32700)
		c.call("test/echo", "").wantResult(t, `{}`)
	})
}

func TestHostAndOrigin(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: `
server:
  public_url: https://public.example/mcp
  allowed_hosts: [named.example]
  allowed_origins: ["https://app.example"]` + quirksConfig})
	c := p.connect(t, modern)
	callWith := func(header, value string) reply {
		c.Header = http.Header{header: {value}}
		return c.start("test/echo", "").reply(t)
	}
	for _, refused := range []struct{ header, value, setting string }{
		{"Host", "foreign.example", "allowed_hosts"},
		{"Host", "localhost.foreign.example", "allowed_hosts"},
		{"Origin", "https://foreign.example", "allowed_origins"},
		{"Origin", "https://app.example.foreign.example", "allowed_origins"},
		{"Origin", "null", "allowed_origins"},
	} {
		r := callWith(refused.header, refused.value)
		wantEqual(t, "the status for "+refused.value, r.Status, http.StatusForbidden)
		wantText(t, r.Body, refused.setting)
		wantEqual(t, "the allowed origin", r.Header.Get("Access-Control-Allow-Origin"), "")
	}
	for _, host := range []string{"localhost", "named.example", "public.example"} {
		callWith("Host", host).wantResult(t, `{}`)
	}

	r := callWith("Origin", "https://app.example").wantResult(t, `{}`)
	wantEqual(t, "the allowed origin", r.Header.Get("Access-Control-Allow-Origin"), "https://app.example")
	wantText(t, strings.ToLower(r.Header.Get("Access-Control-Expose-Headers")), "mcp-session-id")

	c.Header.Set("Access-Control-Request-Method", "POST")
	c.Header.Set("Access-Control-Request-Headers", "content-type,mcp-method,mcp-param-region")
	preflight := c.request(http.MethodOptions, "").reply(t)
	wantEqual(t, "the class of the preflight's status", preflight.Status/100, 2)
	wantEqual(t, "the allowed origin", preflight.Header.Get("Access-Control-Allow-Origin"), "https://app.example")
	wantText(t, preflight.Header.Get("Access-Control-Allow-Methods"), "POST", "DELETE")
	wantText(t, strings.ToLower(preflight.Header.Get("Access-Control-Allow-Headers")), "content-type", "mcp-method", "mcp-param-region")

	c.Header = http.Header{"Host": {"foreign.example"}}
	base := strings.TrimSuffix(p.URL, "/mcp")
	for _, path := range []string{"/healthz", "/readyz"} {
		p.URL = base + path
		wantEqual(t, "the status of "+path, c.request(http.MethodGet, "").head.Status, http.StatusOK)
	}
}
