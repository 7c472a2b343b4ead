package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// goServer is an upstream on the Go SDK, which lists one entry to a page.
type goServer struct {
	url string
	// hung makes it take requests and never answer. unanswered counts the calls of greet that ended with no reply.
	hung       atomic.Bool
	unanswered atomic.Int64
	// restart forgets every session and drops every connection.
	restart func()
}

func startGoServer(t *testing.T, e era) *goServer {
	s := &goServer{}
	var handler atomic.Pointer[mcp.StreamableHTTPHandler]
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.hung.Load() {
			handler.Load().ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // or else a dropped connection goes unnoticed
		<-r.Context().Done()
	}))
	s.restart = func() {
		server := s.build(e)
		handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: e == modern}))
		s.hung.Store(false)
		web.CloseClientConnections()
	}
	s.restart()
	web.Start()
	t.Cleanup(web.Close)
	s.url = web.URL
	return s
}

func (s *goServer) build(e era) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "go-sdk", Version: "1"}, &mcp.ServerOptions{PageSize: 1, SupportedProtocolVersions: []string{string(e)}})
	anything := json.RawMessage(`{"type":"object"}`)
	server.AddTool(&mcp.Tool{Name: "count", InputSchema: anything}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var err error
		if token := req.Params.GetProgressToken(); token != nil {
			err = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Message: string(req.Params.Arguments)})
		}
		return &mcp.CallToolResult{StructuredContent: req.Params.Arguments}, err
	})
	server.AddTool(&mcp.Tool{Name: "greet", InputSchema: anything}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		reply, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)})
		if err != nil {
			s.unanswered.Add(1)
			return nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: reply.Action}}}, nil
	})
	for _, name := range []string{"one", "two"} {
		server.AddPrompt(&mcp.Prompt{Name: name}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: name}}}}, nil
		})
		server.AddResource(&mcp.Resource{URI: "go://" + name, Name: name}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: name}}}, nil
		})
	}
	return server
}

func TestGoSDKUpstream(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		eachEra(t, func(t *testing.T, near era) {
			p, c := wire{era: near}.answering(t, setup{Config: exposingMCP("url: " + startGoServer(t, far).url)})
			c.awaitTool("greet")
			c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"count"},{"name":"greet"}]}`)
			c.call("prompts/list", "").wantResult(t, `{"prompts":[{"name":"one"},{"name":"two"}]}`)
			c.call("resources/list", "").wantResult(t, `{"resources":[{"uri":"go://one"},{"uri":"go://two"}]}`)
			c.call("prompts/get", `{"name":"two"}`).wantResult(t, `{"messages":[{"content":{"text":"two"}}]}`)
			c.call("resources/read", `{"uri":"go://two"}`).wantResult(t, `{"contents":[{"text":"two"}]}`)
			missing := -32602 // the SDK's code in both eras
			if near == legacy && far == modern {
				missing = -32002
			}
			c.call("resources/read", `{"uri":"go://three"}`).wantError(t, missing)
			if far == legacy {
				c.converse("greet", `{"action":"accept","content":{}}`).wantSaid(t, "accept")
			}

			var calls []*inbox
			for i := range 8 {
				twin := p.connect(t, near)
				calls = append(calls, twin.send(twin.encode("1", "tools/call", fmt.Sprintf(`{"_meta":{"progressToken":"t"},"name":"count","arguments":{"n":%d}}`, i))))
			}
			for i, call := range calls {
				call.reply(t).wantResult(t, fmt.Sprintf(`{"structuredContent":{"n":%d}}`, i)).
					wantNotifications(t, fmt.Sprintf(`{"params":{"progressToken":"t","message":"{\"n\":%d}"}}`, i))
			}
		})
	})
}

func TestHungUpstreamJoinsLater(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		late, sound := startGoServer(t, far), startGoServer(t, far)
		late.hung.Store(true)
		c := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams:
  late: {type: mcp, url: %q, expose: {tools: [count], prefix: late_}}
  sound: {type: mcp, url: %q, expose: {tools: [count]}}
`, late.url, sound.url)}).connect(t, modern)
		c.awaitTool("count")
		c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"count"}]}`)
		notices := c.listen(`{"toolsListChanged":true}`)

		late.restart()
		wantEqual(t, "the notice", notices.next(t).Method, "notifications/tools/list_changed")
		c.tool("late_count", `{"n":1}`).wantResult(t, `{"structuredContent":{"n":1}}`)

		late.hung.Store(true)
		stuck := c.start("tools/call", toolParams("late_count", `{}`))
		c.tool("count", `{"n":2}`).wantResult(t, `{"structuredContent":{"n":2}}`)
		c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"late_count"},{"name":"count"}]}`)
		c.cancel(stuck)
		late.restart()
	})
}

