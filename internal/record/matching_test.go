package record_test

import (
	"bytes"
	"strings"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// wantAnswers takes a method, its params and a part of the answer for each call.
func wantAnswers(t *testing.T, config string, calls ...[3]string) {
	t.Helper()
	table := serve(t, writeConfig(t, config))
	for _, c := range calls {
		if got := call(t, table, c[0], c[1], false); !strings.Contains(got, c[2]) {
			t.Errorf("%s %s\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestWhen(t *testing.T) {
	wantAnswers(t, `
methods:
  a/b:
    replay:
      - {params: {id: 1}, result: {is: exact}}
      - {when: {id: 2}, result: {is: once}, times: 1}
      - {when: {filter: {state: open}}, result: {is: first}}
      - {when: {filter: {state: open}}, result: {is: second}}
      - {when: {}, result: {is: other}}
  a/c:
    replay: [{when: {id: 2}, result: {}}]
`,
		[3]string{"a/b", `{"id":1}`, "exact"}, [3]string{"a/b", `{"id":1,"x":1}`, "other"},
		[3]string{"a/b", `{"id":2,"x":1}`, "once"}, [3]string{"a/b", `{"id":2}`, "other"},
		[3]string{"a/b", `{"filter":{"state":"open","n":1}}`, "first"}, [3]string{"a/b", `{"filter":{"state":"open"}}`, "second"},
		[3]string{"a/b", `{"filter":{"state":"open"}}`, "second"},
		[3]string{"a/c", `{"id":3,"x":1}`, `has {\"id\":2}: id is 3, but should be 2"`})
}

func TestDefaultsAreFilledOnBothSides(t *testing.T) {
	tool := func(arguments, want string) [3]string {
		return [3]string{"tools/call", `{"name":"find","arguments":` + arguments + `}`, want}
	}
	wantAnswers(t, `
recording: 1
methods:
  a/b:
    params: {page: {type: integer, default: 1}}
    replay: [{result: {is: plain}}]
tools:
  find:
    listed:
      inputSchema: {type: object, properties: {page: {type: integer, default: 1}}}
    replay:
      - {params: {q: a}, result: {content: [{type: text, text: without}]}}
      - {params: {q: b, page: 1}, result: {content: [{type: text, text: spelled}]}}
      - {params: {q: c}, result: {content: [{type: text, text: first}]}}
      - {params: {q: c, page: 1}, result: {content: [{type: text, text: second}]}}
`,
		[3]string{"a/b", `{"page":1}`, "plain"},
		tool(`{"q":"a","page":1}`, "without"), tool(`{"q":"b"}`, "spelled"), tool(`{"q":"a","page":2}`, "page is 2, but was 1"),
		// Entries with no order keep the turns of each spelling apart.
		tool(`{"q":"c","page":1}`, "second"), tool(`{"q":"c"}`, "first"), tool(`{"q":"c"}`, "first"))
}

func TestARecordedMethodKeepsItsDefaults(t *testing.T) {
	text := recordConfig(t, `
methods:
  a/find:
    as_tool: find
    params: {q: string, page: {type: integer, default: 1}}
    respond: {page: "${{ params.page }}"}
`, func(table *routes.Table) {
		call(t, table, "a/find", `{"q":"a"}`, true)
		call(t, table, "a/find", `{"q":"b","page":1}`, true)
		call(t, table, "a/find", `{"q":7}`, true)
	})
	wantAnswers(t, text,
		[3]string{"a/find", `{"q":"a","page":1}`, `{"page":1}`}, [3]string{"a/find", `{"q":"b"}`, `{"page":1}`},
		[3]string{"a/find", `{"q":7}`, "Invalid params"}, [3]string{"a/find", `{"q":"a","page":2}`, "page is 2, but was 1"})
}

const fallbacks = `
replay_fallback: example
methods:
  a/create:
    replay_fallback: nearest
    replay:
      - {params: {title: Login page needs a dark mode}, result: {id: 1}}
      - {order: 1, params: {title: Login fails on Safari}, result: {id: 2}}
  a/get:
    replay:
      - {result: {is: missing}}
      - {only_after: [1], result: {is: there}}
  a/later: {replay_fallback: none, replay: [{only_after: [1], result: {is: there}}]}
  a/typed: {result: {n: {type: integer, enum: [7]}}, replay: []}
  a/named: {result: {id: string}, replay: []}
  a/strict: {replay_fallback: none, result: {n: integer}, replay: []}
  a/empty: {replay_fallback: nearest, replay: []}
tools:
  listed:
    listed: {outputSchema: {type: object, required: [n], properties: {n: {const: 8}}}}
    replay: []
`

func TestFallbacks(t *testing.T) {
	wantAnswers(t, fallbacks,
		[3]string{"a/later", `{}`, "answers only after a write"},
		[3]string{"a/create", `{"title":"Safari: login fails"}`, `{"id":2}`}, [3]string{"a/get", `{}`, "there"}, [3]string{"a/later", `{}`, "there"},
		[3]string{"a/typed", `{}`, `{"n":7}`}, [3]string{"tools/call", `{"name":"listed"}`, `"structuredContent":{"n":8}`},
		[3]string{"a/named", `{"id":"8"}`, `{"id":"8"}`},
		[3]string{"a/strict", `{}`, `No call of a/strict was recorded"`}, [3]string{"a/empty", `{}`, "No call of a/empty was recorded"},
		[3]string{"a/get", `{"x":1}`, "replay_fallback is example, but there is no result schema or listed outputSchema"})
}

func TestAFallbackIsLogged(t *testing.T) {
	var log bytes.Buffer
	path := writeConfig(t, fallbacks+"log: {level: debug}\n")
	proxy, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{path}}, Local: true, Log: &log})
	must(t, err)
	lease := proxy.Table()
	_, problem := lease.Serve(t.Context(), lease.Request(protocol.Method, "a/create", protocol.Object{}.WithText("title", "Login fails")))
	lease.Release()
	proxy.Close()
	if got := log.String(); problem != nil || !strings.Contains(got, "so the nearest answers") || !strings.Contains(got, `"differs_in":["title"]`) {
		t.Errorf("%v, and the log has\n%s", problem, got)
	}
}

func TestMistakesInMatching(t *testing.T) {
	listed := func(result string) string {
		return "tools: {a: {listed: {outputSchema: {properties: {n: {type: integer}}}}, replay: [{result: " + result + "}]}}"
	}
	for text, want := range map[string]string{
		listed("{content: [], structuredContent: {n: x}}"):                                 `1:91: warning: tool "a": the result breaks the listed outputSchema: n`,
		listed("{content: []}"):                                                            "warning: tool \"a\": the result has no structuredContent",
		listed("{content: [], structuredContent: {n: 1}}"):                                 "",
		listed("{content: [], isError: true}"):                                             "",
		"methods: {a/b: {replay: [{params: {}, when: {}, result: {}}]}}":                   "has both params and when",
		"methods: {a/b: {replay: [{when: 1, result: {}}]}}":                                "when must be a map",
		"methods: {a/b: {replay: [{only_after: [], result: {}}]}}":                         "must name a write",
		"methods: {a/b: {replay: [{after: [null], result: {}}]}}":                          "needs order",
		"methods: {a/b: {replay: [{after: [4], result: {}}]}}":                             "1:35: warning: no replay entry in this file has order 4",
		"methods: {a/b: {replay: [{order: 1, after: [{order: 1, call: 2}], result: {}}]}}": "has no call 2",
		"methods: {a/b: {replay_fallback: example, replay: []}}":                           "no result schema or listed outputSchema",
		"methods: {a/b: {replay_fallback: nearest, respond: {}}}":                          "the route has no replay",
		"replay_fallback: closest":                                                         "nearest",
	} {
		if got := app.Load(app.Source{Files: []string{writeConfig(t, text)}}).Report(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gave\n%s", text, got)
		}
	}
}
