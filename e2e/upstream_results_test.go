package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestUnusualAnswersOfAnUpstream(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name, RequestState string }
		}
		_ = json.NewDecoder(r.Body).Decode(&m)
		answer := map[string]string{
			"server/discover":      `"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}`,
			"tools/call/order":     `"error":{"code":-32003,"message":"Order 7 not found","data":{"order":7}}`,
			"tools/call/reserved":  `"error":{"code":-32050,"message":"Odd"}`,
			"tools/call/deferred":  `"result":{"resultType":"acme/deferred","ticket":1}`,
			"tools/call/busy":      `"result":{"resultType":"input_required","requestState":"again"}`,
			"tools/call/busyagain": `"result":{"content":[{"type":"text","text":"done"}]}`,
		}[strings.TrimSuffix(m.Method+"/"+m.Params.Name+m.Params.RequestState, "/")]
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, answer)
	}))
	t.Cleanup(origin.Close)
	p := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams:
  up: {type: mcp, url: %q}
tools:
  order: {mcp: {upstream: up}}
  reserved: {mcp: {upstream: up}}
  deferred: {mcp: {upstream: up}, cache: 1h}
  busy:
    steps: [{mcp: {upstream: up}}, {sleep: 1ms}]
    respond: It is ${{ response.body.content[0].text }}.
`, origin.URL)})
	c := p.connect(t, modern)
	c.tool("order", "{}").wantError(t, -32003, "Order 7 not found")
	c.tool("reserved", "{}").wantError(t, 502, "Odd", "-32050")
	c.tool("busy", "{}").wantResult(t, `{"content":[{"text":"It is done."}]}`)

	c.Capabilities = `{"extensions":{"acme.example/deferred":{}}}`
	got := c.tool("deferred", "{}").wantResult(t, `{"resultType":"acme/deferred","ticket":1}`)
	wantNoText(t, string(got.Result), "complete", "content")
	p.connect(t, legacy).tool("deferred", "{}").wantToolError(t, "kind of result")
}
