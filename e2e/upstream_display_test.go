package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestConfigWinsOverWhatAServerSaysOfItself(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return surfaceServer(string(legacy)) }, nil))
	t.Cleanup(web.Close)
	for server, want := range map[string]string{
		`{description: Ours, version: "2"}`: `{"name":"mcpproxy","version":"2","description":"Ours","title":"Surface","websiteUrl":"https://surface.example",
			"icons":[{"src":"data:image/png;base64,AA==","mimeType":"image/png","sizes":["16x16"]}]}`,
		`{name: ours, version: "2"}`: `{"name":"ours","version":"2"}`,
	} {
		p := startProxy(t, setup{Config: "server: " + server + "\n" + exposingMCP(at(web.URL, legacy))})
		p.dial(t, modern).awaitTool("add")
		wantExactJSON(t, toJSON(lookUp(decode(p.dial(t, legacy).hello().Result), "serverInfo")), want)
	}
}
