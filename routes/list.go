package routes

import (
	"context"
	"encoding/base64"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/policy"
)

// pageSize is large because some clients never ask for a second page.
const pageSize = 1000

// list is what one of the protocol's list methods gives, in a stable order.
type list struct {
	// key is the result's field, and changed the notification that says it has changed.
	key, changed string
	routes       []*Route
	// pages are built at load, by the cursor that asks for each. A list with guarded routes has none.
	pages map[string]Result
}

// cursor names the entry that a page starts with, so that it holds across reloads and on every replica.
func (l *list) cursor(i int) string {
	return base64.RawURLEncoding.EncodeToString([]byte(l.key + ":" + l.routes[i].Name))
}

func (l *list) buildPages() {
	if slices.ContainsFunc(l.routes, func(route *Route) bool { return route.guard != nil }) {
		return
	}
	everything := func(*Route) bool { return true }
	l.pages = map[string]Result{"": l.pageAt(0, everything)}
	for i := pageSize; i < len(l.routes); i += pageSize {
		l.pages[l.cursor(i)] = l.pageAt(i, everything)
	}
}

func (l *list) pageAt(start int, visible func(*Route) bool) Result {
	var (
		entries []protocol.Raw
		next    string
	)
	for i := start; i < len(l.routes) && next == ""; i++ {
		switch {
		case !visible(l.routes[i]):
		case len(entries) < pageSize:
			entries = append(entries, l.routes[i].listed)
		default:
			next = l.cursor(i)
		}
	}
	return Result{Fields: protocol.Object{{Name: l.key, Value: protocol.List(entries)}}.WithText("nextCursor", next), Memo: new(protocol.Memo)}
}

func (t *Table) page(ctx context.Context, l *list, req *Request) (Result, *protocol.Error) {
	verdicts := map[*policy.Guard]bool{}
	visible := func(route *Route) bool {
		allowed, known := verdicts[route.guard]
		if !known {
			allowed = route.guard.Allows(ctx, t.env, req)
			verdicts[route.guard] = allowed
		}
		return allowed
	}
	raw := req.Params.Get("cursor")
	if cursor, ok := protocol.Unquote(raw); ok || raw == nil || raw.Kind() == 'n' {
		if page, ok := l.pages[cursor]; ok {
			return page, nil
		}
		if cursor == "" {
			return l.pageAt(0, visible), nil
		}
		for i := range l.routes {
			if l.cursor(i) == cursor && visible(l.routes[i]) {
				return l.pageAt(i, visible), nil
			}
		}
	}
	return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: cursor: unknown or out of date; list again without one", req.Method)
}

// listMethod gives the request that lists a route, or "" if none does.
func (rt *Route) listMethod() string {
	switch {
	case rt.Kind == protocol.Tool:
		return protocol.MethodListTools
	case rt.Kind == protocol.Prompt:
		return protocol.MethodListPrompts
	case rt.Template != nil:
		return protocol.MethodListTemplates
	case rt.Kind == protocol.Resource:
		return protocol.MethodListResources
	}
	return ""
}
