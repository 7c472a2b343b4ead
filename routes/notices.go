package routes

import (
	"context"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/rules"
)

// findAudiences gives the guard of each notification that a step sends to listeners. One that is not declared is still
// under the rules that would reach it if it were.
func (t *Table) findAudiences() map[string]*policy.Guard {
	audiences := map[string]*policy.Guard{}
	for name, pack := range t.broadcasts {
		if route := t.index.find(protocol.Notification, name); route != nil {
			audiences[name] = route.allow
			continue
		}
		subject := &rules.Subject{Kind: protocol.Notification, Names: []string{name}, Pack: pack, ReadOnly: true}
		audiences[name] = rules.Merge(t.rules.Matching(subject), nil, subject).Guard
	}
	return audiences
}

// Broadcasts reports whether a step of the config sends a notification to listeners.
func (t *Table) Broadcasts(method string) bool {
	_, sent := t.audiences[method]
	return sent
}

// MayHear reports whether a notification is sent to listeners, and the one that made req is allowed it.
func (t *Table) MayHear(ctx context.Context, req *Request, method string) bool {
	guard, sent := t.audiences[method]
	return sent && guard.Allows(ctx, t.env, req)
}

// UpstreamNotice gives what an upstream sent outside any call as clients get it, with secrets masked. It gives nil if the
// upstream does not expose it, or it breaks its declared schema.
func (t *Table) UpstreamNotice(from string, m *protocol.Message) *Notice {
	e := t.exposure(from)
	// Only a call knows the tokens that the proxy obtained for its caller, and so could mask them.
	if e == nil || e.Decl.Auth != nil && e.Reads.VariesByCaller() {
		return nil
	}
	if m.Method != protocol.NoteMessage && !e.exposesMethod(protocol.Notification, m.Method, t.hidden) {
		return nil
	}
	params := m.Params
	if declared := t.notifications[m.Method]; declared != nil {
		fields, err := params.Map()
		checked, violations := declared.CheckResult(fields)
		if err != nil || len(violations) > 0 {
			return nil
		}
		if kept, _ := checked.(map[string]any); declared.Drops() {
			params, _ = protocol.ObjectOf(kept, params.Order()) // it came from JSON
		}
	}
	filter := t.env.Outbound(nil)
	return &Notice{From: from, Method: filter.Text(m.Method), Params: filter.JSON(params.Raw()), Meta: filter.JSON(m.Meta.Raw())}
}

// MayHearUpstream reports whether the client that made req is allowed a notice from UpstreamNotice.
func (t *Table) MayHearUpstream(ctx context.Context, req *Request, notice *Notice) bool {
	e := t.exposure(notice.From)
	if e == nil || !e.guard.Allows(ctx, t.env, req) {
		return false
	}
	routes := append(t.exposedMethods(protocol.Notification, notice.Method), t.index.find(protocol.Notification, notice.Method))
	return !slices.ContainsFunc(routes, func(route *Route) bool {
		return route != nil && (route.ExposedBy == "" || route.ExposedBy == notice.From) && !route.allow.Allows(ctx, t.env, req)
	})
}
