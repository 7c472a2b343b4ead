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
	if p.hasTasks || p.SignInUpstreams() != nil {
		return true
	}
	var live []*compile.Body
	// A pattern of mocks does not reach a flow, which any live route may call.
	for _, route := range append(slices.DeleteFunc(slices.Clone(p.Routes), mocks.covers), p.flows...) {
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
