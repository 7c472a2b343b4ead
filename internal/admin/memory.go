package admin

import (
	"bytes"
	"errors"
	"net/http"

	"mcpproxy/internal/budget"
)

// withAccount gives each request an account in its context, as a client's call has.
func (h *handler) withAccount(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account := h.Memory.Open("")
		defer account.Close()
		next.ServeHTTP(w, r.WithContext(budget.With(r.Context(), account)))
	})
}

// charge waits until a request may hold n more bytes. If it reports false, it has refused the request.
func (h *handler) charge(w http.ResponseWriter, r *http.Request, n int) bool {
	err := budget.Charge(r.Context(), n)
	h.refusedForMemory(w, err) // any other error means that the client has left
	return err == nil
}

// refusedForMemory refuses a request, and reports true, if err is for want of memory.
func (h *handler) refusedForMemory(w http.ResponseWriter, err error) bool {
	noMemory, ok := errors.AsType[*budget.Error](err)
	switch {
	case !ok:
	case noMemory.Limit > 0:
		h.writeError(w, http.StatusRequestEntityTooLarge, "%v", noMemory)
	default:
		w.Header().Set("Retry-After", "1")
		h.writeError(w, http.StatusServiceUnavailable, "%v", noMemory)
	}
	return ok
}

// setupBytes estimates what it takes to check a sandbox's setup: some copies of its text, and a node for each key and value.
func setupBytes(text []byte) int {
	const copies, nodeBytes = 6, 256
	nodes := 0
	for _, separator := range []byte(",:[") {
		nodes += bytes.Count(text, []byte{separator})
	}
	return copies*len(text) + nodes*nodeBytes
}
