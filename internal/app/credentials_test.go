package app

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// guarded is a service that hands out numbered credentials, and takes only the latest.
type guarded struct {
	url            string
	issued, oldest atomic.Int64
}

func startGuarded(t *testing.T) *guarded {
	g, mux := &guarded{}, http.NewServeMux()
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "proxy" || secret != "hunter2" {
			http.Error(w, "private detail", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"%s.granted-%d","expires_in":3600}`, r.FormValue("subject_token"), g.issued.Add(1))
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint("biscuit-", g.issued.Add(1))})
		http.Redirect(w, r, "/home", http.StatusFound)
	})
	mux.HandleFunc("/home", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "granted-", g.issued.Load()) })
	guard := func(next http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var n int64
			_, number, _ := strings.Cut(r.Header.Get("Authorization"), "granted-")
			_, _ = fmt.Sscan(number, &n)
			if n <= g.oldest.Load() {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		}
	}
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("fail") {
			w.Header().Set("Content-Type", "text/plain")
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = fmt.Fprintf(w, "[%s|%s|%s|%s]", r.Header.Get("Authorization"), r.Header.Get("Cookie"), r.FormValue("q"), r.Header.Get("X-Trace"))
	})
	mux.Handle("/open", echo)
	mux.Handle("/echo", guard(echo))
	tools := mcp.NewServer(&mcp.Implementation{Name: "tools"}, nil)
	tools.AddTool(&mcp.Tool{Name: "inner", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "reached"}}}, nil
	})
	mux.Handle("/mcp", guard(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true})))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *guarded) revoke() { g.oldest.Store(g.issued.Load()) }

func (g *guarded) config(text string) string { return strings.ReplaceAll(text, "URL", g.url) }

func (p *proxy) wantReply(method, params, want string, header ...string) {
	p.t.Helper()
	body, _ := io.ReadAll(p.open(http.MethodPost, request(method, params), header...).Body)
	if !strings.Contains(string(body), want) {
		p.t.Errorf("%s: got %s, want %s", method, body, want)
	}
}

func TestLogin(t *testing.T) {
	g := startGuarded(t)
	text := g.config(`
upstreams:
  up:
    type: http
    url: URL
    headers: {Authorization: "${{ login }}"}
    forward_headers: [X-Trace]
    auth:
      login:
        steps: [{http: {upstream: up, path: /login, form: {user: me}}}, {respond: "${{ response.body }}"}]
        expired: response.status == 401
methods:
  a/echo: {http: {upstream: up, path: /echo, form: {q: "${{ login }}"}}}
  a/fail: {http: {upstream: up, path: /echo, query: {fail: 1}}}
`)
	p := start(t, text, 0)
	together := func(want string) {
		var calls sync.WaitGroup
		for i := range 8 {
			calls.Go(func() { p.wantReply("a/echo", "{}", fmt.Sprint(want, i, "]"), "X-Trace", fmt.Sprint(i)) })
		}
		calls.Wait()
	}
	together("[granted-1|sid=biscuit-1|granted-1|")
	g.revoke()
	together("[granted-2|sid=biscuit-2|granted-2|")
	p.wantReply("a/fail", "{}", "[***|sid=***||]")

	p.save(text + "  a/new: {respond: fresh}\n")
	eventually(t, "it reloads", func() bool { return strings.Contains(p.call("a/new"), "fresh") })
	together("[granted-2|sid=biscuit-2|granted-2|")

	g.oldest.Store(100)
	p.wantReply("a/echo", "{}", "answered 401")
	if g.issued.Load() != 3 {
		t.Errorf("%d logins, want 3", g.issued.Load())
	}
}

func TestOAuth(t *testing.T) {
	g := startGuarded(t)
	p := start(t, g.config(`
upstreams:
  tools: {type: mcp, url: URL/mcp, expose: all, auth: {oauth2: {token_url: URL/token, client_id: proxy, client_secret: hunter2}}}
  trade: {type: http, url: URL/echo, auth: {oauth2: {token_url: URL/token, client_id: proxy, client_secret: hunter2, exchange: true}}}
  wrong: {type: http, url: URL/echo, auth: {oauth2: {token_url: URL/token, client_id: proxy, client_secret: mistaken}}}
methods:
  a/trade: {http: {upstream: trade}, cache: 1m, respond: "${{ upper(response.body) }}"} # in capitals it is not masked
  a/wrong: {http: {upstream: wrong}}
`), 0)
	eventually(t, "the catalogue is read", func() bool { return strings.Contains(p.call("tools/list"), "inner") })
	p.wantReply("tools/call", `{"name":"inner"}`, "reached")
	g.revoke()
	p.wantReply("tools/call", `{"name":"inner"}`, "reached")
	for range 2 {
		p.wantReply("a/trade", "{}", "[BEARER ONE.GRANTED-3|", "Authorization", "Bearer one")
		p.wantReply("a/trade", "{}", "[BEARER TWO.GRANTED-4|", "Authorization", "Bearer two")
	}
	p.wantReply("a/trade", "{}", `"code":403`)
	p.wantReply("a/wrong", "{}", `its token endpoint refused to give a token"`)
}

func TestAnAPIKeyIsNotExchanged(t *testing.T) {
	g := startGuarded(t)
	p := start(t, g.config(`
auth: {api_keys: {ci: key-for-the-proxy-alone}}
upstreams:
  trade: {type: http, url: URL/echo, auth: {oauth2: {token_url: URL/token, client_id: proxy, client_secret: hunter2, exchange: true}}}
methods:
  a/trade: {http: {upstream: trade}, respond: "${{ upper(response.body) }}"}
`), 0)
	p.wantReply("a/trade", "{}", `"code":403`, "Authorization", "Bearer key-for-the-proxy-alone")
	p.wantReply("a/trade", "{}", `"code":403`, "X-Api-Key", "key-for-the-proxy-alone", "Authorization", "Bearer unchecked")
	if n := g.issued.Load(); n != 0 {
		t.Errorf("%d tokens were issued", n)
	}

	table := p.Table()
	defer table.Release()
	req := table.Request(protocol.Method, "a/trade", protocol.Object{})
	req.Caller = routes.Caller{ID: "ann", Token: "signed", Claims: map[string]any{"sub": "ann"}}
	if result, err := table.Serve(t.Context(), req); err != nil || !strings.Contains(result.Fields.Text("result"), "SIGNED.GRANTED-1") {
		t.Errorf("with a token: got %s, %v", result.Fields.Raw(), err)
	}
}

func TestWrittenCredentials(t *testing.T) {
	p := start(t, startGuarded(t).config(`
upstreams:
  basic: {type: http, url: URL/open, auth: {basic: {username: me, password: hunter2}}}
  own: {type: http, url: URL/open, auth: {bearer: "${{ request.headers['x-key'] }}"}}
  relay: {type: http, url: URL/open, forward_headers: [authorization], headers: {X-Trace: "${{ request.headers.authorization }}"}}
methods:
  a/basic: {http: {upstream: basic}, respond: "${{ replace(response.body, 'VudGV', 'Vud GV') }}"} # split, it is not masked
  a/fail: {http: {upstream: basic, query: {fail: 1}}}
  a/own: {http: {upstream: own}}
  a/relay: {http: {upstream: relay}, cache: 1m}
`), 0)
	p.wantReply("a/basic", "{}", "[Basic bWU6aHVud GVyMg==|||]", "X-Trace", "not forwarded")
	p.wantReply("a/fail", "{}", "[Basic ***|||]")
	p.wantReply("a/own", "{}", "[Bearer mine|||]", "X-Key", "mine")
	p.wantReply("a/own", "{}", "[|||]")
	p.wantReply("a/relay", "{}", "[one|||one]", "Authorization", "one")
	p.wantReply("a/relay", "{}", "[two|||two]", "Authorization", "two")

	table := p.Table()
	defer table.Release()
	req := table.Request(protocol.Method, "a/relay", protocol.Object{})
	req.Header, req.Caller.Token = http.Header{"Authorization": {"Bearer for-the-proxy"}}, "for-the-proxy"
	if result, err := table.Serve(t.Context(), req); err != nil || result.Fields.Text("result") != "[|||]" {
		t.Errorf("got %s, %v", result.Fields.Raw(), err)
	}
}
