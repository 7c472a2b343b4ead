package e2e

import (
	"net/http"
	"strings"
	"testing"
)

const stubbedConfig = `
upstreams:
  pets: {type: http, url: "http://127.0.0.1:1", openapi: pets.json, expose: {tools: ["*"]}}
rules:
  - {match: {name: get_fixed}, fixed: {shop: main}}
  - match: {name: get_order}
    before: [{if: params.id == "0", fail: {code: 403, message: Not that one}}]
methods:
  shop/get: {result: {status: string}, mock: {respond: {status: mock}}}
  live/get: {respond: {}}
tools:
  get_order:
    params: {id: string, unit: {type: string, default: box}}
    result: {status: string}
    mock: {respond: {status: mock}}
  get_fixed:
    params: {type: object, required: [shop], properties: {shop: {type: string}, page: {type: integer}, lines: {items: {required: [n, sku], properties: {n: {type: integer}}}}}}
    respond: mock
  get_hidden: {allow: "false", respond: {}}
  get_task_order: {task: true, respond: {status: mock}}
  get_outer: {call: {tool: get_order, params: {id: "17"}}}
  get_twice: {respond: tool}
prompts:
  get_twice: {respond: prompt}
resources:
  shop://orders/{id}: {respond: mock}
`

func startStubbed(t *testing.T) (*proxy, operator) {
	s := operated(stubbedConfig, "--mock=get*,shop*")
	s.Files = map[string]string{"pets.json": `{"openapi":"3.0.0","info":{"title":"p","version":"1"},"paths":{"/pet":{"get":{"operationId":"getPet",
		"responses":{"200":{"description":"ok","content":{"application/json":{"example":{"name":"Rex"}}}}}}}}}`}
	p := startProxy(t, s)
	return p, p.operator(t)
}

func TestStubsAnswerEachKindOfRoute(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p, admin := startStubbed(t)
		admin.put("a", `{"stubs":[
			{"route":"get_order","when":{"id":"17","unit":"box"},"respond":{"status":"${{ lost }}"},"times":2},
			{"route":"get_order","params":{"id":"18"},"fail":{"code":404,"message":"No ${{ order }}"}},
			{"route":"get_order","when":{"id":"0"},"respond":{"status":"past the rule"}},
			{"route":"get_hidden","respond":{}},
			{"route":"get_task_order","respond":{"status":"stub"}},
			{"route":"getPet","respond":{"name":"Tom"}},
			{"route":"shop/get","error":{"code":-32001,"message":"Gone"},"times":1},
			{"route":"shop/get","notify":[{"method":"shop/note","params":{"n":1}}],"result":{"status":"whole"}},
			{"route":"get_twice","kind":"prompt","respond":"stub"},
			{"route":"shop://orders/1","respond":"one"},
			{"route":"shop://orders/{id}","when":{"uri":"shop://orders/2"},"respond":"two"}]}`)
		c := p.in("a").connect(t, e)
		const lost = `{"structuredContent":{"status":"${{ lost }}"}}`
		c.tool("get_order", `{"id":"17"}`).wantResult(t, lost)
		admin.want("/api/calls/1?sandbox=a", `{"stub":0,"params":{"id":"17"}}`)
		c.tool("get_outer", `{}`).wantResult(t, lost)
		c.tool("get_order", `{"id":"17"}`).wantResult(t, `{"structuredContent":{"status":"mock"}}`)
		admin.want("/api/calls/3?sandbox=a", `{"nearest_stub":{"index":0,"message":"stubs[0] fits, but has used up its times: 2"}}`)
		c.tool("get_order", `{"id":"18","unit":"bag"}`).wantResult(t, `{"structuredContent":{"status":"mock"}}`)
		admin.want("/api/calls/4?sandbox=a", `{"nearest_stub":{"index":1,"message":"stubs[1] is the nearest: unit is \"bag\", but should be \"box\""}}`)
		c.tool("get_order", `{"id":"18"}`).wantToolError(t, "No ${{ order }}")
		c.tool("get_order", `{"id":"0"}`).wantToolError(t, "Not that one")
		c.tool("get_order", `{"id":17}`).wantToolError(t, "Invalid params")
		c.tool("get_hidden", `{}`).wantError(t, 403)
		c.tool("get_task_order", `{}`).wantResult(t, `{"structuredContent":{"status":"stub"}}`)
		c.tool("getPet", `{}`).wantResult(t, `{"structuredContent":{"name":"Tom"}}`)
		c.call("shop/get", "").wantError(t, -32001, "Gone")
		c.call("shop/get", "").wantResult(t, `{"status":"whole"}`).wantNotifications(t, `{"method":"shop/note"}`)
		c.tool("get_twice", `{}`).wantResult(t, `{"content":[{"text":"tool"}]}`)
		c.call("prompts/get", `{"name":"get_twice"}`).wantResult(t, `{"messages":[{"content":{"text":"stub"}}]}`)
		for id, text := range map[string]string{"1": "one", "2": "two", "3": "mock"} {
			c.call("resources/read", `{"uri":"shop://orders/`+id+`"}`).wantResult(t, `{"contents":[{"text":"`+text+`"}]}`)
		}
		c.tool("get_ordr", `{"id":"1"}`).wantError(t, -32602)
		admin.want(`/api/calls?sandbox=a&params={"id":"1"}`, `{"calls":[{"route":"get_ordr","outcome":"error"}]}`)
		admin.want("/api/sandboxes/a", `{"name":"a","stubs":[{"hits":2},{"hits":1},{"hits":0},{"hits":0},{"hits":1},{"hits":1},{"hits":1},{"hits":1},{"hits":1},{"hits":1},{"hits":1}]}`)
		p.connect(t, e).tool("get_order", `{"id":"18"}`).wantResult(t, `{"structuredContent":{"status":"mock"}}`)
	})
}

