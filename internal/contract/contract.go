// Package contract says what a config promises to clients, without contacting any upstream. It writes that as
// Markdown and as OpenRPC, and compares two versions of it.
package contract

import (
	"cmp"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// Contract is all that clients can rely on. Making one compares no schema, so that it is cheap enough for each reload.
type Contract struct {
	// Version is "" if the config gives none.
	Name, Version, Instructions string
	// Extensions has the settings of each.
	Extensions protocol.Object
	// Routes has the declared notifications too, and leaves out what exists only as a mock.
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
	fronted := map[string][]key{}
	for _, compiled := range plan.Routes {
		route := compiled.Info()
		if !route.Live || c.find(route.Kind, route.Name) != nil {
			continue
		}
		c.Routes, c.index[key{route.Kind, route.Name}] = append(c.Routes, route), route
		for _, to := range route.MayHide {
			fronted[to.Upstream] = append(fronted[to.Upstream], key{to.Kind, to.Name})
		}
	}
	for _, e := range plan.Config.Upstreams {
		if e.Value.Type == "mcp" && e.Value.Expose != nil {
			c.expose(e.Key, e.Value.Expose, fronted[e.Key])
		}
	}
	return c
}

// expose adds an upstream's patterns. Fronted is what declared routes hide of it.
func (c *Contract) expose(upstream string, decl *config.Expose, fronted []key) {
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
		for _, k := range fronted {
			if k.kind == group.kind && c.find(k.kind, group.prefix+k.name) == nil {
				hidden = append(hidden, k.name)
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
