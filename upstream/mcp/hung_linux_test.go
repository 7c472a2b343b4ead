package mcp_test

import (
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"mcpproxy/upstream/internal/upstreamtest"
)

func TestStoppedChildIsReplaced(t *testing.T) {
	t.Parallel()
	s := childSpec("scripted")
	s.Config.Timeout = time.Second
	service := openMCP(t, s)
	opening := toolCall("pid", "{}")
	opening.Client.Capabilities = []byte(`{"elicitation":{}}`) // as the later calls have, so that all are for one process
	first := pidOf(t, service, opening)
	pid, _ := strconv.Atoi(first)
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	// Its threads run on for a moment after the signal.
	if _, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil); err != nil {
		t.Fatal(err)
	}
	// The calls overlap, so that one is always within its timeout.
	var calls sync.WaitGroup
	defer calls.Wait()
	answered := make(chan string, 200)
	for range cap(answered) {
		calls.Go(func() {
			call := toolCall("pid", "{}")
			call.RelayQuestions, call.Client.Capabilities = true, []byte(`{"elicitation":{}}`)
			if got, err := service.Call(t.Context(), call); err == nil {
				answered <- got.Fields.Text("pid")
			}
		})
		select {
		case second := <-answered:
			if health := service.Health(); second == first || health.Restarts != 1 || health.LastError != "stopped answering" {
				t.Errorf("process %s came after %s, with %+v", second, first, health)
			}
			if syscall.Kill(pid, 0) == nil {
				t.Error("the stopped process is still there")
			}
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
	t.Error("no call was answered")
}

func TestChildThatAnswersTheProbeStays(t *testing.T) {
	t.Parallel()
	s := childSpec("scripted")
	s.Config.Timeout = time.Second
	service := openMCP(t, s)
	first := pidOf(t, service, toolCall("pid", "{}"))
	_, err := service.Call(t.Context(), toolCall("hang", "{}"))
	_ = upstreamtest.WantFailure(t, err, 504)
	time.Sleep(2500 * time.Millisecond) // past the time for a sign of life
	if second := pidOf(t, service, toolCall("pid", "{}")); second != first {
		t.Errorf("process %s replaced %s", second, first)
	}
}
