package routes

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// answer ends a route. It travels as an error so that it leaves loops and cancels concurrent steps as a failure does.
type answer struct {
	// value came from the template from. Without one, the answer is the body of reply, which may be nil.
	value any
	from  *template
	reply *reply
	// given means that there is a value, though no template.
	given bool
	// raw means that value is the protocol's result in full.
	raw bool
	// whole is a recorded result, which has its form already.
	whole *Result
	// implied means that the steps ran out, so that an MCP upstream's result is passed on as it is.
	implied bool
}

func (*answer) Error() string { return "the route has answered" }

// dress checks an answer and gives it the form that the protocol has for this kind of route.
func (rt *Route) dress(a *answer, name string) (_ Result, err error) {
	switch {
	case rt.Kind == protocol.Notification:
		return Result{}, nil
	case a.whole != nil:
		return rt.checkPassed(*a.whole)
	case a.raw:
		return rt.dressRaw(a)
	case a.implied && a.reply != nil && a.reply.result != nil && (a.reply.kind == rt.Kind || rt.Kind == protocol.Method):
		return rt.checkPassed(Result{Fields: a.reply.result.Fields, Meta: a.reply.result.Meta})
	case a.from == nil && !a.given:
		if a.value, err = a.reply.undecoded(); err != nil {
			return Result{}, err
		}
	}
	result, err := rt.dressValue(a, name)
	result.Value, result.HasValue = a.value, true
	if a.from == nil && !a.given && a.reply != nil && rt.Kind == protocol.Tool {
		result.passedBody = a.reply.body.Data
	}
	return result, err
}

func (rt *Route) dressValue(a *answer, name string) (_ Result, err error) {
	if rt.Kind == protocol.Method {
		return rt.dressMethod(a)
	}
	if a.value, err = rt.checkResult(a.value); err != nil {
		return Result{}, a.from.at(err)
	}
	switch rt.Kind {
	case protocol.Prompt:
		return rt.dressPrompt(a, name)
	case protocol.Resource:
		return rt.dressResource(a, name)
	}
	return rt.dressTool(a, name)
}

// checkResult gives the value less what a field list does not name. Raw JSON stays raw where nothing is dropped.
func (rt *Route) checkResult(v any) (any, error) {
	if raw, ok := v.(fitting); ok {
		return protocol.Raw(raw), nil
	}
	if rt.Result == nil {
		return v, nil
	}
	raw, undecoded := v.(protocol.Raw)
	if undecoded {
		var err error
		if v, err = protocol.Decode(raw); err != nil {
			return nil, err
		}
	}
	v, violations := rt.Result.CheckResult(v)
	if len(violations) > 0 {
		return nil, fmt.Errorf("the result breaks its schema: %s", schema.Summary(violations))
	}
	if undecoded && !rt.Result.Drops() {
		return raw, nil
	}
	return v, nil
}

// wraps reports whether a value goes under "result" to make the object that the protocol needs.
func (rt *Route) wraps(v any) bool {
	if rt.Result != nil {
		return !rt.Result.IsObject()
	}
	if raw, ok := v.(protocol.Raw); ok {
		return raw.Kind() != '{'
	}
	_, isMap := v.(map[string]any)
	return !isMap
}

func (rt *Route) dressMethod(a *answer) (result Result, err error) {
	v := a.value
	if v, result.Meta, err = takeMeta(v); err == nil {
		v, err = rt.checkResult(v)
		a.value = v
	}
	if err != nil {
		return Result{}, a.from.at(err)
	}
	raw, undecoded := v.(protocol.Raw)
	switch {
	case rt.wraps(v):
		raw, err = a.from.json(v)
		result.Fields = protocol.Object{{Name: "result", Value: raw}}
	case undecoded:
		result.Fields, err = protocol.ParseObject(raw)
	default:
		result.Fields, err = a.from.open(v)
	}
	if err != nil {
		return Result{}, err
	}
	if meta := result.Fields.Get("_meta"); meta != nil {
		if meta.Kind() != '{' {
			return Result{}, protocolField("_meta")
		}
		result.Fields, result.Meta = protocol.SplitMeta(result.Fields)
	}
	if result.Fields.Get("resultType") != nil {
		return Result{}, protocolField("resultType")
	}
	return result, nil
}

func protocolField(name string) error {
	return failf(protocol.CodeInternal, "The result has a top-level %q, which belongs to the protocol; nest the value under a key of its own in respond", name)
}

// takeMeta splits _meta off a map, since no schema is shown it.
func takeMeta(v any) (any, protocol.Object, error) {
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

func (rt *Route) dressRaw(a *answer) (result Result, err error) {
	v, meta, err := takeMeta(a.value)
	if err == nil {
		result.Fields, err = a.from.open(v)
	}
	if err != nil {
		return Result{}, err
	}
	if kind := result.Fields.Get("resultType"); kind != nil && string(kind) != `"complete"` {
		return Result{}, a.from.at(errors.New("resultType is the proxy's to set"))
	}
	result.Fields, result.Meta = result.Fields.Without("resultType", "_meta"), meta
	if rt.Kind == protocol.Tool && result.Fields.Get("content") == nil {
		if structured := result.Fields.Get("structuredContent"); structured != nil {
			result.Fields = result.Fields.With("content", textContent(structured))
		}
	}
	if err := protocol.CheckResult(rt.Kind.Request(), result.Fields); err != nil {
		return Result{}, a.from.at(err)
	}
	result, err = rt.checkPassed(result)
	return result, a.from.at(err)
}

// checkPassed holds a whole protocol result to the route's result schema.
func (rt *Route) checkPassed(result Result) (Result, error) {
	if rt.Result == nil || rt.Kind == protocol.Resource || rt.Kind == protocol.Tool && result.Fields.True("isError") {
		return result, nil
	}
	value := result.Fields.Raw()
	if rt.Kind == protocol.Tool {
		if value = result.Fields.Get("structuredContent"); value == nil {
			return Result{}, errors.New("the result has no structuredContent for its schema to check")
		}
	}
	if wrapper, err := protocol.ParseObject(value); !rt.Result.IsObject() && err == nil && wrapper.Get("result") != nil {
		value = wrapper.Get("result")
	}
	dressed, err := rt.dressValue(&answer{value: value}, rt.Name)
	if err != nil {
		return Result{}, err
	}
	if structured := dressed.Fields.Get("structuredContent"); rt.Kind == protocol.Tool {
		content := result.Fields.Get("content")
		if rt.Result.Drops() && !protocol.Equal(structured, result.Fields.Get("structuredContent")) {
			// The text most likely repeats the value, with the fields that were dropped.
			blocks := slices.DeleteFunc(result.Fields.List("content"), func(raw protocol.Raw) bool {
				block, _ := protocol.ParseObject(raw)
				return block.Text("type") == "text"
			})
			content = protocol.List(append(dressed.Fields.List("content"), blocks...))
		}
		dressed.Fields = result.Fields.With("content", content).With("structuredContent", structured)
	}
	dressed.Meta = result.Meta
	return dressed, nil
}
