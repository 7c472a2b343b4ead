package routes

import (
	"encoding/base64"

	"mcpproxy/internal/protocol"
)

// pageSize is large because some clients never ask for a second page.
const pageSize = 1000

// list is what one of the protocol's list methods gives, in a stable order.
type list struct {
	// key is the result's field, and changed the notification that says it has changed.
	key, changed string
	routes       []*Route
	entries      []protocol.Raw
	// pages are built at load, by the cursor that asks for each.
	pages map[string]Result
}

func (l *list) add(route *Route, entry protocol.Object) {
	l.routes, l.entries = append(l.routes, route), append(l.entries, entry.Raw())
}

// cursor names the entry that a page starts with, so that it holds across reloads and on every replica.
func (l *list) cursor(i int) string {
	return base64.RawURLEncoding.EncodeToString([]byte(l.key + ":" + l.routes[i].Name))
}

func (l *list) seal() {
	l.pages = map[string]Result{"": l.pageAt(0)}
	for i := pageSize; i < len(l.routes); i += pageSize {
		l.pages[l.cursor(i)] = l.pageAt(i)
	}
}

func (l *list) pageAt(start int) Result {
	end := min(start+pageSize, len(l.entries))
	fields := protocol.Object{{Name: l.key, Value: protocol.List(l.entries[start:end])}}
	if end < len(l.entries) {
		fields = fields.WithText("nextCursor", l.cursor(end))
	}
	return Result{Fields: fields, Memo: new(protocol.Memo)}
}

func (l *list) page(req *Request) (Result, *protocol.Error) {
	raw := req.Params.Get("cursor")
	if cursor, ok := protocol.Unquote(raw); ok || raw == nil || raw.Kind() == 'n' {
		if page, ok := l.pages[cursor]; ok {
			return page, nil
		}
		for i := range l.routes {
			if l.cursor(i) == cursor {
				return l.pageAt(i), nil
			}
		}
	}
	return Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: cursor: unknown or out of date; list again without one", req.Method)
}

func newLists() map[string]*list {
	return map[string]*list{
		protocol.MethodListTools:     {key: "tools", changed: protocol.NoteToolsChanged},
		protocol.MethodListPrompts:   {key: "prompts", changed: protocol.NotePromptsChanged},
		protocol.MethodListResources: {key: "resources", changed: protocol.NoteResourcesChanged},
		protocol.MethodListTemplates: {key: "resourceTemplates", changed: protocol.NoteResourcesChanged},
	}
}

// listMethod gives the request that lists a route, or "" if none does.
func (rt *Route) listMethod() string {
	switch {
	case rt.Kind == Tool:
		return protocol.MethodListTools
	case rt.Kind == Prompt:
		return protocol.MethodListPrompts
	case rt.pattern != nil:
		return protocol.MethodListTemplates
	case rt.Kind == Resource:
		return protocol.MethodListResources
	}
	return ""
}
