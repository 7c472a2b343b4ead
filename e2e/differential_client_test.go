package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// transcript has what a client saw of each request, as JSON values, by a label that names the request.
type transcript map[string]any

// outsideCalls labels the set of messages that belong to no request. Their number and order depend on timing.
const outsideCalls = "outside calls"

// transcriber is a client that answers every question, and writes a transcript.
type transcriber struct {
	*client
	subject *subject
	seen    transcript
	// outside has the messages that belong to no request, by their text, and heard counts them by method.
	outside map[string]any
	heard   map[string]int
	// notices is the stream that carries them.
	notices *inbox
	// logLevel is what a modern client puts in each request.
	logLevel string
}

func newTranscriber(c *client, s *subject) *transcriber {
	r := &transcriber{client: c, subject: s, outside: map[string]any{}, heard: map[string]int{}, notices: &inbox{}}
	r.seen = transcript{outsideCalls: r.outside}
	if c.stdio != nil {
		r.notices = c.stdio.inbox
	}
	return r
}

// exchange is what came of one request, with all its rounds.
type exchange struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *rpcError       `json:"error,omitempty"`
	// Status is that of an HTTP reply with no response in it.
	Status        int       `json:"status,omitempty"`
	Notifications []message `json:"notifications,omitempty"`
	Questions     []message `json:"questions,omitempty"`
}

// note adds to the transcript, less what the server itself varies from run to run.
func (r *transcriber) note(label string, value any) {
	if r.seen[label] != nil {
		r.t.Fatalf("two requests have the label %s", label)
	}
	r.seen[label] = decode(r.subject.steady(toJSON(value)))
}

// record makes a request, and notes it under its own text.
func (r *transcriber) record(method, params string) exchange {
	x := r.complete(method, params)
	r.note(strings.TrimSpace(method+" "+params), x)
	return x
}

// complete makes a request, and again with the answers for as long as the result asks questions.
func (r *transcriber) complete(method, params string) (x exchange) {
	for retry := ""; ; {
		r.roundTrip(&x, method, r.withMeta(params, retry))
		var pending struct {
			ResultType string
			pendingCall
		}
		_ = json.Unmarshal(x.Result, &pending) // an error has no result
		if pending.ResultType != "input_required" {
			return x
		}
		answers := map[string]json.RawMessage{}
		for _, key := range slices.Sorted(maps.Keys(pending.InputRequests)) {
			x.Questions, answers[key] = append(x.Questions, pending.InputRequests[key]), answerTo(pending.InputRequests[key])
		}
		retry = fmt.Sprintf(`,"inputResponses":%s,"requestState":%s`, toJSON(answers), toJSON(pending.RequestState))
	}
}

// withMeta gives params a progress token, a key of the client's own and the log level, and then more fields.
func (r *transcriber) withMeta(params, more string) string {
	meta := `{"_meta":{"progressToken":"p","com.example/trace":"t"`
	if r.era == modern && r.logLevel != "" {
		meta += fmt.Sprintf(`,"io.modelcontextprotocol/logLevel":%q`, r.logLevel)
	}
	if len(params) <= len("{}") {
		return meta + "}" + more + "}"
	}
	return meta + "}," + params[1:len(params)-1] + more + "}"
}

func (r *transcriber) roundTrip(x *exchange, method, params string) {
	s := r.start(method, params)
	for {
		m, inCall := r.receive(s.inbox, method+" "+params)
		switch {
		case m.raw == nil:
			x.Status = s.head.Status
			return
		case m.Method == "" && string(m.ID) == s.ID:
			x.Result, x.Error = m.Result, m.Error
			return
		case !inCall || r.subject.sendsOutsideCalls(m):
			r.noteOutside(m)
		case m.ID != nil:
			x.Questions = append(x.Questions, message{Method: m.Method, Params: m.Params})
		default:
			x.Notifications = append(x.Notifications, m)
		}
	}
}

