package steps

import (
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
	build := func(v any) (fields, meta protocol.Object, err error) {
		if v == nil {
			v = map[string]any{}
		}
		if v, meta, err = result.TakeMeta(v); err != nil {
			return nil, nil, err
		}
		if rules != nil {
			var violations []schema.Violation
			if v, violations = rules.CheckResult(v); len(violations) > 0 {
				return nil, nil, fmt.Errorf("the params of %s break its schema: %s", method, schema.Summary(violations))
			}
		}
		fields, err = params.Open(v)
		return fields, meta, err
	}
	if v, ok := params.Constant(); ok {
		fields, meta, err := build(v)
		b.CheckConstant(decl.At("params"), err)
		return func(r *engine.Runner) (any, error) { return nil, r.Notify(method, fields, meta) }
	}
	return func(r *engine.Runner) (any, error) {
		v, err := params.Value(r.Scope)
		if err != nil {
			return nil, err
		}
		fields, meta, err := build(v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", decl.Pos(), err)
		}
		return nil, r.Notify(method, fields, meta)
	}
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
