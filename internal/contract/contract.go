// Package contract says what a config promises to clients, without contacting any upstream. It writes that as
// Markdown and as OpenRPC, and compares two versions of it.
package contract

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes"
)

// Contract is all that clients can rely on. Making one compares no schema, so that it is cheap enough for each reload.
type Contract struct {
	// Version is "" if the config gives none.
	Name, Version, Instructions string
	// Extensions has the settings of each.
	Extensions protocol.Object
	// Routes has the declared notifications and the helper tools too, and leaves out what exists only as a mock.
	Routes    []*routes.RouteInfo
	Exposures []Exposure

	// Authenticates means that callers need credentials.
	Authenticates bool

	index     map[key]*routes.RouteInfo
	upstreams config.Map[*config.Upstream]
}

type key struct {
	kind protocol.Kind
	name string
}

// extensionKind is the kind of an Exposure of extensions.
const extensionKind protocol.Kind = "extension"

// Exposure is one pattern of names that an MCP upstream serves. Which names fit it is unknown offline.
type Exposure struct {
	Kind protocol.Kind
	// Pattern and Except are in the names that clients see, with the prefix.
	Pattern string
	Except  []string
	// Allow is the rule that guards them, or "".
	Allow string

	upstream, prefix string
}

// Of gives the contract of a compiled config.
func Of(plan *routes.Plan) *Contract {
	server := &plan.Config.Server
	c := &Contract{
		Name: cmp.Or(server.Name, "mcpproxy"), Version: server.Version, Instructions: server.Instructions,
		Extensions: plan.Extensions, index: make(map[key]*routes.RouteInfo, len(plan.Routes)),
		Authenticates: plan.Config.Auth != nil && !plan.Config.Auth.None, upstreams: plan.Config.Upstreams,
	}
	for _, compiled := range plan.Routes {
		route := compiled.Info()
		if route.Live && c.find(route.Kind, route.Name) == nil {
			c.add(route)
		}
	}
	for _, e := range plan.Config.Upstreams {
		if e.Value.Type == "mcp" && e.Value.Expose != nil {
			c.expose(e.Key, e.Value.Expose)
		}
	}
	c.addHelpers(plan)
	return c
}

func (c *Contract) add(route *routes.RouteInfo) {
	c.Routes, c.index[key{route.Kind, route.Name}] = append(c.Routes, route), route
}

func (c *Contract) expose(upstream string, decl *config.Expose) {
	allow := ""
	if decl.Allow != nil {
		allow = decl.Allow.Text
	}
	for _, group := range []struct {
		kind     protocol.Kind
		prefix   string
		patterns []string
	}{
		{extensionKind, "", decl.Extensions}, {protocol.Method, "", decl.Methods}, {protocol.Tool, decl.Prefix, decl.Tools},
		{protocol.Prompt, decl.Prefix, decl.Prompts}, {protocol.Resource, "", decl.Resources},
	} {
		hidden := slices.Clone(decl.Exclude)
		for _, route := range c.Routes {
			for _, to := range route.MayHide {
				if to.Upstream == upstream && to.Kind == group.kind && c.find(to.Kind, group.prefix+to.Name) == nil {
					hidden = append(hidden, to.Name)
				}
			}
		}
		for _, pattern := range group.patterns {
			exposure := Exposure{Kind: group.kind, Pattern: group.prefix + pattern, Allow: allow, upstream: upstream, prefix: group.prefix}
			for _, name := range hidden {
				if protocol.Match(pattern, name) || strings.Contains(name, "*") {
					exposure.Except = append(exposure.Except, group.prefix+name)
				}
			}
			c.Exposures = append(c.Exposures, exposure)
		}
	}
}

func (c *Contract) find(kind protocol.Kind, name string) *routes.RouteInfo {
	return c.index[key{kind, name}]
}

// withListed gives the route with what its listed key tells clients in place of what it does not declare.
// A schema that can't be read stays nil.
func withListed(route *routes.RouteInfo) *routes.RouteInfo {
	if route.Decl.Listed == nil {
		return route
	}
	copied, decl, entry := *route, *route.Decl, route.Entry
	copied.Decl, decl.Title, decl.Description, decl.MimeType = &decl, entry.Text("title"), entry.Text("description"), cmp.Or(decl.MimeType, entry.Text("mimeType"))
	decl.Annotations = cmp.Or(decl.Annotations, decl.Listed.Get("annotations"))
	input := decl.Listed.Get("inputSchema").JSON()
	if arguments := entry.List("arguments"); route.Kind == protocol.Prompt && arguments != nil {
		input = protocol.ArgumentsSchema(arguments)
	}
	if route.Params == nil && input != nil {
		copied.Params, _ = schema.CompileForeign(input)
	}
	if output := entry.Get("outputSchema"); route.Result == nil && output != nil {
		if own := decl.Listed.Get("outputSchema"); own != nil && route.Task.MayOutlastCall() {
			output = own.JSON() // as for a declared result, without "still running"
		}
		copied.Result, _ = schema.CompileForeign(output)
	}
	return &copied
}
