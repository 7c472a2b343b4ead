package admin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// query picks entries from the journal. Its zero fields pick all.
type query struct {
	route, caller, outcome, task string
	// sandbox names the one whose journal is read in place of this process's.
	sandbox string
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
		case "sandbox":
			q.sandbox = value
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
			err = errors.New("no such filter; there are sandbox, route, caller, outcome, task, background, params, after, limit and brief")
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
	return call.ID > q.after && (q.route == "" || protocol.Match(q.route, call.Route)) && fits(q.caller, call.Caller) && fits(q.outcome, call.Outcome) &&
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

// callList is the answer to a query.
type callList struct {
	callCounts
	// calls has the newest that match, which hold about this many bytes.
	calls []keptCall
	bytes int
}

type callCounts struct {
	// Count is how many match.
	Count int `json:"count"`
	// Unchecked counts the calls that might match, but whose params were not kept whole.
	Unchecked int `json:"unchecked,omitzero"`
	// Dropped counts the calls since the last clear that newer ones have pushed out.
	Dropped uint64 `json:"dropped,omitzero"`
}

// keptCall is an entry of either kind of journal.
type keptCall interface {
	// wholeParams gives nil if they were not kept whole.
	wholeParams() protocol.Raw
	show(brief bool) protocol.Raw
}

// localCall is an entry of this process's journal.
type localCall struct {
	*entry
	masker *mask.Masker
}

func (c localCall) wholeParams() protocol.Raw {
	if c.captured == nil || c.captured.params.cut {
		return nil
	}
	return c.captured.params.view(c.masker)
}

func (c localCall) show(brief bool) protocol.Raw {
	if brief {
		return encode(c.summary(c.masker))
	}
	return encode(c.view(c.masker))
}

// offer counts and adds a call if the query picks it. Calls must come newest first.
func (l *callList) offer(q *query, summary *callSummary, call keptCall, size int) {
	if !q.picks(summary) {
		return
	}
	if q.params != nil {
		raw := call.wholeParams()
		if raw == nil {
			l.Unchecked++
			return
		}
		if params, _ := protocol.Decode(raw); !contains(params, q.params) {
			return
		}
	}
	if l.Count++; uint64(l.Count) <= q.limit {
		l.calls, l.bytes = append(l.calls, call), l.bytes+size
	}
}

// writeCalls encodes and sends one call at a time. It charges for them all, since a slow reader keeps those that the journal has let go.
func (h *handler) writeCalls(w http.ResponseWriter, r *http.Request, list *callList, brief bool) {
	if !h.charge(w, r, list.bytes) {
		return
	}
	control := http.NewResponseController(w)
	write := func(parts ...[]byte) bool {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a connection that has failed shows in the write
		return !slices.ContainsFunc(parts, func(part []byte) bool { _, err := w.Write(part); return err != nil })
	}
	w.Header().Set("Content-Type", "application/json")
	write(bytes.TrimSuffix(encode(list.callCounts), []byte("}\n")), []byte(`,"calls":[`))
	var comma []byte
	for _, call := range list.calls {
		if !write(comma, bytes.TrimSpace(call.show(brief))) {
			return
		}
		comma = []byte(",")
	}
	write([]byte("]}\n"))
}

func (h *handler) calls(w http.ResponseWriter, r *http.Request) {
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		h.writeError(w, http.StatusBadRequest, "Invalid query: %v", err)
		return
	}
	if q.sandbox != "" {
		h.sandboxCalls(w, r, &q)
		return
	}
	table := h.Tables.Peek()
	if q.params != nil && !table.Config.Admin.Capture && len(table.Mocks()) == 0 {
		h.writeError(w, http.StatusConflict, "Params are not kept, so they can't be searched; serve with --mock, or set admin.capture")
		return
	}
	entries, dropped := h.Journal.since(q.after)
	list := callList{callCounts: callCounts{Dropped: dropped}}
	for _, e := range entries {
		view := e.summary(h.Masker)
		list.offer(&q, &view.callSummary, localCall{e, h.Masker}, e.bytes)
	}
	h.writeCalls(w, r, &list, q.brief)
}

// onlySandbox gives the sandbox of a query that may name one and nothing else. It reports false for any other query.
func onlySandbox(r *http.Request) (name string, ok bool) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	name = values.Get("sandbox")
	return name, r.URL.RawQuery == "" || err == nil && name != "" && len(values) == 1 && len(values["sandbox"]) == 1
}

func (h *handler) call(w http.ResponseWriter, r *http.Request) {
	if name, ok := onlySandbox(r); !ok {
		h.writeError(w, http.StatusBadRequest, "The query must be sandbox=NAME, or be left out")
		return
	} else if name != "" {
		h.sandboxCall(w, r, name)
		return
	}
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64) // no call has the id 0
	if e := h.Journal.find(id); e != nil {
		writeJSON(w, http.StatusOK, e.view(h.Masker))
		return
	}
	h.writeError(w, http.StatusNotFound, "The journal has no such call; it keeps the latest %d at most", maxCalls)
}

func (h *handler) clearCalls(w http.ResponseWriter, r *http.Request) {
	if name, ok := onlySandbox(r); !ok {
		h.writeError(w, http.StatusBadRequest, "Clearing takes no filter but sandbox=NAME: it forgets every call")
		return
	} else if name != "" {
		h.clearSandboxCalls(w, r, name)
		return
	}
	h.Journal.clear()
	w.WriteHeader(http.StatusNoContent)
}
