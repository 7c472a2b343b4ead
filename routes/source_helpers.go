package routes

import (
	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/rules"
)

// FreeHelperName gives the name under which a helper tool is served: its usual one, prefixed for as long as that is taken.
func FreeHelperName(name string, taken func(string) bool) string {
	for taken(name) {
		name = "mcpproxy_" + name
	}
	return name
}

// addHelper adds a tool of the proxy's own to the plan. Params is JSON Schema.
func (c *compiler) addHelper(name, description, params string, annotations map[string]any, body engine.Handler) {
	decl := &config.Route{Description: description, Annotations: node.Of(annotations, node.Pos{})}
	c.plan.Helpers = append(c.plan.Helpers, &Route{
		Route: compile.Route{Kind: protocol.Tool, Name: name, Decl: decl, Params: c.BuiltIn(params)},
		body:  &compile.Body{CallsRoutes: true}, helper: body, hash: name, settings: &rules.Settings{},
	})
}

// addHelpers serves the helper tools, once all other names are known. No rule reaches them: each acts for another route,
// whose rules apply.
func (b *binding) addHelpers() {
	b.helperNames = map[string]string{}
	for _, helper := range b.Helpers {
		route := *helper
		route.Name = FreeHelperName(helper.Name, func(name string) bool { return b.index.find(protocol.Tool, name) != nil })
		route.Mocked, b.helperNames[helper.Name] = b.mocks.All(), route.Name
		b.index.add(Listing{route.bind(), route.entry(nil).Raw()})
	}
}
