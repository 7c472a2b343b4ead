package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream/pool"
)

func TestAnEmptyCursor(t *testing.T) {
	const first = `{"tools":[{"name":"a"}],"nextCursor":""}`
	for name, c := range map[string]struct{ second, want string }{
		"leads on":     {`{"tools":[{"name":"b"}]}`, "a b"},
		"starts again": {first, "a"},
		"is refused":   {"", "a"},
		"breaks it":    {"crash", "a"},
		"never ends":   {`{"tools":[{"name":"b"}],"nextCursor":""}`, "a b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scripted(t, "legacy", func(w http.ResponseWriter, _ *http.Request, m *protocol.Message) {
				switch {
				case m.Params.Get("cursor") == nil:
					_, _ = io.WriteString(w, resultFor(m, first))
				case c.second == "crash":
					w.WriteHeader(http.StatusInternalServerError)
				case c.second == "":
					_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"bad cursor"}}`, m.ID)
				default:
					_, _ = io.WriteString(w, resultFor(m, c.second))
				}
			})
			s.WantCatalog = true
			set := acquire(t, newPool(t, pool.Options{}), s)
			set.AwaitCatalogs(t.Context())
			var names []string
			for _, tool := range set.MCP["up"].Catalog().Tools {
				names = append(names, tool.Text("name"))
			}
			if got := strings.Join(names, " "); got != c.want {
				t.Errorf("listed %q, want %q", got, c.want)
			}
		})
	}
}
