package upstream

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

const (
	// probePatience is how long a process may be silent on the probe before it gets a handshake as well.
	probePatience = 2 * time.Second
	// startTimeout is for a process that may first have to fetch its own code.
	startTimeout = 2 * time.Minute
	// childCapabilities is what every legacy process is told, since it serves all of its caller's clients.
	childCapabilities = `{"sampling":{},"elicitation":{"form":{},"url":{}}}`
)

// openHTTP starts a legacy session on whichever HTTP transport the server has.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#backward-compatibility
func (s *session) openHTTP(ctx context.Context) (*Result, error) {
	c := s.client
	if c.era.get() == eraSSE {
		return s.openSSE(ctx)
	}
	s.conn = c.web.connect()
	_, err := s.handshake(ctx)
	status := statusOf(err)
	if c.era.pinned || s.revision != "" || status != http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
		return nil, err
	}
	_, second := s.openSSE(ctx)
	if errors.Is(second, errNotSSE) {
		return nil, err
	}
	if second == nil {
		c.era.known.Store(int32(eraSSE))
	}
	return nil, second
}

func (s *session) openSSE(ctx context.Context) (*Result, error) {
	conn, err := dialSSE(ctx, s.client, s.ownHeader())
	if err != nil {
		return nil, err
	}
	s.conn, s.mux = conn, conn.mux
	return s.handshake(ctx)
}

// liveAsChild is the life of a session that is a process.
func (s *session) liveAsChild() {
	t := s.client.children
	seat, err := t.occupy(s.ctx, s.key)
	if err != nil {
		s.serve(err)
		return
	}
	start := time.Now()
	p, err := s.openChild()
	if err == nil {
		t.succeeded()
	}
	var death *Error
	if err != nil && s.ctx.Err() == nil {
		death, _ = errors.AsType[*Error](err)
		t.failed(err)
	}
	s.serve(err)
	lasted := time.Since(start)
	if p != nil {
		if reason := p.stop(); reason != nil && err == nil {
			death = reason
			t.failed(reason)
		}
	}
	if death != nil {
		s.client.log.Warn("the upstream's process failed", zap.Error(death))
	}
	t.vacate(seat, death, lasted)
}

// openChild starts a process and agrees on an era with it. The caller must stop the process, unless it is nil.
func (s *session) openChild() (*child, error) {
	c := s.client
	known := c.era.get()
	for probing := known != eraLegacy; ; probing = false {
		p, err := startChild(c)
		if err != nil {
			return nil, err
		}
		s.conn, s.mux, s.revision = p, p.mux, ""
		switch {
		case !probing:
			_, err = within(s.ctx, startTimeout, s.handshake)
		case known == eraModern:
			_, err = within(s.ctx, startTimeout, s.probe)
		default:
			_, err = within(s.ctx, setupTimeout, s.probe)
		}
		failure, _ := errors.AsType[*Error](err)
		switch {
		case err == nil && s.revision.Modern():
			c.era.known.CompareAndSwap(int32(eraUnknown), int32(eraModern))
		case err == nil:
			c.era.known.Store(int32(eraLegacy))
		case failure == nil: // the session has ended
		case probing && !c.era.pinned && failure.Code != protocol.CodeBadUpstream:
			// Some legacy servers exit or hang on a method that they don't know.
			_ = p.stop()
			continue
		default:
			c.era.forget(known)
		}
		return p, err
	}
}

// probe settles the era of a new process. Silence may come from a legacy server or from a slow start, so the probe
// stays open beside the handshake, and counts if that is refused.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio#backward-compatibility
func (s *session) probe(ctx context.Context) (*Result, error) {
	c := s.client
	s.revision = protocol.Latest
	request := s.own(protocol.MethodDiscover, nil)
	s.revision = ""
	var found era
	var err error
	done := make(chan struct{})
	probing, cancel := context.WithCancel(ctx)
	defer func() { cancel(); <-done }()
	go func() {
		defer close(done)
		found, err = judgeProbe(request.run(probing))
	}()
	if c.era.get() == eraModern {
		<-done
	}
	if !closedWithin(done, probePatience) {
		_, refusal := s.handshake(ctx)
		if refusal == nil || !closedWithin(done, probePatience) || found != eraModern {
			return nil, refusal
		}
	}
	switch {
	case found == eraUnknown:
		return nil, err
	case found == eraLegacy && !c.era.pinned:
		return s.handshake(ctx)
	}
	s.revision = protocol.Latest
	return nil, nil
}

// barrier gives a server the time of one round trip to send what it does by itself after a handshake, a notification or a result,
// while there is no call that it could be traced to.
func (s *session) barrier(ctx context.Context, limit time.Duration) {
	method := protocol.MethodPing
	if s.revision.Modern() {
		method = protocol.MethodDiscover
	}
	_, _ = within(ctx, limit, s.own(method, nil).run) // any outcome will do
}
