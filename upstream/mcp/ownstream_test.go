package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// askingOnOwnStream opens a server that puts the question which a tool's name gives on its own stream, and has the
// answer as its result. It never answers the tool "hold", and tells held of that.
func askingOnOwnStream(t *testing.T, shared bool) (service upstream.MCPService, held chan struct{}) {
	questions, answers, held := make(chan string), make(chan []byte, 1), make(chan struct{}, 1)
	s := withStream(t, func(w http.ResponseWriter, r *http.Request) {
		for stream(w); ; {
			select {
			case method := <-questions:
				stream(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":"q","method":%q,"params":{"message":"Sure?"}}`, method))
			case <-r.Context().Done():
				return
			}
		}
	}, func(w http.ResponseWriter, r *http.Request, m *protocol.Message) {
		switch name := m.Params.Text("name"); {
		case m.IsResponse():
			answers <- m.Bytes()
			w.WriteHeader(http.StatusAccepted)
		case name == "hold":
			held <- struct{}{}
			<-r.Context().Done()
		case name == "quick":
			answerEmpty(w, r, m)
		default:
			questions <- name
			_, _ = io.WriteString(w, resultFor(m, string(<-answers)))
		}
	})
	s.Config.Shared = shared
	return openMCP(t, s), held
}

func askable(name, caller string) *upstream.Call {
	call := toolCall(name, "{}")
	call.RelayQuestions, call.Client.Capabilities = true, protocol.Raw(`{"elicitation":{},"roots":{}}`)
	call.Owner.Caller, call.Unidentified = caller, caller == ""
	return call
}

func TestQuestionOnOwnStreamIsRelayed(t *testing.T) {
	service, _ := askingOnOwnStream(t, false)
	call := askable(protocol.MethodElicit, "a")
	pending := mustCall(t, service, call).Pending
	if pending == nil {
		t.Fatal("the question was not relayed")
	}
	call.State, call.Answers = pending.State, protocol.Object{}.With(pending.Questions[0].Name, protocol.Raw(`{"action":"accept"}`)).Raw()
	if got := mustCall(t, service, call).Fields; got.Object("result").Text("action") != "accept" {
		t.Errorf("the server got %s", got.Raw())
	}
}

func TestQuestionOnOwnStreamIsRefused(t *testing.T) {
	wantRefused := func(t *testing.T, service upstream.MCPService, call *upstream.Call) {
		if got := mustCall(t, service, call); got.Fields.Get("error") == nil {
			t.Errorf("got %+v", got)
		}
	}
	hold := func(t *testing.T, service upstream.MCPService, held chan struct{}, caller string) (end func()) {
		ctx, cancel := context.WithCancel(t.Context())
		call, done := askable("hold", caller), make(chan struct{})
		go func() { defer close(done); _, _ = service.Call(ctx, call) }()
		<-held
		return func() { cancel(); <-done }
	}
	t.Run("roots", func(t *testing.T) {
		service, _ := askingOnOwnStream(t, false)
		wantRefused(t, service, askable(protocol.MethodListRoots, "a"))
	})
	t.Run("beside another call", func(t *testing.T) {
		service, held := askingOnOwnStream(t, false)
		defer hold(t, service, held, "a")()
		wantRefused(t, service, askable(protocol.MethodElicit, "a"))
	})
	t.Run("after an anonymous client hung up", func(t *testing.T) {
		service, held := askingOnOwnStream(t, false)
		hold(t, service, held, "")()
		wantRefused(t, service, askable(protocol.MethodElicit, ""))
	})
	t.Run("after an anonymous client had its answer", func(t *testing.T) {
		service, _ := askingOnOwnStream(t, false)
		mustCall(t, service, askable("quick", ""))
		wantRefused(t, service, askable(protocol.MethodElicit, ""))
	})
	t.Run("after another caller", func(t *testing.T) {
		service, _ := askingOnOwnStream(t, true)
		mustCall(t, service, askable("quick", "a"))
		wantRefused(t, service, askable(protocol.MethodElicit, "b"))
	})
}
