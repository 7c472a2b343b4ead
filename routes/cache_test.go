package routes_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

const caching = `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods:
  t/get: {cache: 1h, http: {upstream: b}}
  t/brief: {cache: 20ms, http: {upstream: b}}
resources:
  page://home: {name: home, cache: 1h, http: {upstream: b}}
`

// callAtOnce makes n equal calls, each on a connection of its own, and gives a function that checks their answers.
func callAtOnce(t *testing.T, p *proxy, n int, want string) (wait func()) {
	var calls sync.WaitGroup
	for range n {
		c := newClient(t, p.url)
		calls.Go(func() { wantParts(t, c.obey("> t/get"), want) })
	}
	// Nothing shows that a call has begun to wait. One that is late finds the cache, and the test only proves less.
	time.Sleep(100 * time.Millisecond)
	return calls.Wait
}

func TestEqualCallsShareOneRequest(t *testing.T) {
	var requests atomic.Int64
	release := make(chan struct{})
	p := proxyFor(t, caching, func(w http.ResponseWriter, _ *http.Request) {
		n := requests.Add(1)
		<-release
		_, _ = fmt.Fprint(w, "request ", n)
	})
	wait := callAtOnce(t, p, 20, `"request 1"`)
	close(release)
	wait()
	if requests.Load() != 1 {
		t.Errorf("the upstream had %d requests", requests.Load())
	}
}

func TestWaitingCallsOutliveACancelledOne(t *testing.T) {
	var requests atomic.Int64
	begun := make(chan struct{})
	p := proxyFor(t, caching, func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if n == 1 {
			close(begun)
			<-r.Context().Done()
		}
		_, _ = fmt.Fprint(w, "request ", n)
	})
	leader := newClient(t, p.url)
	leader.obey("modern")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := leader.request("t/get", "{}", true).WithContext(ctx)
	go func() {
		if resp, err := leader.http.Do(req); err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	}()
	<-begun
	wait := callAtOnce(t, p, 5, `"request 2"`)
	cancel()
	wait()
}

func TestOnlySuccessesAreCached(t *testing.T) {
	var requests atomic.Int64
	p := proxyFor(t, caching, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = fmt.Fprint(w, "request ", requests.Load())
	})
	c := newClient(t, p.url)
	for _, want := range []string{"answered 404", `"request 2"`, `"request 2"`} {
		wantParts(t, c.obey("> t/get"), want)
	}
}

func TestCachedResultsExpire(t *testing.T) {
	var requests atomic.Int64
	p := proxyFor(t, caching, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "request ", requests.Add(1)) })
	c := newClient(t, p.url)
	wantParts(t, c.obey("> t/brief"), `"request 1"`)
	time.Sleep(50 * time.Millisecond)
	wantParts(t, c.obey("> t/brief"), `"request 2"`)
}

func TestEachCallerHasACacheOfItsOwn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcpproxy.yaml")
	must(t, os.WriteFile(path, []byte("methods: {t/id: {cache: 1h, respond: '${{ uuid() }}'}}"), 0o600))
	loaded := app.Load(app.Source{Files: []string{path}})
	must(t, loaded.Err())
	table := loaded.Plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{}, Store: store.NewMemory(time.Now), Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{},
	}})
	call := func(caller string) string {
		result, problem := table.Serve(t.Context(), &routes.Request{Method: "t/id", Caller: routes.Caller{ID: caller}})
		if problem != nil {
			t.Fatal(problem)
		}
		return result.Fields.Text("result")
	}
	if ada, bob := call("ada"), call("bob"); ada == bob || call("ada") != ada || call("bob") != bob {
		t.Errorf("ada got %s then %s, and bob %s then %s", ada, call("ada"), bob, call("bob"))
	}
}

func TestAResourceSaysHowLongItIsCached(t *testing.T) {
	var requests atomic.Int64
	p := proxyFor(t, caching, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "request ", requests.Add(1)) })
	c := newClient(t, p.url)
	c.obey("modern")
	const read = `> resources/read {"uri":"page://home"}`
	wantParts(t, c.obey(read), `"request 1"`, `"ttlMs":3600000,"cacheScope":"private"`)
	time.Sleep(5 * time.Millisecond)
	wantParts(t, c.obey(read), `"request 1"`, `"ttlMs":35`) // what is left of the hour
}
