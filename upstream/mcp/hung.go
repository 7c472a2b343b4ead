package mcp

import (
	"context"
	"time"

	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
)

// A process that let a call time out has the upstream's timeout to show a sign of life, within these bounds.
const shortestSilence, longestSilence = 2 * time.Second, 10 * time.Second

// checkAlive probes a session with one stream, on which a call has just timed out, unless that is being done.
func (s *session) checkAlive() {
	if s.checking.CompareAndSwap(false, true) {
		s.client.spawn(func() {
			defer s.checking.Store(false)
			s.endIfSilent()
		})
	}
}

// endIfSilent ends the session if the server sends nothing at all, once no call waits for it. A server that does one
// thing at a time may be silent only because it works on such a call.
func (s *session) endIfSilent() {
	const interval = 50 * time.Millisecond
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	received := s.mux.Received()
	s.client.spawn(func() { s.flush(ctx, 0) })
	deadline := time.Now().Add(min(max(s.client.timeout(), shortestSilence), longestSilence))
	for wait.Sleep(ctx, interval) && s.mux.Received() == received {
		if time.Now().Before(deadline) {
			continue
		}
		// Without this, steady traffic would always have some call within its timeout.
		if s.held.Load() == nil {
			s.held.Store(new(ctx.Done()))
		}
		if s.mux.RetireIfIdle() {
			s.hung.Store(true)
			s.client.sessions.drop(s)
			return
		}
	}
	s.held.Store(nil)
}

// awaitCheck holds a new call back while the session is about to be replaced. It reports false if the session has ended.
func (s *session) awaitCheck(ctx context.Context) bool {
	check := s.held.Load()
	if check == nil {
		return true
	}
	select {
	case <-*check:
	case <-ctx.Done():
	}
	return !s.hung.Load()
}

func errHung() *upstream.Error { return upstream.Unavailable("stopped answering", nil) }
