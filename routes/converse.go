package routes

import (
	"context"

	"mcpproxy/internal/protocol"
)

// maxAskRounds ends a call whose questions never do.
const maxAskRounds = 64

// Asker puts one question to a client that can be asked while its call runs. A refusal is an answer: see protocol.Refusal.
type Asker func(ctx context.Context, key string, q protocol.Question) (protocol.Raw, *protocol.Error)

// Converse is Serve for such a client. It never gives a pending result.
func (t *Table) Converse(ctx context.Context, req *Request, ask Asker) (Result, *protocol.Error) {
	if protocol.NameField(req.Method) != "" {
		req.Params = req.Params.Without(protocol.ParamAnswers, protocol.ParamState)
	}
	req.Conversing = true
	for range maxAskRounds {
		result, problem := t.Serve(ctx, req)
		if problem != nil || result.Pending == nil {
			return result, problem
		}
		var answers protocol.Object
		for _, m := range result.Pending.Questions {
			answer, problem := ask(ctx, m.Name, protocol.ParseQuestion(m.Value))
			if problem != nil {
				if result.Pending.Abandon != nil {
					result.Pending.Abandon()
				}
				return Result{}, problem
			}
			answers = answers.With(m.Name, answer)
		}
		req.Params = req.Params.With(protocol.ParamAnswers, answers.Raw()).WithText(protocol.ParamState, result.Pending.State)
	}
	return Result{}, protocol.Errorf(protocol.CodeBadUpstream, "The call still had questions after %d rounds", maxAskRounds)
}
