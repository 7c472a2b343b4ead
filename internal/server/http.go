package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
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
			s.serveMetadata(w, r)
			return
		}
		http.Error(w, "not found: the MCP endpoint is "+Endpoint, http.StatusNotFound)
		return
	}
	out := newResponder(w, r, s.KeepAlive)
	defer out.release()
	x := &exchange{}
	x.req.Header = r.Header
	if !s.letIn(out, r, x, s.settings.Load()) {
		return
	}
	switch r.Method {
	case http.MethodPost:
		s.post(out, r, x)
	case http.MethodGet, http.MethodDelete:
		s.sessionRequest(out, r, x)
	case http.MethodOptions:
		w.Header().Set("Allow", allowedMethods)
		w.WriteHeader(http.StatusNoContent)
	default:
		notAllowed(out)
	}
}

func notAllowed(out *responder) {
	out.w.Header().Set("Allow", "POST")
	out.refuse(http.StatusMethodNotAllowed, nil, protocol.Errorf(protocol.CodeInvalidRequest, "Method not allowed: POST a JSON-RPC message. GET and DELETE need a legacy session"))
}

func (s *Server) post(out *responder, r *http.Request, x *exchange) {
	limits := &s.settings.Load().limits
	if size := r.ContentLength; size > largeBody && size <= int64(limits.MessageBytes) {
		defer s.held.Add(-size)
		if s.held.Add(size) > largeBodies*int64(limits.MessageBytes) {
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
	defer x.release()
	if !s.hold(out, r, x) {
		return
	}
	if protocol.IsBatch(body) {
		s.postBatch(out, r, x, body)
		return
	}
	if problem := protocol.ParseMessage(&x.msg, body, limits.Depth); problem != nil {
		out.refuse(http.StatusBadRequest, x.msg.ID, problem)
		return
	}
	if !modern(&x.msg) && x.msg.Method != protocol.MethodInitialize && !s.findSession(out, r, x) {
		return
	}
	if problem := x.prepare(); problem != nil {
		out.refuse(http.StatusBadRequest, x.msg.ID, problem)
		return
	}
	if problem := s.admit(x); problem != nil {
		out.setHeader("Retry-After", "1")
		status := http.StatusOK
		if !x.msg.IsRequest() {
			status = refusalStatus(problem)
		}
		out.refuse(status, x.msg.ID, problem)
		return
	}
	defer s.leave(x)
	ctx := r.Context()
	if !x.revision.Modern() || !x.msg.IsRequest() {
		// In the legacy era a dropped connection is not a cancel; a notification is.
		var call *runningCall
		ctx, call = s.running.add(x.scope, x.msg.ID)
		defer s.running.remove(x.scope, call)
	}
	if x.msg.IsRequest() {
		s.postRequest(ctx, out, r, x)
	} else {
		s.postNotice(ctx, out, r, x)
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

func (s *Server) postRequest(ctx context.Context, out *responder, r *http.Request, x *exchange) {
	out.attach(x)
	response := s.answer(ctx, x)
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
	status := http.StatusOK
	if response.Error != nil {
		status = s.advise(out, r, x, response.Error)
	}
	out.finish(status, &response)
}

func (s *Server) postBatch(out *responder, r *http.Request, base *exchange, body []byte) {
	if !s.findSession(out, r, base) {
		return
	}
	members, problem := s.openBatch(base, body)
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
		case len(responses) > 0:
			out.finish(http.StatusOK, responses)
		case streams:
			out.end()
		default:
			out.w.WriteHeader(http.StatusAccepted)
		}
	})
}

func (s *Server) postNotice(ctx context.Context, out *responder, r *http.Request, x *exchange) {
	if problem := s.accept(ctx, x); problem != nil {
		s.advise(out, r, x, problem)
		out.refuse(refusalStatus(problem), nil, problem)
		return
	}
	out.w.WriteHeader(http.StatusAccepted)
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

// findSession loads the session that a request names, if any. It reports false once it has refused the request.
func (s *Server) findSession(out *responder, r *http.Request, x *exchange) bool {
	id := r.Header[protocol.HeaderSession]
	if id == nil {
		return true
	}
	var err error
	x.session, err = s.loadSession(r.Context(), id[0], x.req.Caller.ID, s.settings.Load().limits.SessionIdle)
	if errors.Is(err, errNoSession) {
		// A client that finds a JSON-RPC error here takes it for the answer, and does not start a new session.
		http.Error(out.w, sessionGone().Message, http.StatusNotFound)
	} else if err != nil {
		out.refuse(http.StatusServiceUnavailable, x.msg.ID, s.storeFailed(r.Context(), err))
	} else {
		x.scope = x.session.id
	}
	return err == nil
}

// sessionRequest serves a legacy session's GET stream, or its DELETE.
func (s *Server) sessionRequest(out *responder, r *http.Request, x *exchange) {
	switch {
	case !s.findSession(out, r, x):
	case x.session == nil || r.Method == http.MethodGet && !out.canStream:
		notAllowed(out)
	case r.Method == http.MethodDelete:
		if err := s.endSession(r.Context(), x.session); err != nil {
			out.refuse(http.StatusServiceUnavailable, nil, s.storeFailed(r.Context(), err))
			return
		}
		out.w.WriteHeader(http.StatusNoContent)
	default:
		l := s.sessionListener(x.session, x.req)
		if l == nil {
			out.refuse(http.StatusServiceUnavailable, nil, tooManyStreams())
			return
		}
		defer s.unlisten(l)
		s.signal(r.Context(), signal{Kind: signalStream, Session: x.session.id, Key: s.Replica})
		out.open()
		s.relay(r.Context(), l, out, nil, x.session, &x.req)
		out.end()
	}
}
