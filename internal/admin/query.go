package admin

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
)

// query picks entries from the journal. Its zero fields pick all.
type query struct {
	route, caller, outcome, task string
	// background, unless nil, picks either the runs of tasks or all else.
	background *bool
	// params is a JSON object that must be part of a call's params.
	params map[string]any
	after  uint64
	limit  uint64
	brief  bool
}

// parseQuery refuses what it does not know, since a misspelt filter would make a test pass.
func parseQuery(raw string) (query, error) {
	q := query{limit: 100}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, err
	}
	for name, given := range values {
		value := given[0]
		switch name {
		case "route":
			q.route = value
		case "caller":
			q.caller = value
		case "outcome":
			q.outcome = value
			if !slices.Contains([]string{outcomeOK, outcomeError, outcomeInputRequired, outcomeWorking}, value) {
				err = errors.New("expected ok, error, input_required or working")
			}
		case "task":
			q.task = value
		case "background":
			q.background = new(bool)
			*q.background, err = trueOrFalse(value)
		case "params":
			v, _ := protocol.Decode([]byte(value))
			if q.params, _ = v.(map[string]any); q.params == nil {
				err = errors.New(`expected a JSON object, such as {"id":17}`)
			}
		case "after":
			q.after, err = wholeNumber(value)
		case "limit":
			q.limit, err = wholeNumber(value)
		case "brief":
			q.brief, err = trueOrFalse(value)
		default:
			err = errors.New("no such filter; there are route, caller, outcome, task, background, params, after, limit and brief")
		}
		if err == nil && (len(given) > 1 || value == "") {
			err = errors.New("expected one value")
		}
		if err != nil {
			return q, fmt.Errorf("%.100s: %w", name, err)
		}
	}
	return q, nil
}

// picks applies the filters that need no params.
func (q *query) picks(call *callSummary) bool {
	fits := func(want, got string) bool { return want == "" || want == got }
	return (q.route == "" || protocol.Match(q.route, call.Route)) && fits(q.caller, call.Caller) && fits(q.outcome, call.Outcome) &&
		fits(q.task, call.Task) && (q.background == nil || *q.background == call.Background)
}

func trueOrFalse(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("expected true or false")
	}
	return value, nil
}

func wholeNumber(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("expected a whole number, 0 or more")
	}
	return n, nil
}

// contains reports whether want is a part of got. Objects may have more keys, and all else must be equal.
func contains(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			if member, present := object[key]; !present || !contains(member, value) {
				return false
			}
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, contains)
	}
	return protocol.SameValue(got, want)
}

type callList struct {
	// Count is how many match, of which Calls has the newest.
	Count int        `json:"count"`
	Calls []callView `json:"calls"`
	// Unchecked counts the calls that might match, but whose params were not kept whole.
	Unchecked int `json:"unchecked,omitzero"`
	// Dropped counts the calls since the last clear that newer ones have pushed out.
	Dropped uint64 `json:"dropped,omitzero"`
}

func (h *handler) calls(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		h.writeError(w, http.StatusBadRequest, "Invalid query: %v", err)
		return
	}
	table := h.Tables.Peek()
	if q.params != nil && !table.Config.Admin.Capture && len(table.Mocks()) == 0 {
		h.writeError(w, http.StatusConflict, "Params are not kept, so they can't be searched; serve with --mock, or set admin.capture")
		return
	}
	cleared, last := h.Journal.cleared.Load(), h.Journal.last.Load()
	list := callList{Dropped: max(last-cleared, maxCalls) - maxCalls}
	for id := last; id > q.after && last-id < maxCalls; id-- {
		e := h.Journal.find(id)
		if e == nil {
			continue
		}
		view := e.summary(h.Masker)
		if !q.picks(&view.callSummary) {
			continue
		}
		if q.params != nil {
			if e.captured == nil || e.captured.params.cut {
				list.Unchecked++
				continue
			}
			if params, _ := protocol.Decode(e.captured.params.view(h.Masker)); !contains(params, q.params) {
				continue
			}
		}
		list.Count++
		if uint64(list.Count) > q.limit {
			continue
		}
		if !q.brief {
			view = e.view(h.Masker)
		}
		list.Calls = append(list.Calls, view)
	}
	writeJSON(w, http.StatusOK, list)
}

func (h *handler) call(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64) // no call has the id 0
	if e := h.Journal.find(id); e != nil {
		writeJSON(w, http.StatusOK, e.view(h.Masker))
		return
	}
	h.writeError(w, http.StatusNotFound, "The journal has no such call; it keeps the latest %d", maxCalls)
}

func (h *handler) clearCalls(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery != "" {
		h.writeError(w, http.StatusBadRequest, "Clearing takes no filter: it forgets every call")
		return
	}
	h.Journal.clear()
	w.WriteHeader(http.StatusNoContent)
}
