package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const sandboxConfig = `
x-count: &count {steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
methods:
  live/count: *count
  live/viaMock: {call: {method: m/count}}
  live/tell: {steps: [{notify: {method: m/news, to: all, params: {from: live}}}], respond: {}}
  m/count: *count
  m/reset: {steps: [{state: {reset: true}}], respond: {}}
  m/limited: {rate_limit: {requests: 1, per: 1h}, respond: {}}
  m/random: {respond: {id: "${{ uuid() }}"}}
  m/set: {steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}"}}], respond: {}}
  m/wait: {steps: [{state: {set: waiting, value: true}}, {state: {wait: job}, as: v}], respond: {v: "${{ v }}"}}
  m/await: {steps: [{state: {wait: waiting}}], respond: {}}
  m/tell:
    steps: [{notify: {method: m/news, to: all, params: {from: "${{ params.from }}"}}}]
    respond: {}
  m/touch: {steps: [{notify: {method: notifications/resources/updated, params: {uri: "${{ params.uri }}"}}}], respond: {}}
tools:
  m_count: *count
  m_task: {task: true, <<: *count}
  m_outer: {call: {tool: m_count}}
  m_ask:
    steps: [{ask: {where: {method: roots/list}}}, {state: {incr: n}, as: n}]
    respond: {n: "${{ n }}"}
  live_ask: {call: {tool: m_ask}}
resources:
  m://{name}: {respond: text}
triggers:
  m_hook: {webhook: {bearer: hook-token-0123456789}, dedupe: params.id, steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
`

func startSandboxes(t *testing.T, more string, args ...string) (*proxy, operator) {
	p := startProxy(t, operated(more+sandboxConfig, append(args, "--mock=m/*,m_*,m:*")...))
	return p, p.operator(t)
}

func (c *client) wantCount(method string, n int) {
	c.t.Helper()
	c.call(method, "").wantResult(c.t, fmt.Sprintf(`{"n":%d}`, n))
}

func TestSandboxKeepsWhatMocksRemember(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p, admin := startSandboxes(t, "", "--seed", "1")
		a, b, none := p.in("a").connect(t, e), p.in("b").connect(t, e), p.connect(t, e)
		first := string(none.call("m/random", "").wantResult(t, `{}`).Result)
		for i, c := range []*client{a, b, none} {
			c.wantCount("m/count", 1)
			c.wantCount("live/viaMock", 2)
			c.tool("m_outer", `{}`).wantResult(t, `{"structuredContent":{"n":3}}`)
			c.tool("m_task", `{}`).wantResult(t, `{"structuredContent":{"n":4}}`)
			c.wantCount("live/count", i+1)
			c.call("m/limited", "").wantResult(t, `{}`)
			c.call("m/limited", "").wantError(t, 429)
			wantEqual(t, "whether the seeded value is the first", string(c.call("m/random", "").Result) == first, c != none)
		}
		a.call("m/reset", "").wantResult(t, `{}`)
		admin.do("DELETE /api/state", "", http.StatusNoContent)
		a.wantCount("m/count", 1)
		b.wantCount("m/count", 5)
		admin.want("/api/calls?route=live/count", `{"count":3}`)
		admin.want("/api/calls?route=live/count&sandbox=a", `{"count":0}`)

		admin.put("b", `{"state":{"n":100}}`)
		b.wantCount("m/count", 101)
		b.call("m/limited", "").wantResult(t, `{}`)
		b.call("m/reset", "").wantResult(t, `{}`)
		b.wantCount("m/count", 101)
		admin.want("/api/calls?route=m/count&sandbox=b", `{"count":4}`)
		admin.do("DELETE /api/sandboxes/b", "", http.StatusNoContent)
		admin.want("/api/calls?sandbox=b", `{"count":0}`)
		b.wantCount("m/count", 1)
	})
}

func TestSandboxStateLiesOverTheConfigs(t *testing.T) {
	t.Parallel()
	p := startProxy(t, operated(`
state: {k1: config, k2: config}
methods: {m/list: {steps: [{state: {list: k}, as: all}], respond: {all: "${{ all }}"}}}
`, "--mock"))
	p.operator(t).put("a", `{"state":{"k2":"a","k3":null,"other":1}}`)
	p.in("a").connect(t, modern).call("m/list", "").wantResult(t, `{"all":[{"value":"config"},{"value":"a"},{"key":"k3","value":null}]}`)
	p.connect(t, modern).call("m/list", "").wantResult(t, `{"all":[{"value":"config"},{"value":"config"}]}`)
}

