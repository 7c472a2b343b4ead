package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDryRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	text := strings.ReplaceAll(`
upstreams:
  shop: {type: http, url: URL/api, auth: {oauth2: {token_url: URL/token, client_id: me}}}
  wiki: {type: mcp, url: URL/mcp, expose: all, auth: {basic: {username: me, password: hunter2}}}
tools:
  order: {http: {upstream: shop, path: "/orders/${{ params.id }}", json: {n: 1}}}
  search: {mcp: wiki}
`, "URL", server.URL)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, wants := range map[string][]string{
		"order":  {"POST " + server.URL + "/api/orders/a%3Fb\n", "Authorization: Bearer ***\n", "\n\n{\"n\":1}\n"},
		"search": {"POST " + server.URL + "/mcp\n", "Authorization: Basic ***\n", `"method":"tools/call"`, `"arguments":{"id":"a?b"}`},
	} {
		var out strings.Builder
		cmd := callCommand()
		cmd.SetOut(&out)
		cmd.SetArgs([]string{"-c", path, "--dry-run", name, `{"id":"a?b"}`})
		err := cmd.ExecuteContext(t.Context())
		for _, want := range wants {
			if err != nil || !strings.Contains(out.String(), want) {
				t.Errorf("%s: no %q in %q: %v", name, want, out.String(), err)
			}
		}
	}
}

func TestDryRunWithNoRequest(t *testing.T) {
	for upstream, wantsNote := range map[string]bool{"type: http": false, "type: mcp, expose: all": true} {
		path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
		text := "upstreams: {a: {url: 'http://127.0.0.1', " + upstream + "}}\ntools: {hi: {respond: hi}}"
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		cmd := callCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs([]string{"-c", path, "--dry-run", "hi"})
		err := cmd.ExecuteContext(t.Context())
		if err != nil || !strings.Contains(out.String(), "no upstream request") || strings.Contains(out.String(), "MCP") != wantsNote {
			t.Errorf("%s: got %q, %v", upstream, out.String(), err)
		}
	}
}
