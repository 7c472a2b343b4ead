package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdkmcp "github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

// sdkServer is an upstream on the official SDK, which can be restarted as either era.
type sdkServer struct {
	*httptest.Server
	t       *testing.T
	handler atomic.Pointer[sdkmcp.StreamableHTTPHandler]
	mcp     *sdkmcp.Server
	down    atomic.Bool

	handshakes, deletes atomic.Int32
	started, cancelled  chan struct{}
}

func bothEras(t *testing.T, test func(t *testing.T, server *sdkServer, modern bool)) {
	for name, modern := range map[string]bool{"modern": true, "legacy": false} {
		t.Run(name, func(t *testing.T) { test(t, newSDKServer(t, modern), modern) })
	}
}

func newSDKServer(t *testing.T, modern bool) *sdkServer {
	s := &sdkServer{t: t, started: make(chan struct{}, 1), cancelled: make(chan struct{}, 1)}
	s.restart(modern)
	s.Server = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.handler.Load().ServeHTTP(w, r)
		if r.Method == http.MethodDelete {
			s.deletes.Add(1)
		}
	}))
	return s
}

func (s *sdkServer) restart(modern bool) {
	opts := &sdkmcp.ServerOptions{PageSize: 2, SupportedProtocolVersions: []string{"2025-11-25"}}
	if modern {
		opts.SupportedProtocolVersions = []string{"2026-07-28"}
	}
	if err := json.Unmarshal([]byte(`{"logging":{},"extensions":{"com.example/x":{"a":1},"io.modelcontextprotocol/tasks":{}}}`), &opts.Capabilities); err != nil {
		s.t.Fatal(err)
	}
	server := sdkmcp.NewServer(&sdkmcp.Implementation{Name: "sdk", Version: "1"}, opts)
	server.AddReceivingMiddleware(func(next sdkmcp.MethodHandler) sdkmcp.MethodHandler {
		return func(ctx context.Context, method string, req sdkmcp.Request) (sdkmcp.Result, error) {
			if method == protocol.MethodInitialize {
				s.handshakes.Add(1)
			}
			return next(ctx, method, req)
		}
	})
	s.mcp = server
	s.addTool("echo", func(ctx context.Context, req *sdkmcp.CallToolRequest) error {
		if token := req.Params.GetProgressToken(); token != nil {
			return req.Session.NotifyProgress(ctx, &sdkmcp.ProgressNotificationParams{ProgressToken: token, Progress: 1, Message: string(req.Params.Arguments)})
		}
		return nil
	})
	s.addTool("log", func(ctx context.Context, req *sdkmcp.CallToolRequest) error {
		//nolint:staticcheck // Logging is deprecated, and still relayed.
		return errors.Join(req.Session.Log(ctx, &sdkmcp.LoggingMessageParams{Level: "debug"}), req.Session.Log(ctx, &sdkmcp.LoggingMessageParams{Level: "error"}))
	})
	s.addTool("ping", func(ctx context.Context, req *sdkmcp.CallToolRequest) error { return req.Session.Ping(ctx, nil) })
	s.addTool("wait", func(ctx context.Context, _ *sdkmcp.CallToolRequest) error {
		s.started <- struct{}{}
		<-ctx.Done()
		s.cancelled <- struct{}{}
		return nil
	})
	s.handler.Store(sdkmcp.NewStreamableHTTPHandler(func(*http.Request) *sdkmcp.Server { return server },
		&sdkmcp.StreamableHTTPOptions{Stateless: modern, PropagateRequestCancellation: modern}))
	s.t.Cleanup(func() {
		for session := range server.Sessions() {
			_ = session.Close()
		}
	})
}

// addTool adds a tool that runs work and then answers with its arguments.
func (s *sdkServer) addTool(name string, work func(context.Context, *sdkmcp.CallToolRequest) error) {
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	s.mcp.AddTool(&sdkmcp.Tool{Name: name, InputSchema: schema}, func(ctx context.Context, req *sdkmcp.CallToolRequest) (*sdkmcp.CallToolResult, error) {
		return &sdkmcp.CallToolResult{StructuredContent: req.Params.Arguments}, work(ctx, req)
	})
}

func toolCall(name, arguments string) *upstream.Call {
	return &upstream.Call{Method: protocol.MethodCallTool, Params: object(fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments))}
}

