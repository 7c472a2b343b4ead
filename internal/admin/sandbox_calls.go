package admin

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
)

// addToSandbox writes an entry that has ended to its sandbox's journal, in the store. It reports false if it could not.
func (j *Journal) addToSandbox(e *entry, result *routes.Result) bool {
	ctx := context.Background() // a call that was cancelled has its entry too
	var in *sandbox.Sandbox
	if inv := result.Invocation; inv != nil {
		in = inv.Sandbox
	} else if all := j.tables.Peek().Sandboxes(); all != nil {
		in, _ = all.Open(ctx, e.Sandbox, e.callerID) // nil on failure
	}
	return in != nil && in.AddCall(ctx, func(id int) []byte {
		e.ID = uint64(id)
		return encode(e.view(j.masker))
	}) == nil
}

// findSandbox gives a sandbox, or nil if there is none. If it reports false, it has refused the request.
func (h *handler) findSandbox(w http.ResponseWriter, r *http.Request, name string) (_ *sandbox.Sandbox, ok bool) {
	all := h.sandboxesOf(w, h.Tables.Peek(), name)
	if all == nil {
		return nil, false
	}
	found, err := all.Find(r.Context(), name)
	if err != nil {
		h.sandboxFailed(w, err)
	}
	return found, err == nil
}

// sandboxCalls serves a query of a sandbox's journal. One that has never been used has had no calls.
func (h *handler) sandboxCalls(w http.ResponseWriter, r *http.Request, q *query) {
	found, ok := h.findSandbox(w, r, q.sandbox)
	if !ok {
		return
	}
	var list callList
	if found != nil {
		kept, dropped, err := found.Calls(r.Context())
		if err != nil {
			h.sandboxFailed(w, err)
			return
		}
		list.Dropped = uint64(dropped)
		for _, data := range slices.Backward(kept) {
			// It is masked again, for the secrets that have become known since the call.
			call, _ := protocol.ParseObject(h.Masker.JSON(data)) // addToSandbox wrote one
			list.offer(q, storedSummary(call), storedCall(call), len(data))
		}
	}
	h.writeCalls(w, r, &list, q.brief)
}

// storedSummary gives the parts of an entry that filters read.
func storedSummary(call protocol.Object) *callSummary {
	id, _ := strconv.ParseUint(string(call.Get("id")), 10, 64) // it was written from one
	return &callSummary{ID: id, Route: call.Text("route"), Caller: call.Text("caller"), Outcome: call.Text("outcome"), Task: call.Text("task"), Background: call.True("background")}
}

// storedCall is an entry of a sandbox's journal.
type storedCall protocol.Object

func (c storedCall) wholeParams() protocol.Raw {
	if call := protocol.Object(c); call.Object("params").Get("$bytes") == nil {
		return call.Get("params")
	}
	return nil
}

func (c storedCall) show(brief bool) protocol.Raw {
	if brief {
		return protocol.Object(c).Without("params", "result", "value", "error", "steps", "exchanges", "omitted", "nearest_stub").Raw()
	}
	return protocol.Object(c).Raw()
}

func (h *handler) sandboxCall(w http.ResponseWriter, r *http.Request, name string) {
	found, ok := h.findSandbox(w, r, name)
	if !ok {
		return
	}
	var data []byte
	var err error
	if id, _ := strconv.Atoi(r.PathValue("id")); found != nil { // no call has the id 0
		data, err = found.Call(r.Context(), id)
	}
	switch {
	case err != nil:
		h.sandboxFailed(w, err)
	case data == nil:
		h.writeError(w, http.StatusNotFound, "The sandbox has no such call; it keeps the latest %d at most", sandbox.MaxCalls)
	default:
		writeJSON(w, http.StatusOK, h.Masker.JSON(data))
	}
}

func (h *handler) clearSandboxCalls(w http.ResponseWriter, r *http.Request, name string) {
	found, ok := h.findSandbox(w, r, name)
	if !ok {
		return
	}
	if found != nil {
		if err := found.ClearCalls(r.Context()); err != nil {
			h.sandboxFailed(w, err)
			return
		}
	}
	w.WriteHeader(http.StatusNoContent)
}
