package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

func notify(b *compile.Block, decl *config.NotifyStep) engine.Action {
	params, method := b.Compile(decl.Params), decl.Method
	rules := noticeSchema(b, method, decl.At("method"))
	if !slices.Contains(b.Facts.Sends, method) {
		b.Facts.Sends = append(b.Facts.Sends, method)
	}
	send := sender(b, decl)
	build := func(ctx context.Context, v any) (fields, meta protocol.Object, err error) {
		if v == nil {
			v = map[string]any{}
		}
		if v, meta, err = result.TakeMeta(v); err != nil {
			return nil, nil, err
		}
		if rules != nil {
			var violations []schema.Violation
			check := rules.Checker(ctx)
			if v, violations = check.CheckResult(v); len(violations) > 0 {
				return nil, nil, cmp.Or(check.Err, fmt.Errorf("the params of %s break its schema: %s", method, schema.Summary(violations)))
			}
		}
		fields, err = params.Open(v)
		return fields, meta, err
	}
	if v, ok := params.Constant(); ok {
		fields, meta, err := build(context.Background(), v)
		b.CheckConstant(decl.At("params"), err)
		return func(r *engine.Runner) (any, error) { return nil, send(r, fields, meta) }
	}
	return func(r *engine.Runner) (any, error) {
		v, err := params.Value(r.Scope)
		if err != nil {
			return nil, err
		}
		fields, meta, err := build(r.Ctx, v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", decl.Pos(), err)
		}
		return nil, send(r, fields, meta)
	}
}

// sender gives what sends a step's notification: to the caller, or with to, to listeners.
func sender(b *compile.Block, decl *config.NotifyStep) func(r *engine.Runner, params, meta protocol.Object) error {
	method, to := decl.Method, b.Compile(decl.To)
	if to == nil {
		if b.Route.Kind == protocol.Trigger && !protocol.Reserved(method) {
			b.Hint(decl.At("method"), "a trigger has no client of its own, so nobody would get this notification", "add to: all, or to: with a caller's id")
		}
		return func(r *engine.Runner, params, meta protocol.Object) error { return r.Notify(method, params, meta) }
	}
	if protocol.Reserved(method) {
		b.Hint(decl.KeyAt("to"), "the protocol decides who gets "+method, `remove to; or send a notification of your own, such as "acme/jobDone"`)
	}
	if v, constant := to.Constant(); constant {
		_, _, err := recipients(v)
		b.Check(decl.At("to"), err)
	}
	b.Broadcasts[method], b.Facts.Writes = b.Pack, true
	return func(r *engine.Runner, params, meta protocol.Object) error {
		v, err := to.Value(r.Scope)
		if err != nil {
			return err
		}
		all, ids, err := recipients(v)
		if err != nil {
			return to.At(err)
		}
		return r.Broadcast(method, params, meta, all, ids)
	}
}

// recipients reads the value of to. In a list, "all" is an id like any other.
func recipients(v any) (all bool, ids []string, err error) {
	if v == "all" {
		return true, nil, nil
	}
	items, isList := v.([]any)
	if !isList {
		items = []any{v}
	}
	for _, item := range items {
		id, isText := item.(string)
		if !isText {
			return false, nil, fmt.Errorf("to must be all, a caller's id or a list of ids, and an id is text, not %s", protocol.TypeName(item))
		} else if id == "" {
			return false, nil, errors.New("to has an empty id")
		}
		ids = append(ids, id)
	}
	return false, ids, nil
}

// noticeSchema checks the name in a notify step, and gives the schema of its params, if it has one.
func noticeSchema(b *compile.Block, method string, at node.Pos) *schema.Schema {
	if rules, declared := b.Notifications[method]; declared || method == "" {
		return rules
	}
	switch method {
	case protocol.NoteProgress:
		return b.BuiltIn(`{"type":"object","required":["progress"],"additionalProperties":false,
			"properties":{"progress":{"type":"number"},"total":{"type":"number"},"message":{"type":"string"}}}`)
	case protocol.NoteMessage:
		return b.BuiltIn(`{"type":"object","required":["level","data"],"additionalProperties":false,"properties":{"logger":{"type":"string"},"data":{},
			"level":{"enum":["debug","info","notice","warning","error","critical","alert","emergency"]}}}`)
	case protocol.NoteResourceUpdated:
		return b.BuiltIn(`{"type":"object","required":["uri"],"additionalProperties":false,"properties":{"uri":{"type":"string"}}}`)
	case protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged:
		return b.BuiltIn(`{"type":"object","additionalProperties":false}`)
	}
	if protocol.Reserved(method) || protocol.InProtocolNamespace(method) {
		b.Unknown(at, "notification", method, []string{protocol.NoteProgress, protocol.NoteMessage, protocol.NoteToolsChanged,
			protocol.NotePromptsChanged, protocol.NoteResourcesChanged, protocol.NoteResourceUpdated},
			`the protocol has no such notification for a server to send; use a prefix of your own, such as "acme/", or declare an extension's under notifications`)
		return nil
	}
	b.Check(at, protocol.CheckCustomName(method, ""))
	if hint := node.DidYouMean(method, b.Config.Notifications.Keys()); hint != "" {
		b.Warn(at, fmt.Sprintf("notification %q is not declared, so nothing checks its params", method), hint)
	}
	return nil
}
