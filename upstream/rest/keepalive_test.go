package rest

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
)

// The server never closes a connection, so each close that it sees is the proxy's.
func TestIdleConnectionEndsAsAnnounced(t *testing.T) {
	for header, reused := range map[string]bool{"max=9, Timeout=2": true, "timeout=0": false} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			var open atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Keep-Alive", header)
				_, _ = io.WriteString(w, r.RemoteAddr)
			}))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
			}
			server.Start()
			t.Cleanup(server.Close)
			service := openHTTP(t, spec("http", server.URL))
			post := func() string {
				resp, err := service.Do(t.Context(), &upstream.HTTPRequest{Method: "POST"})
				if err != nil {
					t.Fatal(err)
				}
				return string(resp.Body)
			}
			post()
			if first, second := post(), post(); (first == second) != reused {
				t.Errorf("two requests in a row came from %s and %s", first, second)
			}
			upstreamtest.Eventually(t, "the idle connections are closed", func() bool { return open.Load() == 0 })
			if idle := service.transport.current.Load().IdleConnTimeout; idle > time.Second {
				t.Errorf("a connection may be idle for %s", idle)
			}
		})
	}
}
