package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// gate is an HTTP upstream that holds every request until it is opened, so that a test decides how long a call runs.
type gate struct {
	url                string
	arrived, abandoned atomic.Int64
	// open lets held and future requests through.
	open func()
}

func startGate(t *testing.T) *gate {
	opened := make(chan struct{})
	g := &gate{open: sync.OnceFunc(func() { close(opened) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.arrived.Add(1)
		select {
		case <-opened:
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{}`)
		case <-r.Context().Done():
			g.abandoned.Add(1)
		}
	}))
	g.url = server.URL
	t.Cleanup(server.Close)
	// The context ends before any cleanup, so no process is left waiting for a held call.
	go func() {
		<-t.Context().Done()
		g.open()
	}()
	return g
}

// setup gives a config whose test/held waits at the gate and whose test/echo does not. Both return their tag.
// The timeouts are longer than hangTimeout, so that they can't pass for a cancellation.
func (g *gate) setup(more string) setup {
	return setup{Config: more + `
upstreams:
  gate: {type: http, url: "` + g.url + `", timeout: 5m}
methods:
  test/held:
    timeout: 5m
    http: {upstream: gate, path: /}
    respond: {tag: "${{ params.tag }}"}
  test/echo:
    respond: {tag: "${{ params.tag }}"}
`}
}

func (g *gate) waitArrived(t *testing.T, n int64) {
	t.Helper()
	waitUntil(t, "calls to reach the upstream", func() bool { return g.arrived.Load() >= n })
}
