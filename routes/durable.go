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
		if route.usesTriggerSpace() {
			return true
		}
		live = append(append(live, route.body), route.own.Bodies()...)
		for _, completer := range route.completers {
			live = append(live, completer.body)
		}
	}
	for _, rule := range p.rules {
		live = append(live, rule.Bodies()...)
	}
	// The file also carries notifications to the listeners of other processes.
	broadcasts := func(method string) bool { _, sent := p.broadcasts[method]; return sent }
	return slices.ContainsFunc(live, func(body *compile.Body) bool {
		return body != nil && (body.UsesState || slices.ContainsFunc(body.Sends, broadcasts))
	})
}