func TestBadSetupChangesNothing(t *testing.T) {
	t.Parallel()
	p, admin := startStubbed(t)
	admin.put("a", `{"stubs":[{"route":"shop/get","respond":{"status":"kept"}}],"state":{"n":1}}`)
	p.in("a").connect(t, modern).call("shop/get", "").wantResult(t, `{"status":"kept"}`)
	before := admin.do("GET /api/sandboxes/a", "", http.StatusOK)
	for stub, want := range map[string]string{
		`{"route": "get_ordr", "respond": {}}`:             `{"line":2,"column":11,"message":"stubs[1]: unknown route \"get_ordr\"","hint":"did you mean \"get_order\"?"}`,
		`{"route": "live/get", "respond": {}}`:             `{"line":2,"column":11,"message":"stubs[1]: method \"live/get\" is live"}`,
		`{"route": "get_order", "respond": {"status": 1}}`: `{"line":2,"column":35}`,
	} {
		body := `{"stubs": [{"route": "shop/get", "respond": {"status": "new"}},` + "\n" + stub + "]}"
		wantJSON(t, admin.do("PUT /api/sandboxes/a", body, http.StatusUnprocessableEntity), `{"problems":[`+want+`]}`)
	}
	tooMany := `{"stubs":[` + strings.Repeat(`{"route":"shop/get","fail":"x"},`, 10_000) + `{"route":"shop/get","fail":"x"}]}`
	wantText(t, string(admin.do("PUT /api/sandboxes/a", tooMany, http.StatusUnprocessableEntity)), "10000 stubs at most")
	for body, want := range map[string]string{
		`{"stubs":[{"route":"shop/get","fail":"x","notify":[{"method":""}]}]}`:      "method must not be empty",
		`{"stubs":[{"route":"get_order","respond":{"status":1}}]}`:                  "the result breaks its schema: status",
		`{"stubs":[{"route":"get_order","result":{"status":"x"}}]}`:                 "for a plain value use respond",
		`{"stubs":[{"route":"get_twice","respond":"x"}]}`:                           "both a tool and a prompt",
		`{"stubs":[{"route":"get_task","respond":"x"}]}`:                            "unknown route",
		`{"stubs":[{"route":"get_order"}]}`:                                         "stubs[0] needs an answer",
		`{"stubs":[null]}`:                                                          "stubs[0] needs route",
		`{"stubs":["get_order"]}`:                                                   "stubs[0] must be a map",
		`{"stubs":[{"route":"shop/get","wen":{},"fail":"x"}]}`:                      `did you mean \"when\"`,
		`{"stubs":[{"route":"shop/get","when":[],"fail":"x"}]}`:                     "stubs[0].when must be a map",
		`{"stubs":[{"route":"shop/get","times":0,"fail":"x"}]}`:                     "stubs[0].times",
		`{"stubs":[{"route":"shop/get","fail":{"code":"x","message":"x"}}]}`:        "code must be an integer",
		`{"stubs":[{"route":"shop/get","fail":{"message":{}}}]}`:                    "message must be text",
		`{"stubs":[{"route":"shop/get","fail":"x","notify":[{"params":{}}]}]}`:      "needs method",
		`{"stubs":[{"route":"get_order","when":{"idd":"1"},"fail":"x"}]}`:           `body:1:40: stubs[0]: unknown param \"idd\" (did you mean \"id\"?)`,
		`{"stubs":[{"route":"get_order","when":{"id":17},"fail":"x"}]}`:             "no call fits, since the route refuses this id",
		`{"stubs":[{"route":"get_order","params":{},"fail":"x"}]}`:                  "no call fits, since id is required",
		`{"stubs":[{"route":"get_fixed","when":{"lines":[{"n":"1"}]},"fail":"x"}]}`: "refuses this lines[0].n",
		`{"stubs":[{"route":"shop://orders/{id}","when":{"id":"1"},"fail":"x"}]}`:   "a resource's params are",
		`{"stub":[]}`:                            `did you mean \"stubs\"`,
		`{"state":[]}`:                           `state must be a map, not a list"`,
		`{"faults":{"delay":"${{ env.HOME }}"}}`: "must be a duration",
		`{"faults":{"error_rate":1,"error":{"code":-32001,"message":"x"}}}`: "belongs to the protocol",
	} {
		wantText(t, string(admin.do("PUT /api/sandboxes/a", body, http.StatusUnprocessableEntity)), want)
	}
	admin.do("PUT /api/sandboxes/b", `{"stub":[]}`, http.StatusUnprocessableEntity)
	for body, want := range map[string]string{``: "send {}", `[]`: `a JSON object"`, `{"stubs":[`: "ends too soon", `{stubs}`: "after 1 bytes"} {
		wantText(t, string(admin.do("PUT /api/sandboxes/a", body, http.StatusBadRequest)), want)
	}
	admin.do("PUT /api/sandboxes/a%20b", `{}`, http.StatusBadRequest)
	admin.want("/api/sandboxes", `{"sandboxes":["a"]}`)
	wantExactJSON(t, admin.do("GET /api/sandboxes/a", "", http.StatusOK), string(before))
	p.in("a").connect(t, modern).call("shop/get", "").wantResult(t, `{"status":"kept"}`)
	wantJSON(t, admin.do("PUT /api/sandboxes/a", `{"stubs":null,"state":null,"faults":null}`, http.StatusOK), `{"stubs":[],"state":{}}`)
}

