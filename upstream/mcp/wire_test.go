package mcp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/pool"
)

type script func(w http.ResponseWriter, r *http.Request, m *protocol.Message)

// scripted opens an upstream that does its own handshake and gives every other message to a script.
func scripted(t testing.TB, era string, handle script) upstream.Spec {
	s := spec("mcp", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m protocol.Message
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusNotFound)
		case protocol.ParseMessage(&m, body, 100) != nil:
			t.Errorf("sent a bad message: %s", body)
		case m.Method == protocol.MethodInitialize:
			w.Header().Set(protocol.HeaderSession, "s")
			_, _ = io.WriteString(w, resultFor(&m, `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`))
		case m.Method == protocol.NoteInitialized:
			w.WriteHeader(http.StatusAccepted)
		default:
			handle(w, r, &m)
		}
	})).URL)
	s.Config.Protocol = era
	return s
}

func resultFor(m *protocol.Message, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", eventStream)
	for _, event := range events {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
	}
	w.(http.Flusher).Flush()
}

func TestModernHop(t *testing.T) {
	service := openMCP(t, scripted(t, "modern", func(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
		got := []string{r.Header.Get("Mcp-Method"), r.Header.Get("Mcp-Name"), r.Header.Get("X-Key"), m.Meta.Text("trace"), string(m.Meta.Get(protocol.MetaCapabilities))}
		if want := []string{"tools/call", "=?base64?w6k=?=", "k", "t", `{"extensions":{"a/b":{}}}`}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		if m.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		_, _ = io.WriteString(w, resultFor(m, `{"resultType":"complete","x":1.10,"_meta":{"`+protocol.MetaServerInfo+`":{},"y":2}}`))
	}))
	call := toolCall("é", "{}")
	call.Meta, call.Header = object(`{"trace":"t"}`), http.Header{"X-Key": {"k"}}
	call.Client.Capabilities = protocol.Raw(`{"sampling":{},"tasks":{},"extensions":{"a/b":{},"` + protocol.TasksExtension + `":{}}}`)
	if got := mustCall(t, service, call); string(got.Fields.Raw())+string(got.Meta.Raw()) != `{"x":1.10}{"y":2}` {
		t.Errorf("got %v", got)
	}
	if err := service.Notify(t.Context(), call); err != nil {
		t.Error(err)
	}
}

func TestBadReplies(t *testing.T) {
	for name, c := range map[string]struct {
		status            int
		contentType, body string
	}{
		"html":           {200, "text/html", "<html>"},
		"no body":        {202, "", ""},
		"wrong id":       {200, "", `{"jsonrpc":"2.0","id":"x","result":{}}`},
		"null result":    {200, "", `{"jsonrpc":"2.0","id":1,"result":null}`},
		"question":       {200, "", `{"jsonrpc":"2.0","id":1,"result":{"resultType":"input_required"}}`},
		"unknown result": {200, "", `{"jsonrpc":"2.0","id":1,"result":{"resultType":"task"}}`},
		"too large":      {200, "", `{"jsonrpc":"2.0","id":1,"result":{}}` + strings.Repeat(" ", 1000)},
		"unauthorized":   {401, "", `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"no"}}`},
		"crash":          {500, "", `{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"no"}}`},
		"no answer":      {200, eventStream, ": hello\n\n"},
		"bad event":      {200, eventStream, "data: nonsense\n\n"},
		"large event":    {200, eventStream, "data: " + strings.Repeat("x", 2000) + "\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scripted(t, "modern", func(w http.ResponseWriter, _ *http.Request, _ *protocol.Message) {
				w.Header().Set("Content-Type", c.contentType)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})
			s.MaxResponse = 1000
			_, err := openMCP(t, s).Call(t.Context(), &upstream.Call{Method: "acme/x"})
			_ = upstreamtest.WantFailure(t, err, 502)
		})
	}
}

