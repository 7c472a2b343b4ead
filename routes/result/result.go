// Package result gives what a route returns the form of a protocol result: a method's, a tool's, a prompt's or a resource's.
package result

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// Format is what the result of one route looks like.
type Format struct {
	Kind protocol.Kind
	Name string
	// Schema is nil when any value passes.
	Schema *schema.Schema
	// MimeType and Description are the route's own, or empty.
	MimeType, Description string
	// MimeTypes has that of each URI that a resource template lists with one, and Meta is a resource's own, or nil.
	MimeTypes map[string]string
	Meta      protocol.Raw
}

// Prechecked is JSON that was made from the route's result schema. Checking it again would lose the order of its keys.
type Prechecked protocol.Raw

// Of checks what a route returns, and gives it the form that the protocol has for this kind of route. Name is what was asked for.
func (f Format) Of(ctx context.Context, ret *engine.Return, name string) (engine.Result, error) {
	notes := ret.Notes
	if ret.Reply != nil {
		notes = ret.Reply.Notes
	}
	result, err := f.ofReturn(ctx, ret, name)
	if err != nil || notes == nil {
		return result, err
	}
	return f.WithNotes(result, notes), nil
}

func (f Format) ofReturn(ctx context.Context, ret *engine.Return, name string) (_ engine.Result, err error) {
	var passedBody []byte
	switch reply := ret.Reply; {
	case f.Kind == protocol.Notification:
		return engine.Result{}, nil
	case f.Kind == protocol.Flow:
		return f.ofFlow(ctx, ret)
	case f.Kind == protocol.Trigger:
		return f.ofTrigger(ctx, ret)
	case ret.Whole != nil:
		return f.CheckWhole(ctx, *ret.Whole)
	case ret.Raw:
		return f.ofRaw(ctx, ret)
	case ret.HasValue:
	case f.lacksBody(ret):
		ret.Value = f.inPlaceOfBody(ret)
	case reply.Kind != "" && ret.Implied && (reply.Kind == f.Kind || f.Kind == protocol.Method):
		return f.CheckWhole(ctx, engine.Result{Fields: reply.Fields, Meta: reply.Meta})
	case reply.Kind != "":
		if err := budget.Charge(ctx, reply.Size()); err != nil {
			return engine.Result{}, err
		}
		ret.Value = reply.Fields.Raw()
	case reply.Body.Kind == upstream.Text && f.Kind == protocol.Tool && f.Schema == nil:
		if err := budget.Charge(ctx, quotedSize(len(reply.Body.Data))); err != nil {
			return engine.Result{}, err
		}
		return ofTextBody(reply.Body.Data), nil
	case reply.Body.Kind == upstream.JSON:
		ret.Value, passedBody = protocol.Raw(reply.Body.Data), reply.Body.Data
	default:
		passedBody = reply.Body.Data
		if ret.Value, err = reply.BodyValue(ctx); err != nil {
			return engine.Result{}, err
		}
	}
	result, err := f.ofValue(ctx, ret, name)
	result.Value, result.HasValue, result.From = ret.Value, true, ret.From
	if f.Kind == protocol.Tool {
		result.PassedBody = passedBody
	}
	return result, err
}

func (f Format) ofValue(ctx context.Context, ret *engine.Return, name string) (_ engine.Result, err error) {
	if f.Kind == protocol.Method {
		return f.ofMethod(ctx, ret)
	}
	if ret.Value, err = f.checkResult(ctx, ret.Value); err != nil {
		return engine.Result{}, ret.From.At(err)
	}
	if err := f.chargeEncoding(ctx, ret.Value); err != nil {
		return engine.Result{}, err
	}
	switch f.Kind {
	case protocol.Prompt:
		return f.ofPrompt(ret, name)
	case protocol.Resource:
		return f.ofResource(ret, name)
	}
	return f.ofTool(ret, name)
}

// checkResult gives the value less what a field list does not name. Raw JSON stays raw where nothing is dropped.
func (f Format) checkResult(ctx context.Context, v any) (_ any, err error) {
	if raw, ok := v.(Prechecked); ok {
		return protocol.Raw(raw), nil
	}
	if f.Schema == nil {
		return v, nil
	}
	raw, undecoded := v.(protocol.Raw)
	charged := 0
	if undecoded {
		if v, charged, err = budget.DecodeOnly(ctx, raw, protocol.SelectAll); err != nil {
			return nil, err
		}
	}
	check := f.Schema.Checker(ctx)
	v, violations := check.CheckResult(v)
	if check.Err != nil {
		return nil, check.Err
	}
	if len(violations) > 0 {
		return nil, fmt.Errorf("%w: %s", engine.ErrBadResult, schema.Summary(violations))
	}
	if undecoded && !f.Schema.Drops() {
		budget.From(ctx).Refund(charged)
		return raw, nil
	}
	return v, nil
}

