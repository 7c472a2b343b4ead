package mcp_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

const eventStream = "text/event-stream"

func TestMain(m *testing.M) {
	if mode := os.Getenv("CHILD_MODE"); mode != "" {
		runChild(mode)
		return
	}
	goleak.VerifyTestMain(m)
}

func serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func spec(kind, url string) upstream.Spec {
	return upstream.Spec{Name: "up", Config: &config.Upstream{Type: kind, URL: url}}
}

func newPool(t testing.TB, opts pool.Options) *pool.Pool {
	p := pool.New(opts)
	t.Cleanup(p.Close)
	return p
}

func acquire(t testing.TB, p *pool.Pool, specs ...upstream.Spec) *upstream.Set {
	t.Helper()
	set, err := p.Acquire(specs)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func openMCP(t testing.TB, s upstream.Spec) *mcp.Client {
	return acquire(t, newPool(t, pool.Options{}), s).MCP[s.Name].(*mcp.Client)
}

func object(text string) protocol.Object {
	o, err := protocol.ParseObject([]byte(text))
	if err != nil {
		panic(err)
	}
	return o
}

// listener adapts a function to Listener.
type listener func(method string, params, meta protocol.Object) error

func (l listener) Notified(method string, params, meta protocol.Object) error {
	return l(method, params, meta)
}
