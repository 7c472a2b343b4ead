package e2e

import (
	"fmt"
	"net/http"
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
	private := modernStub(t, func(r *http.Request, method string) string {
		if r.Header.Get("X-User") != "ann" {
			return `{"tools":[]}`
		}
		return map[string]string{"tools/list": `{"tools":[{"name":"erase","annotations":{"idempotentHint":true}}]}`, "tools/call": saying("erased")}[method]
	})
	s := setup{Dir: folder(t.TempDir()), Env: []string{"XDG_STATE_HOME=" + t.TempDir()}, Config: fmt.Sprintf(`
upstreams: {private: {type: mcp, %s, forward_headers: [X-User], expose: {tools: ["*"]}}}
rules: [{match: {upstream: private}, task: true, after: [{state: {wait: go, shared: true}}]}]
tools: {go: {steps: [{state: {incr: go, shared: true}}], respond: done}}`, private)}
	asAnn := func(p *proxy) *client {
		c := p.polling(t)
		c.Header.Set("X-User", "ann")
		return c
	}
	first := startProxy(t, s)
	task := asAnn(first).beginTask("erase", "{}")
	first.terminate()
	first.wait()

	second := startProxy(t, s)
	second.waitLog(t, "took over the tasks of a process that has ended", 1)
	second.connect(t, modern).tool("go", "{}").wantResult(t, saying("done"))
	task.c = asAnn(second)
	task.awaitText("erased")
}
