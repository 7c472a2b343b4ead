package server

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
)

// Endpoint is the path at which MCP is served.
const Endpoint = "/mcp"

// ReadTimeout is how long a client may take to send a request, for http.Server. It ends no stream: net/http lifts
// the deadline once a request has been read.
const ReadTimeout = time.Minute

const (
	allowedMethods = "GET, POST, DELETE, OPTIONS"
	// Bodies over largeBody may together take the room of largeBodies messages of the greatest size.
	largeBody, largeBodies = 256 << 10, 32
)

// ServeHTTP is the Streamable HTTP transport of both eras, with the health checks beside it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case Endpoint, Endpoint + "/":
	case "/healthz", "/readyz":
		_, _ = io.WriteString(w, "ok\n")
		return
	default:
		if strings.HasPrefix(r.URL.Path, metadataPath) {
			s.access.serveMetadata(w, r)
			return
		}
		http.Error(w, "not found: the MCP endpoint is "+Endpoint, http.StatusNotFound)
		return
	}
	h := &httpRequest{server: s, r: r, out: newResponder(w, r, s.opts.KeepAlive), exchange: exchange{req: routes.Request{Header: r.Header}}}
	defer h.out.release()
	if !h.checkAccess(s.live.settings()) {
		return
	}
	switch r.Method {
	case http.MethodPost:
		h.post()
	case http.MethodGet, http.MethodDelete:
		h.serveSession()
	case http.MethodOptions:
		w.Header().Set("Allow", allowedMethods)
		w.WriteHeader(http.StatusNoContent)
	default:
		h.notAllowed()
	}
}

// httpRequest is one request to the endpoint. A method that reports false has already refused it.
type httpRequest struct {
	exchange
	server *Server
	r      *http.Request
	out    *responder
	// checkedUnder is the settings whose access checks it has passed.
	checkedUnder *settings
}

func (h *httpRequest) checkAccess(now *settings) (ok bool) {
	if now == h.checkedUnder {
		return true
	}
	h.checkedUnder = now
	h.req.Caller, ok = h.server.access.check(h.out, h.r, now)
	return ok
}

// refuse answers with an error, under the message's id if that has been read.
func (h *httpRequest) refuse(status int, problem *protocol.Error) {
	h.out.refuse(status, h.msg.ID, problem)
}

func (h *httpRequest) notAllowed() {
	h.out.w.Header().Set("Allow", "POST")
	h.refuse(http.StatusMethodNotAllowed, protocol.Errorf(protocol.CodeInvalidRequest, "Method not allowed: POST a JSON-RPC message. GET and DELETE need a legacy session"))
}

// findSession loads the session that the request names, if any.
func (h *httpRequest) findSession() bool {
	id, s := h.r.Header[protocol.HeaderSession], h.server
	if id == nil {
		return true
	}
	var err error
	h.session, err = s.sessions.load(h.r.Context(), id[0], h.req.Caller.ID, s.live.settings().limits.SessionIdle)
	switch {
	case errors.Is(err, errNoSession):
		// A client that finds a JSON-RPC error here takes it for the answer, and does not start a new session.
		http.Error(h.out.w, sessionGone().Message, http.StatusNotFound)
	case err != nil:
		h.refuse(http.StatusServiceUnavailable, store.ClientError(h.r.Context(), s.opts.Logger, err))
	default:
		h.scope = h.session.id
	}
	return err == nil
}

// serveSession serves a legacy session's GET stream, or its DELETE.
func (h *httpRequest) serveSession() {
	s, ctx := h.server, h.r.Context()
	switch {
	case !h.findSession():
	case h.session == nil || h.r.Method == http.MethodGet && !h.out.canStream:
		h.notAllowed()
	case h.r.Method == http.MethodDelete:
		if err := s.sessions.end(ctx, h.session); err != nil {
			h.refuse(http.StatusServiceUnavailable, store.ClientError(ctx, s.opts.Logger, err))
			return
		}
		h.out.w.WriteHeader(http.StatusNoContent)
	default:
		stream, problem := s.listeners.openForSession(h.session, h.req)
		if problem != nil {
			h.refuse(http.StatusServiceUnavailable, problem)
			return
		}
		defer s.streams.Close(stream)
		s.bus.Signal(ctx, peers.Signal{Kind: peers.StreamOpened, Session: h.session.id, Key: s.opts.Replica})
		h.out.open()
		s.listeners.relay(ctx, stream, &h.req, h.out, nil, h.session)
		h.out.end()
	}
}
