package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdkmcp "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

func childSpec(mode string) upstream.Spec {
	self, _ := os.Executable()
	env := config.Map[string]{{Key: "CHILD_MODE", Value: mode}, {Key: "GORACE", Value: "atexit_sleep_ms=0"}}
	return upstream.Spec{Name: "up", Config: &config.Upstream{Type: "mcp", Command: self, Env: env}}
}

func sseSpec(t *testing.T) upstream.Spec {
	server := streamServer(false)
	return spec("mcp", serve(t, sdkmcp.NewSSEHandler(func(*http.Request) *sdkmcp.Server { return server }, nil)).URL)
}

func custom(name, params string) *upstream.Call {
	return &upstream.Call{Method: "acme/" + name, Params: object(params)}
}

func pidOf(t *testing.T, service upstream.MCPService, call *upstream.Call) string {
	t.Helper()
	result, err := service.Call(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	return result.Fields.Text("pid")
}

func everyStream(t *testing.T, test func(t *testing.T, s upstream.Spec)) {
	t.Run("modern", func(t *testing.T) { test(t, childSpec("modern")) })
	t.Run("legacy", func(t *testing.T) { test(t, childSpec("legacy")) })
	t.Run("sse", func(t *testing.T) { test(t, sseSpec(t)) })
}

// begin starts a call that the scripted server never answers, and returns once the server has it.
func begin(t *testing.T, service upstream.MCPService, call *upstream.Call) (end func()) {
	ctx, cancel := context.WithCancel(t.Context())
	started, done := wait.NewSignal(), make(chan error, 1)
	call.Listener = listener(func(string, protocol.Object, protocol.Object) error { started.Raise(); return nil })
	go func() { _, err := service.Call(ctx, call); done <- err }()
	select {
	case <-started:
	case err := <-done:
		t.Fatal(err)
	}
	return func() { cancel(); <-done }
}

func TestStreamProgressStaysWithItsCall(t *testing.T) {
	everyStream(t, func(t *testing.T, s upstream.Spec) {
		service := openMCP(t, s)
		var calls sync.WaitGroup
		for i := range 30 {
			calls.Go(func() {
				arguments, heard := fmt.Sprintf(`{"n":%d}`, i), ""
				call := toolCall("echo", arguments)
				call.Progress, call.Listener = true, listener(func(_ string, params, _ protocol.Object) error {
					heard += params.Text("message")
					return nil
				})
				if result, err := service.Call(t.Context(), call); err != nil || heard != arguments || string(result.Fields.Get("structuredContent")) != arguments {
					t.Errorf("call %d heard %q, and got %v, %v", i, heard, result, err)
				}
			})
		}
		calls.Wait()
		if service.Health().Sessions != 1 {
			t.Errorf("health is %+v", service.Health())
		}
	})
}

func TestStreamCancellation(t *testing.T) {
	everyStream(t, func(t *testing.T, s upstream.Spec) {
		service := openMCP(t, s)
		reports := func(text string) func() bool {
			return func() bool {
				result, err := service.Call(t.Context(), toolCall("report", "{}"))
				return err == nil && strings.Contains(string(result.Fields.Raw()), text)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = service.Call(ctx, toolCall("wait", "{}")) }()
		upstreamtest.Eventually(t, "the tool runs", reports(`"waiting":1`))
		cancel()
		upstreamtest.Eventually(t, "the tool is cancelled", reports(`"cancelled":1`))
	})
}

func TestStreamCatalogFollowsWithNoSecondProcess(t *testing.T) {
	everyStream(t, func(t *testing.T, s upstream.Spec) {
		s.WantCatalog = true
		set := acquire(t, newPool(t, pool.Options{}), s)
		set.AwaitCatalogs(t.Context())
		grow := toolCall("grow", "{}")
		grow.Client = mcp.CatalogClient
		mustCall(t, set.MCP["up"].(*mcp.Client), grow)
		upstreamtest.Eventually(t, "the new tool is listed", func() bool { return len(set.MCP["up"].Catalog().Tools) == 5 })
		if health := set.Health("up"); health.Processes > 1 || health.State != upstream.Up {
			t.Errorf("health is %+v", health)
		}
	})
}

func TestChildEraIsDetected(t *testing.T) {
	for mode, want := range map[string]mcp.Era{
		"modern": mcp.EraModern, "legacy": mcp.EraLegacy, "slow-modern": mcp.EraModern, "slow-legacy": mcp.EraLegacy,
		"ignores-probe": mcp.EraLegacy, "exits-on-probe": mcp.EraLegacy,
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			service := openMCP(t, childSpec(mode))
			mustCall(t, service, toolCall("echo", "{}"))
			if got, health := service.Era(), service.Health(); got != want || health.Processes != 1 || health.Restarts != 0 {
				t.Errorf("era is %d, want %d; health is %+v", got, want, health)
			}
		})
	}
}

