package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// A client's own list has a tool under the name that the shared table takes for an app's unprefixed one.
func TestOwnListComesBeforeAnAppsUnprefixedName(t *testing.T) {
	t.Parallel()
	app := modernStub(t, func(_ *http.Request, method string) string {
		return map[string]string{"tools/list": `{"tools":[{"name":"redraw","_meta":{"ui":{}}}]}`, "tools/call": saying("of the app")}[method]
	})
	private := modernStub(t, func(r *http.Request, method string) string {
		if r.Header.Get("X-User") != "ann" {
			return `{"tools":[]}`
		}
		return map[string]string{"tools/list": `{"tools":[{"name":"redraw"}]}`, "tools/call": saying("of ann")}[method]
	})
	p := startProxy(t, setup{Config: fmt.Sprintf(`upstreams:
  app: {type: mcp, %s, expose: {tools: ["*"], prefix: a_}}
  private: {type: mcp, %s, forward_headers: [X-User], expose: {tools: ["*"]}}`, app, private)})
	other, ann := p.connect(t, modern), p.connect(t, modern)
	ann.Header.Set("X-User", "ann")
	other.awaitTool("a_redraw")
	ann.tool("redraw", "{}").wantResult(t, saying("of ann")) // with no list before it
	other.tool("redraw", "{}").wantResult(t, saying("of the app"))
}

func TestTaskOfAClientsOwnToolOutlivesARestart(t *testing.T) {
	t.Parallel()
	needUnix(t)
	var finished atomic.Bool
	private := modernStub(t, func(r *http.Request, method string) string {
		switch {
		case r.Header.Get("X-User") != "ann":
			return `{"tools":[]}`
		case method == "tools/list":
			return `{"tools":[{"name":"export"}]}`
		case method == "tools/call":
			return `{"resultType":"task","taskId":"t1","status":"working"}`
		case finished.Load():
			return `{"status":"completed","result":{"content":[{"type":"text","text":"exported"}]}}`
		}
		return `{"status":"working","pollIntervalMs":20}`
	})
	s := setup{Dir: folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir()}, Config: fmt.Sprintf(`
upstreams: {private: {type: mcp, %s, forward_headers: [X-User], expose: all}}
tools: {own: {task: true, respond: done}}`, private)}
	asAnn := func(p *proxy) *client {
		c := p.polling(t)
		c.Header.Set("X-User", "ann")
		return c
	}
	first := startProxy(t, s)
	task := asAnn(first).beginTask("export", "{}")
	first.terminate()
	first.wait()

	finished.Store(true)
	task.c = asAnn(startProxy(t, s))
	task.awaitText("exported")
}

func TestCallSaysWhyAnUpstreamGaveNoLists(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	got := runCLI(t, setup{Config: exposingMCP(fmt.Sprintf("url: %q", web.URL))}, "call", "add").wantExit(t, 1)
	wantText(t, got.Stderr, `what upstream "up" exposes is missing: answered with HTTP status 404`)
}