func TestSandboxWaitsAndNoticesAcrossReplicas(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		f := startFleet(t, operated(sandboxConfig, "--mock=m/*,m_*,m:*"))
		a, b, none := f.b.in("a").connect(t, e), f.b.in("b").connect(t, e), f.b.connect(t, e)
		waiting := f.a.in("a").connect(t, e).start("m/wait", "")
		a.call("m/await", "").wantResult(t, `{}`)
		b.call("m/set", `{"k":"job","v":"b"}`).wantResult(t, `{}`)
		a.call("m/set", `{"k":"job","v":"a"}`).wantResult(t, `{}`)
		waiting.reply(t).wantResult(t, `{"v":"a"}`)

		listen := func(p *proxy) stream {
			c := p.connect(t, e)
			if e == legacy {
				c.call("resources/subscribe", `{"uri":"m://a"}`).wantResult(t, `{}`)
				c.call("resources/subscribe", `{"uri":"m://none"}`).wantResult(t, `{}`)
			}
			return c.listen(`{"m/news":true,"resourceSubscriptions":["m://a","m://none"]}`)
		}
		listeners := map[string]stream{"a": listen(f.b.in("a")), "none": listen(f.b)}
		b.call("m/tell", `{"from":"b"}`).wantResult(t, `{}`)
		none.call("m/tell", `{"from":"none"}`).wantResult(t, `{}`)
		f.a.in("a").connect(t, e).call("m/tell", `{"from":"a"}`).wantResult(t, `{}`)
		for name, s := range listeners {
			wantJSON(t, toJSON(s.next(t)), `{"params":{"from":"`+name+`"}}`)
		}
		b.call("live/tell", "").wantResult(t, `{}`)
		for _, s := range listeners {
			wantJSON(t, toJSON(s.next(t)), `{"params":{"from":"live"}}`)
		}
		none.call("m/touch", `{"uri":"m://none"}`).wantResult(t, `{}`)
		f.a.in("a").connect(t, e).call("m/touch", `{"uri":"m://a"}`).wantResult(t, `{}`)
		for name, s := range listeners {
			wantJSON(t, toJSON(s.next(t)), `{"params":{"uri":"m://`+name+`"}}`)
		}
	})
}

func TestNamingASandbox(t *testing.T) {
	t.Parallel()
	p, admin := startSandboxes(t, "")
	admin.put("a", `{"state":{"n":100}}`)

	both := p.in("a").dial(t, modern)
	both.Header.Set("Mock-Sandbox", "a")
	both.wantCount("m/count", 101)
	both.Header.Set("Mock-Sandbox", "b")
	wantEqual(t, "the status", both.call("m/count", "").wantError(t, -32600, `two sandboxes are named, "b" and "a"`).Status, http.StatusBadRequest)
	for _, name := range []string{"", "a%2Fb", "..", strings.Repeat("x", 129)} {
		p.in(name).dial(t, modern).call("m/count", "").wantError(t, -32600, "is not a sandbox name")
	}
	p.in("%zz").dial(t, modern).call("m/count", "").wantError(t, -32600, "query can't be read")
	unrelated := *p
	unrelated.URL += "?a=1;b=2"
	unrelated.dial(t, modern).wantCount("live/count", 1)

	session := p.in("a").connect(t, legacy)
	session.via(p).wantCount("m/count", 102)
	session.via(p.in("b")).call("m/count", "").wantError(t, -32600, "two sandboxes")

	endpoint := operator{t, p.URL, admin.via}
	wantJSON(t, endpoint.do("POST ?sandbox=a", `[{"jsonrpc":"2.0","id":1,"method":"m/count"}]`, http.StatusOK), `[{"result":{"n":103}}]`)

	wantText(t, string(admin.do("POST /api/try", `{"name":"m/count","sandbox":"a"}`, http.StatusOK)), `{"result":{"n":104}}`)
	wantText(t, string(admin.do("POST /api/try", `{"name":"m/count","sandbox":"a","headers":{"mock-sandbox":"b"}}`, http.StatusOK)), "two sandboxes")

	for hook, want := range map[string]string{"m_hook?sandbox=a": `{"n":101}`, "m_hook": `{"n":1}`} {
		for range 2 {
			wantText(t, p.deliver(t.Context(), hook, `{"id":7}`, "Authorization", "Bearer hook-token-0123456789"), want)
		}
	}
	admin.want("/api/sandboxes", `{"sandboxes":["a"]}`)

	preflight := p.dial(t, modern)
	preflight.Header.Set("Origin", "http://localhost:3000")
	preflight.Header.Set("Access-Control-Request-Headers", "mock-sandbox")
	wantEqual(t, "the allowed headers", preflight.request(http.MethodOptions, "").head.Header.Get("Access-Control-Allow-Headers"), "mock-sandbox")
}

func TestSandboxAcrossAQuestion(t *testing.T) {
	t.Parallel()
	p, admin := startSandboxes(t, "")
	for _, tool := range []string{"m_ask", "live_ask"} {
		admin.put("a", `{"state":{"n":100},"stubs":[{"route":"m_ask","when":{"x":1},"respond":{}}]}`)
		c := p.in("a").declaring(t, modern, canAnswerAll)
		state := decode(c.tool(tool, `{}`).wantResult(t, `{"resultType":"input_required"}`).Result).(map[string]any)["requestState"]
		retry := fmt.Sprintf(`{"name":%q,"arguments":{},"requestState":%q,"inputResponses":{"where":%s}}`, tool, state, oneRoot)
		c.via(p.in("b")).call("tools/call", retry).wantError(t, -32602, "requestState")
		// A body that has begun goes on, whatever stubs have come since.
		admin.put("a", `{"state":{"n":200},"stubs":[{"route":"m_ask","respond":{}}]}`)
		c.call("tools/call", retry).wantResult(t, `{"structuredContent":{"n":201}}`)
	}
}

