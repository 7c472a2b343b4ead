package rest

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"go.uber.org/goleak"

	"mcpproxy/config"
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

func openHTTP(t testing.TB, s upstream.Spec) *Endpoint {
	t.Helper()
	service, err := NewEndpoint(&s, "dev", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.Close)
	return service
}
