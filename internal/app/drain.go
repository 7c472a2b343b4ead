package app

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
)

// ErrTerminated makes Serve drain first, if it is the cause that ends its context: a balancer may still send it requests.
var ErrTerminated = fmt.Errorf("terminated: %w", context.Canceled)

const (
	// defaultDrainDelay applies if something polls /readyz.
	defaultDrainDelay = 5 * time.Second
	// requestWait is how long a connection that came just before the listener closed has to send its request.
	requestWait = 2 * time.Second
)

// awaitBalancers fails /readyz, and returns when balancers have had time to see that.
func (a *App) awaitBalancers() {
	cfg := &a.tables.Peek().Config.Server
	delay := cfg.DrainDelay
	if !cfg.Has("drain_delay") && a.server.ReadinessPolled() {
		delay = defaultDrainDelay
	}
	a.server.FailReadiness()
	if delay > 0 {
		a.logs.Info("draining", zap.Duration("for", delay))
		time.Sleep(delay)
	}
}

// awaitRequests gives open connections time to send their requests. Shutdown would drop those unanswered, and
// a balancer can't send a POST elsewhere once it has sent it here.
func awaitRequests(httpServer *http.Server, open *connections) {
	httpServer.SetKeepAlivesEnabled(false)
	pollUntil(requestWait, func() bool { return open.count() == 0 })
}

// pollUntil returns when done reports true, or after limit.
func pollUntil(limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}
