package contract

import (
	"cmp"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes"
)

// described gives the route with what its listed key tells clients in place of what it does not declare.
// A schema that can't be read stays nil.
func described(route *routes.RouteInfo) *routes.RouteInfo {
	if route.Decl.Listed == nil {
		return route
	}
	twin, decl, entry := *route, *route.Decl, route.Entry
	twin.Decl, decl.Title, decl.Description, decl.MimeType = &decl, entry.Text("title"), entry.Text("description"), cmp.Or(decl.MimeType, entry.Text("mimeType"))
	decl.Annotations = cmp.Or(decl.Annotations, decl.Listed.Get("annotations"))
	input := decl.Listed.Get("inputSchema").JSON()
	if arguments := entry.List("arguments"); route.Kind == protocol.Prompt && arguments != nil {
		input = protocol.ArgumentsSchema(arguments)
	}
	if route.Params == nil && input != nil {
		twin.Params, _ = schema.CompileForeign(input)
	}
	if output := entry.Get("outputSchema"); route.Result == nil && output != nil {
		twin.Result, _ = schema.CompileForeign(output)
	}
	return &twin
}
