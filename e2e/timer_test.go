package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
)

func TestTimerRunsOncePerTickOnThreeReplicas(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex // guards runs
	runs := map[string]int{}
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		runs[r.URL.RawQuery]++
	}))
	t.Cleanup(service.Close)
	ticks := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(runs)
	}
	s := setup{Config: fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
triggers:
  beat: {every: 200ms, http: {upstream: api, path: /, query: {tick: '${{ request.meta["mcpproxy/tick"] }}'}}}
`, service.URL)}
	f := startFleet(t, s)
	startProxy(t, onRedis(s, "redis://"+f.redis.Addr))
	goal := ticks() + 10
	waitUntil(t, "ten more ticks", func() bool { return ticks() >= goal })
	mu.Lock()
	defer mu.Unlock()
	for tick, count := range runs {
		wantEqual(t, "the runs of "+tick, count, 1)
	}
}

func TestTimerWaitsForItsLastRun(t *testing.T) {
	t.Parallel()
	needUnix(t)
	service := startHeldService(t)
	config := func(every string) string {
		return fmt.Sprintf(`
store: memory
upstreams: {api: {type: http, url: %q}}
triggers:
  slow: {every: %s, timeout: 5m, steps: [{http: {upstream: api, path: /hold}}, {http: {upstream: api, path: /end}}]}
`, service.url, every)
	}
	p := startProxy(t, setup{Config: config("100ms")})
	service.await(t, 1)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config("150ms")) })
	wantText(t, p.expectLog(t, "a timer failed", func() {}), "its last run has not ended")
	wantEqual(t, "the requests", service.requests.Load(), 1)

	p.expectLog(t, "shutting down", func() { must(t, p.cmd.Process.Signal(syscall.SIGTERM)) })
	service.release()
	wantEqual(t, "the exit status", p.wait(), 0)
	wantEqual(t, "the requests", service.requests.Load(), 2)
}
