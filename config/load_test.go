package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"mcpproxy/config/node"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func mustLoad(t *testing.T, opts Options) *Config {
	t.Helper()
	cfg, sources, problems := Load(opts)
	if len(problems) > 0 {
		t.Fatal(problems.Render(sources))
	}
	return cfg
}

const everything = `
-- main.yaml --
x-common: &common {description: shared, timeout: 5s}
include: parts/*.yaml
server:
  version: 1.10
  name: ${{ secrets.token }}
  allowed_hosts: one.example
  limits: {message_bytes: 10MB, depth: "${{ env.DEPTH }}"}
auth: none
data:
  first: ${{ env.TRICKY }}
  second: ["${{ data.first }}"]
extensions:
  com.example/bare:
notifications:
  acme/bare:
upstreams:
  back: {type: mcp, url: "http://127.0.0.1:1/mcp", expose: all}
methods:
  acme/b: {<<: *common, timeout: 1m, respond: null}
  acme/a:
    mcp: back
    steps:
      - fail: No ${{ params.id }}
      - each: {in: [1], steps: [{sleep: 1s}]}
-- parts/more.yaml --
secrets:
  token: {file: token.txt}
methods:
  acme/c: {respond: 1}
-- parts/.#lock.yaml --
: not yaml [
-- parts/token.txt --
hunter2
-- env --
DEPTH=7
TRICKY=${{env.DEPTH}}
MCPPROXY_PORT=tcp://10.0.0.1:80
`

func TestLoad(t *testing.T) {
	cfg := mustLoad(t, unpack(t, everything))
	equal(t, cfg.Server.Version, "1.10")
	equal(t, cfg.Server.Name, "hunter2")
	equal(t, cfg.Server.AllowedHosts, []string{"one.example"})
	equal(t, cfg.Server.Limits.MessageBytes, 10_000_000)
	equal(t, cfg.Server.Limits.ResponseBytes, 64<<20)
	equal(t, cfg.Server.Limits.Depth, 7)
	equal(t, cfg.Log.Level, "info")
	equal(t, cfg.Auth.None, true)
	equal(t, cfg.Constants.Data["second"], any([]any{"${{env.DEPTH}}"}))
	equal(t, string(cfg.Extensions[0].Value.JSON()), "{}")
	equal(t, cfg.Notifications[0].Value.Timeout, 30*time.Second)
	equal(t, cfg.Upstreams[0].Value.Expose.Methods, []string{"*"})
	equal(t, cfg.Methods.Keys(), []string{"acme/b", "acme/a", "acme/c"})
	b, a := cfg.Methods[0].Value, cfg.Methods[1].Value
	equal(t, []any{b.Description, b.Timeout, b.Respond.Kind}, []any{"shared", time.Minute, node.Null})
	equal(t, a.Respond, nil)
	equal(t, a.MCP.Upstream, "back")
	equal(t, a.MCP.At("upstream"), node.Pos{File: "main.yaml", Line: 21, Col: 10})
	equal(t, a.Steps[0].Value.(*FailStep).Message.Text, "No ${{ params.id }}")
	equal(t, a.Steps[1].Value.(*EachStep).Name, "item")
	equal(t, cfg.Methods[2].Pos, node.Pos{File: filepath.Join("parts", "more.yaml"), Line: 4, Col: 3})
}

const layered = `
-- main.yaml --
server: {name: base, listen: "127.0.0.1:1", version: one}
log: {level: warn}
extensions:
  com.example/x: {a: 1, list: [1, 2]}
  com.example/gone:
secrets:
  s: {env: UNSET}
upstreams:
  myShop: {type: http, url: "http://a.example", headers: {A: a, B: b}}
  gone: {type: http, url: "http://a.example"}
methods:
  acme/gone: {respond: 1}
  acme/x:
    description: kept
    params: {a: string}
    http: {upstream: myShop}
  acme/null: {respond: 1}
-- layer.yaml --
server: {name: layer, listen: "127.0.0.1:2"}
log:
extensions:
  com.example/x: {list: [3], b: 2}
  com.example/gone: null
secrets:
  s: {file: env}
upstreams:
  myShop: {headers: {A: null, C: c}}
  gone: null
methods:
  acme/new: {respond: 1}
  acme/gone: null
  acme/never: null
  acme/x: {params: {b: string}, respond: 2}
  acme/null: {respond: null}
-- env --
MCPPROXY_SERVER__LISTEN=127.0.0.1:3
MCPPROXY_SERVER__VERSION=007
MCPPROXY_SERVER__ALLOWED_HOSTS=a,b
MCPPROXY_SERVER__LIMITS__IN_FLIGHT=9
MCPPROXY_UPSTREAMS__MYSHOP__URL=http://b.example
`

func TestLayers(t *testing.T) {
	opts := unpack(t, layered)
	opts.Flags = []Override{{"--listen", []string{"server", "listen"}, "127.0.0.1:4"}}
	cfg := mustLoad(t, opts)
	s := cfg.Server
	equal(t, []any{s.Name, s.Listen, s.Version, s.AllowedHosts, s.Limits.InFlight}, []any{"layer", "127.0.0.1:4", "007", []string{"a", "b"}, 9})
	equal(t, s.At("listen").String(), "--listen")
	equal(t, s.At("name").String(), "layer.yaml:1:16")
	equal(t, cfg.Log.Level, "warn")
	equal(t, string(cfg.Node.Get("extensions").JSON()), `{"com.example/x":{"a":1,"list":[3],"b":2}}`)
	equal(t, string(cfg.Node.Get("upstreams").JSON()), `{"myShop":{"type":"http","url":"http://b.example","headers":{"B":"b","C":"c"}}}`)
	equal(t, string(cfg.Node.Get("methods").JSON()),
		`{"acme/x":{"description":"kept","params":{"b":"string"},"respond":2},"acme/null":{"respond":null},"acme/new":{"respond":1}}`)
}