// receive gives the next message of a call's stream or of the notices. It has answered one that is a question.
// The message is zero if HTTP refused the call.
func (r *transcriber) receive(call *inbox, awaited string) (m message, inCall bool) {
	open := false
	select {
	case m, open = <-call.messages:
		if !open && call.head.Status >= http.StatusBadRequest {
			return message{}, true
		}
		inCall = true
	case m, open = <-r.notices.messages:
		inCall = call == r.notices
	case <-time.After(hangTimeout):
	}
	if !open {
		r.t.Fatalf("nothing came for %s", awaited)
	}
	if m.Method != "" && m.ID != nil {
		r.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, answerTo(m)))
	}
	return m, inCall
}

func (r *transcriber) noteOutside(m message) {
	r.heard[m.Method]++
	m.ID = nil
	value := decode(r.subject.steady(toJSON(m)))
	if fields, ok := value.(map[string]any); ok && r.era == modern {
		r.dropSubscriptionID(fields)
	}
	r.outside[string(toJSON(withoutEmpty(value)))] = true
}

const listenID = `"listen"`

// dropSubscriptionID checks and removes what ties a notice to the listen request, which only one era has.
func (r *transcriber) dropSubscriptionID(notice map[string]any) {
	const key = "io.modelcontextprotocol/subscriptionId"
	params, _ := notice["params"].(map[string]any)
	meta, _ := params["_meta"].(map[string]any)
	if string(toJSON(meta[key])) == listenID {
		delete(meta, key)
	} else if notice["method"] != "notifications/message" {
		r.t.Errorf("%s does not name its subscription", toJSON(notice))
	}
}

// await reads notices until one of each method has come since the counts were taken.
func (r *transcriber) await(before map[string]int, methods ...string) {
	for _, method := range methods {
		for r.heard[method] == before[method] {
			m, _ := r.receive(&inbox{}, method)
			r.noteOutside(m)
		}
	}
}

// subscribe asks for every change of a list, and for updates of the URI unless it is empty.
func (r *transcriber) subscribe(uri string) {
	if r.era == legacy {
		if r.http != nil {
			r.notices = r.request(http.MethodGet, "")
		}
		if uri != "" {
			r.record("resources/subscribe", fmt.Sprintf(`{"uri":%q}`, uri))
		}
		return
	}
	filter := map[string]any{"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true}
	if uri != "" {
		filter["resourceSubscriptions"] = []string{uri}
	}
	r.notices = r.send(r.encode(listenID, "subscriptions/listen", fmt.Sprintf(`{"notifications":%s}`, toJSON(filter))))
	r.await(nil, "notifications/subscriptions/acknowledged")
}

func (r *transcriber) setLogLevel(level string) {
	r.logLevel = level
	if r.era == legacy {
		r.record("logging/setLevel", fmt.Sprintf(`{"level":%q}`, level))
	}
}

func answerTo(question message) json.RawMessage {
	var params struct{ Mode string }
	_ = json.Unmarshal(question.Params, &params) // there may be none
	switch {
	case question.Method == "roots/list":
		return []byte(`{"roots":[{"uri":"file:///project","name":"Project"}],"_meta":{"com.example/answer":1}}`)
	case question.Method == "sampling/createMessage":
		return []byte(`{"role":"assistant","model":"m","stopReason":"endTurn","content":{"type":"text","text":"Yes."}}`)
	case params.Mode == "url":
		return []byte(`{"action":"accept"}`)
	}
	return []byte(`{"action":"accept","content":{"name":"Ada","interpretation":"historical"}}`)
}

// withoutEmpty drops params and _meta that have no fields, which says the same as leaving them out.
func withoutEmpty(value any) any {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			withoutEmpty(item)
		}
	case map[string]any:
		for key, field := range value {
			if inner, ok := withoutEmpty(field).(map[string]any); ok && len(inner) == 0 && (key == "params" || key == "_meta") {
				delete(value, key)
			}
		}
	}
	return value
}
