package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"mcpproxy/config"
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

// ServeHTTP is the Streamable HTTP transport of both eras, with the health checks and webhooks beside it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case Endpoint, Endpoint + "/":
	case "/healthz", "/readyz":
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
		stream, problem := s.openSessionStream(h.session, h.req)
		if problem != nil {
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
	if size := r.ContentLength; size > largeBody && size <= int64(limits.MessageBytes) {
		defer s.largeBodyBytes.Add(-size)
		if s.largeBodyBytes.Add(size) > largeBodies*int64(limits.MessageBytes) {
			head, _ := readBody(out.w, r, 1024)
			out.refuse(http.StatusOK, protocol.FindID(head), protocol.Errorf(protocol.CodeUnavailable, "The server is busy with other large messages; try again shortly"))
			return
		}
	}
	body, err := readBody(out.w, r, int64(limits.MessageBytes))
	if errors.Is(err, protocol.ErrTooLarge) {
		out.refuse(http.StatusRequestEntityTooLarge, protocol.FindID(body), tooLarge(limits.MessageBytes))
		return
	}
	if err != nil {
		out.refuse(http.StatusBadRequest, protocol.FindID(body), protocol.Errorf(protocol.CodeParse, "Parse error: the body could not be read to its end"))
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
		out.setHeader("Retry-After", "1")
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

// readBody reads a body of at most limit bytes. Of a longer one it skips what comes within a second, and gives the start and the end.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := protocol.ReadAll(r.Body, r.ContentLength, limit)
	if errors.Is(err, protocol.ErrTooLarge) {
		// Many clients read no response until they have sent everything, so give them the chance.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second)) // or else ReadTimeout ends it
		var end protocol.Tail
		_, _ = io.Copy(&end, r.Body)
		body = append(body, end...)
	}
	return body, err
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

func tooLarge(limit config.Size) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: the message is larger than %d bytes (server.limits.message_bytes)", int64(limit))
}
