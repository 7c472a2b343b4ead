package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
)

// withStream opens a legacy upstream behind a balancer, which wants its cookie back. Get serves the server's own stream.
func withStream(t *testing.T, get http.HandlerFunc, handle script) upstream.Spec {
	s := spec("mcp", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m protocol.Message
		body, _ := io.ReadAll(r.Body)
		_ = protocol.ParseMessage(&m, body, 100)
		switch _, err := r.Cookie("node"); {
		case m.Method == protocol.MethodInitialize:
			w.Header().Set(protocol.HeaderSession, "s")
			w.Header().Set("Set-Cookie", "node=b; Path=/")
			_, _ = io.WriteString(w, resultFor(&m, `{"protocolVersion":"2025-03-26","capabilities":{}}`))
		case err != nil:
			t.Errorf("%s %s came without the cookie", r.Method, m.Method)
		case r.Method == http.MethodGet:
			get(w, r)
		case r.Method == http.MethodDelete, m.Method != "" && m.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		default:
			handle(w, r, &m)
		}
	})).URL)
	s.Config.Protocol = "legacy"
	return s
}

func answerEmpty(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
	_, _ = io.WriteString(w, resultFor(m, "{}"))
}

func TestOwnStreamIsResumed(t *testing.T) {
	type opening struct {
		lastID string
		at     time.Time
	}
	opened := make(chan opening, 64)
	mustCall(t, openMCP(t, withStream(t, func(w http.ResponseWriter, r *http.Request) {
		opened <- opening{r.Header.Get("Last-Event-ID"), time.Now()}
		if r.Header.Get("Last-Event-ID") != "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		stream(w)
		_, _ = io.WriteString(w, "id: e7\nretry: 300\ndata: \n\n")
	}, answerEmpty)), custom("x", "{}"))
	first, second, third := <-opened, <-opened, <-opened
	if second.lastID != "e7" || second.at.Sub(first.at) < 300*time.Millisecond || third.lastID != "" {
		t.Errorf("the stream was opened as %v, %v and %v", first, second, third)
	}
}

func TestBatchWithBadBytesIsRead(t *testing.T) {
	for name, write := range map[string]func(http.ResponseWriter, string){
		"body":  func(w http.ResponseWriter, batch string) { _, _ = io.WriteString(w, batch) },
		"event": func(w http.ResponseWriter, batch string) { stream(w, batch) },
	} {
		t.Run(name, func(t *testing.T) {
			service := openMCP(t, withStream(t, http.NotFound, func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
				write(w, fmt.Sprintf(`[{"jsonrpc":"2.0","method":"acme/found"},%s]`, resultFor(m, "{\"text\":\"caf\xe9\"}")))
			}))
			wantBatch(t, service)
		})
	}
	t.Run("child", func(t *testing.T) { wantBatch(t, openMCP(t, childSpec("scripted"))) })
}

func wantBatch(t *testing.T, service upstream.MCPService) {
	call, heard := custom("batch", "{}"), ""
	call.Listener = listener(func(method string, _, _ protocol.Object) error { heard += method; return nil })
	if got := string(mustCall(t, service, call).Fields.Get("text")); got != "\"caf\uFFFD\"" || heard != "acme/found" {
		t.Errorf("got %q, and heard %q", got, heard)
	}
}

func TestRateLimitKeepsRetryAfter(t *testing.T) {
	_, err := openMCP(t, scripted(t, "modern", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"Slow down"}}`, m.ID)
	})).Call(t.Context(), custom("x", "{}"))
	if got := upstreamtest.WantFailure(t, err, 502); got.RetryAfter != 7*time.Second || got.Reason != "answered with HTTP status 429: Slow down" {
		t.Errorf("got %+v", got)
	}
}
