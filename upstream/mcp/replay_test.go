package mcp_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/internal/upstreamtest"
)

func TestAForgottenSessionCostsOneHandshakeAndOneRetry(t *testing.T) {
	var handshakes, calls atomic.Int32
	s := spec("mcp", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m protocol.Message
		body, _ := io.ReadAll(r.Body)
		switch {
		case protocol.ParseMessage(&m, body, 100) != nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case m.Method == protocol.MethodInitialize:
			w.Header().Set(protocol.HeaderSession, string(protocol.Int(int(handshakes.Add(1)))))
			_, _ = io.WriteString(w, resultFor(&m, `{"protocolVersion":"2025-06-18","capabilities":{}}`))
		case !m.IsRequest():
			w.WriteHeader(http.StatusAccepted)
		case calls.Add(1) > 1 && r.Header.Get(protocol.HeaderSession) == "1":
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = io.WriteString(w, resultFor(&m, `{}`))
		}
	})).URL)
	s.Config.Protocol = "legacy"
	service := openMCP(t, s)
	mustCall(t, service, custom("x", "{}"))
	mustCall(t, service, custom("x", "{}"))
	if handshakes.Load() != 2 || calls.Load() != 3 {
		t.Errorf("%d handshakes and %d calls, want 2 and 3", handshakes.Load(), calls.Load())
	}
}

func TestACallThatTimesOutIsNotReplayed(t *testing.T) {
	for _, era := range []string{"legacy", "modern"} {
		var sent atomic.Int32
		// The server's cleanup waits for whatever has reached it.
		t.Run(era, func(t *testing.T) {
			s := scripted(t, era, func(_ http.ResponseWriter, r *http.Request, m *protocol.Message) {
				if m.Method == "acme/x" {
					sent.Add(1)
					<-r.Context().Done()
				}
			})
			s.Config.Timeout = 200 * time.Millisecond
			_, err := openMCP(t, s).Call(t.Context(), custom("x", "{}"))
			_ = upstreamtest.WantFailure(t, err, protocol.CodeTimeout)
		})
		if sent.Load() > 1 {
			t.Errorf("%s: it was sent %d times", era, sent.Load())
		}
	}
}