// wraps reports whether a value goes under "result" to make the object that the protocol needs.
func (f Format) wraps(v any) bool {
	if f.Schema != nil {
		return !f.Schema.IsObject()
	}
	if raw, ok := v.(protocol.Raw); ok {
		return raw.Kind() != '{'
	}
	_, isMap := v.(map[string]any)
	return !isMap
}

func (f Format) ofMethod(ctx context.Context, ret *engine.Return) (result engine.Result, err error) {
	v := ret.Value
	if v, result.Meta, err = TakeMeta(v); err == nil {
		v, err = f.checkResult(ctx, v)
		ret.Value = v
	}
	if err != nil {
		return engine.Result{}, ret.From.At(err)
	}
	if err := f.chargeEncoding(ctx, v); err != nil {
		return engine.Result{}, err
	}
	raw, undecoded := v.(protocol.Raw)
	switch {
	case f.wraps(v):
		raw, err = ret.From.JSON(v)
		result.Fields = protocol.Object{{Name: "result", Value: raw}}
	case undecoded:
		result.Fields, err = protocol.ParseObject(raw)
	default:
		result.Fields, err = ret.From.Open(v)
	}
	if err != nil {
		return engine.Result{}, err
	}
	if meta := result.Fields.Get("_meta"); meta != nil {
		if meta.Kind() != '{' {
			return engine.Result{}, protocolField("_meta")
		}
		result.Fields, result.Meta = protocol.SplitMeta(result.Fields)
	}
	if result.Fields.Get("resultType") != nil {
		return engine.Result{}, protocolField("resultType")
	}
	return result, nil
}

func protocolField(name string) error {
	return engine.Failf(protocol.CodeInternal, "The result has a top-level %q, which belongs to the protocol; nest the value under a key of its own in respond", name)
}

// TakeMeta splits _meta off a map, since no schema is shown it.
func TakeMeta(v any) (any, protocol.Object, error) {
	fields, _ := v.(map[string]any)
	meta, ok := fields["_meta"].(map[string]any)
	if !ok {
		return v, nil, nil
	}
	fields = maps.Clone(fields)
	delete(fields, "_meta")
	object, err := protocol.ObjectOf(meta, nil)
	return fields, protocol.EndToEnd(object), err
}

func (f Format) ofRaw(ctx context.Context, ret *engine.Return) (result engine.Result, err error) {
	v, meta, err := TakeMeta(ret.Value)
	if err == nil {
		err = f.chargeEncoding(ctx, v)
	}
	if err == nil {
		result.Fields, err = ret.From.Open(v)
	}
	if err != nil {
		return engine.Result{}, err
	}
	if kind := result.Fields.Get("resultType"); kind != nil && string(kind) != `"complete"` {
		return engine.Result{}, ret.From.At(errors.New("resultType is the proxy's to set"))
	}
	result.Fields, result.Meta = result.Fields.Without("resultType", "_meta"), meta
	if f.Kind == protocol.Tool && result.Fields.Get("content") == nil {
		if structured := result.Fields.Get("structuredContent"); structured != nil {
			result.Fields = result.Fields.With("content", textContent(structured))
		}
	}
	if err := protocol.CheckResult(f.Kind.Request(), result.Fields); err != nil {
		return engine.Result{}, ret.From.At(err)
	}
	result, err = f.CheckWhole(ctx, result)
	return result, ret.From.At(err)
}

// CheckWhole holds a whole protocol result to the route's result schema.
func (f Format) CheckWhole(ctx context.Context, result engine.Result) (engine.Result, error) {
	if f.Kind == protocol.Resource {
		result.Fields = f.withMeta(result.Fields)
		return result, nil
	}
	if f.Schema == nil || f.Kind == protocol.Tool && result.Fields.True("isError") {
		return result, nil
	}
	value := result.Fields.Get("structuredContent")
	if f.Kind != protocol.Tool {
		if err := budget.Charge(ctx, result.Fields.Size()); err != nil {
			return engine.Result{}, err
		}
		value = result.Fields.Raw()
	} else if value == nil {
		return engine.Result{}, errors.New("the result has no structuredContent for its schema to check")
	}
	if wrapper, err := protocol.ParseObject(value); !f.Schema.IsObject() && err == nil && wrapper.Get("result") != nil {
		value = wrapper.Get("result")
	}
	checked, err := f.ofValue(ctx, &engine.Return{Value: value}, f.Name)
	if err != nil {
		return engine.Result{}, err
	}
	if structured := checked.Fields.Get("structuredContent"); f.Kind == protocol.Tool {
		content := result.Fields.Get("content")
		if f.Schema.Drops() && !protocol.Equal(structured, result.Fields.Get("structuredContent")) {
			// The text most likely repeats the value, with the fields that were dropped.
			blocks := slices.DeleteFunc(result.Fields.List("content"), func(raw protocol.Raw) bool {
				block, _ := protocol.ParseObject(raw)
				return block.Text("type") == "text"
			})
			content = protocol.List(append(checked.Fields.List("content"), blocks...))
		}
		checked.Fields = result.Fields.With("content", content).With("structuredContent", structured)
	}
	checked.Meta = result.Meta
	return checked, nil
}
