package rest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func spec(kind, url string) upstream.Spec {
	return upstream.Spec{Name: "up", Config: &config.Upstream{Type: kind, URL: url}}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func wantFailure(t *testing.T, err error, code int) *upstream.Error {
	t.Helper()
	failure, ok := errors.AsType[*upstream.Error](err)
	if _, answered := errors.AsType[*protocol.Error](err); !ok || answered || failure.Code != code {
		t.Fatalf("got error %v (%#v), want an upstream failure with code %d", err, failure, code)
	}
	return failure
}

func openHTTP(t testing.TB, s upstream.Spec) *Endpoint {
	t.Helper()
	service, err := NewEndpoint(&s, "dev", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.Close)
	return service
}