func TestALayerMergesTheSameKindOfAuth(t *testing.T) {
	cfg := mustLoad(t, unpack(t, `
-- main.yaml --
upstreams:
  same: {type: mcp, url: "https://a.example", auth: {sign_in: {per_caller: true}}}
  other: {type: mcp, url: "https://a.example", auth: {sign_in: {per_caller: true}}}
-- layer.yaml --
upstreams:
  same: {auth: {sign_in: {scopes: [read]}}}
  other: {auth: {bearer: token}}
-- env --
MCPPROXY_UPSTREAMS__SAME__AUTH__SIGN_IN__CLIENT_ID=app
`))
	upstreams := cfg.Node.Get("upstreams")
	equal(t, string(upstreams.Get("same").Get("auth").JSON()), `{"sign_in":{"per_caller":true,"scopes":["read"],"client_id":"app"}}`)
	equal(t, string(upstreams.Get("other").Get("auth").JSON()), `{"bearer":"token"}`)
}

func TestOnlyRoutesWithErrorsAreBroken(t *testing.T) {
	cfg, _, _ := Load(unpack(t, `
-- main.yaml --
tools:
  good: {respond: 1}
  typo: {steps: [{slep: 1s}]}
  cut:
    respond:
      - ${{ map(xs, # + 1) }}
`))
	for _, tool := range cfg.Tools {
		equal(t, tool.Value.Broken, tool.Key != "good")
	}
	equal(t, len(cfg.Tools), 3)
}

func TestDecoderNeedsOnlyTags(t *testing.T) {
	var got struct {
		On    *bool     `key:"on"`
		Count *int      `key:"count"`
		Unset *int      `key:"unset"`
		Rate  float64   `key:"rate" default:"0.5"`
		Dir   Path      `key:"dir"`
		Sizes Map[Size] `key:"sizes"`
	}
	n, _ := node.Parse(filepath.Join("etc", "a.yaml"), []byte("{on: false, count: 0, unset: null, dir: x, sizes: {a: 1.5KiB}}"))
	d := &decoder{constants: &Constants{}}
	d.decodeAt("", node.Pos{}, reflect.ValueOf(&got).Elem(), n, shapes{}.of(reflect.TypeOf(got)), &key{})
	equal(t, d.problems, nil)
	equal(t, []any{*got.On, *got.Count, got.Unset == nil, got.Rate, got.Dir, got.Sizes[0].Value},
		[]any{false, 0, true, 0.5, Path(filepath.Join("etc", "x")), Size(1536)})
}

// Fuzz with -fuzzminimizetime 1x: by default the first new input is shrunk for a minute, in which nothing else is tried.
func FuzzLoad(f *testing.F) {
	f.Add("methods:\n  a/b: &a\n    steps: [{fail: x}, {each: {in: [], steps: []}}]\n  a/c: {<<: *a}\n", "methods: {a/b: null}")
	f.Add(`{"server": {"name": "\u00e9 ${{ env.A }}", "limits": {"depth": 1}}}`, "auth: none\ndata:\n  a: ! x # ${{\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, base, layer string) {
		// Generated text must not name files on this machine.
		if both := base + layer; strings.Contains(both, "file") || strings.Contains(both, "include") || strings.Contains(both, "tls") {
			t.Skip()
		}
		files := []string{filepath.Join(dir, "a.yaml"), filepath.Join(dir, "b.yaml")}
		write(t, files[0], base)
		write(t, files[1], layer)
		cfg, sources, problems := Load(Options{Files: files, Eval: evalLookup, Steps: StepKinds})
		if rendered := problems.Render(sources); cfg == nil && rendered == "" {
			t.Fatal("no config and no problem")
		}
		if cfg != nil {
			if _, problems := node.Parse("a.json", cfg.Node.JSON()); len(problems) > 0 {
				t.Fatal(problems)
			}
			cfg.Node.Walk(func(n *node.Node) { n.PosAt(len(n.Text) / 2) })
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, routes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			text := []byte("methods:\n")
			for i := range routes {
				text = fmt.Appendf(text, "  acme/m%d:\n    params: {id: string}\n    steps: [{sleep: 1s}]\n    respond: ${{ params.id }}\n", i)
			}
			path := filepath.Join(b.TempDir(), "a.yaml")
			write(b, path, string(text))
			for b.Loop() {
				if _, _, problems := Load(Options{Files: []string{path, path}}); len(problems) > 0 {
					b.Fatal(problems[0])
				}
			}
		})
	}
}

func TestCommand(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "main.yaml")
	text := "upstreams:\n  a: {type: mcp, command: ./run, args: [1.10, 007, 0x1F, True], env: {PORT: 08080}}\n  b: {type: mcp, command: run, cwd: sub}\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	upstreams := mustLoad(t, Options{Files: []string{file}}).Upstreams
	equal(t, upstreams[0].Value.Args, []string{"1.10", "007", "0x1F", "True"})
	equal(t, upstreams[0].Value.Env[0].Value, "08080")
	equal(t, upstreams[0].Value.Cwd, Path(dir))
	equal(t, upstreams[1].Value.Cwd, Path(filepath.Join(dir, "sub")))
}
