package mcp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
	"mcpproxy/upstream/process"
)

const (
	// maxProcesses bounds the processes of one upstream.
	maxProcesses = 64
	// probeTimeout is how long a process may be silent on the probe before it gets a handshake as well.
	probeTimeout = 2 * time.Second
	// startTimeout is for a process that may first have to fetch its own code.
	startTimeout = 2 * time.Minute
	// sharedProcessCapabilities is what a legacy process is told if it is shared.
	sharedProcessCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{}}`
)

// stdioConnector reaches a server that the proxy starts. Each session is a process, in either era.
type stdioConnector struct {
	*process.Supervisor
	client *Client
	// firstCapabilities are those of the first call, and so in the key of the process that found out the era.
	firstCapabilities atomic.Pointer[string]
}

func (*stdioConnector) multiplexes() bool { return true }

func (*stdioConnector) busy(detail string) string {
	return "is busy with another call in the same process, " + detail + "; see the upstream's processes setting"
}

// keyOf sets legacy processes apart by what they were told at the handshake. A modern one is told with each request.
func (p *stdioConnector) keyOf(call *upstream.Call) transport.SessionKey {
	if p.client.shared {
		return transport.SessionKey{Capabilities: sharedProcessCapabilities}
	}
	if first := p.firstCapabilities.Load(); first != nil && p.client.era.get() == eraModern {
		return transport.SessionKey{Capabilities: *first}
	}
	capabilities := p.client.processCapabilities(call.Client)
	if p.firstCapabilities.Load() == nil {
		p.firstCapabilities.CompareAndSwap(nil, new(capabilities))
	}
	return transport.SessionKey{Capabilities: capabilities}
}

// Close has nothing to do: each process ends with its session.
func (*stdioConnector) Close() {}

func (p *stdioConnector) acquire(ctx context.Context, call *upstream.Call) (*session, error) {
	return p.client.sessions.acquire(ctx, p.client.keyOf(call), nil)
}

func (p *stdioConnector) run(s *session) {
	slot, err := p.Acquire(s.ctx, s.key)
	if err == nil {
		defer slot.Release()
		err = p.open(s, slot)
		if err == nil || s.ctx.Err() == nil {
			slot.Report(err)
		}
	}
	s.serve(err)
	if s.hung.Load() {
		slot.Report(errHung())
	}
}

// open starts a process and agrees on an era with it.
func (p *stdioConnector) open(s *session, slot *process.Slot) error {
	c := p.client
	known := c.era.get()
	for probing := known != eraLegacy; ; probing = false {
		mux, err := transport.StartStdio(slot, c.maxResponse, c.memory, c.log)
		if err != nil {
			return err
		}
		s.conn, s.mux, s.revision = mux, mux, ""
		switch {
		case !probing:
			err = wait.DoWithin(s.ctx, startTimeout, s.handshake)
		case known == eraModern:
			err = wait.DoWithin(s.ctx, startTimeout, s.probe)
		default:
			err = wait.DoWithin(s.ctx, setupTimeout, s.probe)
		}
		failure, _ := errors.AsType[*upstream.Error](err)
		switch {
		case err == nil && s.revision.Modern():
			c.era.known.CompareAndSwap(int32(eraUnknown), int32(eraModern))
		case err == nil:
			c.era.set(eraLegacy)
		case failure == nil: // the session has ended
		case probing && !c.era.pinned && failure.Code != protocol.CodeBadUpstream:
			// Some legacy servers exit or hang on a method that they don't know.
			continue
		default:
			c.era.forget(known)
		}
		return err
	}
}

// probe finds the era of a new process. Silence may come from a legacy server or from a slow start, so the probe
// stays open beside the handshake, and counts if that is refused.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio#backward-compatibility
func (s *session) probe(ctx context.Context) error {
	c := s.client
	s.revision = protocol.Latest
	request := s.ownRequest(protocol.MethodDiscover, nil)
	s.revision = ""
	var found era
	var err error
	done := make(chan struct{})
	probing, cancel := context.WithCancel(ctx)
	defer func() { cancel(); <-done }()
	go func() {
		defer close(done)
		found, err = eraOfProbe(request.run(probing))
	}()
	if c.era.get() == eraModern {
		<-done
	}
	if !wait.ClosedWithin(done, probeTimeout) {
		refusal := s.handshake(ctx)
		if refusal == nil || !wait.ClosedWithin(done, probeTimeout) || found != eraModern {
			return refusal
		}
	}
	switch {
	case found == eraUnknown:
		return err
	case found == eraLegacy && !c.era.pinned:
		return s.handshake(ctx)
	}
	s.revision = protocol.Latest
	return nil
}
