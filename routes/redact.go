package routes

import (
	"slices"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
)

// Whatever a table gives a client passes through this file: results, lists, errors, questions and notifications.
// Steps see the real values.

// outbound gives the filter for what leaves for a request's client: the secrets of the process, and the tokens that
// were obtained for this call.
func (t *Table) outbound(req *Request) mask.Filter {
	filter := mask.Filter(nil).With(t.deps.Masker.InResults())
	if req.call != nil {
		filter = req.call.private.appendTokens(filter)
	}
	return filter
}

// redactResult leaves a result that holds no secret as it is.
func redactResult(filter mask.Filter, result Result) Result {
	// A tool's result has a JSON body twice, and any body with more escapes, so the body itself is quicker to search.
	if len(filter) == 0 || result.passedBody != nil && !filter.Finds(result.passedBody) {
		return result
	}
	result.passedBody = nil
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

func redactError(filter mask.Filter, e *protocol.Error) *protocol.Error {
	if e == nil || len(filter) == 0 {
		return e
	}
	return &protocol.Error{Code: e.Code, Message: filter.Text(e.Message), Data: filter.JSON(e.Data)}
}

func redactNotification(filter mask.Filter, method string, params, meta protocol.Object) *protocol.Message {
	params, _ = filter.Object(params)
	meta, _ = filter.Object(meta)
	return &protocol.Message{Method: filter.Text(method), Params: params, Meta: meta}
}

func redactIdentity(filter mask.Filter, identity Identity) Identity {
	extensions, _ := filter.Object(identity.Extensions)
	return Identity{Info: filter.JSON(identity.Info), Instructions: filter.Text(identity.Instructions), Extensions: extensions}
}
