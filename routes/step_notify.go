package routes

import (
	"fmt"
	"strconv"
	"sync"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

func (b *block) notify(decl *config.NotifyStep) action {
	params, method := b.template(decl.Params), decl.Method
	rules := b.noticeSchema(method, decl.At("method"))
	build := func(v any) (fields, meta protocol.Object, err error) {
		if v == nil {
			v = map[string]any{}
		}
		v, meta, err = takeMeta(v)
		if err == nil && rules != nil {
			var violations []schema.Violation
			if v, violations = rules.CheckResult(v); len(violations) > 0 {
				return nil, nil, fmt.Errorf("the params of %s break its schema: %s", method, schema.Summary(violations))
			}
		}
		if err != nil {
			return nil, nil, err
		}
		fields, err = params.open(v)
		return fields, meta, err
	}
	if v, ok := params.constant(); ok {
		fields, meta, err := build(v)
		if err != nil {
			b.errorf(decl.At("params"), "%s", bareMessage(err, decl.At("params")))
		}
		return func(r *run) (any, error) { return nil, r.notify(method, fields, meta) }
	}
	return func(r *run) (any, error) {
		v, err := params.eval(r)
		if err != nil {
			return nil, err
		}
		fields, meta, err := build(v)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", decl.Pos(), err)
		}
		return nil, r.notify(method, fields, meta)
	}
}

// noticeSchema checks the name in a notify step, and gives the schema of its params, if it has one.
func (b *block) noticeSchema(method string, at node.Pos) *schema.Schema {
	if rules, declared := b.plan.notices[method]; declared || method == "" {
		return rules
	}
	if source, ok := protocolNotice(method); ok {
		return b.builtIn(source)
	}
	if protocol.Reserved(method) {
		b.unknown(at, "notification", method, []string{protocol.NoteProgress, protocol.NoteMessage, protocol.NoteToolsChanged,
			protocol.NotePromptsChanged, protocol.NoteResourcesChanged, protocol.NoteResourceUpdated},
			`the protocol has no such notification for a server to send; use a prefix of your own, such as "acme/"`)
		return nil
	}
	b.check(at, protocol.CheckCustomName(method, ""))
	if hint := node.DidYouMean(method, b.cfg.Notifications.Keys()); hint != "" {
		b.report(node.Problem{Pos: at, Warning: true, Message: fmt.Sprintf("notification %q is not declared, so nothing checks its params", method), Hint: hint})
	}
	return nil
}

// protocolNotice gives the schema of one of the protocol's own notifications that a route may send.
func protocolNotice(method string) (string, bool) {
	switch method {
	case protocol.NoteProgress:
		return `{"type":"object","required":["progress"],"additionalProperties":false,
			"properties":{"progress":{"type":"number"},"total":{"type":"number"},"message":{"type":"string"}}}`, true
	case protocol.NoteMessage:
		return `{"type":"object","required":["level","data"],"additionalProperties":false,"properties":{"logger":{"type":"string"},"data":{},
			"level":{"enum":["debug","info","notice","warning","error","critical","alert","emergency"]}}}`, true
	case protocol.NoteResourceUpdated:
		return `{"type":"object","required":["uri"],"additionalProperties":false,"properties":{"uri":{"type":"string"}}}`, true
	case protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged:
		return `{"type":"object","additionalProperties":false}`, true
	}
	return "", false
}

// progress is how far a call has said that it is.
type progress struct {
	mu       sync.Mutex
	reported bool
	value    float64
}

// advance reports whether a value may be sent, since the protocol has each one greater than the last.
func (p *progress) advance(raw protocol.Raw) bool {
	value, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || p.reported && value <= p.value {
		return false
	}
	p.reported, p.value = true, value
	return true
}

// notify sends a notification to whom it is for, and does the protocol's bookkeeping.
func (r *run) notify(method string, params, meta protocol.Object) error {
	switch method {
	case protocol.NoteProgress:
		token := r.req.Meta.Get(protocol.MetaProgressToken)
		if token == nil {
			return nil
		}
		// The lock is held through the send, so that concurrent steps' reports leave in the order they were judged.
		r.progress.mu.Lock()
		defer r.progress.mu.Unlock()
		if !r.progress.advance(params.Get("progress")) {
			return nil
		}
		params = params.With(protocol.MetaProgressToken, token)
	case protocol.NoteMessage:
		if !r.req.LogLevel.Allows(protocol.LogLevel(params.Text("level"))) {
			return nil
		}
	case protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged, protocol.NoteResourceUpdated:
		r.table.deps.Announce(r.ctx, Change{Method: method, URI: params.Text("uri")})
		return nil
	}
	if r.req.Peer == nil {
		return nil
	}
	if err := r.req.Peer.Send(redactNotification(r.table.outbound(r.req), method, params, meta)); err != nil {
		return errCallerLeft
	}
	return nil
}

// Notified relays an upstream's notification. One that breaks its declared schema is dropped.
func (r *run) Notified(method string, params, meta protocol.Object) error {
	if rules := r.table.notices[method]; rules != nil {
		fields, err := params.Map()
		checked, violations := rules.CheckResult(fields)
		if err != nil || len(violations) > 0 {
			r.table.deps.Logger.Warn("dropped an upstream's notification that breaks its schema", r.logName(),
				zap.String("notification", method), zap.String("problem", schema.Summary(violations)))
			if count := r.table.deps.OnInvalidNotice; count != nil {
				count()
			}
			return nil
		}
		if kept, _ := checked.(map[string]any); rules.Drops() {
			if params, err = protocol.ObjectOf(kept, params.Order()); err != nil {
				return err
			}
		}
	}
	return r.notify(method, params, meta)
}
