package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

func (h *httpRequest) post() {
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
	if !h.checkAccess(now) {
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
	if !modern(&x.msg) && x.msg.Method != protocol.MethodInitialize && !h.findSession() {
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
		ctx, call = s.running.add(x.scope, x.msg.ID)
		defer s.running.remove(x.scope, call)
	}
	if x.msg.IsRequest() {
		h.postRequest(ctx)
	} else {
		h.postNotification(ctx)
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
	status := http.StatusOK
	if response.Error != nil {
		status = h.server.access.errorStatus(out, h.r, x, response.Error)
	}
	out.finish(status, &response)
}

func (h *httpRequest) postBatch(body []byte) {
	s, out := h.server, h.out
	if !h.findSession() {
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
		case len(responses) > 0:
			out.finish(http.StatusOK, responses)
		case streams:
			out.end()
		default:
			out.w.WriteHeader(http.StatusAccepted)
		}
	})
}

// postNotification also takes a client's response to a question.
func (h *httpRequest) postNotification(ctx context.Context) {
	if problem := h.server.accept(ctx, &h.exchange); problem != nil {
		h.server.access.errorStatus(h.out, h.r, &h.exchange, problem) // for its headers
		h.out.refuse(refusalStatus(problem), nil, problem)
		return
	}
	h.out.w.WriteHeader(http.StatusAccepted)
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
