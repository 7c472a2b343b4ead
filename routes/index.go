package routes

import (
	"context"
	"encoding/base64"
	"slices"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/uri"
)

// index finds routes by their names, and keeps the protocol's lists of them.
type index struct {
	byName map[routeKey]*Route
	// ownNames has prefixed tools by their upstream's own name, or nil for a name that several have.
	ownNames map[string]*Route
	// all has the routes in the order in which they are listed.
	all   []*Route
	lists map[string]*list
	// searchable has the tools that search_tools finds, which are in no list.
	searchable []*Route
	// templates has the resource templates that the config declares.
	templates uri.Index[*Route]
	// mirrors has, for a tool, the arguments that a modern client repeats in headers.
	mirrors map[string][]protocol.Mirror
}

type routeKey struct {
	kind protocol.Kind
	name string
}

// Listing is a route and its entry in one of the protocol's lists.
type Listing struct {
	*Route
	Entry protocol.Raw
}

func newIndex(size int) *index {
	return &index{byName: make(map[routeKey]*Route, size), mirrors: map[string][]protocol.Mirror{}, lists: map[string]*list{
		protocol.MethodListTools:     {key: "tools", changed: protocol.NoteToolsChanged},
		protocol.MethodListPrompts:   {key: "prompts", changed: protocol.NotePromptsChanged},
		protocol.MethodListResources: {key: "resources", changed: protocol.NoteResourcesChanged},
		protocol.MethodListTemplates: {key: "resourceTemplates", changed: protocol.NoteResourcesChanged},
	}}
}

func (x *index) find(kind protocol.Kind, name string) *Route { return x.byName[routeKey{kind, name}] }

// called is find for a name that a client has sent, which may be a tool's own name.
func (x *index) called(kind protocol.Kind, name string) *Route {
	if route := x.find(kind, name); route != nil || kind != protocol.Tool {
		return route
	}
	return x.ownNames[name]
}

// add makes a bound route one that is served.
func (x *index) add(listing Listing) {
	route := listing.Route
	x.byName[routeKey{route.Kind, route.Name}], x.all = route, append(x.all, route)
	if route.Searchable() {
		x.searchable, route.listed = append(x.searchable, route), listing.Entry
	} else if l := x.lists[route.listMethod()]; l != nil && !route.unlisted() {
		l.routes, route.listed = append(l.routes, route), listing.Entry
		if route.IsTemplate() && route.ExposedBy == "" {
			x.templates.Add(route.Template, route)
		}
	}
	if route.Kind == protocol.Tool {
		entry, _ := protocol.ParseObject(listing.Entry) // it was written from one
		if mirrors, _ := protocol.FindMirrors(entry.Get("inputSchema")); mirrors != nil {
			x.mirrors[route.Name] = mirrors
		}
	}
}

// declaredResource finds a URI's own route, or else the first template that it fits, and the variables that it has there.
func (x *index) declaredResource(address string) (*Route, map[string]any) {
	if route := x.find(protocol.Resource, address); route != nil && !route.IsTemplate() && route.ExposedBy == "" {
		return route, map[string]any{}
	}
	return x.templates.Match(address)
}

// pageSize is large because some clients never ask for a second page.
const pageSize = 1000

// list is what one of the protocol's list methods gives, in a stable order.
type list struct {
	// key is the result's field, and changed the notification that says it has changed.
	key, changed string
	routes       []*Route
	// pages are built at load, by the cursor that asks for each. A list with guarded routes has none.
	pages map[string]Result
	// ttl is how long a client may cache a page.
	ttl time.Duration
}

// cursor names the entry that a page starts with, so that it holds across reloads and on every replica.
func (l *list) cursor(i int) string {
	return base64.RawURLEncoding.EncodeToString([]byte(l.key + ":" + l.routes[i].Name))
}

func (l *list) buildPages() {
	if slices.ContainsFunc(l.routes, func(route *Route) bool {
		return route.allow != nil || route.templatePins != nil || route.listedFor != nil
	}) {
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
		case len(entries) == pageSize:
			next = l.cursor(i)
		case l.routes[i].listedFor != nil:
			entries = append(entries, l.routes[i].listedFor(visible))
		default:
			entries = append(entries, l.routes[i].listed)
		}
	}
	return Result{Fields: protocol.Object{{Name: l.key, Value: protocol.List(entries)}}.WithText("nextCursor", next), Memo: new(protocol.Memo), TTL: l.ttl}
}

// visibleTo gives the test of whether a request's caller may see a route. It evaluates each allow rule once.
func visibleTo(ctx context.Context, env *engine.Env, req *Request) func(*Route) bool {
	allows := policy.Verdicts(ctx, env, req)
	return func(route *Route) bool {
		return allows(route.allow) && route.templatePins.Check(ctx, env, req, route.Name) == nil
	}
}

func (t *Table) page(ctx context.Context, l *list, req *Request) (Result, *protocol.Error) {
	visible := visibleTo(ctx, t.env, req)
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
