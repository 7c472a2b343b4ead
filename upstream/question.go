package upstream

import (
	"strings"

	"mcpproxy/internal/protocol"
)

func errCannotAsk() *Error {
	return BadReply(0, "has a question for the client, which is relayed only from the last step of a tool, prompt or resource", nil)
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
func (r *request) pending() (*Result, error) {
	if !r.call.Asks {
		return nil, errCannotAsk()
	}
	pending := &protocol.Pending{Questions: r.reply.Result.Object("inputRequests"), State: statePassed + r.reply.Result.Text(protocol.ParamState)}
	for _, m := range pending.Questions {
		question := protocol.ParseQuestion(m.Value)
		if question.Capability() == "" {
			return nil, BadReply(0, "asked a kind of question that is not known", nil)
		}
		if lacking := r.call.Client.Lacks(question); lacking != "" {
			return nil, protocol.MissingCapabilities("The upstream", []string{lacking})
		}
	}
	return &Result{Pending: pending}, nil
}

// withAnswers gives a call's params as a modern server takes a retry.
func (call *Call) withAnswers() protocol.Object {
	state, _ := strings.CutPrefix(call.State, statePassed)
	return call.Params.With(protocol.ParamAnswers, call.Answers).WithText(protocol.ParamState, state)
}

// refusal ends a call whose client refused a question. A modern server could only be told by leaving the answer out,
// and would ask again.
func (call *Call) refusal() error {
	answers, _ := protocol.ParseObject(call.Answers)
	for _, m := range answers {
		if refusal := protocol.RefusalOf(m.Value); refusal != nil {
			return protocol.Errorf(protocol.CodeFailed, "The client refused the question %q: %.500s", m.Name, refusal.Message)
		}
	}
	return nil
}
