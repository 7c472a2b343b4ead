package routes

import (
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/parts"
	"mcpproxy/routes/rules"
)

// HelpersBeside gives copies of the plan's Helpers as they are served beside other tools. Each has its usual name, prefixed
// for as long as that is taken, and its description calls the others by theirs.
func (p *Plan) HelpersBeside(taken func(name string) bool) (helpers []*Route) {
	var renames []string
	for _, usual := range p.Helpers {
		helper, decl := *usual, *usual.Decl
		for taken(helper.Name) {
			helper.Name = "mcpproxy_" + helper.Name
		}
		helper.Decl = &decl
		helpers, renames = append(helpers, &helper), append(renames, usual.Name, helper.Name)
	}
	rename := strings.NewReplacer(renames...)
	for _, helper := range helpers {
		helper.Decl.Description = rename.Replace(helper.Decl.Description)
	}
	return helpers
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
	for i, helper := range b.HelpersBeside(func(name string) bool { return b.index.find(protocol.Tool, name) != nil }) {
		helper.Mocked, b.helperNames[b.Helpers[i].Name] = b.mocks.All(), helper.Name
		b.index.add(Listing{helper.bind(), helper.entry(nil).Raw()})
	}
}

// addReadMore adds that tool, if a route or a rule has max_result.
func (c *compiler) addReadMore() {
	if !slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.Decl.MaxResult > 0 }) &&
		!slices.ContainsFunc(c.plan.rules, func(rule *rules.Rule) bool { return rule.Decl.MaxResult > 0 }) {
		return
	}
	const params = `{"type":"object","properties":{"cursor":{"type":"string","maxLength":200,"description":"As the last part gave it."}},"required":["cursor"]}`
	c.addHelper(parts.ReadTool, "Get the next part of a result that was too large to come at once.", params, map[string]any{"readOnlyHint": true}, parts.Read)
}