// A stub is refused only if no call could fit it.
func TestStubsThatFitOddCalls(t *testing.T) {
	t.Parallel()
	p, admin := startStubbed(t)
	for _, c := range []struct{ fits, arguments string }{
		{`"params":{}`, `{}`},
		{`"when":{"shop":1}`, `{"shop":1}`},
		{`"when":{"page":null}`, `{"page":null}`},
		{`"when":{"unlisted":1}`, `{"unlisted":1}`},
		{`"when":{"lines":[{"n":1}]}`, `{"lines":[{"n":1,"sku":"a"}]}`},
	} {
		admin.put("a", `{"stubs":[{"route":"get_fixed",`+c.fits+`,"respond":"stub"}]}`)
		p.in("a").connect(t, modern).tool("get_fixed", c.arguments).wantResult(t, `{"content":[{"text":"stub"}]}`)
	}
}

func TestSandboxFaults(t *testing.T) {
	t.Parallel()
	p, admin := startStubbed(t)
	c := p.in("a").connect(t, modern)
	admin.put("a", `{"faults":{"error_rate":1,"error":{"code":418,"message":"${{ tea }}"}},"stubs":[{"route":"shop/get","respond":{"status":"stub"}}]}`)
	c.call("shop/get", "").wantError(t, 418, "${{ tea }}")
	c.call("live/get", "").wantResult(t, `{}`)
	p.in("b").connect(t, modern).call("shop/get", "").wantResult(t, `{"status":"mock"}`)
	admin.put("a", `{"faults":{"http_status":429,"retry_after":"3s"}}`)
	refused := c.start("tools/call", toolParams("get_task_order", `{}`)).reply(t)
	wantEqual(t, "the status", refused.Status, http.StatusTooManyRequests)
	wantEqual(t, "Retry-After", refused.Header.Get("Retry-After"), "3")
	admin.put("a", `{"faults":{"delay":"1ms"}}`)
	c.call("shop/get", "").wantResult(t, `{"status":"mock"}`)
}

