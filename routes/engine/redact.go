package engine

import (
	"context"
	"slices"

	"mcpproxy/internal/budget"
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
	if knownClean(filter, result) {
		return result
	}
	return redactResult(filter, result)
}

// RedactCharged is RedactResult, and charges the account of ctx for the copies of a large result before it makes them.
func RedactCharged(ctx context.Context, filter mask.Filter, result Result) (Result, error) {
	const large = 64 << 10
	if knownClean(filter, result) {
		return result, nil
	}
	if size := result.Fields.Size(); size > large {
		if !slices.ContainsFunc(result.Fields, func(m protocol.Member) bool { return filter.Finds([]byte(m.Name)) || filter.Finds(m.Value) }) {
			fields := result.Fields
			result.Fields = nil // so that they are not searched again
			result = redactResult(filter, result)
			result.Fields = fields
			return result, nil
		}
		// The masked fields and value take the place of the others, so only the making of them needs more.
		if err := budget.Charge(ctx, 2*size); err != nil {
			return Result{Invocation: result.Invocation}, err
		}
		defer budget.From(ctx).Refund(2 * size)
	}
	return redactResult(filter, result), nil
}

// knownClean reports whether a result needs no search for secrets.
func knownClean(filter mask.Filter, result Result) bool {
	// A tool's result has a JSON body twice, and any body with more escapes, so the body itself is quicker to search.
	return len(filter) == 0 || result.PassedBody != nil && !filter.Finds(result.PassedBody) && (result.Notes == nil || !filter.Finds([]byte(result.Notes.Text())))
}

func redactResult(filter mask.Filter, result Result) Result {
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
