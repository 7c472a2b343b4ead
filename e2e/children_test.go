package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// published gives the command line of one of the reference servers.
func published(t *testing.T, name string, args ...string) []string {
	return nodeCommand(t.Context(), t, "node_modules/@modelcontextprotocol/"+name+"/dist/index.js", args...).Args
}

// pids gives every process that the proxy has started for an upstream.
func (p *proxy) pids(t *testing.T, upstream string) (pids []int) {
	for _, text := range p.log.lines("started the upstream's process") {
		var line struct {
			Upstream string
			PID      int
		}
		must(t, json.Unmarshal([]byte(text), &line))
		if line.Upstream == upstream {
			pids = append(pids, line.PID)
		}
	}
	return pids
}

func signalProcess(pid int, signal syscall.Signal) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Signal(signal)
}

func TestFiftyClientsShareOneChild(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		settings, _ := sdkUpstream(t, wire{far, true})
		p := startProxy(t, setup{Config: exposingMCP(settings + ", shared: true")})
		p.connect(t, modern).awaitTool("echo")
		sessions := everySDK(p.URL, 50, func(i int) []sdkOp {
			return []sdkOp{sdkRequest("acme/search", fmt.Sprintf(`{"query":"client%d","limit":2}`, i))}
		})
		for i, report := range runSDK(t, sessions...) {
			name := fmt.Sprint("client", i)
			report.Outcomes[0].wantResult(t, items(name, 2)).wantNotifications(t,
				`{"params":{"stage":"start","query":"`+name+`"}}`, `{"params":{"stage":"done","query":"`+name+`"}}`)
		}
		wantEqual(t, "the number of processes", len(p.pids(t, "up")), 1)
	})
}

// load calls a tool without pause until the test says stop. Each counter only grows.
type load struct{ succeeded, failed atomic.Int64 }

func (l *load) run(c *client, tool string, stop *atomic.Bool) {
	for !stop.Load() {
		r, err := c.start("tools/call", toolParams(tool, `{}`)).tryReply()
		if err == nil && r.Result != nil && !strings.Contains(string(r.Result), "isError") {
			l.succeeded.Add(1)
		} else {
			l.failed.Add(1)
		}
	}
}

func TestFaultsStayWithTheirUpstream(t *testing.T) {
	t.Parallel()
	needUnix(t)
	eachEra(t, func(t *testing.T, far era) {
		web, gate := startGoServer(t, far), startGate(t)
		inner := child(binary, "serve", "--stdio", "-c", "child.yaml") + ", shared: true, protocol: " + far.String()
		config := fmt.Sprintf(`
upstreams:
  steady: {type: mcp, %s, expose: {tools: [count], prefix: steady_}}
  doomed: {type: mcp, %[1]s, expose: {tools: ["*"], prefix: doomed_}}
  web: {type: mcp, url: %q, expose: {tools: [count], prefix: web_}}
`, inner, web.url)
		p := startProxy(t, setup{Config: config, Files: map[string]string{
			"child.yaml": gate.setup("log: {level: warn}\ntools: {count: {respond: ok}, held: {timeout: 5m, http: {upstream: gate, path: /}}}").Config,
		}})
		c := p.connect(t, modern)

		var callers sync.WaitGroup
		var stop atomic.Bool
		defer callers.Wait()
		defer stop.Store(true)
		loads := map[string]*load{"steady": {}, "doomed": {}, "web": {}}
		for name, l := range loads {
			c.awaitTool(name + "_count")
			for _, near := range []era{modern, legacy} {
				caller := p.connect(t, near)
				callers.Go(func() { l.run(caller, name+"_count", &stop) })
			}
		}
		// during makes a change, waits until all upstreams serve again, and lets only the victim's calls fail meanwhile.
		during := func(victim string, change func()) {
			t.Helper()
			failed := map[string]int64{}
			for name, l := range loads {
				failed[name] = l.failed.Load()
			}
			change()
			for name, l := range loads {
				enough := l.succeeded.Load() + 50
				waitUntil(t, "calls to "+name, func() bool { return l.succeeded.Load() >= enough })
			}
			for name, l := range loads {
				if name != victim {
					wantEqual(t, "the number of failed calls to "+name, l.failed.Load(), failed[name])
				}
			}
		}
		during("", func() {
			for n := range 3 {
				p.expectLog(t, "reloaded", func() { p.replace(t, configName, fmt.Sprintf("%stools: {v%d: {respond: x}}", config, n)) })
			}
		})
		during("doomed", func() {
			held := c.start("tools/call", toolParams("doomed_held", `{}`))
			gate.waitArrived(t, 1)
			for _, pid := range p.pids(t, "doomed") {
				must(t, signalProcess(pid, syscall.SIGKILL))
			}
			held.reply(t).wantToolError(t, "Upstream doomed exited", "killed")
		})
		during("web", web.restart)
		stop.Store(true)
		callers.Wait()

		wantEqual(t, "the number of steady's processes", len(p.pids(t, "steady")), 1)
		wantEqual(t, "the number of doomed's processes", len(p.pids(t, "doomed")), 2)
		p.HTTP.CloseIdleConnections()
		p.terminate()
		wantEqual(t, "the exit status", p.wait(), 0)
		for _, pid := range append(p.pids(t, "steady"), p.pids(t, "doomed")...) {
			if signalProcess(pid, 0) == nil {
				t.Errorf("process %d outlived the proxy", pid)
			}
		}
	})
}

