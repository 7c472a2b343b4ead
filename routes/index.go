package routes

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/uri"
)

// index finds routes by their names, and keeps the protocol's lists of them.
type index struct {
	byName map[routeKey]*Route
	// all has the routes in the order in which they are listed.
	all   []*Route
	lists map[string]*list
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

// add binds a route, and makes it one that is served.
func (x *index) add(listing Listing) {
	route := listing.bind()
	x.byName[routeKey{route.Kind, route.Name}], x.all = route, append(x.all, route)
	if l := x.lists[route.listMethod()]; l != nil && !route.unlisted() {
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
