package engine

import (
	"slices"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// Whatever leaves for a client passes through one of the functions below. Steps see the real values.

// Outbound gives the filter for what leaves for a client: the secrets of the process, and the tokens that were obtained
// for an invocation, which may be nil.
func (env *Env) Outbound(inv *Invocation) mask.Filter {
	filter := mask.Filter(nil).With(env.Masker.InResults())
	if inv != nil {
		filter = inv.Credentials.appendTokens(filter)
	}
	return filter
}

// RedactResult masks a result, and leaves one that holds no secret as it is.
func RedactResult(filter mask.Filter, result Result) Result {
	// A tool's result has a JSON body twice, and any body with more escapes, so the body itself is quicker to search.
	if len(filter) == 0 || result.PassedBody != nil && !filter.Finds(result.PassedBody) && (result.Notes == nil || !filter.Finds([]byte(result.Notes.Text()))) {
		return result
	}
	result.PassedBody, result.Notes = nil, result.Notes.redacted(filter)
	var changed bool
	if result.Fields, changed = filter.Object(result.Fields); changed {
		result.Memo, result.Value = nil, redactValue(filter, result.Value)
	}
	result.Meta, _ = filter.Object(result.Meta)
	if result.Pending != nil {
		pending := *result.Pending
		// The keys of the questions stay, since the answers come back under them.
		pending.Questions = slices.Clone(pending.Questions)
		for i, question := range pending.Questions {
			pending.Questions[i].Value = filter.JSON(question.Value)
		}
		result.Pending = &pending
	}
	return result
}

// redactValue masks Result.Value, so that a config's tests see what a client would.
func redactValue(filter mask.Filter, v any) any {
	if data, ok := v.([]byte); ok {
		return filter.Bytes(data)
	}
	raw, _ := protocol.Marshal(v) // it has been written once already
	return filter.JSON(raw)
}

// RedactError masks an error, which may be nil.
func RedactError(filter mask.Filter, e *protocol.Error) *protocol.Error {
	if e == nil || len(filter) == 0 {
		return e
	}
	return &protocol.Error{Code: e.Code, Message: filter.Text(e.Message), Data: filter.JSON(e.Data), Refusal: e.Refusal}
}

func redactNotification(filter mask.Filter, method string, params, meta protocol.Object) *protocol.Message {
	params, _ = filter.Object(params)
	meta, _ = filter.Object(meta)
	return &protocol.Message{Method: filter.Text(method), Params: params, Meta: meta}
}
