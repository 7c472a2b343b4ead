package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzLoad checks that any text is either refused with a position, or means the same when it is written as JSON.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		"tools:\n  a: &a\n    params: {n: {type: integer, default: 1}}\n    result: string\n    cache: 1s\n    respond: n ${{ params.n }}\n  b: {<<: *a}\n",
		"upstreams: {u: {type: http, url: 'http://127.0.0.1'}}\nmethods:\n  a/b:\n    as_tool: b\n    http: {upstream: u, path: '/${{ params.p }}', xml: '<a/>'}\n    on_error: [{fail: x}]\n",
		"upstreams: {u: {type: mcp, command: x, expose: all}}\ntools: {a: {mcp: {upstream: u, fixed: {k: 1}}, mock: {respond: 1}}}\ntests: [{name: t, call: a, expect: {result: 1}}]\n",
		"state: {k: 1}\nprompts:\n  p:\n    steps:\n    - {each: {in: [1], name: i, steps: [{state: {incr: k}}]}, as: n}\n    - ask: {c: {method: roots/list}}\n    - parallel: [{sleep: 1s}]\n    respond: x\n",
		"data: {a: [1]}\nresources: {'a://{b}{?c}': {allow: 'true', complete: {b: [x]}, respond: '${{ data.a }}'}}\nextensions: {a.b/c: {}}\nnotifications: {a/n: {params: {a: string}}}\n",
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		// Generated text must not name files on this machine.
		for _, word := range []string{"file", "include", "tls", "$ref", "openapi", "replay", `\`, "\x00"} {
			if strings.Contains(text, word) {
				t.Skip()
			}
		}
		load := func(name, text string) *Loaded {
			path := filepath.Join(dir, name)
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return Load(Source{Files: []string{path}})
		}
		first := load("a.yaml", text)
		if first.Plan == nil {
			if report := first.Report(); !first.Problems.HasErrors() || !strings.Contains(report, "a.yaml") {
				t.Fatalf("refused with %q", report)
			}
			return
		}
		// JSON can't tell a null from a value that was left out, which a route may not be.
		if again := string(first.Plan.Config.Node.JSON()); !strings.Contains(again, "null") {
			if second := load("a.json", again); second.Plan == nil || len(second.Plan.Routes) != len(first.Plan.Routes) {
				t.Fatalf("%s gave other routes, or\n%s", again, second.Report())
			}
		}
	})
}
