package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
)

// readBody reads a body of at most limit bytes, once there is memory for it. Of one that it refuses, it skips what comes
// within a second, and gives the start and the end, where the id may be.
func readBody(w http.ResponseWriter, r *http.Request, memory *budget.Account, limit config.Size) ([]byte, error) {
	body, err := memory.ReadAll(r.Context(), r.Body, r.ContentLength, int64(limit))
	if _, noMemory := errors.AsType[*budget.Error](err); noMemory || errors.Is(err, protocol.ErrTooLarge) {
		// Many clients read no response until they have sent everything, so give them the chance.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second)) // or else ReadTimeout ends it
		var end protocol.Tail
		_, _ = io.Copy(&end, r.Body)
		body = append(body, end...)
	}
	return body, err
}

// refuseBody answers a request whose body gave an error. Id is nil if none was found.
func (h *httpRequest) refuseBody(id protocol.Raw, err error, limit config.Size) {
	if noMemory, ok := errors.AsType[*budget.Error](err); ok {
		problem, status := h.server.refuseForMemory(noMemory), http.StatusOK
		if id == nil {
			status = http.StatusServiceUnavailable // a client could not match the error to its request
		}
		h.out.setRetryAfter(problem)
		h.out.refuse(status, id, problem)
	} else if errors.Is(err, protocol.ErrTooLarge) {
		h.out.refuse(http.StatusRequestEntityTooLarge, id, tooLarge(limit))
	} else {
		h.out.refuse(http.StatusBadRequest, id, protocol.Errorf(protocol.CodeParse, "Parse error: the body could not be read to its end"))
	}
}

func tooLarge(limit config.Size) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: the message is larger than %d bytes (server.limits.message_bytes)", int64(limit))
}
