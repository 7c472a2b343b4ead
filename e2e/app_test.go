package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
)

const counterApp = `
use:
  - pack: app
    with: {html: ./view.html, uri: "ui://counter/view", csp: {connectDomains: ["https://api.example.com"]}}
tools:
  show_count:
    meta: {ui: {resourceUri: "ui://counter/view"}}
    steps: [{state: {get: count}, as: total}]
    respond: {count: "${{ total }}"}
  add:
    meta: {ui: {visibility: [app]}}
    params: {amount: integer}
    steps:
      - {state: {get: count}, as: old}
      - let: {total: "${{ (old ?? 0) + params.amount }}"}
      - state: {set: count, value: "${{ total }}"}
    respond: {count: "${{ total }}"}
`

// startBrowser runs Chromium, which can reach only 127.0.0.1, until the test ends.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(needProgram(t, "chromium")), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(4*hangTimeout), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	// The browser lives as long as the context of its first action, so that one has no deadline.
	must(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")))
	return ctx
}

func TestAppViewCallsAToolThroughTheBridge(t *testing.T) {
	t.Parallel()
	pages := runNode[struct{ Host, View string }](t, "app/build.mjs", nil)
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, pages.Host)
	}))
	t.Cleanup(host.Close)
	browser := startBrowser(t)

	for _, e := range []era{modern, legacy} {
		t.Run(e.String(), func(t *testing.T) {
			p := startProxy(t, setup{Config: counterApp, Files: map[string]string{"view.html": pages.View}})
			c := p.connect(t, e)
			c.tool("add", `{"amount":40}`).wantResult(t, `{"structuredContent":{"count":40}}`)

			ctx, cancel := context.WithTimeout(browser, 2*hangTimeout)
			defer cancel()
			query := url.Values{"url": {p.URL}, "era": {e.String()}, "tool": {"show_count"}}
			must(t, chromedp.Do(ctx, chromedp.Navigate(host.URL+"?"+query.Encode()), chromedp.WaitReady(chromedp.CSS("output"))))
			report, err := chromedp.Run(ctx, chromedp.Evaluate[string](`document.querySelector("output").textContent`))
			must(t, err)
			must(t, chromedp.Do(ctx, chromedp.Navigate("about:blank"))) // closes the host's connections

			wantJSON(t, []byte(report), fmt.Sprintf(`{"protocolVersion":%q,"app":{"name":"counter"},"shown":"40 → 42",
				"capabilities":{"extensions":{"io.modelcontextprotocol/ui":{}}},
				"resource":{"uri":"ui://counter/view","_meta":{"ui":{"csp":{"connectDomains":["https://api.example.com"]}}}}}`, string(e)))
			c.tool("show_count", `{}`).wantResult(t, `{"structuredContent":{"count":42}}`)
		})
	}
}
