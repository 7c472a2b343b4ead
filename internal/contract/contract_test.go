package contract_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/contract"
	"mcpproxy/routes"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func load(t testing.TB, path string) *routes.Plan {
	t.Helper()
	loaded := app.Load(app.Source{Files: []string{path}, StandIns: true})
	if err := loaded.Err(); err != nil {
		t.Fatal(err)
	}
	return loaded.Plan
}

func loadText(t testing.TB, text string) *routes.Plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return load(t, path)
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(want), "\r\n", "\n") != got {
		t.Errorf("%s is stale (%v); run go test ./internal/contract -update and read the diff. Got:\n%s", path, err, got)
	}
}

func TestDescribe(t *testing.T) {
	c := contract.Of(load(t, "testdata/shop.yaml"))
	golden(t, "shop.md", c.Markdown())
	golden(t, "shop.json", c.OpenRPC())
}

func TestDiff(t *testing.T) {
	old, now := contract.Of(load(t, "testdata/old.yaml")), contract.Of(load(t, "testdata/new.yaml"))
	golden(t, "forward.txt", contract.Diff(old, now).Report()+"\n")
	golden(t, "back.txt", contract.Diff(now, old).Report()+"\n")
}

func TestAConfigDoesNotDifferFromItself(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/configs/*.yaml")
	for _, path := range append(paths, "testdata/shop.yaml", "testdata/old.yaml", "testdata/new.yaml") {
		a, b := contract.Of(load(t, path)), contract.Of(load(t, path))
		if changes := contract.Diff(a, b); len(changes) > 0 {
			t.Errorf("%s:\n%s", path, changes.Report())
		}
		if a.Markdown() != b.Markdown() || a.OpenRPC() != b.OpenRPC() {
			t.Errorf("%s is not described the same way twice", path)
		}
	}
}

func manyTools(n int, name string) string {
	var b strings.Builder
	b.WriteString("tools:\n")
	for i := range n {
		fmt.Fprintf(&b, "  %s%d: {params: {id: string}, respond: ok}\n", name, i)
	}
	return b.String()
}

func TestBriefIsBounded(t *testing.T) {
	changes := contract.Diff(contract.Of(loadText(t, manyTools(100, "a"))), contract.Of(loadText(t, manyTools(100, "b"))))
	if brief := changes.Brief(); len(brief) != 21 || brief[0] != `breaking: tool "a0": removed` || brief[20] != "and 180 more" {
		t.Errorf("got %q", brief)
	}
}

func BenchmarkDiffOfUnchangedRoutes(b *testing.B) {
	text := manyTools(10_000, "t")
	before, after := loadText(b, text), loadText(b, text)
	for b.Loop() {
		if len(contract.Diff(contract.Of(before), contract.Of(after))) > 0 {
			b.Fatal("they differ")
		}
	}
}

func TestWhatBreaksBehindUpstreamsAndListed(t *testing.T) {
	const (
		exposing   = `upstreams: {u: {type: mcp, command: x, expose: {tools: ["*"]%s}}%s}`
		forwarding = `{upstreams: {u: {type: mcp, command: x, expose: {tools: ["*"]}}}, tools: {%s}}`
		listing    = `tools: {t: {replay: [], listed: %s}}`
		prompting  = `prompts: {p: {replay: [], listed: {arguments: [%s]}}}`
	)
	f := fmt.Sprintf
	for _, c := range [][3]string{
		{f(exposing, ", prefix: e_", ""), f(exposing, "", ""), "withdrawn"},
		{f(exposing, ", prefix: e_x", ""), f(exposing, ", prefix: e_", ""), "withdrawn"},
		{f(exposing, "", `, v: {type: mcp, command: z, expose: {tools: ["*"]}}`), f(exposing, "", ""), "withdrawn"},
		{f(forwarding, "t: {mcp: {upstream: u, fixed: {a: 1}}}"), f(forwarding, "t: {mcp: u}"), "a is no longer fixed"},
		{f(forwarding, "t: {mcp: u}"), f(forwarding, "t: {mcp: {upstream: u, fixed: {a: 1}}}"), "a is now fixed"},
		{f(forwarding, "t: {mcp: u}"), f(forwarding, "t: {mcp: {upstream: u, tool: other}}"), `forwards to "other"`},
		{f(forwarding, "t: {mcp: u, params: {a: string}}"), f(forwarding, "t: {mcp: u}"), "takes the params of upstream"},
		{f(forwarding, "t: {mcp: u}"), f(forwarding, "t: {mcp: u, respond: x}"), "no longer has the result schema"},
		{f(forwarding, ""), f(forwarding, "t: {mcp: u, params: {a: string}}"), "has params of its own"},
		{f(forwarding, ""), f(forwarding, "t: {mcp: u, requires: [roots]}"), "requires roots"},
		{f(forwarding, ""), f(forwarding, "t: {mcp: {upstream: u, fixed: {a: 1}}}"), "fixes a"},
		{f(forwarding, ""), f(forwarding, "t: {mcp: u, description: x}, own: {params: {a: string}, respond: x}"), ""},
		{f(listing, "{}"), f(listing, "{inputSchema: {type: object, required: [a]}}"), "params: "},
		{f(listing, "{outputSchema: {type: object}}"), f(listing, "{}"), "no longer has a result schema"},
		{f(listing, "{}"), f(listing, "false"), "no longer listed"},
		{f(listing, "{}"), f(listing, "{description: x}"), ""},
		{f(prompting, "{name: a}"), f(prompting, "{name: a, required: true}"), "params: "},
		{f(prompting, "{name: a, required: true}"), f(prompting, "{name: a}"), ""},
		{"auth: none", `auth: {api_keys: {a: "${{ env.UNSET }}"}}`, "need credentials"},
	} {
		changes := contract.Diff(contract.Of(loadText(t, c[0])), contract.Of(loadText(t, c[1])))
		if changes.Breaks() != (c[2] != "") || !strings.Contains(changes.Report(), c[2]) {
			t.Errorf("%s\n%s\nwant %q, got %s", c[0], c[1], c[2], changes.Report())
		}
	}
}

func TestDescribeReadsListed(t *testing.T) {
	c := contract.Of(loadText(t, `tools: {t: {replay: [], listed: {description: Finds it, inputSchema: {type: object, required: [a], properties: {a: {const: 7}}}}}}`))
	if page, doc := c.Markdown(), c.OpenRPC(); !strings.Contains(page, "Finds it") || !strings.Contains(page, `"a": 7`) || !strings.Contains(doc, `"value": 7`) {
		t.Error(page, doc)
	}
}
