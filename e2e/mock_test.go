package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcpproxy/internal/publicdata"

	"github.com/getkin/kin-openapi/openapi3"
)

// untouched gives the URL of an upstream that must get no request.
func untouched(t *testing.T) string {
	return serveREST(t, map[string]http.HandlerFunc{"/": func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the upstream got %s", r.URL) }})
}

func answering(t *testing.T, body string) string {
	return serveREST(t, map[string]http.HandlerFunc{"/": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}})
}

func TestStagingExample(t *testing.T) {
	t.Parallel()
	config := example(t, "staging.yaml")
	live := startProxy(t, setup{Config: config, Env: []string{"NOTES_URL=" + answering(t, `{"id":9,"text":"real"}`)}}).connect(t, modern)
	live.call("notes/get", `{"id":9}`).wantResult(t, `{"text":"real"}`)
	live.tool("create_note", `{"text":"x"}`).wantResult(t, `{"structuredContent":{"id":9}}`)
	live.call("staging/reset", "").wantError(t, -32601)

	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.start(t, setup{Config: config, Env: []string{"NOTES_URL=" + untouched(t)}, Args: []string{"--mock"}})
		c.tool("create_note", `{"text":"a"}`).wantResult(t, `{"structuredContent":{"id":2,"text":"a"}}`)
		c.call("notes/update", `{"id":2,"text":"b"}`).wantResult(t, `{"text":"b"}`)
		c.call("notes/delete", `{"id":1}`).wantResult(t, `{}`)
		c.call("notes/get", `{"id":1}`).wantError(t, 404, "No note 1")
		c.call("notes/list", "").wantResult(t, `{"notes":[{"id":2,"text":"b"}]}`)
		c.call("notes/export", "").wantError(t, 503)
		c.call("notes/export", "").wantError(t, 503)
		wantText(t, string(c.call("notes/export", "").wantResult(t, `{}`).Result), `"url":"http`)
		c.call("staging/reset", "").wantResult(t, `{}`)
		c.call("notes/list", "").wantResult(t, `{"notes":[{"id":1}]}`)
	})
}

