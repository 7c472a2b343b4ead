package routes_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mcpproxy/internal/app"
	"mcpproxy/internal/protocol"
)

// frontEcho exposes a legacy server that answers with the params that it got, and refuses the first token for the tool "stale".
// It gives a function that makes one call, and the count of sessions in which a tool was called.
func frontEcho(t *testing.T) (call func(method, params string) string, sessions *atomic.Int32) {
	var tokens, opened atomic.Int32
	var used atomic.Value
	sessions = new(atomic.Int32)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m protocol.Message
		body, _ := io.ReadAll(r.Body)
		_ = protocol.ParseMessage(&m, body, 100)
		w.Header().Set("Content-Type", "application/json")
		if id := r.Header.Get(protocol.HeaderSession); m.Method == protocol.MethodCallTool && used.Swap(id) != id {
			sessions.Add(1)
		}
		switch {
		case r.URL.Path == "/token":
			_, _ = fmt.Fprintf(w, `{"access_token":"token-number-%d","token_type":"bearer"}`, tokens.Add(1))
		case m.Params.Text("name") == "stale" && r.Header.Get("Authorization") == "Bearer token-number-1":
			w.WriteHeader(http.StatusUnauthorized)
		case m.IsRequest():
			w.Header().Set(protocol.HeaderSession, fmt.Sprint(opened.Add(1)))
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"got":%s,"protocolVersion":"2025-11-25",`+
				`"capabilities":{"tools":{},"prompts":{},"resources":{},"completions":{}},"content":[],`+
				`"tools":[{"name":"t"},{"name":"stale"}],"prompts":[{"name":"p"}],"resources":[],"resourceTemplates":[]}}`, m.ID, m.Params.Raw())
		}
	}))
	t.Cleanup(backend.Close)
	file := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, `upstreams: {up: {type: mcp, protocol: legacy, url: "%s", expose: all,
  auth: {oauth2: {token_url: "%[1]s/token", client_id: me, client_secret: hunter2}}}}`, backend.URL), 0o600))
	front := startProxy(t, app.Source{Files: []string{file}})
	return func(method, params string) string {
		resp, err := http.Post(front.url, "application/json", strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)))
		must(t, err)
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		return string(body)
	}, sessions
}

func TestLookalikeKeysAreNotForwarded(t *testing.T) {
	call, _ := frontEcho(t)
	for method, params := range map[string]string{
		"tools/call":     `{"other":"kept","name":"t","Name":"sly","argumentſ":{"a":"sly"},"_META":"sly","Task":"sly"}`,
		"prompts/get":    `{"other":"kept","name":"p","NAME":"sly","Arguments":{"a":"sly"}}`,
		"resources/read": `{"other":"kept","uri":"a://b","URI":"sly"}`,
		"completion/complete": `{"other":"kept","ref":{"type":"ref/prompt","name":"p","Name":"sly","Type":"sly","uri":"sly"},"Ref":"sly",` +
			`"argument":{"name":"a","NAME":"sly"},"Argument":"sly","context":{"Arguments":"sly"},"Context":"sly"}`,
	} {
		if got := call(method, params); strings.Contains(got, "sly") || !strings.Contains(got, "kept") {
			t.Errorf("%s gave %s", method, got)
		}
	}
}

func TestOverlongURIIsRefused(t *testing.T) {
	call, _ := frontEcho(t)
	if got := call("resources/read", `{"uri":"a://`+strings.Repeat("b", 5000)+`"}`); !strings.Contains(got, "at most 4096 bytes") {
		t.Errorf("got %.200s", got)
	}
}

func TestNewTokenStaysInTheLegacySession(t *testing.T) {
	call, sessions := frontEcho(t)
	if got := call("tools/call", `{"name":"stale"}`); !strings.Contains(got, `"got"`) || sessions.Load() != 1 {
		t.Errorf("got %s, in %d sessions", got, sessions.Load())
	}
}
