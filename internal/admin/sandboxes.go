package admin

import (
	"errors"
	"net/http"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
	"mcpproxy/routes/stubs"
)

// maxProblems is how many of a setup's are given.
const maxProblems = 100

// sandboxView is a sandbox as the API gives it.
type sandboxView struct {
	Name string `json:"name"`
	// Stubs are as they were put, each with its hits.
	Stubs  []protocol.Raw `json:"stubs"`
	State  protocol.Raw   `json:"state"`
	Faults protocol.Raw   `json:"faults,omitzero"`
	// Problems are those of stubs that a reload has left with no route, or at odds with one.
	Problems []Problem `json:"problems,omitempty"`
}

// sandboxesOf gives the sandboxes of a table, if it has any and name is a valid one. Otherwise it has refused the request.
func (h *handler) sandboxesOf(w http.ResponseWriter, table *routes.Table, name string) *sandbox.Registry {
	if err := sandbox.CheckName(name); err != nil {
		h.writeError(w, http.StatusBadRequest, "Invalid name: %v", err)
		return nil
	}
	if table.Sandboxes() == nil {
		h.writeError(w, http.StatusConflict, "Every route is live, so there are no sandboxes; serve with --mock, or serve a recording")
	}
	return table.Sandboxes()
}

// sandboxFailed refuses a request for which the store gave an error.
func (h *handler) sandboxFailed(w http.ResponseWriter, err error) {
	if limit, ok := errors.AsType[*sandbox.LimitError](err); ok {
		h.writeError(w, http.StatusInsufficientStorage, "%s", limit.Message)
	} else {
		h.writeError(w, http.StatusServiceUnavailable, "The store failed: %v", err)
	}
}

func (h *handler) sandboxNames(w http.ResponseWriter, r *http.Request) {
	var names []string
	if all := h.Tables.Peek().Sandboxes(); all != nil {
		var err error
		if names, err = all.Names(r.Context()); errors.Is(err, store.ErrTooMany) {
			h.writeError(w, http.StatusConflict, "There are over %d sandboxes, which is more than can be listed", store.MaxListed)
			return
		} else if err != nil {
			h.sandboxFailed(w, err)
			return
		}
	}
	writeJSON(w, http.StatusOK, map[string]any{"sandboxes": names})
}

func (h *handler) putSandbox(w http.ResponseWriter, r *http.Request) {
	table, name := h.Tables.Peek(), r.PathValue("name")
	all := h.sandboxesOf(w, table, name)
	if all == nil {
		return
	}
	text, ok := h.readBody(w, r)
	if !ok {
		return
	}
	if len(text) == 0 {
		h.writeError(w, http.StatusBadRequest, "The body must be a JSON object; send {} for a sandbox with no setup")
		return
	}
	if limit := int(table.Config.Server.Limits.SandboxBytes); len(text) > limit {
		h.writeError(w, http.StatusRequestEntityTooLarge, "The body may have %d bytes at most (server.limits.sandbox_bytes)", limit)
		return
	}
	if !h.charge(w, r, setupBytes(text)) {
		return
	}
	setup, problems := sandbox.ParseSetup(text)
	if setup != nil {
		problems = append(problems, stubs.Check(setup, table)...)
	}
	if len(problems) > 0 {
		summary := "The sandbox was not changed: " + problems.Sorted()[0].Error()
		writeJSON(w, http.StatusUnprocessableEntity, map[string]any{"error": h.Masker.Text(summary), "problems": h.showProblems(text, problems)})
		return
	}
	replaced, err := all.Replace(r.Context(), name, setup)
	if err != nil {
		h.sandboxFailed(w, err)
		return
	}
	h.writeSandbox(w, replaced, make([]int, len(setup.Stubs)), nil)
}

func (h *handler) showProblems(text []byte, problems node.Problems) (shown []Problem) {
	var sources node.Sources
	sources.Add(sandbox.SetupFile, text)
	problems = problems.Sorted()
	for _, p := range problems[:min(len(problems), maxProblems)] {
		p, excerpt := sources.Show(p)
		shown = append(shown, Problem{Line: p.Pos.Line, Column: p.Pos.Col, Message: h.Masker.Text(p.Message), Hint: h.Masker.Text(p.Hint), Excerpt: h.Masker.Text(excerpt)})
	}
	return shown
}

func (h *handler) getSandbox(w http.ResponseWriter, r *http.Request) {
	table, name := h.Tables.Peek(), r.PathValue("name")
	all := h.sandboxesOf(w, table, name)
	if all == nil {
		return
	}
	found, err := all.Find(r.Context(), name)
	var hits []int
	if found != nil {
		hits, err = found.Hits(r.Context())
	}
	switch {
	case err != nil:
		h.sandboxFailed(w, err)
	case found == nil:
		h.writeError(w, http.StatusNotFound, "There is no sandbox %q; one ends when it has been idle for %s", name, table.Config.Server.Limits.SandboxIdle)
	default:
		h.writeSandbox(w, found, hits, stubs.Check(found.Setup, table))
	}
}

func (h *handler) writeSandbox(w http.ResponseWriter, s *sandbox.Sandbox, hits []int, problems node.Problems) {
	written, _ := protocol.ParseObject(s.Setup.Text) // readBody has seen that it is one, unless there is none
	view := sandboxView{Name: s.Name, State: written.Object("state").Raw(), Faults: written.Get("faults"), Problems: h.showProblems(s.Setup.Text, problems)}
	for i, raw := range written.List("stubs") {
		stub, _ := protocol.ParseObject(raw) // it has been decoded as one
		view.Stubs = append(view.Stubs, stub.With("hits", protocol.Int(hits[i])).Raw())
	}
	writeJSON(w, http.StatusOK, h.Masker.JSON(encode(view)))
}

func (h *handler) deleteSandbox(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	all := h.sandboxesOf(w, h.Tables.Peek(), name)
	if all == nil {
		return
	}
	if err := all.Delete(r.Context(), name); err != nil {
		h.sandboxFailed(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
