package mcp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// A server has begun a call once it gives a state for it, so nothing may start the call again.
func TestALaterRoundNeverStartsTheCallAgain(t *testing.T) {
	const lacksTasks = `{"jsonrpc":"2.0","id":%s,"error":{"code":-32021,"message":"no","data":{"requiredCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}`
	var starts atomic.Int64
	service := openMCP(t, scripted(t, "modern", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		switch {
		case m.Params.Get("requestState") == nil:
			starts.Add(1)
			_, _ = io.WriteString(w, resultFor(m, `{"resultType":"input_required","requestState":"begun"}`))
		case m.Params.Text("name") == "expires":
			w.WriteHeader(http.StatusUnauthorized)
		case m.Meta.Object(protocol.MetaCapabilities).Object("extensions").Get(protocol.TasksExtension) == nil:
			_, _ = fmt.Fprintf(w, lacksTasks, m.ID)
		default:
			_, _ = io.WriteString(w, resultFor(m, `{"content":[]}`))
		}
	}))
	call := func(tool string) error {
		_, err := service.Call(t.Context(), &upstream.Call{Method: protocol.MethodCallTool, Params: protocol.Object{}.WithText("name", tool), Tasks: upstream.RequiredTasks})
		return err
	}
	if err := call("needs_tasks"); err != nil || starts.Load() != 1 {
		t.Errorf("got %v after %d starts", err, starts.Load())
	}
	if failure, ok := errors.AsType[*upstream.Error](call("expires")); !ok || failure.Status != 0 {
		t.Errorf("got %#v, which would be tried again with a new token", failure)
	}
}

func TestNothingInABatchUndoesItsAnswer(t *testing.T) {
	service := openMCP(t, scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
		_, _ = fmt.Fprintf(w, `[%s,7,{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"late"}}]`, resultFor(m, `{"done":true}`))
	}))
	if result, err := service.Call(t.Context(), &upstream.Call{Method: "acme/write"}); err != nil || !result.Fields.True("done") {
		t.Errorf("got %v, %v", result, err)
	}
}