func TestProbeFallsBackToLegacy(t *testing.T) {
	for body, status := range map[string]int{
		"no session": 400,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"not initialized"}}`:                     400,
		`{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"unknown"}}`:                                200,
		`{"jsonrpc":"2.0","id":1,"error":{"code":-32022,"message":"no","data":{"supported":["2025-06-18"]}}}`: 400,
	} {
		service := openMCP(t, scripted(t, "", func(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
			if m.Method == protocol.MethodDiscover {
				http.Error(w, body, status)
				return
			}
			_, _ = io.WriteString(w, resultFor(m, fmt.Sprintf(`{"as":%q}`, r.Header.Get(protocol.HeaderVersion))))
		}))
		if got := mustCall(t, service, &upstream.Call{Method: "acme/x"}).Fields.Text("as"); got != "2025-06-18" {
			t.Errorf("after %s spoke %q", body, got)
		}
	}
}

func TestOnlyARejectedCallIsSentAgain(t *testing.T) {
	for status, want := range map[int]int32{404: 2, 400: 2, 500: 1} {
		var sent atomic.Int32
		service := openMCP(t, scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
			if m.Method == "acme/x" {
				sent.Add(1)
			}
			w.WriteHeader(status)
		}))
		_, err := service.Call(t.Context(), &upstream.Call{Method: "acme/x"})
		if upstreamtest.WantFailure(t, err, 502).Status != status || sent.Load() != want {
			t.Errorf("status %d: sent %d times, %v", status, sent.Load(), err)
		}
	}
}

func TestTimeoutIs504(t *testing.T) {
	s := scripted(t, "modern", func(_ http.ResponseWriter, r *http.Request, _ *protocol.Message) { <-r.Context().Done() })
	s.Config.Timeout = 10 * time.Millisecond
	_, err := openMCP(t, s).Call(t.Context(), &upstream.Call{Method: "acme/x"})
	_ = upstreamtest.WantFailure(t, err, 504)
}

func TestStreamIsSorted(t *testing.T) {
	answers := make(chan *protocol.Message, 4)
	service := openMCP(t, scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		if !m.IsRequest() {
			answers <- m
			return
		}
		stream(w, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"other"}}`,
			`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`,
			`{"jsonrpc":"2.0","id":"stray","result":{}}`,
			`{"jsonrpc":"2.0","id":"q","method":"elicitation/create"}`,
			`{"jsonrpc":"2.0","method":"acme/step","params":{"n":1}}`, resultFor(m, "{}"))
	}))
	var heard []string
	full := errors.New("the client is gone")
	call := &upstream.Call{Method: "acme/x", Progress: true, Listener: listener(func(method string, _, _ protocol.Object) error {
		if heard = append(heard, method); len(heard) > 1 {
			return full
		}
		return nil
	})}
	mustCall(t, service, call)
	if !slices.Equal(heard, []string{"acme/step"}) {
		t.Errorf("heard %q", heard)
	}
	if m := <-answers; string(m.ID) != `"q"` || m.Error == nil {
		t.Errorf("the question got %s", m.Bytes())
	}
	if _, err := service.Call(t.Context(), call); !errors.Is(err, full) {
		t.Errorf("got %v, want the listener's error", err)
	}
	<-answers
	if (<-answers).Method != protocol.NoteCancelled {
		t.Error("the abandoned call was not cancelled")
	}
}

func TestConnectionIsReusedAfterStream(t *testing.T) {
	var dials atomic.Int32
	var seen sync.Map
	service := openMCP(t, scripted(t, "modern", func(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
		if _, reused := seen.LoadOrStore(r.RemoteAddr, true); !reused {
			dials.Add(1)
		}
		stream(w, resultFor(m, "{}"))
		time.Sleep(time.Millisecond)
	}))
	for range 30 {
		mustCall(t, service, &upstream.Call{Method: "acme/x"})
	}
	// A busy machine may hold back the end of a stream for longer than the client waits.
	if dials.Load() > 15 {
		t.Errorf("%d connections for 30 calls", dials.Load())
	}
}

func TestStreamLeftOpenDoesNotHang(t *testing.T) {
	var closed atomic.Int32
	service := openMCP(t, scripted(t, "modern", func(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
		stream(w, resultFor(m, "{}"))
		<-r.Context().Done()
		closed.Add(1)
	}))
	for range 10 {
		mustCall(t, service, &upstream.Call{Method: "acme/x"})
	}
	upstreamtest.Eventually(t, "every stream is closed", func() bool { return closed.Load() == 10 })
}

func TestEndlessPagesStop(t *testing.T) {
	s := scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		_, _ = io.WriteString(w, resultFor(m, `{"tools":[{"name":"a"}],"nextCursor":"again"}`))
	})
	s.WantCatalog, s.MaxResponse = true, 1000
	set := acquire(t, newPool(t, pool.Options{}), s)
	set.AwaitCatalogs(t.Context())
	if set.MCP["up"].Catalog() != nil {
		t.Error("half a catalogue was published")
	}
}

// BenchmarkCall includes the server's share, which is in the same process.
func BenchmarkCall(b *testing.B) {
	service := openMCP(b, scripted(b, "modern", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, resultFor(m, `{"resultType":"complete","content":[{"type":"text","text":"hi"}]}`))
	}))
	call := toolCall("search", `{"query":"mcp","limit":3}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := service.Call(b.Context(), call); err != nil {
			b.Fatal(err)
		}
	}
}
