package routes

import (
	"context"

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
