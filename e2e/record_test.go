package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestRecordAndReplay(t *testing.T) {
	t.Parallel()
	needUnix(t)
	eachEra(t, func(t *testing.T, e era) {
		calls := [][2]string{
			{"tools/list", ""}, {"prompts/list", ""}, {"resources/list", ""}, {"resources/templates/list", ""},
			{"acme/search", `{"query":"${{ 1 }}","limit":2}`}, {"acme/broken", `{}`}, {"acme/absent", `{}`},
			{"tools/call", toolParams("echo", `{"message":"no"}`)},
			{"tools/call", toolParams("get-sum", `{"a":"x"}`)},
			{"tools/call", toolParams("get-tiny-image", `{}`)},
			{"tools/call", toolParams("get-structured-content", `{"location":"Chicago"}`)},
			{"tools/call", `{"_meta":{"progressToken":"p"},"name":"trigger-long-running-operation","arguments":{"duration":0.1,"steps":3}}`},
			{"prompts/get", `{"name":"args-prompt","arguments":{"city":"01234"}}`},
			{"resources/read", `{"uri":"demo://resource/static/document/features.md"}`},
			{"resources/read", `{"uri":"demo://resource/dynamic/blob/1"}`},
			{"resources/read", `{"uri":"demo://absent"}`},
		}
		run := func(t *testing.T, p *proxy) (replies []reply) {
			c := p.declaring(t, e, `{"elicitation":{"form":{},"url":{}},"sampling":{}}`) // a recording has the shared lists
			for _, call := range calls {
				replies = append(replies, c.call(call[0], call[1]))
			}
			if e == modern {
				return append(replies, c.call("server/discover", ""))
			}
			return append(replies, p.dial(t, e).hello())
		}
		out := filepath.Join(t.TempDir(), "out.yaml")
		var seen []reply
		// The servers and the proxy stop when this ends.
		if !t.Run("record", func(t *testing.T) {
			_, url := startSDKServer(t, modern)
			everything := nodeCommand(t.Context(), t, "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio")
			live := startProxy(t, setup{Args: []string{"--record", out}, Config: fmt.Sprintf(`
server: {name: both, version: "1.10", instructions: "Say no"}
upstreams:
  search: {type: mcp, url: %q, expose: {methods: ["acme/*"], extensions: ["*"]}}
  everything:
    type: mcp
    command: %q
    args: %s
    expose: {tools: ["*"], prompts: ["*"], resources: ["*"], exclude: ["*env*", "gzip*"]}
`, url, everything.Path, toJSON(everything.Args[1:]))})
			probe := live.connect(t, e)
			waitUntil(t, "the tools", func() bool { return strings.Contains(string(probe.call("tools/list", "").Result), `"get-sum"`) })

			seen = run(t, live)
			seen[4].wantResult(t, `{}`).wantNotifications(t, `{}`, `{}`)
			seen[11].wantResult(t, `{}`).wantNotifications(t, `{}`, `{}`, `{}`)
			for _, i := range []int{7, 9, 10, 12, 13, 14} {
				wantNoText(t, string(seen[i].wantResult(t, `{}`).Result), "isError")
			}
		}) || seen == nil {
			return
		}

		text := readFile(t, out)
		wantNoText(t, text, "upstreams:", "127.0.0.1")
		checked := runCLI(t, setup{Config: text}, "check").wantExit(t, 0)
		wantNoText(t, checked.Stdout+checked.Stderr, "warning")
		replay := startProxy(t, setup{Config: text})
		for i, got := range run(t, replay) {
			wantExactJSON(t, toJSON(got.message), string(toJSON(seen[i].message)))
			wantExactJSON(t, toJSON(got.Notifications), string(toJSON(seen[i].Notifications)))
		}
		replay.connect(t, e).tool("echo", `{"message":"now"}`).wantToolError(t, `message is \"now\", but was \"no\"`)
	})
}

func TestRecordingKeepsTheOutcomeOfQuestions(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		out := filepath.Join(t.TempDir(), "out.yaml")
		live := startProxy(t, setup{Args: []string{"--record", out}, Config: `
tools:
  greet:
    steps:
      - notify: {method: acme/before}
      - ask: {who: {method: elicitation/create, params: {message: Who, requestedSchema: {type: object, properties: {name: {type: string}}}}}}
      - notify: {method: acme/after}
    respond: Hello, ${{ who.content.name }}`})
		session := sdkSession{URL: live.URL, Era: e.String(), Ops: []sdkOp{sdkTool("greet", `{}`)}, Capabilities: []byte(`{"elicitation":{}}`),
			Answers: map[string][]json.RawMessage{"elicitation/create": {[]byte(`{"action":"accept","content":{"name":"you"}}`)}}}
		runSDK(t, session)[0].Outcomes[0].wantResult(t, `{"content":[{"text":"Hello, you"}]}`)
		waitUntil(t, "the file is written while serving", func() bool { return strings.Contains(readFile(t, out), "Hello") })
		startProxy(t, setup{Config: readFile(t, out)}).connect(t, e).tool("greet", `{}`).
			wantResult(t, `{"content":[{"text":"Hello, you"}]}`).wantNotifications(t, `{"method":"acme/before"}`, `{"method":"acme/after"}`)
	})
}

func TestRecordOverwritesNothingUnasked(t *testing.T) {
	t.Parallel()
	s := setup{Config: "server: {name: kept}", Dir: folder(t.TempDir()), Files: map[string]string{"old.yaml": "mine"}}
	serve := func(args ...string) runResult { return runCLI(t, s, append([]string{"serve", "--stdio"}, args...)...) }
	wantText(t, serve("--record", "old.yaml").wantExit(t, 1).Stderr, "already exists", "--force")
	wantEqual(t, "the file", readFile(t, s.Dir.path("old.yaml")), "mine")
	wantText(t, serve("--record", configName, "--force").wantExit(t, 1).Stderr, "part of the config")
	wantText(t, serve("--record", ".", "--force").wantExit(t, 1).Stderr, "not a regular file")
	wantText(t, serve("--force").wantExit(t, 1).Stderr, "only with --record")
	serve("--record", "old.yaml", "--force").wantExit(t, 0)
	wantText(t, readFile(t, s.Dir.path("old.yaml")), "recording: 1", "name: kept")
	info, err := os.Stat(s.Dir.path("old.yaml"))
	must(t, err)
	if runtime.GOOS != "windows" {
		wantEqual(t, "the mode", info.Mode().Perm(), 0o600)
	}
}
