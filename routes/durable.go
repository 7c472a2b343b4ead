package routes

import (
	"slices"

	"mcpproxy/routes/compile"
)

// NeedsDurableStore reports whether the plan, served with these mocks, keeps anything that must outlive the process.
// Only then is the store's file opened, so each use of a durable space (see engine.OpenSpaces) needs a line here.
func (p *Plan) NeedsDurableStore(mocks Mocks) bool {
	if mocks.All() {
		return false
	}
	var live []*compile.Body
	for _, route := range slices.Concat(p.Routes, p.flows) {
		if mocks.covers(route) && !slices.Contains(p.flows, route) {
			continue
		}
		live = append(append(live, route.body), route.own.Bodies()...)
		for _, completer := range route.completers {
			live = append(live, completer.body)
		}
	}
	for _, rule := range p.rules {
		live = append(live, rule.Bodies()...)
	}
	return slices.ContainsFunc(live, func(body *compile.Body) bool { return body != nil && body.UsesState })
}
