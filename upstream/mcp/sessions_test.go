package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/mcp/transport"
	"mcpproxy/upstream/pool"
)

func sayAuthorization(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
	_, _ = io.WriteString(w, resultFor(m, fmt.Sprintf(`{"as":%q}`, r.Header.Get("Authorization"))))
}

func TestOneCallerCannotEvictTheOthers(t *testing.T) {
	service := openMCP(t, scripted(t, "legacy", sayAuthorization))
	service.SetSessionLimit(3)
	call := func(caller, capabilities string) {
		mustCall(t, service, &upstream.Call{Method: "acme/x", Owner: upstream.Owner{Caller: caller}, Client: protocol.Client{Capabilities: protocol.Raw(capabilities)}})
	}
	call("ann", `{"sampling":{},"elicitation":{"form":{}}}`)
	call("ann", `{"elicitation":{ "form":{} },"sampling":{}}`)
	call("ann", `{"elicitation":{"form":{}},"sampling":{},"x":"`+strings.Repeat("x", 1<<16)+`"}`)
	if n := service.Health().Sessions; n != 1 {
		t.Errorf("%d sessions for one set of capabilities", n)
	}
	for i := range 5 {
		call("bob", fmt.Sprintf(`{"experimental":{"n%d":{}}}`, i))
	}
	if !service.HasSession(upstream.Owner{Caller: "ann"}, `{"elicitation":{"form":{}},"sampling":{}}`) {
		t.Error("the first caller lost its session")
	}
}

func TestRenewedTokenKeepsTheSession(t *testing.T) {
	service := openMCP(t, scripted(t, "legacy", sayAuthorization))
	for _, token := range []string{"old", "new"} {
		call := &upstream.Call{Method: "acme/x", Header: http.Header{"Authorization": {token}}, Identity: http.Header{}}
		if got := mustCall(t, service, call).Fields.Text("as"); got != token || service.Health().Sessions != 1 {
			t.Errorf("sent %q for %q, with %d sessions", got, token, service.Health().Sessions)
		}
		if header := service.SessionHeader(t.Context(), call); header.Get("Authorization") != token {
			t.Errorf("the session's own requests have %v", header)
		}
	}
}

func TestStreamIsResumed(t *testing.T) {
	var calls atomic.Int32
	var request atomic.Pointer[protocol.Message]
	s := spec("mcp", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m protocol.Message
		body, _ := io.ReadAll(r.Body)
		_ = protocol.ParseMessage(&m, body, 100)
		w.Header().Set("Content-Type", eventStream)
		switch last := r.Header.Get("Last-Event-ID"); {
		case m.Method == protocol.MethodInitialize:
			w.Header().Set(protocol.HeaderSession, "s")
			stream(w, resultFor(&m, `{"protocolVersion":"2025-11-25","capabilities":{}}`))
		case strings.HasPrefix(m.Method, "acme/"):
			calls.Add(1)
			request.Store(&m)
			_, _ = fmt.Fprintf(w, "id: %s\nretry: 1\ndata:\n\n", m.Method)
		case last == "acme/kept" && r.Header.Get(protocol.HeaderSession) == "s":
			_, _ = io.WriteString(w, "id: 2\ndata: {\"jsonrpc\":\"2.0\",\"method\":\"acme/step\"}\n\nid: 3\ndata: {")
		case last == "2":
			stream(w, resultFor(request.Load(), "{}"))
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		}
	})).URL)
	s.Config.Protocol, s.Config.Retries = "legacy", 2
	service, heard := openMCP(t, s), 0
	mustCall(t, service, &upstream.Call{Method: "acme/kept", Listener: listener(func(string, protocol.Object, protocol.Object) error { heard++; return nil })})
	_, err := service.Call(t.Context(), &upstream.Call{Method: "acme/lost"})
	if reason := upstreamtest.WantFailure(t, err, protocol.CodeBadUpstream).Reason; !strings.Contains(reason, "resume") || heard != 1 || calls.Load() != 2 {
		t.Errorf("heard %d notifications, and made %d calls, of which the second %s", heard, calls.Load(), reason)
	}
}

func TestRefusedSubscriptions(t *testing.T) {
	t.Parallel()
	for era, method := range map[string]string{"legacy": protocol.MethodSubscribe, "modern": protocol.MethodListen} {
		var asked atomic.Int32
		s := spec("mcp", serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var m protocol.Message
			body, _ := io.ReadAll(r.Body)
			_ = protocol.ParseMessage(&m, body, 100)
			if m.Method == method && asked.Add(1) == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			_, _ = io.WriteString(w, resultFor(&m, `{"protocolVersion":"2025-11-25","supportedVersions":["2026-07-28"],`+
				`"capabilities":{"resources":{"subscribe":true}},"resources":[],"resourceTemplates":[]}`))
		})).URL)
		s.Config.Protocol, s.WantCatalog = era, true
		core, logs := observer.New(zap.WarnLevel)
		acquire(t, newPool(t, pool.Options{Logger: zap.New(core)}), s).MCP["up"].ChangeSubscriptions(t.Context(), upstream.SubscriptionChanges{Wanted: map[upstream.Subscription]bool{{URI: "a://b"}: true}})
		upstreamtest.Eventually(t, "the refusal is logged", func() bool { return logs.FilterField(zap.String("method", method)).Len() == 1 })
		if era == "legacy" {
			upstreamtest.Eventually(t, "it is tried again", func() bool { return asked.Load() == 2 })
			continue
		}
		time.Sleep(transport.QuietPeriod)
		if asked.Load() != 1 {
			t.Errorf("asked %d times", asked.Load())
		}
	}
}

func TestOneCallerLeavesSessionsForOthers(t *testing.T) {
	service := openMCP(t, scripted(t, "legacy", sayAuthorization))
	service.SetSessionLimit(8)
	call := func(caller string, n int) {
		capabilities := protocol.Raw(fmt.Sprintf(`{"experimental":{"n%d":{}}}`, n))
		mustCall(t, service, &upstream.Call{Method: "acme/x", Owner: upstream.Owner{Caller: caller}, Client: protocol.Client{Capabilities: capabilities}})
	}
	for n := range 10 {
		call("bob", n)
	}
	alone := service.Health().Sessions
	call("ann", 0)
	if together := service.Health().Sessions; alone != 7 || together != 8 {
		t.Errorf("one caller had %d sessions, and two had %d", alone, together)
	}
}
