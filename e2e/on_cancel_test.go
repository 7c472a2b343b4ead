package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnCancel(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		paths := make(chan string, 8)
		service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
		t.Cleanup(service.Close)
		wantPath := func(want string) {
			select {
			case path := <-paths:
				wantEqual(t, "the path", path, want)
			case <-testContext(t).Done():
				t.Fatalf("no request for %s", want)
			}
		}
		_, c := w.start(t, setup{Config: fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
flows:
  wait:
    steps: [{notify: {method: t/started}}, {sleep: 4m}]
    on_cancel: [{notify: {method: t/unheard}}, {http: {upstream: api, path: /flow}}]
tools:
  slow:
    timeout: 5m
    steps: [{let: {job: 17}}, {call: wait}]
    on_error: [{http: {upstream: api, path: /error}}]
    on_cancel: [{http: {upstream: api, path: "/jobs/${{ job }}"}}]
`, service.URL)})
		call := c.start("tools/call", toolParams("slow", `{}`))
		call.next(t)
		c.cancel(call)
		wantPath("/flow")
		wantPath("/jobs/17")
	})
}

func TestOnCancelWhileAQuestionWaits(t *testing.T) {
	t.Parallel()
	service := startHeldService(t)
	c := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
tools:
  asks:
    steps: [{let: {job: 17}}, {ask: {r: {method: roots/list}}}]
    on_cancel: [{if: job == 17, http: {upstream: api, path: /}}]
`, service.url)}).dial(t, legacy)
	c.Capabilities = canAnswerAll
	c.initialize()
	call := c.start("tools/call", toolParams("asks", `{}`))
	call.next(t)
	c.cancel(call)
	service.await(t, 1)
}