func TestChildGetsOnlyWhatIsConfigured(t *testing.T) {
	t.Setenv("OTHER_SECRET", "hush")
	t.Setenv("NO_PROXY", "localhost")
	s, dir := childSpec("scripted"), t.TempDir()
	s.Config.Args, s.Config.Cwd = []string{"a b", "$HOME"}, config.Path(dir)
	call := custom("about", "{}")
	call.Client.Capabilities = protocol.Raw(`{"roots":{}}`)
	result, err := openMCP(t, s).Call(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	about := result.Fields
	if env := string(about.Get("env")); strings.Contains(env, "hush") || !strings.Contains(env, `"NO_PROXY=localhost"`) || !strings.Contains(strings.ToUpper(env), `"PATH=`) {
		t.Errorf("env is %s", env)
	}
	want, _ := os.Stat(dir)
	if got, _ := os.Stat(about.Text("dir")); !os.SameFile(got, want) || string(about.Get("args")) != `["a b","$HOME"]` {
		t.Errorf("it ran in %s with %s", about.Text("dir"), about.Get("args"))
	}
	if got := string(about.Object("handshake").Get("capabilities")); got != "{}" {
		t.Errorf("it was told %s", got)
	}
}

func TestCustomCallsGetAllOfTheirOwnNotifications(t *testing.T) {
	for _, processes := range []int{1, 3} {
		s := childSpec("scripted")
		s.Config.Processes = processes
		service := openMCP(t, s)
		var calls sync.WaitGroup
		for i := range 50 {
			calls.Go(func() {
				tag, count, heard := fmt.Sprint(i), 20+i/49*10_000, 0
				call := custom("search", fmt.Sprintf(`{"tag":%q,"count":%d}`, tag, count))
				call.Listener = listener(func(_ string, params, _ protocol.Object) error {
					heard++
					if params.Text("tag") != tag {
						return errors.New("heard another call")
					}
					return nil
				})
				if _, err := service.Call(t.Context(), call); err != nil || heard != count {
					t.Errorf("call %d heard %d of %d: %v", i, heard, count, err)
				}
			})
		}
		calls.Wait()
		if service.Health().Processes != processes || service.Queues() != 0 {
			t.Errorf("health is %+v, with %d queues left", service.Health(), service.Queues())
		}
	}
}

func TestNothingIsTracedToOneOfTwoCalls(t *testing.T) {
	service := openMCP(t, childSpec("scripted"))
	defer begin(t, service, toolCall("hold", "{}"))()
	before := service.Health().Dropped
	call := &upstream.Call{Method: protocol.MethodCallTool, Params: object(`{"name":"search","count":10}`)}
	call.Listener = listener(func(string, protocol.Object, protocol.Object) error { return errors.New("a guess") })
	mustCall(t, service, call)
	upstreamtest.Eventually(t, "they are counted", func() bool { return service.Health().Dropped >= before+10 })
}

func TestOnlyACallsOwnQuestionReachesIt(t *testing.T) {
	service := openMCP(t, childSpec("scripted"))
	ask := func(method string) *upstream.Result {
		call := &upstream.Call{Method: protocol.MethodCallTool, Params: object(`{"name":"ask","tag":"` + method + `"}`), RelayQuestions: true}
		call.Client.Capabilities = protocol.Raw(`{"roots":{},"elicitation":{}}`)
		result, err := service.Call(t.Context(), call)
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	if result := ask(protocol.MethodListRoots); result.Pending != nil || result.Fields.Object("reply").Get("error") == nil {
		t.Fatalf("roots, or the question at start-up, were not refused: %+v", result)
	}
	if result := ask(protocol.MethodElicit); result.Pending == nil || !strings.Contains(string(result.Pending.Questions.Raw()), "mine") {
		t.Fatalf("got %+v", result)
	}
}

func TestSlowReaderLosesOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	service := openMCP(t, childSpec("scripted"))
	stuck, resume, failed := wait.NewSignal(), make(chan struct{}), make(chan error)
	call := &upstream.Call{Method: protocol.MethodCallTool, Params: object(fmt.Sprintf(`{"name":"search","tag":%q,"count":1500}`, strings.Repeat("x", 50_000)))}
	call.Listener = listener(func(string, protocol.Object, protocol.Object) error { stuck.Raise(); <-resume; return nil })
	go func() { _, err := service.Call(t.Context(), call); failed <- err }()
	<-stuck
	mustCall(t, service, custom("pid", "{}"))
	close(resume)
	_ = upstreamtest.WantFailure(t, <-failed, protocol.CodeUnavailable)
}

func TestBadOutputFailsOnlyItsCall(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	s := childSpec("scripted")
	s.MaxResponse = 6 << 20
	p := newPool(t, pool.Options{Logger: zap.New(core)})
	service := acquire(t, p, s).MCP["up"]
	first := pidOf(t, service, custom("noise", "{}"))
	if _, err := service.Call(t.Context(), custom("big", `{"count":5000000}`)); err != nil {
		t.Error(err)
	}
	for _, call := range []*upstream.Call{custom("garble", "{}"), custom("null", "{}"), custom("big", `{"count":7000000}`)} {
		_, err := service.Call(t.Context(), call)
		_ = upstreamtest.WantFailure(t, err, protocol.CodeBadUpstream)
	}
	if pidOf(t, service, custom("pid", "{}")) != first {
		t.Error("the process was replaced")
	}
	p.Close()
	if n := logs.FilterMessage("upstream stderr").Len(); n == 0 || n > 10_000 || logs.FilterMessageSnippet("out of the log").Len() == 0 {
		t.Errorf("%d lines of stderr were logged, or the rest not counted", n)
	}
}

func TestDeathFailsTheCallAndRestarts(t *testing.T) {
	service := openMCP(t, childSpec("scripted"))
	first := pidOf(t, service, custom("pid", "{}"))
	_, err := service.Call(t.Context(), custom("die", "{}"))
	if failure := upstreamtest.WantFailure(t, err, protocol.CodeUnavailable); failure.Reason != "exited (exit status 7)" {
		t.Errorf("the reason is %q", failure.Reason)
	}
	if pidOf(t, service, custom("pid", "{}")) == first || service.Health().Restarts != 1 || service.Health().Processes != 1 {
		t.Errorf("health is %+v", service.Health())
	}
}

func TestCrashLoopBacksOff(t *testing.T) {
	t.Parallel()
	service := openMCP(t, childSpec("crash"))
	upstreamtest.Eventually(t, "calls are refused without a start", func() bool {
		_, err := service.Call(t.Context(), custom("pid", "{}"))
		reason := upstreamtest.WantFailure(t, err, protocol.CodeUnavailable).Reason
		return strings.HasPrefix(reason, "exited (exit status 7); it can be started again in")
	})
	missing := childSpec("")
	missing.Config.Command = "no-such-program"
	_, err := openMCP(t, missing).Call(t.Context(), custom("pid", "{}"))
	if reason := upstreamtest.WantFailure(t, err, protocol.CodeUnavailable).Reason; !strings.Contains(reason, "not found") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestDeafChildBlocksNobody(t *testing.T) {
	t.Parallel()
	service := openMCP(t, childSpec("scripted"))
	mustCall(t, service, custom("deafen", "{}"))
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		if _, err := service.Call(ctx, toolCall("pid", `"`+strings.Repeat("x", 1<<20)+`"`)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

func TestProcessesBelongToCallers(t *testing.T) {
	for shared, want := range map[bool]int{false: 3, true: 1} {
		s := childSpec("scripted")
		s.Config.Shared = shared
		p, pids := newPool(t, pool.Options{}), map[string]bool{}
		set := acquire(t, p, s)
		set.MCP["up"].(*mcp.Client).SetSessionLimit(2)
		for i, caller := range []string{"", "", "ann", "ann", "bob"} {
			// Each call follows a reload.
			old := set
			set = acquire(t, p, s)
			old.Release()
			call := custom("pid", "{}")
			call.Owner.Caller = caller
			if shared {
				call.Client.Capabilities = fmt.Appendf(nil, `{"experimental":{"n%d":{}}}`, i)
			}
			pids[pidOf(t, set.MCP["up"], call)] = true
		}
		if len(pids) != want {
			t.Errorf("shared is %v, and there were %d processes", shared, len(pids))
		}
		upstreamtest.Eventually(t, "the bound holds", func() bool { return set.Health("up").Processes <= 2 })
	}
}

func TestIdleChildEnds(t *testing.T) {
	service := openMCP(t, childSpec("scripted"))
	service.SetSessionIdle(time.Millisecond)
	mustCall(t, service, custom("pid", "{}"))
	upstreamtest.Eventually(t, "the process ends", func() bool { return service.Health().Processes == 0 })
	mustCall(t, service, custom("pid", "{}"))
}

func TestSSESessionIsReopened(t *testing.T) {
	sdk := streamServer(false)
	server := serve(t, sdkmcp.NewSSEHandler(func(*http.Request) *sdkmcp.Server { return sdk }, nil))
	s := spec("mcp", server.URL)
	s.Config.Protocol = "sse"
	service := openMCP(t, s)
	mustCall(t, service, toolCall("echo", "{}"))
	server.CloseClientConnections()
	upstreamtest.Eventually(t, "the session is dropped", func() bool { return service.Health().Sessions == 0 })
	upstreamtest.Eventually(t, "calls work again", func() bool { _, err := service.Call(t.Context(), toolCall("echo", "{}")); return err == nil })
}

func TestSSEEndpointStaysOnTheOrigin(t *testing.T) {
	var reached atomic.Bool
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", eventStream)
		_, _ = fmt.Fprintf(w, "event: endpoint\ndata: %s/messages\n\n", other.URL)
	}))
	_, err := openMCP(t, spec("mcp", server.URL)).Call(t.Context(), toolCall("echo", "{}"))
	if reason := upstreamtest.WantFailure(t, err, protocol.CodeBadUpstream).Reason; !strings.Contains(reason, "origin") || reached.Load() {
		t.Errorf("the reason is %q; the other origin was reached: %v", reason, reached.Load())
	}
}

func BenchmarkChildCall(b *testing.B) {
	service, call := openMCP(b, childSpec("scripted")), toolCall("pid", "{}")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := service.Call(b.Context(), call); err != nil {
			b.Fatal(err)
		}
	}
}