func TestUnknownFieldsAreRelayed(t *testing.T) {
	t.Parallel()
	const (
		tool = `{"name":"odd","x-future":{"n":12345678901234567890123},"inputSchema":{"type":"object","x-ui":1.50},"_meta":{"com.example/a":[1]}}`
		sent = `{"_meta":{"com.example/b":2},"name":"odd","arguments":{"n":12345678901234567890123},"x-extra":true}`
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		result := `{"content":[],"got":` + string(m.Params) + `,"_meta":{"com.example/c":3}}`
		if m.Method != "tools/call" {
			result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"tools":[` + tool + `]}`
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	}))
	t.Cleanup(server.Close)
	eachEra(t, func(t *testing.T, near era) {
		c := startProxy(t, setup{Config: exposingMCP("url: " + server.URL)}).connect(t, near)
		c.awaitTool("odd")
		wantText(t, string(c.call("tools/list", "").Result), tool)
		c.call("tools/call", sent).wantResult(t, `{"got":`+sent+`,"_meta":{"com.example/c":3}}`)
	})
}

func TestCallURL(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: askingConfig + `
  header: {respond: "${{ request.headers['x-note'] }}"}
extensions: {com.example/far: {}}
notifications:
  acme/seen: {steps: [{state: {incr: seen}}]}
methods:
  acme/tell:
    steps: [{notify: {method: acme/stage, params: {n: 1}}}]
    respond: ${{ params }}
prompts: {brief: {params: {topic: string}, respond: "About ${{ params.topic }}"}}
resources: {"doc://{id}": {respond: "doc ${{ params.id }}"}}
`})
	// Neither a config in the folder nor the variables that would change one apply.
	ignored := setup{Config: "nonsense: [", Env: []string{"MCPPROXY_NO__SUCH=1"}}
	call := func(args ...string) runResult {
		return runCLI(t, ignored, append([]string{"call", "--url", origin.URL}, args...)...)
	}
	want := func(result string, args ...string) runResult {
		t.Helper()
		got := call(args...).wantExit(t, 0)
		wantJSON(t, []byte(got.Stdout), result)
		return got
	}
	wantEqual(t, "standard error", want(`{"a":1}`, "acme/tell", `{"a":1}`).Stderr, "acme/stage {\"n\":1}\n")
	want(`{"content":[{"text":"${{ 1 }}, ${HOME}: x"}]}`, "--header", "X-Note: ${{ 1 }}, ${HOME}: x", "header")
	want(`{"messages":[{"content":{"text":"About tea"}}]}`, "brief", `{"topic":"tea"}`)
	want(`{"contents":[{"text":"doc 7"}]}`, "doc://7")
	want(`{"prompts":[{"name":"brief"}]}`, "prompts/list")
	want(`{"capabilities":{"extensions":{"com.example/far":{}}}}`, "server/discover")
	call("--notify", "acme/seen").wantExit(t, 0)
	want(`{"content":[{"text":"seen=1."}]}`, "trace")
	wantText(t, call("ping").wantExit(t, 1).Stderr, "ping, which servers from 2026-07-28 lack")
	runCLI(t, ignored, "call", "--url", startGoServer(t, legacy).url, "ping").wantExit(t, 0)
	wantText(t, call("ordr").wantExit(t, 1).Stderr, "Unknown tool", `did you mean "order"?`)
	wantText(t, call("acme/absent").wantExit(t, 1).Stderr, "-32601")
	wantText(t, call("--header", "no colon", "trace").wantExit(t, 1).Stderr, "--header takes")
	wantText(t, call("-c", configName, "trace").wantExit(t, 1).Stderr, "can't go with -c")
	wantText(t, runCLI(t, setup{}, "call", "--url", "nowhere", "trace").wantExit(t, 1).Stderr, "--url")

	for url, asked := range map[string][2]string{origin.URL: {"order", `"n": 2`}, startGoServer(t, legacy).url: {"greet", "decline"}} {
		cmd := setup{}.command(testContext(t), t, "call", "--url", url, asked[0])
		cmd.Stdin = strings.NewReader("2\n\n")
		wantText(t, runToEnd(t, cmd).wantExit(t, 0).Stdout, asked[1])
	}
}

func TestCallURLSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(locked.Close)
	// The near end of a connection is a port that refuses callers, and that stays ours.
	held, err := net.Dial("tcp", locked.Listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = held.Close() })
	hung := startGoServer(t, modern)
	hung.hung.Store(true)
	for url, reason := range map[string]string{locked.URL: "--header", "http://" + held.LocalAddr().String(): "is unreachable: dial"} {
		wantText(t, runCLI(t, setup{}, "call", "--url", url, "tools/list").wantExit(t, 1).Stderr, "the server at 127.0.0.1:", reason)
	}
	wantText(t, runCLI(t, setup{}, "call", "--url", hung.url, "--timeout", "50ms", "tools/list").wantExit(t, 1).Stderr, "did not answer within 50ms")
}

func TestCallURLSendsAnyNotification(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct{ ID json.RawMessage }
		_ = json.NewDecoder(r.Body).Decode(&m)
		if m.ID == nil {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}}`, m.ID)
	}))
	t.Cleanup(server.Close)
	wantText(t, runCLI(t, setup{}, "call", "--url", server.URL, "--notify", "notifications/acme/x").wantExit(t, 1).Stderr, "sending notifications/acme/x", "418")
}

func TestCallNamesTheUpstreamThatDidNotStart(t *testing.T) {
	t.Parallel()
	broken := setup{Config: `upstreams: {files: {type: mcp, command: no-such-program, expose: all}}`}
	wantText(t, runCLI(t, broken, "call", "read").wantExit(t, 1).Stderr, `upstream "files"`, "no-such-program")
}

func TestUpstreamThatIsDownJoinsWhenItComesUp(t *testing.T) {
	t.Parallel()
	sound := startGoServer(t, modern)
	target, err := url.Parse(sound.url)
	must(t, err)
	var up atomic.Bool
	relay := httputil.NewSingleHostReverseProxy(target)
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(flaky.Close)
	c := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams:
  late: {type: mcp, url: %q, expose: {tools: [count], prefix: late_}}
  sound: {type: mcp, url: %q, expose: {tools: [count]}}
`, flaky.URL, sound.url)}).connect(t, modern)
	c.awaitTool("count")
	c.tool("count", `{"n":1}`).wantResult(t, `{"structuredContent":{"n":1}}`)
	c.tool("late_count", `{}`).wantError(t, -32602)

	up.Store(true)
	c.awaitTool("late_count")
	c.tool("late_count", `{"n":2}`).wantResult(t, `{"structuredContent":{"n":2}}`)
}
