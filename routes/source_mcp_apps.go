package routes

import (
	"slices"

	"mcpproxy/internal/protocol"
)

// addOwnNames lets the view of an MCP App, which knows of no prefix, call its server's tools by their own names.
// It runs once all other names are known, since those come first.
func (b *binding) addOwnNames() {
	names := map[string]*Route{}
	for _, e := range b.exposures {
		catalog := b.catalogs[e.Name]
		if e.Expose.Prefix == "" || catalog == nil || !slices.ContainsFunc(catalog.Tools, hasView) {
			continue
		}
		for _, tool := range catalog.Tools {
			name := tool.Text("name")
			route := b.index.find(protocol.Tool, e.Expose.Prefix+name)
			if route == nil || route.ExposedBy != e.Name {
				continue
			}
			if other, taken := names[name]; taken && other != route {
				route = nil // nothing says which server's view is calling
			}
			names[name] = route
		}
	}
	b.index.ownNames = names
}

// hasView reports whether a tool belongs to an MCP App, by the extension's present key or its older one.
func hasView(tool protocol.Object) bool {
	meta := tool.Object("_meta")
	return meta.Get("ui") != nil || meta.Get("ui/resourceUri") != nil
}
