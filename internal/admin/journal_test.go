package admin_test

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

const orders = `
upstreams:
  shop: {type: http, url: "${{ env.SHOP }}"}
methods:
  shop/getOrder:
    params: {id: integer, note: {type: object, optional: true}}
    steps:
      - {if: params.id < 0, fail: {code: 404, message: "no order ${{ params.id }}"}}
      - parallel: [{let: {a: 1}}]
    http: {upstream: shop, path: "/orders/${{ params.id }}"}
  shop/echo:
    respond: ${{ params }}
  shop/loop:
    steps: [{each: {in: "${{ 1..300 }}", name: i, concurrency: 8, steps: [{http: {upstream: shop, path: /orders/1}}]}}]
    respond: {}
resources:
  "orders://{id}": {respond: "${{ params.id }}"}
`

const capturing = "admin: {capture: true}\n"

func withParams(params string) string { return "GET /api/calls?params=" + url.QueryEscape(params) }

func TestJournalAnswersWhetherARouteWasCalled(t *testing.T) {
	p := start(t, capturing+orders)
	p.call("shop/getOrder", `{"id":17,"note":{"gift":true,"tags":["a"]}}`)
	p.call("shop/getOrder", `{"id":-1}`)
	p.call("shop/nothing", `{"id":17}`)
	for query, count := range map[string]int{
		"GET /api/calls":                                 3,
		"GET /api/calls?route=shop/getOrder":             2,
		"GET /api/calls?route=shop/*&outcome=error":      2,
		"GET /api/calls?caller=anonymous&after=2":        1,
		"GET /api/calls?caller=ci":                       0,
		withParams(`{"id":17}`) + "&route=shop/getOrder": 1,
		withParams(`{"id":17.0}`):                        2,
		withParams(`{"id":1.7e1}`):                       2,
		withParams(`{"id":17.000000000000000001}`):       0,
		withParams(`{"id":"17"}`):                        0,
		withParams(`{"note":{"tags":["a"]}}`):            1,
		withParams(`{"note":{"tags":[]}}`):               0,
		withParams(`{"other":null}`):                     0,
	} {
		if got := p.api(query, ""); !strings.HasPrefix(got.body, fmt.Sprintf(`{"count":%d,`, count)) {
			t.Errorf("%s: want %d calls, got %s", query, count, got.body)
		}
	}
	p.api("GET /api/calls?limit=1", "").want(200, `"count":3`, "shop/nothing").without("getOrder")
	p.api("GET /api/calls/2", "").want(200, `"code":404`, "no order -1")
	for _, query := range []string{"rout=x", "route=", "outcome=fine", "params=17", "limit=-1", "route=a&route=b"} {
		p.api("GET /api/calls?"+query, "").want(400, "Invalid query")
	}
	p.api("DELETE /api/calls?route=x", "").want(400)
	p.api("DELETE /api/calls", "").want(204)
	p.api("GET /api/calls", "").want(200, `{"count":0,"calls":[]}`)
	p.api("GET /api/calls/2", "").want(404)
}

func TestJournalKeepsBodiesOnlyWhenAsked(t *testing.T) {
	p := start(t, orders, "shop/echo")
	p.call("shop/getOrder", `{"id":918273645}`)
	p.call("shop/getOrder", `{"id":-918273645}`)
	p.call("resources/read", `{"uri":"orders://918273645"}`)
	p.call("resources/read", `{"uri":"unknown://918273645"}`)
	p.api("GET /api/calls", "").want(200, `"count":4`, "orders://{id}").without("918273645", "shipped")
	p.api("GET /api/calls/1", "").want(200, `"action":"fail"`, "mcpproxy.yaml:8:", `"skipped"`, `"action":"parallel"`, `"action":"let"`, `"depth":1`,
		`"action":"http"`, "mcpproxy.yaml:10:", `"upstream":"shop","method":"GET","status":200`)
	p.api(withParams(`{"id":1}`), "").want(200, `"count":0`, `"unchecked":4`)
	p.call("shop/echo", `{"id":1}`)
	p.api(withParams(`{"id":1}`), "").want(200, `"count":1`, `"mocked":true`)
	start(t, orders).api(withParams(`{"id":1}`), "").want(409, "admin.capture")

	p.save(capturing + orders)
	p.api("POST /api/reload", "").want(200)
	p.call("shop/getOrder", `{"id":9007199254740993}`)
	p.api(withParams(`{"id":9007199254740993}`), "").want(200, `"count":1`, `"target":"/orders/9007199254740993"`, `"body":{"id":9007199254740993,"status":"shipped"`)
}

func TestJournalShowsMCPExchanges(t *testing.T) {
	back := start(t, `tools: {greet: {params: {who: string}, steps: [{if: params.who == "", fail: {message: nobody}}], respond: "hello ${{ params.who }}"}}`)
	p := start(t, capturing+`upstreams: {back: {type: mcp, url: "`+back.mcp+`", expose: all}}`)
	p.call("tools/call", `{"name":"greet","arguments":{"who":"you"}}`)
	p.call("tools/call", `{"name":"greet","arguments":{"who":""}}`)
	p.api("GET /api/calls?outcome=ok", "").want(200, `"count":1`, `"params":{"who":"you"}`, `"action":"mcp"`, `"upstream":"back","method":"tools/call"`, "hello you")
	p.api("GET /api/routes", "").want(200, `"name":"greet"`, `"who"`, `"upstreams":["back"]`)
}

