package mcp

import (
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// A Call's State says how the call goes on: with a modern server's own state, or as the parked call of this name.
const (
	statePassed = "s:"
	stateParked = "p:"
)

func errCannotAsk() *upstream.Error {
	return upstream.BadReply(0, "has a question for the client, which is relayed only from the last step of a tool, prompt or resource", nil)
}

// wantsToAsk reports whether a modern server refused a call because it could not put its questions.
func wantsToAsk(refusal *protocol.Error) bool {
	if refusal.Code != protocol.CodeMissingCapability {
		return false
	}
	data, _ := protocol.ParseObject(refusal.Data)
	required := data.Object("requiredCapabilities")
	return len(required.Without(protocol.QuestionCapabilities()...)) < len(required)
}

// pending reads a modern server's input_required result.
func (r *request) pending() (*upstream.Result, error) {
	if !r.call.Asks {
		return nil, errCannotAsk()
	}
	pending := &protocol.Pending{Questions: r.Reply.Result.Object("inputRequests"), State: statePassed + r.Reply.Result.Text(protocol.ParamState)}
	for _, m := range pending.Questions {
		question := protocol.ParseQuestion(m.Value)
		if question.Capability() == "" {
			return nil, upstream.BadReply(0, "asked a kind of question that is not known", nil)
		}
		if lacking := r.call.Client.Lacks(question); lacking != "" {
			return nil, protocol.MissingCapabilities("The upstream", []string{lacking})
		}
	}
	return &upstream.Result{Pending: pending}, nil
}

// paramsWithAnswers gives a call's params as a modern server takes a retry.
func paramsWithAnswers(call *upstream.Call) protocol.Object {
	state, _ := strings.CutPrefix(call.State, statePassed)
	return call.Params.With(protocol.ParamAnswers, call.Answers).WithText(protocol.ParamState, state)
}

// refusalIn gives the error that ends a call whose client refused a question. A modern server could only be told by leaving the answer out,
// and would ask again.
func refusalIn(call *upstream.Call) error {
	answers, _ := protocol.ParseObject(call.Answers)
	for _, m := range answers {
		if refusal := protocol.RefusalOf(m.Value); refusal != nil {
			return protocol.Errorf(protocol.CodeFailed, "The client refused the question %q: %s", m.Name, protocol.Shorten(refusal.Message, 500))
		}
	}
	return nil
}
