package app

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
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

// FuzzPack checks that any pack is either refused with a position, or stays within what a pack may do: it can't read the
// environment, a secret or a file outside its folder, start a command, or change the server's settings and routes.
func FuzzPack(f *testing.F) {
	const head, private = "pack: {params: {n: {type: integer, default: 1}}}\n", "only-for-the-config-0123"
	for _, seed := range []string{
		"data: {a: '${{ with.n }}'}\nstate: {k: 1}\nschemas: {s: {n: integer}}\ntools:\n  a: {params: {n: integer}, steps: [{call: f}], respond: '${{ data.a }}'}\nflows: {f: {respond: 1}}\n",
		"upstreams: {u: {type: http, url: 'http://127.0.0.1'}}\nmethods: {a/b: {as_tool: b, http: {upstream: u}}}\nrules: [{match: {name: '*'}, allow: 'false'}]\n",
		"extensions: {a.b/c: {}}\nprompts: {'p${{ with.n }}': {respond: x}}\ntriggers: {t: {every: 1h, steps: [{state: {incr: k}}]}}\ntests: [{name: t, call: p1, expect: {}}]\n",
		"tools: {a: {description: '${{ env.PRIVATE }}', respond: 1}}\n", "tools: {a: {description: '${{ secrets.s }}', respond: 1}}\n",
		"tools: {a: {description: \"${{ rawFile('../private.txt') }}\", respond: 1}}\n", "use: [{pack: ./p.yaml, prefix: x}]\n",
		"upstreams: {u: {type: mcp, command: x}}\n", "server: {name: other}\nauth: none\n", "tools: {own: {respond: 2}}\n",
	} {
		f.Add(head + seed)
	}
	dir := f.TempDir()
	write := func(t testing.TB, name, text string) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	must(f, os.Mkdir(filepath.Join(dir, "packs"), 0o700))
	write(f, "private.txt", private)
	main := write(f, "main.yaml", "server: {name: own}\nsecrets: {s: {env: PRIVATE}}\ntools: {own: {respond: 1}}\nuse: [./packs/p.yaml]\n")
	f.Fuzz(func(t *testing.T, text string) {
		// Generated text must not name files beyond the test's folder.
		if strings.Count(text, "..") > 1 || strings.Contains(text, `\`) || absolutePath.MatchString(text) {
			t.Skip()
		}
		write(t, "packs/p.yaml", text)
		loaded := Load(Source{Files: []string{main}, Environ: []string{"PRIVATE=" + private}})
		shown := loaded.Problems.Render(loaded.Sources)
		if loaded.Plan == nil {
			if !loaded.Problems.HasErrors() || !strings.Contains(shown, ".yaml:") || strings.Contains(shown, private) {
				t.Fatalf("refused with %q", shown)
			}
			return
		}
		cfg := loaded.Plan.Config
		if cfg.Server.Name != "own" || cfg.Auth != nil || cfg.Admin.Listen != "" || cfg.Tracing != nil || cfg.Store.IsRedis() {
			t.Fatal("the pack changed a setting of the server")
		}
		for _, e := range cfg.Upstreams {
			if e.Value.Command != "" {
				t.Fatalf("the pack starts %q", e.Value.Command)
			}
		}
		own := 0
		for _, compiled := range loaded.Plan.Routes {
			route := compiled.Info()
			if route.Kind == protocol.Tool && route.Name == "own" {
				own++
				if route.Decl.Pos().File != main || len(route.Rules) > 0 {
					t.Fatal("the pack replaced the config's route, or its rules reach it")
				}
			}
			shown += string(route.Entry.Raw())
		}
		if own != 1 || strings.Contains(shown, private) {
			t.Fatalf("the config's route is there %d times in %s", own, shown)
		}
	})
}

var absolutePath = regexp.MustCompile(`(^|[^\w./:])/+[\w.*]`)
