package server

import (
	"io"
	"net/http"
	"sync/atomic"
)

// readiness is the state of /readyz.
type readiness struct {
	failing atomic.Bool
	probes  atomic.Int64
}

func (r *readiness) serveProbe(w http.ResponseWriter) {
	r.probes.Add(1)
	if r.failing.Load() {
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// FailReadiness makes /readyz answer 503, and each connection close after its next response. All else is served as before.
func (s *Server) FailReadiness() { s.ready.failing.Store(true) }

// ReadinessPolled reports whether something watches /readyz. A script that waits for the start asks only once.
func (s *Server) ReadinessPolled() bool { return s.ready.probes.Load() > 1 }