func TestMockingSomeRoutes(t *testing.T) {
	t.Parallel()
	config := fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
x-count: &count {steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
methods:
  billing/count: *count
  shop/count: *count
  billing/get: {as_tool: bill, http: {upstream: api}, result: {z: {const: 1}, a: {const: 2}}}
  billing/given: {result: {z: {const: 1}, a: {const: 2}}, mock: {respond: "${{ example() }}"}}
  billing/number: {as_tool: number, http: {upstream: api}, result: integer}
  billing/flaky: {as_tool: flaky, respond: {}, mock: {faults: {error_rate: 1, error: {code: 429, message: slow down}}}}
  shop/get: {as_tool: shop, http: {upstream: api}, mock: {respond: {from: mock}}}
  shop/only: {as_tool: only, mock: {respond: {}}}
`, answering(t, `{"from":"live"}`))
	c := startProxy(t, setup{Config: config, Args: []string{"--mock=billing/*"}}).connect(t, legacy)
	c.call("billing/count", "").wantResult(t, `{"n":1}`)
	c.call("billing/count", "").wantResult(t, `{"n":2}`)
	c.call("shop/count", "").wantResult(t, `{"n":1}`)
	wantText(t, string(c.tool("bill", `{}`).Result), `"structuredContent":{"z":1,"a":2}`)
	wantText(t, string(c.call("billing/given", "").Result), `{"z":1,"a":2}`)
	wantText(t, string(c.tool("number", `{}`).Result), `"structuredContent":{"result":`)
	c.call("billing/flaky", "").wantError(t, 429, "slow down")
	c.tool("flaky", `{}`).wantToolError(t, "slow down")
	c.call("shop/get", "").wantResult(t, `{"from":"live"}`)
	c.tool("only", `{}`).wantError(t, -32602, "Unknown tool")

	c = startProxy(t, setup{Config: config, Args: []string{"--mock=shop,only"}}).connect(t, legacy)
	c.call("shop/get", "").wantResult(t, `{"from":"mock"}`)
	c.call("shop/only", "").wantResult(t, `{}`)
	wantText(t, runCLI(t, setup{Config: config}, "serve", "--stdio", "--mock=biling/*").wantExit(t, 1).Stderr, `"biling/*" matches no route`)
}

func TestMockStartsNoUpstream(t *testing.T) {
	t.Parallel()
	needUnix(t)
	dir := folder(t.TempDir())
	p := startProxy(t, setup{Dir: dir, Args: []string{"--mock"}, Config: fmt.Sprintf(`
upstreams:
  child: {type: mcp, command: touch, args: [%q], expose: {tools: ["*"]}}
  remote: {type: mcp, url: %q, expose: all}
tools:
  find: {mcp: child, result: {ok: {const: true}}}
prompts:
  hello: {mcp: remote, params: {who: string}}
resources:
  docs://{name}: {mcp: remote}
notifications:
  acme/told: {mcp: remote}
`, dir.path("started"), untouched(t))})
	c := p.connect(t, modern)
	c.tool("find", `{}`).wantResult(t, `{"structuredContent":{"ok":true}}`)
	c.call("prompts/get", `{"name":"hello","arguments":{"who":"x"}}`).wantResult(t, `{"messages":[{}]}`)
	c.call("resources/read", `{"uri":"docs://a"}`).wantResult(t, `{"contents":[{}]}`)
	c.call("completion/complete", `{"ref":{"type":"ref/prompt","name":"hello"},"argument":{"name":"who","value":""}}`).wantResult(t, `{"completion":{"values":[]}}`)
	c.notify("acme/told", `{}`)
	c.call("acme/any", "").wantError(t, 503, "can't be mocked", "--record")
	wantText(t, p.waitLog(t, "the config has warnings", 1), "no schemas offline", "--record")
	if _, err := os.Stat(dir.path("started")); err == nil {
		t.Error("the child was started")
	}
}

func TestDroppedCalls(t *testing.T) {
	t.Parallel()
	s := setup{Args: []string{"--mock"}, Config: `
methods:
  acme/lost: {mock: {faults: {drop_rate: 1}, respond: {}, on_error: [{respond: {caught: true}}]}}
  acme/kept: {respond: {kept: true}}`}
	eachEra(t, func(t *testing.T, e era) {
		c := startProxy(t, s).connect(t, e)
		if r, err := c.start("acme/lost", "").tryReply(); err == nil && (r.Result != nil || r.Error != nil) {
			t.Errorf("a dropped call got %s", toJSON(r))
		}
		c.call("acme/kept", "").wantResult(t, `{"kept":true}`)

		p, c := startStdio(t, s, e)
		p.expectLog(t, "call", func() { c.start("acme/lost", "") })
		c.call("acme/kept", "").wantResult(t, `{"kept":true}`)
	})
}

func TestSeedRepeats(t *testing.T) {
	t.Parallel()
	run := func(args ...string) string {
		c := startProxy(t, setup{Args: append(args, "--mock"), Config: `
methods:
  acme/other: {respond: "${{ uuid() }}"}
  acme/dice:
    result: {v: {type: array}}
    mock:
      faults: {error_rate: 0.4}
      steps:
        - each: {in: "${{ 1..20 }}", concurrency: 8, steps: [{let: {v: '${{ [uuid(), fake("name"), example()] }}'}}]}
          as: rounds
        - parallel: [{let: {x: "${{ uuid() }}"}, as: a}, {let: {y: '${{ fake("email") }}'}, as: b}]
      respond: {v: "${{ [rounds, a, b] }}"}`}).connect(t, legacy)
		if len(args) > 2 {
			c.call("acme/other", "").wantResult(t, `{}`)
		}
		var all strings.Builder
		for range 20 {
			r := c.call("acme/dice", "")
			fmt.Fprintf(&all, "%s %v\n", r.Result, r.Error)
		}
		return all.String()
	}
	first := run("--seed", "7")
	wantText(t, first, "A fault was injected", "@example.com")
	wantEqual(t, "a run with another route called first", run("--seed", "7", "--no-auth"), first)
	if unseeded := run(); run("--seed", "8") == first || run() == unseeded {
		t.Error("runs with no common seed gave the same")
	}
}

func TestMockPatterns(t *testing.T) {
	t.Parallel()
	config := func(expose string) string {
		return fmt.Sprintf("upstreams: {u: {type: mcp, url: %q, expose: %s}}\ntools: {a: {respond: x}}", answering(t, `{}`), expose)
	}
	prefixed := config(`{tools: ["*"], prefix: u_}`)
	for _, c := range [][3]string{
		{prefixed, "--mock=", "give a pattern"}, {prefixed, "--mock=b*", `"b*" matches no route`}, {config("all"), "--mock=a, b", "no space"},
	} {
		wantText(t, runCLI(t, setup{Config: c[0]}, "serve", "--stdio", c[1]).wantExit(t, 1).Stderr, c[2])
	}
	wantText(t, startProxy(t, setup{Config: prefixed, Args: []string{"--mock=a,u_typo"}}).waitLog(t, "a --mock pattern matches nothing that is listed, so what it was meant for may be live", 1), "u_typo")
	startProxy(t, setup{Config: prefixed, Args: []string{"--mock"}}).connect(t, modern).tool("u_find", `{}`).wantError(t, -32602, "--record")
}

func TestWhichOnErrorAMockHas(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Args: []string{"--mock"}, Config: fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
x-own: &own {faults: {error_rate: 1}, on_error: [{respond: {by: mock}}]}
x-none: &none {faults: {error_rate: 1}}
x-rescue: &rescue [{respond: {by: "${{ params.who }}${{ response?.status ?? '' }}"}}]
methods:
  own/local: {respond: {}, on_error: [{respond: {by: route}}], mock: *own}
  own/example: {http: {upstream: api}, result: {by: string}, mock: *own}
  own/blank: {http: {upstream: api}, mock: *own}
  kept/local: {respond: {}, on_error: [{respond: {by: route}}], mock: *none}
  kept/example: {http: {upstream: api}, result: {by: string}, on_error: *rescue, mock: *none}
  kept/blank: {http: {upstream: api}, on_error: *rescue, mock: *none}
  lost/calls: {http: {upstream: api}, on_error: [{http: {upstream: api}}, {respond: {}}], mock: *none}
  lost/body: {http: {upstream: api}, on_error: *rescue, mock: {faults: {error_rate: 1}, respond: {}}}
prompts:
  p: {http: {upstream: api}}`, untouched(t))})
	c := p.connect(t, modern)
	for _, body := range []string{"local", "example", "blank"} {
		c.call("own/"+body, "").wantResult(t, `{"by":"mock"}`)
		c.call("kept/"+body, `{"who":"route"}`).wantResult(t, `{"by":"route"}`)
	}
	c.call("lost/calls", "").wantError(t, 503)
	c.call("lost/body", "").wantError(t, 503)
	wantText(t, p.waitLog(t, "the config has warnings", 1), `kept/blank\" has no result schema`, "add respond under mock")
}