func TestSandboxesNeedAuthAndAMock(t *testing.T) {
	t.Parallel()
	p, admin := startSandboxes(t, "auth: {api_keys: {ci: ci-key-0123456789abcdef}}")
	byHeader := p.dial(t, modern)
	byHeader.Header.Set("Mock-Sandbox", "a")
	for _, c := range []*client{p.in("a").dial(t, modern), byHeader} {
		c.start("m/count", "").reply(t).wantError(t, 401)
	}
	wantText(t, p.deliver(t.Context(), "m_hook?sandbox=a", `{"id":7}`), "token is missing or wrong")
	admin.want("/api/sandboxes", `{"sandboxes":[]}`)
	p.in("a").as(t, modern, "ci-key-0123456789abcdef").call("m/count", `{"echo":"ci-key-0123456789abcdef"}`).wantResult(t, `{"n":1}`)
	admin.want("/api/calls?sandbox=a", `{"calls":[{"caller":"ci","sandbox":"a","params":{"echo":"***"}}]}`)

	f := startFleet(t, operated(sandboxConfig))
	f.a.in("a").connect(t, legacy).wantCount("m/count", 1)
	f.b.in("not/a/name").connect(t, modern).wantCount("m/count", 2)
	f.a.operator(t).do("PUT /api/sandboxes/a", `{}`, http.StatusConflict)
	wantEqual(t, "the keys of sandboxes", len(f.redis.Client.Keys(t.Context(), "*sandbox*").Val()), 0)
}

func TestSandboxLimits(t *testing.T) {
	t.Parallel()
	const limits = "server: {limits: {sandboxes: 2, sandbox_bytes: 4KiB}}"
	p, admin := startSandboxes(t, limits)
	a, large := p.in("a").connect(t, modern), strings.Repeat("x", 5000)
	a.call("m/set", `{"k":"k","v":"`+large+`"}`).wantError(t, 503, `Sandbox "a" may hold 4096 bytes (server.limits.sandbox_bytes)`)
	a.wantCount("m/count", 1)
	admin.do("PUT /api/sandboxes/a", `{"state":{"k":"`+large+`"}}`, http.StatusRequestEntityTooLarge)
	a.wantCount("m/count", 2)
	admin.put("b", `{}`)
	c := p.in("c").connect(t, modern)
	c.call("m/count", "").wantError(t, 503, "no more room for sandboxes (server.limits.sandboxes)")
	c.wantCount("live/count", 1)
	wantText(t, string(admin.do("PUT /api/sandboxes/c", `{}`, http.StatusInsufficientStorage)), "server.limits.sandboxes")
	admin.do("DELETE /api/sandboxes/b", "", http.StatusNoContent)
	c.wantCount("m/count", 1)

	// Large calls push out the oldest of their own sandbox, and none of another's.
	for i := range 60 {
		a.call("m/count", fmt.Sprintf(`{"i":%d,"pad":%q}`, i, strings.Repeat(large, 3))).wantResult(t, `{}`)
	}
	list := decode(admin.do("GET /api/calls?sandbox=a&brief=true", "", http.StatusOK)).(map[string]any)
	kept := len(list["calls"].([]any))
	wantEqual(t, "dropped", fmt.Sprint(list["dropped"]), fmt.Sprint(63-kept))
	admin.want("/api/calls?sandbox=a&limit=1", `{"calls":[{"id":63,"params":{"i":59}}]}`)
	admin.want("/api/calls?sandbox=c", `{"count":1}`)
	admin.do("DELETE /api/calls?sandbox=a", "", http.StatusNoContent)
	wantExactJSON(t, admin.do("GET /api/calls?sandbox=a", "", http.StatusOK), `{"count":0,"calls":[]}`)
}

func TestIdleSandboxEndsWhole(t *testing.T) {
	t.Parallel()
	f := startFleet(t, operated("server: {limits: {sandbox_idle: 2s}}"+sandboxConfig, "--mock"))
	admin, c := f.a.operator(t), f.b.in("a").connect(t, modern)
	admin.put("a", `{"state":{"n":100},"stubs":[{"route":"m/random","respond":{"id":"stub"}}]}`)
	c.wantCount("m/count", 101)
	// Calls that touch neither keep the state and the first call for longer than any key lasts alone.
	for start := time.Now(); time.Since(start) < 4500*time.Millisecond; time.Sleep(200 * time.Millisecond) {
		c.call("m/touch", `{"uri":"m://x"}`).wantResult(t, `{}`)
	}
	c.wantCount("m/count", 102)
	admin.want("/api/calls/1?sandbox=a", `{"route":"m/count"}`)
	waitUntil(t, "the sandbox's keys to go", func() bool { return len(f.redis.Client.Keys(t.Context(), "*sandbox*").Val()) == 0 })
	admin.do("GET /api/sandboxes/a", "", http.StatusNotFound)
	c.wantCount("m/count", 1)
	wantNoText(t, string(c.call("m/random", "").Result), "stub")
}
