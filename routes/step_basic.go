package routes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// let binds its names in order, so that each value can read those before it. Its outcome is the last value.
func (b *block) let(decl config.Map[*node.Node]) action {
	values := make([]*template, len(decl))
	for i, e := range decl {
		values[i] = b.template(e.Value)
		b.assign(e.Key, e.Pos)
	}
	return func(r *run) (v any, err error) {
		for i, value := range values {
			if v, err = value.eval(r); err != nil {
				return nil, err
			}
			r.scope.Set(decl[i].Key, v)
		}
		return v, nil
	}
}

func (b *block) sleep(node *node.Node) action {
	length := b.template(node)
	if v, ok := length.constant(); ok {
		d, err := duration(v)
		b.check(node.Pos, err)
		b.waits += d
	}
	return func(r *run) (any, error) {
		v, err := length.eval(r)
		if err != nil {
			return nil, err
		}
		d, err := duration(v)
		if err != nil {
			return nil, length.at(err)
		}
		return nil, r.table.deps.Clock.Sleep(r.ctx, d)
	}
}

func duration(v any) (time.Duration, error) {
	text, _ := v.(string)
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%v is not a duration: write a number and one of ms, s, m and h, such as 200ms", v)
	}
	return d, nil
}

func (b *block) respond(node *node.Node) action {
	if node.Blank() {
		b.hint(node.Pos, "respond has no value", "indent the answer under it; for an empty one write {} or null")
	}
	if b.route.Kind == protocol.Prompt && len(node.Items) > 0 && node.Items[0].Get("role") != nil {
		b.hint(node.Pos, "respond gives one user message, so this list would be sent as its text", "write respond_raw: {messages: [...]}")
	}
	// The reply's bytes can be passed along when nothing else is wanted of them.
	before := *b.reads
	value := b.template(node)
	if path, ok := value.Path(); ok && slices.Equal(path, []string{"response", "body"}) {
		*b.reads = before
		b.keepReply()
		return func(r *run) (any, error) { return nil, &answer{reply: r.last} }
	}
	if b.route.sample != nil && strings.ReplaceAll(node.Text, " ", "") == "${{example()}}" {
		return answerWithExample
	}
	return answerWith(value, false)
}

func (b *block) respondRaw(node *node.Node) action { return answerWith(b.template(node), true) }

func answerWith(value *template, raw bool) action {
	return func(r *run) (any, error) {
		v, err := value.eval(r)
		if err != nil {
			return nil, err
		}
		return nil, &answer{value: v, from: value, raw: raw}
	}
}

// constantResults dresses an answer at load, if it is the same for every call.
func (b *block) constantResults(only *config.Step) map[protocol.Kind]Result {
	node := only.Respond
	if node == nil {
		node = only.RespondRaw
	}
	if node == nil || len(b.reads.paths) > 0 {
		return nil
	}
	value := b.template(node)
	v, ok := value.constant()
	if !ok {
		return nil
	}
	kinds := []protocol.Kind{b.route.Kind}
	if b.route.Decl.AsTool != "" {
		kinds = append(kinds, protocol.Tool)
	}
	results := map[protocol.Kind]Result{}
	for _, kind := range kinds {
		result, err := b.route.as(kind, b.route.Name).dress(&answer{value: v, from: value, raw: only.Respond == nil}, b.route.Name)
		if err != nil {
			b.errorf(node.Pos, "%s", bareMessage(err, node.Pos))
			return nil
		}
		result.Memo, result.TTL = new(protocol.Memo), b.route.cache
		results[kind] = result
	}
	return results
}

func (b *block) fail(decl *config.FailStep) action {
	code, message, data := b.template(decl.Code), b.template(decl.Message), b.template(decl.Data)
	if v, ok := code.constant(); ok {
		_, err := failCode(v)
		b.check(decl.At("code"), err)
	}
	return func(r *run) (any, error) {
		var public protocol.Error
		v, err := code.eval(r)
		if err != nil {
			return nil, err
		}
		if public.Code, err = failCode(v); err != nil {
			return nil, code.at(err)
		}
		if public.Message, err = message.Text(r.scope); err != nil {
			return nil, message.at(err)
		}
		if v, err = data.eval(r); err == nil && v != nil {
			public.Data, err = data.json(v)
		}
		if err != nil {
			return nil, err
		}
		return nil, &failure{public: &public, toolError: true, deliberate: true}
	}
}

func failCode(v any) (int, error) {
	code, ok := v.(int)
	switch {
	case v == nil:
		return protocol.CodeFailed, nil
	case !ok:
		return 0, fmt.Errorf("code must be an integer, not %s", protocol.TypeName(v))
	case code <= -32000 && code >= -32099:
		return 0, fmt.Errorf("code %d belongs to the protocol, as do all from -32000 to -32099; use one such as 404", code)
	}
	return code, nil
}
