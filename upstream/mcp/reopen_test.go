package mcp_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/mcp"
)

func TestOwnStreamThatEndsAtOnceIsReopenedWithBackoff(t *testing.T) {
	opened := make(chan time.Time, 64)
	mustCall(t, openMCP(t, withStream(t, func(w http.ResponseWriter, _ *http.Request) {
		opened <- time.Now()
		stream(w)
		_, _ = io.WriteString(w, "retry: 1\ndata: \n\n") // which must not shorten the pause
	}, answerEmpty)), custom("x", "{}"))
	first := <-opened
	var last time.Time
	for range 5 {
		last = <-opened
	}
	if took := last.Sub(first); took < 500*time.Millisecond {
		t.Errorf("the stream was opened six times in %s", took)
	}
}

func TestSessionIsReplacedAfterAnAnonymousClientLostAQuestion(t *testing.T) {
	service, _ := askingOnOwnStream(t, false)
	mustCall(t, service, askable("quick", ""))
	mustCall(t, service, askable(protocol.MethodElicit, ""))
	if n := service.(*mcp.Client).Health().Sessions; n != 0 {
		t.Errorf("%d sessions are left", n)
	}
}
