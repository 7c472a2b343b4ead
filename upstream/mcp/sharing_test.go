package mcp_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/upstreamtest"
	"mcpproxy/upstream/mcp"
	"mcpproxy/upstream/pool"
)

// search makes a call that sends one notification, and gives its process and the tags that it heard.
func search(t *testing.T, service upstream.MCPService, caller string) (pid string, heard []string) {
	t.Helper()
	call := custom("search", `{"tag":"mine","count":1}`)
	call.Owner.Caller, call.Listener = caller, listener(func(_ string, params, _ protocol.Object) error {
		heard = append(heard, params.Text("tag"))
		return nil
	})
	pid = pidOf(t, service, call)
	return pid, heard
}

func asking(params string) *upstream.Call {
	return &upstream.Call{Method: protocol.MethodCallTool, Params: object(params), RelayQuestions: true, Client: protocol.Client{Capabilities: protocol.Raw(`{"elicitation":{}}`)}}
}

func TestCallersOwnProcessOutlivesACancelledCall(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.WarnLevel)
	var passedOn atomic.Int64
	onNotice := func(string, upstream.Notice) { passedOn.Add(1) }
	service := acquire(t, newPool(t, pool.Options{Logger: zap.New(core), OnNotice: onNotice}), childSpec("scripted")).MCP["up"]
	first, _ := search(t, service, "")
	end := begin(t, service, custom("haunt", "{}"))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := service.Call(ctx, toolCall("pid", "{}")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a call beside the custom one got %v", err)
	}
	end()
	upstreamtest.Eventually(t, "the late notification is logged, or passed on as outside any call", func() bool {
		return logs.FilterField(zap.String("method", "acme/found")).Len()+int(passedOn.Load()) > 0
	})
	if pid, heard := search(t, service, ""); pid != first || !slices.Equal(heard, []string{"mine"}) {
		t.Errorf("process %s, after %s, sent %q", pid, first, heard)
	}
	if logs.FilterMessageSnippet("refused").FilterField(zap.String("method", protocol.MethodElicit)).Len() == 0 {
		t.Error("no refused question was logged")
	}
}

func TestEndlessChatterDoesNotMuteForGood(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.WarnLevel)
	service := acquire(t, newPool(t, pool.Options{Logger: zap.New(core)}), childSpec("scripted")).MCP["up"]
	begin(t, service, custom("linger", "{}"))()
	if _, heard := search(t, service, ""); !slices.Contains(heard, "mine") || logs.Len() > 20 {
		t.Errorf("heard %q, with %d warnings", heard, logs.Len())
	}
}

func TestSharedProcessIsRetiredForAnotherCaller(t *testing.T) {
	t.Parallel()
	for _, cancelled := range []*upstream.Call{custom("linger", "{}"), toolCall("hold", "{}")} {
		s := childSpec("scripted")
		s.Config.Shared = true
		service := openMCP(t, s)
		first, _ := search(t, service, "ann")
		cancelled.Owner.Caller = "ann"
		begin(t, service, cancelled)()
		if pid, _ := search(t, service, "ann"); pid != first {
			t.Errorf("after %s, the same caller lost the process", cancelled.Method)
		}
		if pid, heard := search(t, service, "bob"); pid == first || !slices.Equal(heard, []string{"mine"}) {
			t.Errorf("after %s in process %s, process %s sent %q", cancelled.Method, first, pid, heard)
		}
	}
}

func TestNotificationIsScheduledLikeACall(t *testing.T) {
	service := openMCP(t, childSpec("scripted"))
	if err := service.Notify(t.Context(), custom("poke", "{}")); err != nil {
		t.Fatal(err)
	}
	if _, heard := search(t, service, ""); !slices.Equal(heard, []string{"mine"}) {
		t.Errorf("heard %q", heard)
	}
	defer begin(t, service, custom("hold", "{}"))()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := service.Notify(ctx, custom("poke", "{}")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a notification beside a custom call got %v", err)
	}
}

func TestUnansweredQuestionStallsNobody(t *testing.T) {
	t.Parallel()
	service := openMCP(t, childSpec("scripted"))
	defer mustCall(t, service, asking(`{"name":"question"}`)).Pending.Abandon()
	refused := make(chan error)
	beside := custom("pid", "{}")
	beside.Client = asking("{}").Client // so that it is for the same process
	go func() { _, err := service.Call(t.Context(), beside); refused <- err }()
	second := mustCall(t, service, asking(`{"name":"ask","tag":"elicitation/create"}`))
	if reply := string(second.Fields.Get("reply")); !strings.Contains(reply, "busy with another call") {
		t.Errorf("a second question got %s", reply)
	}
	if reason := upstreamtest.WantFailure(t, <-refused, protocol.CodeUnavailable).Reason; !strings.Contains(reason, "processes") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestSpareProcessTakesTheNextQuestion(t *testing.T) {
	s := childSpec("scripted")
	s.Config.Processes = 2
	service := openMCP(t, s)
	for i := range 2 {
		if mustCall(t, service, asking(`{"name":"question"}`)).Pending == nil || service.Health().Processes != i+1 {
			t.Fatalf("question %d was not relayed from a process of its own", i)
		}
	}
}

func TestNewTimeoutKeepsTheProcess(t *testing.T) {
	p, s := newPool(t, pool.Options{}), childSpec("scripted")
	first, _ := search(t, acquire(t, p, s).MCP["up"], "")
	s.Config.Timeout, s.Config.Retries = time.Hour, 3
	service := acquire(t, p, s).MCP["up"]
	if pid, _ := search(t, service, ""); pid != first || service.(*mcp.Client).Timeout() != time.Hour {
		t.Errorf("process %s, after %s", pid, first)
	}
}
