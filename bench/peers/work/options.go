package work

import (
	"flag"
	"io"
	"net/http"
	"os"
)

// Options are a peer's command line.
type Options struct {
	// App is the name of the proxy config that the peer stands in for.
	App string
	// Listen is the HTTP address; empty means stdio.
	Listen string
	// Sessions and Stream ask for legacy sessions and for event streams, in case the SDK must be told.
	Sessions, Stream bool
	// Upstream is the base URL of the REST and MCP upstreams.
	Upstream string
}

// ParseOptions reads the command line and the environment.
func ParseOptions() Options {
	o := Options{Upstream: os.Getenv("UPSTREAM_URL")}
	flag.StringVar(&o.App, "app", "local", "local, rest, forward or catalogue")
	flag.StringVar(&o.Listen, "listen", "", "HTTP address (default: stdio)")
	flag.BoolVar(&o.Sessions, "sessions", false, "keep legacy sessions")
	flag.BoolVar(&o.Stream, "stream", false, "answer with event streams")
	flag.Parse()
	return o
}

// ServeHTTP serves an MCP endpoint and a health check.
func (o Options) ServeHTTP(endpoint http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("/mcp", endpoint)
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	return http.ListenAndServe(o.Listen, mux)
}
