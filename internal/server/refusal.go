package server

import (
	"net/http"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
)

// refusedByFault answers with an HTTP status and plain text, as a gateway would, if that is what an error stands for.
// It reports false for any other error, for nil, and once a stream has begun, since that has had its status.
func (h *httpRequest) refusedByFault(problem *protocol.Error) bool {
	if problem == nil || problem.Refusal == nil {
		return false
	}
	if problem.Refusal.Status == http.StatusUnauthorized {
		h.challenge("", nil)
	}
	out := h.out
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.err != nil || out.started || len(out.pending) > 0 {
		return false
	}
	setRetryAfter(out.w, problem.Refusal)
	http.Error(out.w, problem.Message, problem.Refusal.Status)
	out.err = errEnded
	return true
}

// batchRefusedByFault is refusedByFault for a batch, which has one status. It is refused only if every response is a
// refusal, since a client would send again the requests that were carried out.
func (h *httpRequest) batchRefusedByFault(responses protocol.Batch) bool {
	answered := func(m *protocol.Message) bool { return m.Error == nil || m.Error.Refusal == nil }
	return len(responses) > 0 && !slices.ContainsFunc(responses, answered) && h.refusedByFault(responses[0].Error)
}

func setRetryAfter(w http.ResponseWriter, refusal *protocol.Refusal) {
	if refusal.RetryAfter != nil {
		w.Header().Set("Retry-After", strconv.Itoa(*refusal.RetryAfter))
	}
}
