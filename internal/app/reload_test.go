package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// reloading is a proxy whose config has a version, in front of an HTTP service and an MCP server.
type reloading struct {
	*proxy
	rest, mcp string
}

func startReloading(t testing.TB) *reloading {
	rest := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	t.Cleanup(rest.Close)
	r := &reloading{rest: rest.URL, mcp: start(t, "methods: {up/echo: {respond: ok}}\n", 0).url}
	r.proxy = start(t, r.config(0), 0)
	return r
}

// config replaces both upstreams now and then, and is heavy enough for each one that leaks to show in the heap.
func (r *reloading) config(version int) string {
	return fmt.Sprintf(`
data: {ballast: %s}
upstreams:
  rest: {type: http, url: "%s/%d"}
  mcp: {type: mcp, url: "%s", headers: {X-Version: "%d"}, expose: all}
methods:
  t/version: {respond: v%d}
  t/rest: {steps: [{sleep: 2ms}], http: {upstream: rest}}
`, strings.Repeat("x", 64<<10), r.rest, version/3, r.mcp, version/7, version)
}

func (r *reloading) serves(version int) bool {
	return strings.Contains(r.call("t/version"), fmt.Sprintf(`"v%d"`, version))
}

// load calls without pause until stop, which gives the number of calls.
func (r *reloading) load() (stop func() int64) {
	var (
		callers sync.WaitGroup
		stopped atomic.Bool
		calls   atomic.Int64
	)
	for _, method := range []string{"t/version", "t/rest", "t/rest", "up/echo"} {
		callers.Go(func() {
			for ; !stopped.Load(); calls.Add(1) {
				if answer := r.call(method); !strings.Contains(answer, `"result":{"result":"`) {
					r.t.Errorf("%s failed: %s", method, answer)
					return
				}
			}
		})
	}
	return func() int64 {
		stopped.Store(true)
		callers.Wait()
		return calls.Load()
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools empty over two collections
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestReloadsUnderLoad(t *testing.T) {
	r := startReloading(t)
	broken := []string{"methods: [unclosed\n", "methods: {t/version: {respnd: 1}}\n", "methods: {t/version: {respond: '${{ nope }}'}}\n", ""}
	if !r.serves(0) {
		t.Fatal(r.call("t/version"))
	}
	before, goroutines, present := liveHeap(), runtime.NumGoroutine(), goleak.IgnoreCurrent()
	stop := r.load()
	defer stop()
	for version := 1; version <= 200; version++ {
		if version%5 != 3 {
			r.save(r.config(version))
			_ = r.Reload(t.Context())
			eventually(t, fmt.Sprint("version ", version, " is live"), func() bool { return r.serves(version) })
			continue
		}
		failed := r.log.failed.Load()
		r.save(broken[version/5%len(broken)])
		_ = r.Reload(t.Context())
		eventually(t, "the log tells of the broken file", func() bool { return r.log.failed.Load() > failed })
		if !r.serves(version - 1) {
			t.Fatalf("broken save %d displaced the last good config: %s", version, r.call("t/version"))
		}
	}
	calls := stop()
	r.client.CloseIdleConnections()
	// The live upstreams keep a few idle connections, each with its goroutines.
	const idle = 30
	defer func() {
		if t.Failed() {
			t.Log(goleak.Find(present))
		}
	}()
	eventually(t, "the retired upstreams' goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines+idle })
	grown := liveHeap() - before
	t.Logf("%d calls; goroutines went from %d to %d, and the heap grew by %d KiB", calls, goroutines, runtime.NumGoroutine(), grown>>10)
	if grown > 2<<20 {
		t.Errorf("the heap grew by %d KiB", grown>>10)
	}
}

func TestSaveIsNoticed(t *testing.T) {
	r := startReloading(t)
	r.save(r.config(1))
	eventually(t, "the save is live", func() bool { return r.serves(1) })
}

func TestHostCheckFollowsTheListenerInForce(t *testing.T) {
	p := startFrom(t, "server: {listen: '127.0.0.1:0'}\n", 0, nil)
	p.save("server: {listen: 'unix:next.sock'}\n")
	eventually(t, "the save is live", func() bool { return p.log.good.Load() > 0 })
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.url, strings.NewReader(request("ping", "{}")))
	must(t, err)
	req.Host = "foreign.example"
	resp, err := p.client.Do(req)
	must(t, err)
	must(t, resp.Body.Close())
	if resp.StatusCode != http.StatusForbidden {
		t.Errorf("a foreign Host got %d from the TCP listener, which stays until a restart", resp.StatusCode)
	}
}

// BenchmarkSaveToLive times a save until a client sees it, under load and through the file watcher.
func BenchmarkSaveToLive(b *testing.B) {
	r := startReloading(b)
	defer r.load()()
	var took []time.Duration
	for version := 1; b.Loop(); version++ {
		saved := time.Now()
		r.save(r.config(version))
		eventually(b, "the save is live", func() bool { return r.serves(version) })
		took = append(took, time.Since(saved))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "worst-ms")
}
