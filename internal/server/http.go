package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
)

// Endpoint is the path at which MCP is served.
const Endpoint = "/mcp"

// ReadTimeout is how long a client may take to send a request, for http.Server. It ends no stream: net/http lifts
// the deadline once a request has been read.
const ReadTimeout = time.Minute

// MaxHeaderBytes is for http.Server. It has room for the largest token, and bounds what a client can make the proxy hold
// before it is known who that is.
const MaxHeaderBytes = 32 << 10

const allowedMethods = "GET, POST, DELETE, OPTIONS"

// ServeHTTP is the Streamable HTTP transport of both eras, with the health checks and webhooks beside it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.ready.failing.Load() {
		w.Header().Set("Connection", "close") // or else it would be closed later, perhaps under a request
	}
	switch r.URL.Path {
	case Endpoint, Endpoint + "/":
	case "/readyz":
		s.ready.serveProbe(w)
		return
	case "/healthz":
		_, _ = io.WriteString(w, "ok\n")
		return
	default:
		if name, ok := strings.CutPrefix(r.URL.Path, hooksPath); ok {
			s.serveWebhook(w, r, name)
			return
		}
		if strings.HasPrefix(r.URL.Path, metadataPath) {
			s.serveMetadata(w, r)
			return
		}
		http.Error(w, "not found: the MCP endpoint is "+Endpoint, http.StatusNotFound)
		return
	}
	h := &httpRequest{server: s, r: r, out: newResponder(w, r, s.opts.KeepAlive), exchange: exchange{req: routes.Request{Header: r.Header}}}
	defer h.out.release()
	now := s.live.settings()
	if !h.checkAccess(now) {
		return
	}
	h.memory = s.memory.Open(h.req.Caller.ID)
	defer h.memory.Close()
	switch r.Method {
	case http.MethodPost:
		h.post(now)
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
		h.refuse(http.StatusServiceUnavailable, store.ClientError(h.r.Context(), s.log, err))
	default:
		h.scope = h.session.id
	}
	return err == nil
}

// serveSession serves a legacy session's GET stream, or its DELETE.
func (h *httpRequest) serveSession() {
	s, ctx := h.server, h.r.Context()
	switch {
	case !h.findSession() || !h.findSandbox(s.live.tables.Peek()):
	case h.session == nil || h.r.Method == http.MethodGet && !h.out.canStream:
		h.notAllowed()
	case h.r.Method == http.MethodDelete:
		if err := s.sessions.end(ctx, h.session); err != nil {
			h.refuse(http.StatusServiceUnavailable, store.ClientError(ctx, s.log, err))
			return
		}
		h.out.w.WriteHeader(http.StatusNoContent)
	default:
		var stream *subscriptions.Stream
		problem := s.admitStream(&h.exchange)
		if problem == nil {
			stream, problem = s.openSessionStream(h.session, h.req)
		}
		if problem != nil {
			h.out.setRetryAfter(problem)
			h.refuse(http.StatusServiceUnavailable, problem)
			return
		}
		defer s.streams.Close(stream)
		s.bus.Signal(ctx, peers.Signal{Kind: peers.StreamOpened, Session: h.session.id, Key: s.opts.Replica})
		h.out.open()
		s.relay(ctx, stream, &h.req, h.out, nil, h.session)
		h.out.end()
	}
}

// post serves a message or a batch. Checked is the settings whose access checks the request has passed.
func (h *httpRequest) post(checked *settings) {
	s, x, out, r := h.server, &h.exchange, h.out, h.r
	limits := &s.live.settings().limits
	body, err := readBody(out.w, r, x.memory, limits.MessageBytes)
	if err != nil {
		h.refuseBody(protocol.FindID(body), err, limits.MessageBytes)
		return
	}
	// A reload may have come while the body was read, and then the request must pass the new config's checks too.
	var now *settings
	x.table, now = s.live.acquire()
	defer x.release()
	if now != checked && !h.checkAccess(now) {
		return
	}
	if protocol.IsBatch(body) {
		h.postBatch(body)
		return
	}
	if problem := protocol.ParseMessage(&x.msg, body, limits.Depth); problem != nil {
		h.refuse(http.StatusBadRequest, problem)
		return
	}
	if !modern(&x.msg) && x.msg.Method != protocol.MethodInitialize && !h.findSession() || !h.findSandbox(x.table.Table) {
		return
	}
	if problem := x.prepare(); problem != nil {
		h.refuse(http.StatusBadRequest, problem)
		return
	}
	if problem := s.admit(x); problem != nil {
		out.setRetryAfter(problem)
		status := http.StatusOK
		if !x.msg.IsRequest() {
			status = refusalStatus(problem)
		}
		h.refuse(status, problem)
		return
	}
	defer s.leave(x)
	ctx := r.Context()
	if !x.revision.Modern() || !x.msg.IsRequest() {
		// In the legacy era a dropped connection is not a cancel; a notification is.
		var call *runningCall
		x.req.Connection = ctx
		ctx, call = s.running.add(x.scope, x.msg.ID)
		defer s.running.remove(x.scope, call)
	}
	if x.msg.IsRequest() {
		h.postRequest(ctx)
	} else if problem := s.accept(ctx, x); problem == nil {
		out.w.WriteHeader(http.StatusAccepted)
	} else if !h.refusedByFault(problem) {
		h.errorStatus(problem) // for its headers
		out.refuse(refusalStatus(problem), nil, problem)
	}
}

func (h *httpRequest) postRequest(ctx context.Context) {
	x, out := &h.exchange, h.out
	out.attach(x)
	response := h.server.respond(ctx, x)
	if x.dropped {
		panic(http.ErrAbortHandler) // this is how net/http is told to cut the connection
	}
	if x.opened != nil {
		out.setHeader(protocol.HeaderSession, x.opened.id)
	}
	if ctx.Err() != nil && out.canStream {
		out.end() // a cancelled request gets no response
		return
	}
	if h.refusedByFault(response.Error) {
		return
	}
	status := http.StatusOK
	if response.Error != nil {
		status = h.errorStatus(response.Error)
	}
	out.finish(status, &response)
}

func (h *httpRequest) postBatch(body []byte) {
	s, out := h.server, h.out
	if !h.findSession() || !h.findSandbox(h.table.Table) {
		return
	}
	members, problem := s.openBatch(&h.exchange, body)
	if problem != nil {
		out.refuse(http.StatusBadRequest, nil, problem)
		return
	}
	streams := false
	for _, x := range members {
		if x.refusal == nil && x.msg.IsRequest() {
			out.attach(x)
			streams = out.canStream
		}
	}
	s.runBatch(members, func(responses protocol.Batch) {
		switch {
		case h.batchRefusedByFault(responses):
		case len(responses) > 0:
			out.finish(http.StatusOK, responses)
		case streams:
			out.end()
		default:
			out.w.WriteHeader(http.StatusAccepted)
		}
	})
}

// refusalStatus is the HTTP status for a notification that failed, which has no other way to say so.
func refusalStatus(problem *protocol.Error) int {
	switch problem.Code {
	case protocol.CodeForbidden, protocol.CodeRateLimited, protocol.CodeBadUpstream, protocol.CodeUnavailable, protocol.CodeTimeout:
		return problem.Code
	case protocol.CodeInternal:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}
