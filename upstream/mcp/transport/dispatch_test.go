package transport

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/internal/wait"
)

// FuzzChildLines has a child print anything while the requests 1 and 2 wait, and then answer both properly.
func FuzzChildLines(f *testing.F) {
	for _, seed := range []string{
		"Welcome!\n{\"id\":2,\"msg\":\"a log line\"}", `{"jsonrpc":"2.0","id":1,"result":{"a":nope}`,
		`{"result":{"id":2,"a":},"jsonrpc":"2.0","id":1}`, `{"jsonrpc":"2.0","id":1,"method":"ping"}`,
		`{"jsonrpc":"2.0","id":"2","result":{}}`, `{"jsonrpc":"2.0","id":2,"error":{"code":1,"message":"no"}}`,
		`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1}}`,
		`{"jsonrpc":"2.0","id":1,"params":{"a":,"method":"ping"}`, `{"result":{"a":"` + strings.Repeat("x", 300) + `"},"jsonrpc":"2.0","id":2}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		m, queues := newMux(nil, nil, nil), map[string]*messageQueue{}
		for _, id := range []string{"1", "2"} {
			queues[id] = &messageQueue{x: &Exchange{Message: protocol.Message{ID: protocol.Raw(id), Method: "acme/x"}}, wake: wait.NewSignal()}
			m.pending[id] = queues[id]
		}
		output += "\n" + `{"jsonrpc":"2.0","id":1,"result":{}}` + "\n" + `{"jsonrpc":"2.0","id":2,"result":{}}`
		for line := range bytes.Lines([]byte(output[max(len(output)-1<<14, 0):])) {
			line = bytes.TrimSpace(line)
			var fields map[string]json.RawMessage
			readable, waiting := json.Unmarshal(line, &fields) == nil, len(m.pending)
			answered := map[string]bool{"1": queues["1"].done, "2": queues["2"].done}
			m.dispatch(line, nil)
			if waiting-len(m.pending) > 1 {
				t.Fatalf("%q ended both requests", line)
			}
			for id, b := range queues {
				if b.done && !answered[id] && b.err == nil && (!readable || string(fields["id"]) != id || fields["method"] != nil) {
					t.Fatalf("%q passed for the answer to %s", line, id)
				}
			}
		}
		for id, b := range queues {
			for _, heard := range b.messages {
				if string(heard.Params.Get(protocol.MetaProgressToken)) != id {
					t.Errorf("request %s heard %s", id, heard.Bytes())
				}
			}
			if !b.done {
				t.Errorf("request %s missed its answer", id)
			}
		}
	})
}
