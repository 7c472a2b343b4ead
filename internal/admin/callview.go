package admin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

// callView is an entry as the API gives it.
type callView struct {
	callSummary
	Captured    bool           `json:"captured"`
	Params      protocol.Raw   `json:"params,omitzero"`
	Result      protocol.Raw   `json:"result,omitzero"`
	Error       protocol.Raw   `json:"error,omitzero"`
	Value       protocol.Raw   `json:"value,omitzero"`
	ToolError   bool           `json:"tool_error,omitzero"`
	NearestStub protocol.Raw   `json:"nearest_stub,omitzero"`
	Steps       []stepView     `json:"steps,omitempty"`
	Exchanges   []exchangeView `json:"exchanges,omitempty"`
	// Omitted counts the steps and exchanges that were not kept.
	Omitted int32 `json:"omitted,omitzero"`
}

type stepView struct {
	Action  string             `json:"action"`
	As      string             `json:"as,omitzero"`
	Source  string             `json:"source,omitzero"`
	Depth   int                `json:"depth"`
	At      milliseconds       `json:"at_ms"`
	Took    milliseconds       `json:"took_ms"`
	Outcome engine.StepOutcome `json:"outcome"`
}

type exchangeView struct {
	exchange
	Request  *messageView `json:"request,omitzero"`
	Response *messageView `json:"response,omitzero"`
}

type messageView struct {
	Target  string            `json:"target,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    protocol.Raw      `json:"body,omitzero"`
}

// milliseconds is a duration that is written as a number of milliseconds, to three places.
type milliseconds time.Duration

// MarshalJSON implements json.Marshaler.
func (d milliseconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(time.Duration(d).Microseconds())/1000, 'f', -1, 64), nil
}

func (e *entry) summary(masker *mask.Masker) callView {
	view := callView{callSummary: e.callSummary, Captured: e.captured != nil}
	view.Route, view.Caller = masker.Text(e.Route), masker.Text(e.Caller)
	return view
}

// view masks again, for the secrets that have become known since the call.
func (e *entry) view(masker *mask.Masker) callView {
	view := e.summary(masker)
	view.Omitted = e.omitted
	if c := e.captured; c != nil {
		view.Params, view.Result, view.Error = c.params.view(masker), c.result.view(masker), c.problem.view(masker)
		view.Value, view.ToolError, view.NearestStub = c.value.view(masker), c.toolError, c.nearestStub.view(masker)
	}
	byStart := func(a, b stepRun) int { return cmp.Or(cmp.Compare(a.at, b.at), a.info.Depth-b.info.Depth) }
	for _, s := range slices.SortedStableFunc(slices.Values(e.steps), byStart) {
		view.Steps = append(view.Steps, stepView{s.info.Action, s.info.As, source(s.info.Pos), s.info.Depth, milliseconds(s.at), milliseconds(s.took), s.outcome})
	}
	for _, x := range slices.SortedStableFunc(slices.Values(e.exchanges), func(a, b *exchange) int { return cmp.Compare(a.At, b.At) }) {
		shown := exchangeView{*x, x.request.view(masker), x.response.view(masker)}
		shown.Method, shown.Error = masker.Text(x.Method), masker.Text(x.Error)
		view.Exchanges = append(view.Exchanges, shown)
	}
	return view
}

func (m *message) view(masker *mask.Masker) *messageView {
	if m == nil {
		return nil
	}
	view := &messageView{Target: masker.Text(string(m.target.data)), Headers: map[string]string{}, Body: m.body.view(masker)}
	for line := range strings.Lines(masker.Text(string(m.header.data))) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		view.Headers[strings.ToLower(name)] = value
	}
	return view
}

// view gives JSON as it is and other text as a string. What was cut or is not text becomes {"$bytes": N, "$start": TEXT}.
func (b *body) view(masker *mask.Masker) protocol.Raw {
	data := protocol.Raw(masker.Bytes(b.data))
	size := protocol.Object{}.With("$bytes", protocol.Int(b.size))
	switch {
	case b.size == 0:
		return nil
	case b.cut:
		return size.WithText("$start", strings.ToValidUTF8(string(data), "\uFFFD")).Raw()
	case data.IsValid():
		return data
	case utf8.Valid(data):
		return protocol.Quote(string(data))
	}
	return size.Raw()
}
