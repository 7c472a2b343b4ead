package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func searchFor(query string, limit int) string {
	return fmt.Sprintf(`{"query":%q,"limit":%d}`, query, limit)
}

func TestCallToolIsADirectCall(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.answering(t, setup{Config: `
rules: [{search: true}]
tools:
  limited: {rate_limit: {requests: 2, per: 1h}, respond: ran}
  job: {task: {wait: 10ms}, steps: [{state: {wait: go}}], respond: finished}
  release: {steps: [{state: {set: go, value: true}}], respond: released}
  picked: {pick: [a], respond: {a: 1, b: 2}}
  long: {max_result: 4KiB, respond: ` + strings.Repeat("word ", 2000) + `}
`})
		c.tool("call_tool", `{"name":"limited"}`).wantSaid(t, "ran")
		c.tool("limited", `{}`).wantSaid(t, "ran")
		c.tool("call_read_tool", `{"name":"limited"}`).wantError(t, 429, "limited")

		task := c.tool("call_tool", `{"name":"job"}`).wantRunning(t)
		c.tool("call_read_tool", `{"name":"release"}`).wantToolError(t, "not read-only")
		c.tool("call_tool", `{"name":"release"}`).wantSaid(t, "released")
		c.awaitResult(task).wantSaid(t, "finished")

		wantNoText(t, string(c.tool("call_tool", `{"name":"picked"}`).wantResult(t, `{"structuredContent":{"a":1}}`).Result), `"b"`)
		part := string(c.tool("call_tool", `{"name":"long"}`).Result)
		if len(part) > 5<<10 || strings.Count(part, "read_more") != 1 {
			t.Errorf("want one part and one note, got %s", part)
		}
	})
}

func TestSearchKeepsListAndResultsSmall(t *testing.T) {
	t.Parallel()
	config := "secrets: {key: {env: KEY}}\nrules: [{search: true}]\ntools:\n  huge: {description: " + strings.Repeat("enormous ", 3000) + ", respond: 1}\n" +
		"  keyed: {description: Uses zanzibarquokka, respond: 1}\n"
	for i := range 300 {
		config += fmt.Sprintf("  %s_%d: {description: %s, respond: 1}\n", strings.Repeat("long", 20), i, strings.Repeat("report ", 500))
	}
	c := startProxy(t, setup{Config: config, Env: []string{"KEY=zanzibarquokka"}}).connect(t, modern)
	if size := len(c.call("tools/list", "").wantResult(t, `{}`).Result); size >= 4000 {
		t.Errorf("tools/list has %d bytes", size)
	}

	result := c.tool("search_tools", searchFor("report", 20)).wantResult(t, `{}`).Result
	var found struct {
		StructuredContent struct {
			Tools   []struct{ Description string }
			LeftOut []string `json:"left_out"`
		}
	}
	must(t, json.Unmarshal(result, &found))
	tools, leftOut := found.StructuredContent.Tools, found.StructuredContent.LeftOut
	if len(result) > 40<<10 || len(tools) != 4 || len(leftOut) != 16 || strings.Count(tools[3].Description, "report") != 500 {
		t.Fatalf("the result has %d bytes, %d entries and %d names", len(result), len(tools), len(leftOut))
	}
	c.tool("search_tools", searchFor(leftOut[9], 1)).wantResult(t, fmt.Sprintf(`{"structuredContent":{"tools":[{"name":%q}]}}`, leftOut[9]))
	c.tool("search_tools", searchFor("enormous", 5)).wantResult(t, `{"structuredContent":{"tools":[{"name":"huge"}]}}`)

	wantNoText(t, string(c.tool("search_tools", searchFor("zanzibar", 5)).wantResult(t, `{}`).Result), "keyed")
	c.tool("search_tools", searchFor(strings.Repeat("report ", 10_000), 5)).wantToolError(t, "query", "at most 1000")
}

func TestSearchFollowsAnUpstreamsList(t *testing.T) {
	t.Parallel()
	dir := folder(t.TempDir())
	origin := startProxy(t, setup{Dir: dir, Config: "tools: {first: {respond: one}}\n"})
	c := startProxy(t, setup{Env: []string{"UP=" + origin.URL}, Config: `
upstreams: {up: {type: mcp, url: "${{ env.UP }}", expose: {tools: ["*"]}}}
rules: [{match: {upstream: up}, search: true}]
`}).connect(t, modern)
	finds := func(name string) func() bool {
		return func() bool {
			return strings.Contains(string(c.tool("search_tools", searchFor(name, 1)).Result), `"name":"`+name+`"`)
		}
	}
	waitUntil(t, "the first tool", finds("first"))
	dir.replace(t, configName, "tools: {first: {respond: one}, second: {respond: two}}\n")
	waitUntil(t, "the second tool", finds("second"))
	c.tool("call_tool", `{"name":"second"}`).wantSaid(t, "two")
	wantText(t, string(c.call("tools/list", "").Result), "2 of up: first, second")
}

func TestOperatorsSeeSearchableTools(t *testing.T) {
	t.Parallel()
	needUnix(t)
	const listed = "tools:\n  greet: {description: Say hello, params: {who: string}, respond: \"hello, ${{ params.who }}\"}\n"
	s := setup{Config: listed + "rules: [{search: true}]\n", Files: map[string]string{"old.yaml": listed}}
	wantText(t, squeeze(runCLI(t, s, "list").wantExit(t, 0).Stdout), "tool greet mcpproxy.yaml:2 search mcpproxy.yaml:3", "tool search_tools built in")
	wantText(t, runCLI(t, s, "describe").wantExit(t, 0).Stdout, "found by search", "Tool `call_tool`")
	wantText(t, runCLI(t, s, "diff", "old.yaml", configName).wantExit(t, 1).Stdout, "is no longer listed, but found by search")

	use := func(t *testing.T, p *proxy) string {
		c := p.connect(t, modern)
		c.tool("call_read_tool", `{"name":"greet","arguments":{"who":"Ada"}}`).wantSaid(t, "hello, Ada")
		c.tool("search_tools", searchFor("hello", 5)).wantResult(t, `{"structuredContent":{"tools":[{"name":"greet"}]}}`)
		return string(c.call("tools/list", "").Result)
	}
	out, list := filepath.Join(t.TempDir(), "out.yaml"), ""
	s.Args = []string{"--record", out}
	t.Run("record", func(t *testing.T) { list = use(t, startProxy(t, s)) }) // the proxy stops when this ends
	recording := readFile(t, out)
	wantNoText(t, recording, "call_read_tool", "search_tools")
	wantEqual(t, "the list of the replay", use(t, startProxy(t, setup{Config: recording})), list)
}