func TestStubsOutlastAReload(t *testing.T) {
	t.Parallel()
	p, admin := startStubbed(t)
	admin.put("a", `{"stubs":[{"route":"shop/get","respond":{"status":"a"}},{"route":"get_outer","respond":{}},{"route":"get_order","respond":{"status":"kept"}}]}`)
	p.replace(t, configName, strings.NewReplacer("shop/get: {result: {status: string}, mock: {respond: {status: mock}}}",
		"shop/get: {result: {status: integer}, mock: {respond: {status: 1}}}", "get_outer", "get_other").Replace(stubbedConfig))
	admin.do("POST /api/reload", "", http.StatusOK)
	c := p.in("a").connect(t, modern)
	c.tool("get_order", `{"id":"1"}`).wantResult(t, `{"structuredContent":{"status":"kept"}}`)
	c.call("shop/get", "").wantError(t, -32603, `stubs[0] of sandbox "a" no longer fits shop/get`)
	wantText(t, string(admin.do("GET /api/sandboxes/a", "", http.StatusOK)), "stubs[0]: the result breaks its schema", `stubs[1]: unknown route \"get_outer\"`)
}

func TestSandboxesOfARecording(t *testing.T) {
	t.Parallel()
	p := startProxy(t, operated(`
recording: 1
tools:
  status:
    listed: {inputSchema: {type: object}}
    replay:
      - {params: {id: "7"}, result: {content: [{type: text, text: running}]}}
      - {params: {id: "7"}, result: {content: [{type: text, text: done}]}}
  never: {listed: {inputSchema: {type: object}}, replay: []}
`))
	admin := p.operator(t)
	admin.put("a", `{"stubs":[{"route":"status","when":{"id":"9"},"respond":"lost"},{"route":"never","respond":"once"}]}`)
	a := p.in("a").connect(t, modern)
	for _, c := range []*client{a, p.in("b").connect(t, legacy), p.connect(t, modern)} {
		c.tool("status", `{"id":"7"}`).wantResult(t, `{"content":[{"text":"running"}]}`)
		c.tool("status", `{"id":"7"}`).wantResult(t, `{"content":[{"text":"done"}]}`)
	}
	a.tool("status", `{"id":"9"}`).wantResult(t, `{"content":[{"text":"lost"}]}`)
	a.tool("never", `{}`).wantResult(t, `{"content":[{"text":"once"}]}`)
	a.tool("status", `{"id":"99"}`).wantToolError(t, "No recorded call", `stubs[0] is the nearest: id is \"99\", but should be \"9\"`)
	admin.want("/api/calls?sandbox=b", `{"count":2,"calls":[{"params":{"id":"7"}},{}]}`)
}

func TestStubAnswersCallTool(t *testing.T) {
	t.Parallel()
	p := startProxy(t, operated("rules: [{match: {kind: tool}, search: true}]\ntools: {get_order: {description: Gets an order, respond: mock}}", "--mock"))
	admin := p.operator(t)
	admin.put("a", `{"stubs":[{"route":"get_order","respond":"stub"}]}`)
	p.in("a").connect(t, modern).tool("call_tool", `{"name":"get_order","arguments":{}}`).wantResult(t, `{"content":[{"text":"stub"}]}`)
	admin.want("/api/calls?sandbox=a", `{"calls":[{"route":"get_order","stub":0}]}`)
}
