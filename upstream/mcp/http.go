package mcp

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
)

// httpConnector reaches a server at a URL. A modern one needs no session, and a legacy one gets a handshake for each key.
type httpConnector struct {
	transport.HTTP
	client *Client
	// stateless carries every modern request.
	stateless *session
}

// multiplexes is false, since only the sessions that turn out to be HTTP+SSE do.
func (*httpConnector) multiplexes() bool { return false }

func (*httpConnector) busy(detail string) string {
	return "is busy with another call on the same stream, " + detail
}

func (h *httpConnector) keyOf(call *upstream.Call) transport.SessionKey {
	header := call.Header
	if call.Identity != nil {
		header = call.Identity
	}
	return transport.SessionKey{Header: headerKey(header), Capabilities: h.client.capabilities.of(call.Client).session}
}

// headerKey is equal for two headers exactly when they have the same content, apart from the names that differ by request.
func headerKey(header http.Header) string {
	if len(header) == 0 {
		return ""
	}
	key := make([]byte, 0, 256)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if upstream.DiffersByRequest(name) {
			continue
		}
		for _, value := range header[name] {
			key = strconv.AppendInt(append(append(key, name...), ':'), int64(len(value)), 10)
			key = append(append(key, ':'), value...)
		}
	}
	return string(key)
}

func (h *httpConnector) acquire(ctx context.Context, call *upstream.Call) (*session, error) {
	c := h.client
	for {
		era, cached, err := h.stateless.detectEra(ctx, call.Header)
		if err != nil {
			return nil, err
		}
		if era == eraModern {
			return h.stateless, nil
		}
		s, err := c.sessions.acquire(ctx, c.keyOf(call), call.Header)
		failure, ok := errors.AsType[*upstream.Error](err)
		// A server that answers, but not to a handshake, may have changed era.
		if ok && failure.Code == protocol.CodeBadUpstream && c.era.forget(era) && cached {
			continue
		}
		return s, err
	}
}

func (h *httpConnector) run(s *session) {
	s.serve(wait.DoWithin(s.ctx, setupTimeout, func(ctx context.Context) error { return h.open(ctx, s) }))
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
		defer cancel()
		s.conn.Close(ctx, s.newExchange())
	}
}

// open starts a legacy session on whichever HTTP transport the server has.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#backward-compatibility
func (h *httpConnector) open(ctx context.Context, s *session) error {
	era := &h.client.era
	if era.get() == eraSSE {
		return h.openSSE(ctx, s)
	}
	s.conn = h.Streamable()
	err := s.handshake(ctx)
	if era.pinned || s.revision != "" || !transport.RejectingStatus(statusOf(err)) {
		return err
	}
	sseErr := h.openSSE(ctx, s)
	if errors.Is(sseErr, transport.ErrNotSSE) {
		return err
	}
	if sseErr == nil {
		era.set(eraSSE)
	}
	return sseErr
}

func (h *httpConnector) openSSE(ctx context.Context, s *session) error {
	mux, err := h.DialSSE(ctx, s.ownHeader(), h.client.log)
	if err != nil {
		return err
	}
	s.conn, s.mux = mux, mux
	return s.handshake(ctx)
}
