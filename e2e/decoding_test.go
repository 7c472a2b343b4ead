package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// One call may hold about 8 MiB here, and manyObjects takes 35 MB once it is decoded.
const decodingConfig = `
server: {limits: {memory: 16MiB}}
upstreams: {rows: {type: http, url: "${{ env.ROWS }}"}}
methods:
  test/text: {params: {text: string}, respond: {}}
  test/rows:
    as_tool: rows
    params: {rows: {type: array, items: {type: object, properties: {a: {type: integer}}}}}
    respond: {count: "${{ len(params.rows) }}"}
  test/defaults:
    params: {rows: {type: array, items: {type: object, properties: {a: {default: 1}}}}}
    respond: {}
  test/email:
    timeout: 50ms
    params: {text: {type: string, pattern: "([a-z]+[.]?){1,200}@"}}
    respond: {}
  test/match: {timeout: 50ms, respond: {found: "${{ params.text matches '([a-z]+[.]?){1,200}@' }}"}}
  test/parse: {respond: {count: "${{ len(map(1..params.n, fromJSON(params.text))) }}"}}
  test/split: {respond: {count: "${{ len(split(params.text, '')) }}"}}
  test/yaml: {respond: {count: "${{ len(fromYAML(params.text)) }}"}}
  test/double: {respond: {count: "${{ len(toJSON(reduce(1..params.n, [#acc, #acc], 0))) }}"}}
  test/garbage:
    respond: {a: &count "${{ len(fromJSON(params.text)) }}", b: *count, c: *count, d: *count}
  test/length: {respond: {count: "${{ len(params.rows) }}"}}
  test/name: {respond: {name: "${{ request.name }}"}}
  test/meta: {respond: {text: "${{ toJSON(request.meta) }}"}}
  test/count:
    http: {upstream: rows}
    respond: {count: "${{ len(response.body.items) }}", first: "${{ response.body.items[0] }}"}
  test/named:
    steps: [{http: {upstream: rows}, as: got}]
    respond: {count: "${{ len(got.body.items) }}"}
  test/whole:
    http: {upstream: rows}
    respond: {items: "${{ filter(response.body.items, .a == 0) }}"}
tools:
  pinned: {params: {text: string}, fixed: {text: mine}, respond: "${{ params.text }}"}
`

const needsMoreMemory = "that one call may hold"

func objects(n int) string { return "[" + strings.Repeat(`{"a":0},`, n-1) + `{"a":0}]` }

func startDecoding(t *testing.T) (c *client, manyObjects string) {
	t.Parallel()
	manyObjects = objects(100_000)
	rows := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"items":`+manyObjects+`}`)
	}))
	t.Cleanup(rows.Close)
	return startProxy(t, setup{Config: decodingConfig, Env: []string{"ROWS=" + rows.URL}}).connect(t, modern), manyObjects
}

func TestLargeParamsAreRefusedAtTheirFirstViolation(t *testing.T) {
	c, many := startDecoding(t)
	c.call("test/text", `{"text":`+many+`}`).wantError(t, -32602, "text: expected string, got array")
	c.call("test/rows", `{"rows":[{"a":"x"},`+many[1:]+`}`).wantError(t, -32602, "rows[0].a: expected integer, got string")
	c.tool("rows", `{"rows":[{"a":null},{"a":`+many+`}]}`).wantToolError(t, "rows[1].a: expected integer, got array")
	c.tool("pinned", `{"text":["`+strings.Repeat("x", 300_000)+`"]}`).wantSaid(t, "mine")
}

func TestValidParamsAreCharged(t *testing.T) {
	c, many := startDecoding(t)
	c.call("test/rows", `{"rows":`+many+`}`).wantError(t, 503, needsMoreMemory)
	c.call("test/defaults", `{"rows":[`+strings.Repeat("{},", 50_000)+`{}]}`).wantError(t, 503, needsMoreMemory)
	c.call("test/rows", `{"rows":`+objects(10_000)+`}`).wantResult(t, `{"count":10000}`)
	c.call("test/length", `{"rows":`+many+`}`).wantResult(t, `{"count":100000}`)

	c.era = legacy // whose _meta is the caller's alone
	meta := `{"_meta":{"example.com/rows":` + many + `}}`
	c.call("test/name", meta).wantResult(t, `{"name":"test/name"}`)
	c.call("test/meta", meta).wantError(t, 503, needsMoreMemory)
}

func TestAReplyIsDecodedOnlyAsFarAsItIsRead(t *testing.T) {
	c, _ := startDecoding(t)
	c.call("test/count", "{}").wantResult(t, `{"count":100000,"first":{"a":0}}`)
	c.call("test/named", "{}").wantResult(t, `{"count":100000}`)
	c.call("test/whole", "{}").wantError(t, 503, needsMoreMemory)
}

func TestExpressionsAreCharged(t *testing.T) {
	c, many := startDecoding(t)
	params := func(n int, text string) string { return fmt.Sprintf(`{"n":%d,"text":%q}`, n, text) }
	c.call("test/parse", params(10, objects(1000))).wantResult(t, `{"count":10}`)
	c.call("test/parse", params(100_000, objects(1000))).wantError(t, 503, needsMoreMemory)
	c.call("test/split", params(0, many)).wantError(t, 503, needsMoreMemory)
	c.call("test/yaml", params(0, many)).wantError(t, 503, needsMoreMemory)
	c.call("test/double", params(22, "")).wantError(t, 503, needsMoreMemory)
	c.call("test/garbage", params(0, objects(10_000))).wantResult(t, `{"a":10000,"b":10000,"c":10000,"d":10000}`)
}

func TestPatternsStopAtTheTimeout(t *testing.T) {
	c, _ := startDecoding(t)
	for _, method := range []string{"test/email", "test/match"} {
		c.call(method, `{"text":"`+strings.Repeat("a", 2e6)+`"}`).wantError(t, 504, "timed out after 50ms")
	}
}
