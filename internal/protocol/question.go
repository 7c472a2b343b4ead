package protocol

import (
	"crypto/rand"
	"slices"
)

// The params with which a client answers an input_required result.
const (
	ParamAnswers = "inputResponses"
	ParamState   = "requestState"
)

// Pending is a call that waits for the client's answers, and is then made again with them and its State.
type Pending struct {
	// Questions has a Question, as JSON, under each key.
	Questions Object
	State     string
	// Abandon is set if something in this process waits for the answers, and frees it.
	Abandon func()
}

// Question is a request from a server to a client: for elicitation, sampling or roots.
type Question struct {
	Method string
	Params Object
}

// ParseQuestion reads an entry of Pending.Questions.
func ParseQuestion(raw Raw) Question {
	fields, _ := ParseObject(raw)
	return Question{Method: fields.Text("method"), Params: fields.Object("params")}
}

// Raw gives the question as an entry of Pending.Questions.
func (q Question) Raw() Raw {
	return Object{}.WithText("method", q.Method).With("params", q.Params.Raw()).Raw()
}

// Capability names what a client must have declared to be asked this, or is empty for a method that is no question.
func (q Question) Capability() string {
	switch {
	case q.Method == MethodElicit && q.Params.Text("mode") == "url":
		return "elicitation.url"
	case q.Method == MethodElicit:
		return "elicitation"
	case q.Method == MethodSample && q.Params.Get("tools") != nil:
		return "sampling.tools"
	case q.Method == MethodSample:
		return "sampling"
	case q.Method == MethodListRoots:
		return "roots"
	}
	return ""
}

// QuestionCapabilities lists the capabilities with which a client takes questions.
func QuestionCapabilities() []string { return []string{"sampling", "elicitation", "roots"} }

// EveryQuestion is the capabilities of a client that takes every kind of question.
const EveryQuestion = `{"elicitation":{"form":{},"url":{}},"roots":{},"sampling":{}}`

// Askable reports whether the client can be asked any question.
func (c Client) Askable() bool {
	declared, _ := ParseObject(c.Capabilities)
	return len(declared.Without(QuestionCapabilities()...)) < len(declared)
}

// Lacks gives the capability that the client would need to be asked a question, or "" if it has it.
func (c Client) Lacks(q Question) string {
	capability := q.Capability()
	switch {
	case !c.Declares(capability):
		return capability
	// A bare elicitation capability means forms, but one that names only URLs does not.
	case capability == "elicitation" && c.Declares("elicitation.url") && !c.Declares("elicitation.form"):
		return "elicitation.form"
	}
	return ""
}

// refusalKey marks an answer that stands for a JSON-RPC error, with which only a legacy client can answer.
const refusalKey = "mcpproxy/error"

// ErrorAsAnswer gives an error in the place of an answer.
func ErrorAsAnswer(e *Error) Raw { return Object{{refusalKey, e.Object().Raw()}}.Raw() }

// ErrorFromAnswer gives the error that an answer stands for, or nil.
func ErrorFromAnswer(answer Raw) *Error {
	fields, _ := ParseObject(answer)
	e, _ := ParseError(fields.Get(refusalKey))
	return e
}

// CanAsk is false for a form that needs a multiple choice, in a revision that has none.
func (r Revision) CanAsk(q Question) bool {
	form := q.Params.Object("requestedSchema")
	return r >= Rev20251125 || !slices.ContainsFunc(UnquoteAll(form.Get("required")), func(name string) bool {
		return form.Object("properties").Object(name).Text("type") == "array"
	})
}

// Question gives a question as a client of this revision can read it.
func (r Revision) Question(q Question) Question {
	q.Params = q.Params.Without("task")
	switch {
	case q.Method == MethodSample && r < Rev20251125:
		q.Params = r.samplingMessages(q.Params)
	case q.Method != MethodElicit:
	case r.Modern():
		q.Params = q.Params.Without("elicitationId")
	case r < Rev20251125:
		q.Params = plainEnums(q.Params.Without("mode"))
	case q.Params.Text("mode") == "url" && q.Params.Get("elicitationId") == nil:
		q.Params = q.Params.WithText("elicitationId", rand.Text())
	}
	return q
}

// samplingMessages gives each content block a message of its own, and leaves out audio where there is none.
func (r Revision) samplingMessages(params Object) Object {
	var messages []Raw
	for _, raw := range params.List("messages") {
		message, _ := ParseObject(raw)
		blocks := message.List("content")
		if blocks == nil {
			blocks = []Raw{message.Get("content")}
		}
		for _, raw := range blocks {
			block, _ := ParseObject(raw)
			if block.Text("type") == "audio" && r < Rev20250326 {
				block = textBlock("[audio that this client can't receive]")
			}
			messages = append(messages, message.Without("_meta").With("content", r.withoutNewerFields(block).Raw()).Raw())
		}
	}
	return params.With("messages", List(messages))
}

// plainEnums rewrites a form for 2025-06-18, which spells titled choices with enumNames and has no multiple choice.
func plainEnums(params Object) Object {
	form := params.Object("requestedSchema")
	var properties Object
	for _, m := range form.Object("properties") {
		field, _ := ParseObject(m.Value)
		if field.Text("type") == "array" {
			continue
		}
		if choices := field.List("oneOf"); choices != nil {
			var values, titles []Raw
			for _, raw := range choices {
				choice, _ := ParseObject(raw)
				values, titles = append(values, Quote(choice.Text("const"))), append(titles, Quote(choice.Text("title")))
			}
			field = field.Without("oneOf").With("enum", List(values)).With("enumNames", List(titles))
		}
		properties = append(properties, Member{m.Name, field.Raw()})
	}
	return params.With("requestedSchema", form.With("properties", properties.Raw()).Raw())
}