func mustCall(t *testing.T, service upstream.MCPService, call *upstream.Call) *upstream.Result {
	t.Helper()
	result, err := service.Call(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestConcurrentCallsHearOnlyTheirOwn(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, modern bool) {
		service := openMCP(t, spec("mcp", server.URL))
		var calls sync.WaitGroup
		for i := range 50 {
			calls.Go(func() {
				arguments := fmt.Sprintf(`{"n":1234567890123456789%d}`, i)
				var heard []string
				call := toolCall("echo", arguments)
				call.Progress, call.Listener = true, listener(func(_ string, params, _ protocol.Object) error {
					heard = append(heard, params.Text("message")+string(params.Get("progressToken")))
					return nil
				})
				result, err := service.Call(t.Context(), call)
				if err != nil || string(result.Fields.Get("structuredContent")) != arguments || !slices.Equal(heard, []string{arguments}) ||
					result.Fields.Get("resultType") != nil || len(result.Meta) > 0 {
					t.Errorf("%v: got %v, %v, heard %q", arguments, result, err, heard)
				}
			})
		}
		calls.Wait()
		if got := server.handshakes.Load(); modern && got != 0 || !modern && got != 1 {
			t.Errorf("%d handshakes", got)
		}
	})
}

func TestServerErrorIsPassedOn(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, _ bool) {
		_, err := openMCP(t, spec("mcp", server.URL)).Call(t.Context(), toolCall("missing", "{}"))
		if code, _ := mcp.CodeOf(err); code != protocol.CodeInvalidParams {
			t.Errorf("got %v", err)
		}
	})
}

func TestBadCallKeepsTheSession(t *testing.T) {
	server := newSDKServer(t, false)
	service := openMCP(t, spec("mcp", server.URL))
	if _, err := service.Call(t.Context(), &upstream.Call{Method: "acme/missing"}); err == nil {
		t.Error("an unknown method worked")
	}
	mustCall(t, service, toolCall("ping", "{}"))
	if got := server.handshakes.Load(); got != 1 {
		t.Errorf("%d handshakes", got)
	}
}

func TestArgumentsAreMirrored(t *testing.T) {
	service := openMCP(t, spec("mcp", newSDKServer(t, true).URL))
	if got := mustCall(t, service, toolCall("echo", `{"region":"é\n"}`)).Fields.Object("structuredContent").Text("region"); got != "é\n" {
		t.Errorf("got %q", got)
	}
}

func TestLogsFollowEachCallsLevel(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, _ bool) {
		service := openMCP(t, spec("mcp", server.URL))
		for _, c := range [][2]string{{"warning", "error"}, {"debug", "debug error"}, {"error", "error"}, {"", ""}} {
			var heard []string
			call := toolCall("log", "{}")
			call.LogLevel, call.Listener = protocol.LogLevel(c[0]), listener(func(_ string, params, _ protocol.Object) error {
				heard = append(heard, params.Text("level"))
				return nil
			})
			mustCall(t, service, call)
			if strings.Join(heard, " ") != c[1] {
				t.Errorf("at level %q heard %q", c[0], heard)
			}
		}
	})
}

func TestCancelReachesTheServer(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, _ bool) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-server.started
			cancel()
		}()
		if _, err := openMCP(t, spec("mcp", server.URL)).Call(ctx, toolCall("wait", "{}")); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		upstreamtest.Eventually(t, "the handler is cancelled", func() bool { return len(server.cancelled) == 1 })
	})
}

func TestRestartInAnyEra(t *testing.T) {
	server := newSDKServer(t, false)
	service := openMCP(t, spec("mcp", server.URL))
	for _, modern := range []bool{false, false, true, true, false} {
		server.restart(modern)
		mustCall(t, service, toolCall("echo", "{}"))
		if got := service.Era() == mcp.EraModern; got != modern {
			t.Errorf("modern is %v, want %v", got, modern)
		}
	}
}

func TestPinnedEraIsKept(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, modern bool) {
		s := spec("mcp", server.URL)
		s.Config.Protocol = map[bool]string{true: "legacy", false: "modern"}[modern]
		if _, err := openMCP(t, s).Call(t.Context(), toolCall("echo", "{}")); err == nil {
			t.Error("the call worked in the other era")
		}
	})
}