func TestRemovedUpstreamEndsItsGroup(t *testing.T) {
	t.Parallel()
	needUnix(t)
	// The sleeper ignores its input, so only a signal to the group ends it, and then its end of the pipe closes.
	dir := folder(t.TempDir())
	wantEqual(t, "mkfifo's status", runToEnd(t, exec.Command(needProgram(t, "mkfifo"), dir.path("alive"))).Exit, 0)
	p := startProxy(t, setup{Dir: dir, Files: map[string]string{"child.yaml": example(t, "search.yaml")},
		Config: exposingMCP(child("sh", "-c", `sleep 100 >alive & "$0" serve --stdio -c child.yaml; true`, binary))})
	alive, err := os.Open(dir.path("alive"))
	must(t, err)
	defer time.AfterFunc(hangTimeout, func() { _ = alive.Close() }).Stop()
	p.connect(t, modern).call("acme/search", searchThree).wantResult(t, threeItems).wantNotifications(t, searchStart, searchDone)
	p.replace(t, configName, "tools: {left: {respond: x}}")
	_, err = io.ReadAll(alive)
	must(t, errors.Join(err, alive.Close()))
}

func TestServerEverything(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, near era) {
		_, c := wire{era: near}.answering(t, setup{Config: `upstreams: {up: {type: mcp, ` + child(published(t, "server-everything", "stdio")...) +
			`, expose: {tools: ["*"], prompts: ["*"], resources: ["*"], exclude: [gzip-file-as-resource]}}}
tools:
  sample: {mcp: {upstream: up, tool: trigger-sampling-request, fixed: {prompt: hello}}}
`})
		c.awaitTool("trigger-elicitation-request")
		wantNoText(t, string(c.call("tools/list", "").Result), "gzip-file-as-resource")
		c.tool("echo", `{"message":"hi"}`).wantSaid(t, "Echo: hi")
		c.tool("get-tiny-image", `{}`).wantResult(t, `{"content":[{},{"type":"image","mimeType":"image/png"},{}]}`)
		c.call("tools/call", `{"_meta":{"progressToken":"t"},"name":"trigger-long-running-operation","arguments":{"duration":0.02,"steps":2}}`).
			wantNotifications(t, `{"params":{"progressToken":"t","progress":1}}`, `{"params":{"progressToken":"t","progress":2}}`)
		wantText(t, string(c.converse("trigger-elicitation-request", `{"action":"accept","content":{"name":"Quux"}}`).Result), "Name: Quux")
		wantText(t, string(c.converse("sample", sampledText).Result), "sampling result", `\"text\": \"hi\"`)
		wantText(t, string(c.call("prompts/get", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`).Result), "Oslo")
		c.call("completion/complete", `{"ref":{"type":"ref/prompt","name":"completable-prompt"},"argument":{"name":"department","value":"E"}}`).
			wantResult(t, `{"completion":{"values":["Engineering"]}}`)

		const uri = `"demo://resource/dynamic/text/1"`
		c.call("resources/read", `{"uri":`+uri+`}`).wantResult(t, `{"contents":[{"uri":`+uri+`}]}`)
		notices := c.listen(`{"resourceSubscriptions":[` + uri + `]}`)
		if near == legacy {
			c.call("resources/subscribe", `{"uri":`+uri+`}`).wantResult(t, `{}`)
		}
		c.tool("toggle-subscriber-updates", `{}`).wantResult(t, `{}`)
		for notices.next(t).Method != "notifications/resources/updated" {
			continue // list changes may come first
		}
		c.tool("toggle-subscriber-updates", `{}`).wantResult(t, `{}`)
	})
}

func TestGatewayExample(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		docs := folder(t.TempDir())
		docs.write(t, "note.txt", "tea\nis brewing")
		// The installed copy takes the place of npx, which would fetch one.
		_, c := w.start(t, setup{
			Config: example(t, "gateway.yaml"),
			Files:  map[string]string{"local.yaml": "upstreams: {files: {" + child(published(t, "server-filesystem", string(docs))...) + "}}"},
			Args:   []string{"-c", configName, "-c", "local.yaml"},
			Env:    []string{"CATALOGUE_URL=" + startProxy(t, setup{Config: example(t, "search.yaml")}).URL},
		})
		c.awaitTool("files_list_directory")
		note := fmt.Sprintf(`{"path":%s}`, toJSON(docs.path("note.txt")))
		wantNoText(t, string(c.call("tools/list", "").Result), `"files_write_file"`, `"files_read_text_file"`, `"limit"`)
		c.tool("files_write_file", note).wantError(t, -32602, "Unknown tool")
		c.tool("files_read_text_file", note).wantError(t, -32602, "Unknown tool")
		c.tool("read_doc", note).wantSaid(t, "tea\nis brewing")
		c.tool("search", `{"query":"mcp","limit":9}`).wantResult(t, `{"structuredContent":`+threeItems+`}`)
		c.call("acme/related", note).wantResult(t, `{"title":"tea","items":["tea-0","tea-1"]}`).wantNotifications(t, searchStart, searchDone)
		c.call("acme/related", fmt.Sprintf(`{"path":%s}`, toJSON(docs.path("absent")))).wantError(t, 502, "Upstream files", "ENOENT")
	})
}

func TestImportedServersWork(t *testing.T) {
	t.Parallel()
	web := startProxy(t, setup{Config: `tools: {who: {respond: "${{ request.headers['x-api-key'] }}"}}`})
	old := (&goServer{}).build(legacy)
	sse := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return old }, nil))
	t.Cleanup(sse.Close)
	imported := runCLI(t, setup{Files: map[string]string{"mcp.json": fmt.Sprintf(`{"mcpServers": {
		"my child": {"command": %s, "args": ["serve", "--stdio"], "cwd": "child", "env": {"NOTE": "${{ 1 + 1 }}", "API_TOKEN": "hunter2"}},
		"web": {"url": %q, "headers": {"X-API-Key": "hunter3"}},
		"old": {"type": "sse", "url": %q},
		"off": {"command": "absent", "disabled": true}
	}}`, toJSON(binary), web.URL, sse.URL)}}, "import", "mcp-servers", "mcp.json").wantExit(t, 0)
	wantNoText(t, imported.Stdout+imported.Stderr, "hunter")
	wantText(t, imported.Stderr, "MY_CHILD_API_TOKEN", "WEB_X_API_KEY", `"off" is left out`)
	runCLI(t, setup{Config: imported.Stdout}, "check").wantExit(t, 0)

	_, c := wire{modern, true}.answering(t, setup{
		Config: imported.Stdout, Env: []string{"MY_CHILD_API_TOKEN=first", "WEB_X_API_KEY=second"},
		Files: map[string]string{"child/" + configName: `tools: {env: {respond: "${{ env.NOTE }} ${{ env.API_TOKEN }}"}}`},
	})
	for _, tool := range []string{"my_child_env", "web_who", "old_greet"} {
		c.awaitTool(tool)
	}
	c.tool("my_child_env", `{}`).wantSaid(t, "${{ 1 + 1 }} first")
	c.tool("web_who", `{}`).wantSaid(t, "second")
	c.converse("old_greet", `{"action":"decline"}`).wantSaid(t, "decline")
	wantText(t, runCLI(t, setup{}, "call", "--url", sse.URL, "go://one").wantExit(t, 0).Stdout, `"text": "one"`)
}

func TestAWaitingCustomMethodHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	p := startProxy(t, setup{
		Config: "upstreams: {far: {type: mcp, expose: all, " + child(binary, "serve", "--stdio", "-c", "child.yaml") + "}}",
		Files:  map[string]string{"child.yaml": `{upstreams: {gate: {type: http, url: "` + g.url + `"}}, tools: {slow: {http: {upstream: gate, path: /}}, instant: {respond: now}}}`},
	})
	first, second := p.connect(t, modern), p.connect(t, modern)
	waitUntil(t, "the child's tools", func() bool { return first.tool("instant", `{}`).Result != nil })
	slow := first.start("tools/call", toolParams("slow", `{}`))
	g.waitArrived(t, 1)
	unknown := first.start("no/such", `{}`)
	// Nothing shows when that has joined the queue, but it does so long before the last of these.
	for range 100 {
		second.tool("instant", `{}`).wantResult(t, `{"content":[{"text":"now"}]}`)
	}
	g.open()
	wantNoText(t, string(slow.reply(t).wantResult(t, `{}`).Result), "isError")
	unknown.reply(t).wantError(t, -32601)
}
