package result

import (
	"context"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// ofFlow checks what a flow returns. Its result is only a value.
func (f Format) ofFlow(ctx context.Context, ret *engine.Return) (_ engine.Result, err error) {
	v := ret.Value
	switch reply := ret.Reply; {
	case ret.Whole != nil:
		v, _, err = budget.DecodeFields(ctx, ret.Whole.Fields, protocol.SelectAll)
	case ret.HasValue:
	case f.lacksBody(ret):
		v = f.inPlaceOfBody(ret)
	case reply.Kind != "" && ret.Implied:
		v, err = Format{Kind: reply.Kind}.Value(ctx, engine.Result{Fields: reply.Fields})
	default:
		v, err = reply.BodyValue(ctx)
	}
	if err == nil {
		v, err = f.checkResult(ctx, v)
	}
	return engine.Result{Value: v, HasValue: true, From: ret.From}, ret.From.At(err)
}

// lacksBody reports whether a return that is to pass on a reply has nothing to pass.
func (f Format) lacksBody(ret *engine.Return) bool {
	reply := ret.Reply
	if reply == nil || reply.Kind != "" {
		return reply == nil
	}
	// Many services label an empty acknowledgement as text.
	return reply.Body.Kind == upstream.Empty || ret.Implied && len(reply.Body.Data) == 0 && f.Schema != nil && f.Schema.IsObject()
}

// inPlaceOfBody gives the value of a return that lacks a body. That is nil for respond, as in any other expression.
func (f Format) inPlaceOfBody(ret *engine.Return) any {
	switch reply := ret.Reply; {
	case !ret.Implied:
		return nil
	case f.Kind == protocol.Method && f.Schema == nil && reply != nil && reply.Notes != nil && reply.Notes.Location != "":
		return map[string]any{"location": reply.Notes.Location} // a method has no text block to tell it in
	}
	return map[string]any{}
}

// ofTrigger is ofFlow, with the value as JSON.
func (f Format) ofTrigger(ctx context.Context, ret *engine.Return) (engine.Result, error) {
	result, err := f.ofFlow(ctx, ret)
	if err == nil {
		err = f.chargeEncoding(ctx, result.Value)
	}
	if err != nil {
		return engine.Result{}, err
	}
	raw, err := ret.From.JSON(result.Value)
	return engine.ValueResult(raw), err
}

// Value gives what a result holds, as expressions see it. That is the route's own value if it has one. Otherwise it is
// a tool's structured content, or the text of a result that has nothing else, or else the whole result.
func (f Format) Value(ctx context.Context, result engine.Result) (any, error) {
	if raw, undecoded := result.Value.(protocol.Raw); undecoded {
		return budget.Decode(ctx, raw)
	}
	if result.HasValue {
		return result.Value, nil
	}
	whole := result.Fields
	if structured := whole.Get("structuredContent"); f.Kind == protocol.Tool && structured != nil {
		whole, _ = protocol.ParseObject(structured)
		if f.Schema == nil || f.Schema.IsObject() {
			return budget.Decode(ctx, structured)
		}
	}
	if f.Schema != nil && !f.Schema.IsObject() && whole.Get("result") != nil {
		return budget.Decode(ctx, whole.Get("result"))
	}
	parts := whole.List(map[protocol.Kind]string{protocol.Tool: "content", protocol.Resource: "contents"}[f.Kind])
	if f.Kind == protocol.Tool && result.Notes != nil && len(parts) > 0 {
		parts = parts[:len(parts)-1]
	}
	if len(parts) == 1 {
		if only, _ := protocol.ParseObject(parts[0]); only.Get("text") != nil {
			return budget.Decode(ctx, only.Get("text"))
		}
	}
	fields, _, err := budget.DecodeFields(ctx, whole, protocol.SelectAll)
	return fields, err
}