func TestMockMistakes(t *testing.T) {
	t.Parallel()
	for route, want := range map[string]string{
		`{mock: {http: {upstream: api}}}`:           `:3:7: tool "a": a mock can't call an upstream`,
		`{mock: {}}`:                                `:3:3: tool "a": nothing answers it`,
		`{mock: {faults: {delay: 3..1s}}}`:          ":3:30: tools.a.mock.faults.delay must be a duration",
		`{mock: {faults: {drop_rate: 2}}}`:          ":3:34: tools.a.mock.faults.drop_rate must be from 0 to 1",
		`{mock: {faults: {delay: 1m}}}`:             "its timeout is 30s",
		`{mock: {respond: '${{ fake("emale") }}'}}`: `fake can't make "emale"`,
		`{mock: {respond: "${{ example() }}"}}`:     "example() needs the route to have a result schema",
		`{result: {n: {type: integer, minimum: 2, maximum: 1}}, http: {upstream: api}}`: `:3:15: tool "a": `,
	} {
		config := fmt.Sprintf("upstreams: {api: {type: http, url: %q}}\ntools:\n  a: %s", untouched(t), route)
		wantText(t, runCLI(t, setup{Config: config}, "serve", "--stdio", "--mock").wantExit(t, 1).Stderr, want)
	}
}

