package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const showsApps = `{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// declaring makes a client that is ready to call, with these capabilities.
func (p *proxy) declaring(t *testing.T, e era, capabilities string) *client {
	c := p.dial(t, e)
	c.Capabilities = capabilities
	if e != modern {
		c.initialize()
	}
	return c
}

func (c *client) wantTools(want string) {
	c.t.Helper()
	wantEqual(c.t, "the tools", c.toolNames(), want)
}

func saying(text string) string { return fmt.Sprintf(`{"content":[{"text":%q}]}`, text) }

// weatherChild gives an upstream that runs lists.mjs.
func weatherChild(t *testing.T, name, expose string) string {
	return fmt.Sprintf("  %s: {type: mcp, protocol: legacy, %s, expose: %s}\n", name, child(nodeCommand(t.Context(), t, "lists.mjs").Args...), expose)
}

func TestListsFollowDeclaredExtensions(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p := startProxy(t, setup{Config: "upstreams:\n" + weatherChild(t, "up", `{tools: ["*"], exclude: [erase, later, login], prefix: w_}`) + `
rules: [{match: {name: w_reset}, allow: false}]`})
		plain := p.connect(t, e)
		plain.awaitTool("w_forecast")
		host := p.declaring(t, e, showsApps)
		host.awaitTool("w_redraw")
		host.wantTools("w_forecast w_greet w_redraw")
		wantText(t, string(host.call("tools/list", "").Result), `"resourceUri":"ui://forecast"`)
		plain.wantTools("w_forecast w_greet")
		wantNoText(t, string(plain.call("tools/list", "").Result), "ui://")
		plain.tool("w_redraw", "{}").wantError(t, -32602, "Unknown tool")

		// A view knows of no prefix.
		host.tool("redraw", "{}").wantResult(t, saying("redraw done"))
		host.tool("erase", "{}").wantError(t, -32602, "Unknown tool")
		host.tool("reset", "{}").wantError(t, 403)
		plain.tool("forecast", "{}").wantError(t, -32602, "Unknown tool")

		plain.tool("w_greet", "{}").wantResult(t, saying("fallback"))
		p.declaring(t, e, `{"elicitation":{}}`).tool("w_greet", "{}").wantResult(t, saying("would ask"))
	})
}

func TestOwnNameIsNoWayRoundARoute(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "upstreams:\n" + weatherChild(t, "a", `{tools: ["*"], prefix: a_}`) + weatherChild(t, "b", `{tools: [reset], prefix: b_}`) + `
tools:
  redraw: {respond: declared}
  guarded_erase: {allow: false, mcp: {upstream: a, tool: erase}}`})
	host := p.declaring(t, modern, showsApps)
	host.awaitTool("a_reset")
	host.awaitTool("b_reset")
	host.tool("redraw", "{}").wantResult(t, saying("declared"))
	for _, name := range []string{"erase", "a_erase", "reset"} {
		host.tool(name, "{}").wantError(t, -32602, "Unknown tool")
	}
}

func TestListsFollowTheSession(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "upstreams:\n" + weatherChild(t, "up", `{tools: [login, greet, account]}`)})
	p.connect(t, modern).awaitTool("login")
	user, other := p.connect(t, legacy), p.connect(t, legacy)
	user.tool("greet", "{}") // so that what the server announces at its start is over
	heard, notHeard := user.listen(""), other.listen("")
	user.tool("login", "{}").wantResult(t, saying("logged in"))
	wantEqual(t, "the notice", heard.next(t).Method, "notifications/tools/list_changed")
	user.tool("account", "{}").wantResult(t, saying("the account"))
	user.wantTools("account greet login")
	other.wantTools("greet login")
	other.tool("account", "{}").wantError(t, -32602, "Unknown tool")
	other.endSession()
	notHeard.wantSilence(t)
}

func TestListsFollowTheCredential(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		var lists atomic.Int64
		handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
			server := mcp.NewServer(&mcp.Implementation{Name: "private", Version: "1"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{string(far)}})
			for _, name := range []string{"of_" + r.Header.Get("X-User"), "secret"} {
				server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name}}}, nil
				})
			}
			return server
		}, &mcp.StreamableHTTPOptions{Stateless: far == modern})
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-User") == "" {
				http.Error(w, "who are you?", http.StatusUnauthorized)
				return
			}
			body, _ := io.ReadAll(r.Body)
			if bytes.Contains(body, []byte(`/list"`)) {
				lists.Add(1)
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			handler.ServeHTTP(w, r)
		}))
		t.Cleanup(web.Close)
		p := startProxy(t, setup{Config: fmt.Sprintf(`upstreams: {up: {type: mcp, url: %q, forward_headers: [X-User], expose: {tools: ["*"], exclude: [secret]}}}`, web.URL)})
		for _, near := range []era{modern, legacy} {
			as := func(user string) *client {
				c := p.connect(t, near)
				c.Header.Set("X-User", user)
				return c
			}
			ann, bob := as("ann"), as("bob")
			ann.wantTools("of_ann")
			bob.tool("of_bob", "{}").wantResult(t, saying("of_bob")) // with no list before it
			bob.tool("of_ann", "{}").wantError(t, -32602, "Unknown tool")
			bob.wantTools("of_bob")

			before := lists.Load()
			ann.tool("of_ann", "{}").wantResult(t, saying("of_ann"))
			wantEqual(t, "the lists read for a call", lists.Load()-before, 0)
		}
		p.connect(t, modern).wantTools("")
	})
}
