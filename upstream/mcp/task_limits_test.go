package mcp_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"mcpproxy/internal/protocol"
)

func TestTaskOfAProcessThatIsGoneFailsAtOnce(t *testing.T) {
	call := toolCall("slow", "{}")
	call.State = "t:true:3:id"
	_, err := openMCP(t, childSpec("scripted")).Call(t.Context(), call)
	if err == nil || !strings.Contains(err.Error(), "processes setting was lowered") {
		t.Errorf("got %v", err)
	}
}

func TestLegacyTaskThatAskedOutlastsTheTimeout(t *testing.T) {
	const timeout = 500 * time.Millisecond
	answered := make(chan struct{})
	s := scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		switch m.Method {
		case protocol.MethodGetTask:
			_, _ = io.WriteString(w, resultFor(m, `{"taskId":"id","status":"input_required"}`))
		case protocol.MethodTaskResult:
			stream(w, `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Sure?"}}`)
			<-answered
			time.Sleep(2 * timeout)
			stream(w, resultFor(m, `{"done":true}`))
		case "":
			close(answered)
			w.WriteHeader(http.StatusAccepted)
		default:
			t.Errorf("the server was sent %s", m.Method)
		}
	})
	s.Config.Timeout = timeout
	service, call := openMCP(t, s), askable("slow", "a")
	call.State = "t:false:0:id"
	pending := mustCall(t, service, call).Pending
	call.State, call.Answers = pending.State, protocol.Object{}.With(pending.Questions[0].Name, protocol.Raw(`{"action":"accept"}`)).Raw()
	if got := mustCall(t, service, call).Fields; !got.True("done") {
		t.Errorf("got %s", got.Raw())
	}
}