// TestPublicDocumentsUnderMock has kin-openapi, which the product does not use, judge each mocked answer. The requests
// of a live run tell which operation a tool is.
func TestPublicDocumentsUnderMock(t *testing.T) {
	t.Parallel()
	for _, path := range publicdata.Glob(t, "openapi/*.*.*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			document, base := readDocument(t, path)
			var upstream recorder
			live := startProxy(t, setup{Config: exposing(path, serveREST(t, map[string]http.HandlerFunc{"/": upstream.ServeHTTP}))}).connect(t, modern)
			mocked := startProxy(t, setup{Config: exposing(path, untouched(t)), Args: []string{"--mock", "--seed", "1", "--admin", "127.0.0.1:0"}})
			mock := mocked.connect(t, modern)
			var list struct{ Tools []listedTool }
			must(t, json.Unmarshal(mock.call("tools/list", "").Result, &list))
			unmet := operationsOf(document)
			for _, tool := range list.Tools {
				arguments := string(toJSON((&sampler{root: tool.InputSchema}).sample(tool.InputSchema, 0)))
				live.tool(tool.Name, arguments)
				before, request := slices.Clone(unmet), upstream.take()[0]
				_ = request.meets(t, base, &unmet) // TestPublicDocuments judges requests
				var rules *openapi3.Schema
				for _, route := range before {
					if !slices.Contains(unmet, route) {
						rules = successSchema(route.Operation)
					}
				}
				for range 10 {
					mocked.resetState(t)
					answer := mock.tool(tool.Name, arguments).wantResult(t, `{}`).Result
					wantNoText(t, string(answer), `"isError"`)
					if rules == nil {
						break
					}
					if rules.VisitJSON(toolValue(t, answer), openapi3.VisitAsResponse(), openapi3.EnableFormatValidation()) != nil {
						t.Errorf("%s gave %s, which its response schema refuses", tool.Name, answer)
					}
				}
			}
			for _, route := range unmet {
				if successSchema(route.Operation) != nil {
					t.Errorf("no answer was judged for %s %s", route.Method, route.Path)
				}
			}
			wantEqual(t, "the number of tools", len(list.Tools), len(operationsOf(document)))
		})
	}
}

func successSchema(op *openapi3.Operation) *openapi3.Schema {
	if op.Responses == nil {
		return nil
	}
	for _, status := range slices.Sorted(maps.Keys(op.Responses.Map())) {
		if status[0] == '2' || status == "default" && op.Responses.Len() == 1 {
			if media := op.Responses.Value(status).Value.Content.Get("application/json"); media != nil && media.Schema != nil {
				return media.Schema.Value
			}
			break
		}
	}
	return nil
}

// toolValue undoes the dressing of a tool's value.
func toolValue(t *testing.T, result []byte) any {
	var dressed struct {
		Content           []struct{ Text string }
		StructuredContent map[string]any
	}
	must(t, json.Unmarshal(result, &dressed))
	if wrapped, ok := dressed.StructuredContent["result"]; ok && len(dressed.StructuredContent) == 1 {
		return wrapped
	}
	if dressed.StructuredContent == nil && len(dressed.Content) == 1 {
		return dressed.Content[0].Text
	}
	return dressed.StructuredContent
}
