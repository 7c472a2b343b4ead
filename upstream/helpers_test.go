package upstream

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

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

func spec(kind, url string) Spec {
	return Spec{Name: "up", Config: &config.Upstream{Type: kind, URL: url}}
}

func newPool(t testing.TB, opts Options) *Pool {
	pool := NewPool(opts)
	t.Cleanup(pool.Close)
	return pool
}

func acquire(t testing.TB, pool *Pool, specs ...Spec) *Set {
	t.Helper()
	set, err := pool.Acquire(specs)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func openHTTP(t testing.TB, s Spec) HTTPService {
	return acquire(t, newPool(t, Options{}), s).HTTP[s.Name]
}

func openMCP(t testing.TB, s Spec) *mcpClient {
	return acquire(t, newPool(t, Options{}), s).MCP[s.Name].(*mcpClient)
}

func object(text string) protocol.Object {
	o, err := protocol.ParseObject([]byte(text))
	if err != nil {
		panic(err)
	}
	return o
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func wantFailure(t *testing.T, err error, code int) *Error {
	t.Helper()
	failure, ok := errors.AsType[*Error](err)
	if _, answered := codeOf(err); !ok || answered || failure.Code != code {
		t.Fatalf("got error %v (%#v), want an upstream failure with code %d", err, failure, code)
	}
	return failure
}

// listener adapts a function to Listener.
type listener func(method string, params, meta protocol.Object) error

func (l listener) Notified(method string, params, meta protocol.Object) error {
	return l(method, params, meta)
}
