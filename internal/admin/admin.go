// Package admin serves the operator's listener: metrics, the admin API and the console.
package admin

import "net/http"

// Options is what a Handler is made from.
type Options struct {
	// Metrics, unless nil, is served at /metrics.
	Metrics http.Handler
}

// New makes the listener's handler.
func New(opts Options) http.Handler {
	mux := http.NewServeMux()
	if opts.Metrics != nil {
		mux.Handle("GET /metrics", opts.Metrics)
	}
	return mux
}