func TestJournalShowsTheExchangesOfHooksAndCalledRoutes(t *testing.T) {
	back := start(t, `tools: {note: {respond: noted}}`)
	p := start(t, capturing+`upstreams: {back: {type: mcp, url: "`+back.mcp+`", expose: all}}
tools:
  hooked: {respond: ok, after: [{mcp: {upstream: back, tool: note}}]}
  outer: {call: {tool: note}}`)
	for _, name := range []string{"hooked", "outer"} {
		p.call("tools/call", `{"name":"`+name+`"}`)
		p.api("GET /api/calls?route="+name, "").want(200, `"count":1`, `"upstream":"back","method":"tools/call"`)
	}
}

func TestJournalIsBounded(t *testing.T) {
	p := start(t, capturing+orders)
	p.call("shop/loop", `{}`)
	got := p.api("GET /api/calls/1", "").want(200, `"action":"each"`, `"action":"respond"`, `"omitted":450`)
	if n := strings.Count(got.body, `"upstream"`); n != 50 {
		t.Errorf("kept %d exchanges", n)
	}
	p.call("shop/echo", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`)
	p.call(strings.Repeat("y", 1<<20)+"/z", `{}`)
	if got := p.api("GET /api/calls?after=1", "").want(200, `"params":{"$bytes":1048587,"$start":"{`); len(got.body) > 64<<10 {
		t.Errorf("kept %d bytes", len(got.body))
	}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 300 {
				p.call("shop/echo", `{}`)
				if i%100 == 0 {
					p.api("GET /api/calls", "")
				}
			}
		})
	}
	callers.Wait()
	p.api("GET /api/calls?limit=0", "").want(200, `{"count":1000,"dropped":203,"calls":[]}`)
}

func TestNothingShowsASecret(t *testing.T) {
	const text = `
admin: {capture: true, token: ` + adminToken + `}
secrets: {shop: {env: SECRET}}
auth: {api_keys: {ci: planted-callers-key-0123456789}}
upstreams:
  shop: {type: http, url: "${{ env.SHOP }}", auth: {bearer: "${{ secrets.shop }}"}, forward_headers: [X-Session]}
  gone: {type: http, url: "${{ env.SHOP }}/broken/${{ secrets.shop }}?key=planted-in-the-query", retries: 0}
  desk:
    type: http
    url: ${{ env.SHOP }}
    headers: {X-Session: "${{ login }}"}
    auth: {login: {steps: [{http: {upstream: desk, path: /login, json: {password: planted-password}}}, {respond: "${{ response.body.token }}"}]}}
methods:
  a/shop: {http: {upstream: shop, path: /echo, headers: {X-Api-Key: planted-in-a-step}, query: {k: "${{ secrets.shop }}"}}}
  a/gone: {http: {upstream: gone, path: /x}}
  a/desk: {http: {upstream: desk, path: /echo}}
  a/echo: {respond: "${{ params }}"}
`
	p := start(t, text)
	key, operator := []string{"X-Api-Key", "planted-callers-key-0123456789"}, []string{"Authorization", "Bearer " + adminToken}
	p.call("a/shop", `{}`, append(key, "X-Session", "planted-by-the-caller")...).want(200, "seen")
	p.call("a/gone", `{}`, key...).want(200, "error")
	p.call("a/desk", `{}`, key...).want(200, "seen")
	p.call("a/"+shopSecret, `{"key":"`+key[1]+`","token":"`+adminToken+`"}`, key...)
	// A secret that lies across the place where a body is cut leaves no part of itself.
	for _, cut := range []int{16 << 10, 20 << 10} {
		p.call("a/echo", `{"a":"`+strings.Repeat("x", cut-16)+shopSecret+strings.Repeat("x", 5000)+`"}`, key...)
	}
	p.save(text + "  a/bad: {respnod: " + shopSecret + "}\n")
	p.api("POST /api/reload", "", operator...).want(422, "respnod: ***")
	p.api("GET /api/calls", "", operator...).want(200, `"login":true`, `"authorization":"***"`, `"set-cookie":"***"`)
	for _, page := range []string{"/api/calls", "/api/upstreams", "/api/routes", "/api/reload", "/api/status", "/metrics"} {
		p.api("GET "+page, "", operator...).want(200).without("planted", adminToken)
	}
	p.api("POST /api/try", `{"name":"a/echo","params":{"a":"`+shopSecret+`"},"credential":"`+key[1]+`"}`, operator...).want(200, `"a":"***"`)
}

func TestJournalMasksAForwardedHeaderInACachedAnswer(t *testing.T) {
	p := start(t, capturing+`
upstreams: {shop: {type: http, url: "${{ env.SHOP }}", forward_headers: [X-Session]}}
methods: {a/seen: {http: {upstream: shop, path: /echo}, cache: 1m}}
`)
	for range 2 {
		p.call("a/seen", "{}", "X-Session", "session-of-the-caller").want(200, "session-of-the-caller")
	}
	p.api("GET /api/calls/2", "").want(200, `"seen"`, "***").without("exchanges", "session-of-the-caller")
}

// BenchmarkJournal is all that the journal adds to a call of one step, without capture.
func BenchmarkJournal(b *testing.B) {
	table := start(b, orders).Table()
	defer table.Release()
	var tables routes.Current
	tables.Swap(table.Table, func() {})
	journal, step := admin.NewJournal(&tables, new(mask.Masker)), &engine.StepInfo{Action: "respond"}
	route := table.Callable()[0]
	req := table.Request(protocol.Method, route.Name, protocol.Object{})
	for b.Loop() {
		_, end := journal.Begin(b.Context(), route, route.Name, req)
		req.Watcher.Stepped(step, time.Now(), engine.StepDone)
		end(routes.Result{}, nil)
	}
}