func TestSessionsAreApartAndBounded(t *testing.T) {
	server := newSDKServer(t, false)
	service := openMCP(t, spec("mcp", server.URL))
	service.SetSessionLimit(3)
	for i, change := range []func(*upstream.Call){
		func(*upstream.Call) {},
		func(c *upstream.Call) { c.Owner.Caller = "ann" },
		func(c *upstream.Call) { c.Header = http.Header{"X-Key": {"k"}} },
		func(c *upstream.Call) { c.Client.Capabilities = protocol.Raw(`{"extensions":{"com.example/x":{}}}`) },
	} {
		call := toolCall("echo", "{}")
		change(call)
		mustCall(t, service, call)
		mustCall(t, service, call)
		if got := int(server.handshakes.Load()); got != i+1 {
			t.Fatalf("%d handshakes for %d callers", got, i+1)
		}
	}
	upstreamtest.Eventually(t, "the oldest session is ended", func() bool { return server.deletes.Load() == 1 })
}

func TestIdleSessionEnds(t *testing.T) {
	server := newSDKServer(t, false)
	service := openMCP(t, spec("mcp", server.URL))
	service.SetSessionIdle(time.Millisecond)
	mustCall(t, service, toolCall("echo", "{}"))
	upstreamtest.Eventually(t, "the session is ended", func() bool { return server.deletes.Load() == 1 })
	mustCall(t, service, toolCall("echo", "{}"))
}

func TestCatalogFollowsTheServer(t *testing.T) {
	bothEras(t, func(t *testing.T, server *sdkServer, modern bool) {
		var changes atomic.Int32
		s := spec("mcp", server.URL)
		s.WantCatalog = true
		server.down.Store(true)
		p := newPool(t, pool.Options{OnCatalog: func() { changes.Add(1) }})
		defer p.Close() // the restarted server's cleanup comes first, and would wait for an open subscription
		set := acquire(t, p, s)
		service := set.MCP["up"]
		set.AwaitCatalogs(t.Context())
		if service.Catalog() != nil {
			t.Fatal("a catalogue from a server that is down")
		}
		expect := func(change int32, tools int) {
			t.Helper()
			upstreamtest.Eventually(t, "the catalogue changes", func() bool { return changes.Load() >= change })
			if got := service.Catalog(); len(got.Tools) != tools || string(got.Extensions.Raw()) != `{"com.example/x":{"a":1}}` {
				t.Fatalf("change %d: %d tools, extensions %s", change, len(got.Tools), got.Extensions.Raw())
			}
		}
		server.down.Store(false)
		expect(1, 4)
		server.addTool("new", nil)
		expect(2, 5)

		server.down.Store(true)
		server.CloseClientConnections()
		if _, err := service.Call(t.Context(), toolCall("echo", "{}")); err == nil {
			t.Error("a call worked during the outage")
		}
		expect(2, 5)
		server.restart(!modern)
		server.down.Store(false)
		expect(3, 4)
	})
}

func TestReloadKeepsUnchangedUpstream(t *testing.T) {
	server := newSDKServer(t, false)
	p := newPool(t, pool.Options{})
	first := acquire(t, p, spec("mcp", server.URL))
	// A client like the one that reads the catalogue shares its session.
	call := toolCall("echo", "{}")
	call.Client = mcp.CatalogClient
	mustCall(t, first.MCP["up"], call)

	exposed := spec("mcp", server.URL)
	exposed.WantCatalog = true
	second := acquire(t, p, exposed)
	first.Release()
	first.Release()
	second.AwaitCatalogs(t.Context())
	if second.MCP["up"] != first.MCP["up"] || second.MCP["up"].Catalog() == nil {
		t.Fatal("the service was replaced, or has no catalogue")
	}
	broken := spec("mcp", "ftp://host?key=hush")
	if _, err := p.Acquire([]upstream.Spec{exposed, broken}); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
	mustCall(t, second.MCP["up"], call)
	if server.handshakes.Load() != 1 || server.deletes.Load() != 0 {
		t.Error("the session did not last")
	}

	exposed.Header = http.Header{"X-Key": {"new"}}
	if acquire(t, p, exposed).MCP["up"] == second.MCP["up"] {
		t.Error("a changed upstream kept its service")
	}
	second.Release()
	upstreamtest.Eventually(t, "the old session is ended", func() bool { return server.deletes.Load() == 1 })
}
