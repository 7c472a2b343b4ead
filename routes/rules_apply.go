package routes

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/rules"
)

// subject describes a route to rules. Entry is the route as it is listed, or nil. A mock is what its live body is.
func (rt *Route) subject(entry protocol.Object) *rules.Subject {
	body, decl := cmp.Or(rt.live, rt.body, &compile.Body{}), cmp.Or(rt.Decl, &config.Route{})
	s := &rules.Subject{Kind: rt.Kind, Names: []string{rt.Name}, Extension: decl.Extension, Template: rt.Template, Pack: rt.pack, ReadOnly: true}
	for _, part := range append(rt.own.Bodies(), body) {
		s.Requests = append(s.Requests, part.Requests...)
		s.ReadOnly = s.ReadOnly && !part.Writes && !part.CallsRoutes && !slices.ContainsFunc(part.Requests, func(req *compile.Request) bool { return req.MayWrite })
	}
	if hint := decl.Annotations.Get("readOnlyHint"); hint != nil {
		s.ReadOnly = hint.Text == "true"
	} else if annotations := entry.Object("annotations"); annotations.Get("readOnlyHint") != nil {
		s.ReadOnly = annotations.True("readOnlyHint")
	}
	switch {
	case rt.method != "":
		s.AlsoKind, s.Names = protocol.Method, append(s.Names, rt.method)
	case decl.AsTool != "":
		s.Names = append(s.Names, decl.AsTool)
	case rt.Kind == protocol.Resource && !rt.IsTemplate():
		s.URI = rt.Name
	}
	s.Params, s.OpenParams = rt.paramNames(entry, body)
	return s
}

// ReadOnly reports whether a route changes nothing, as a rule's read_only judges that from the config.
func (rt *Route) ReadOnly() bool { return rt.subject(nil).ReadOnly }

// paramNames gives the params that a route lists, and whether it takes others. They are nil if nothing describes them.
func (rt *Route) paramNames(entry protocol.Object, body *compile.Body) (names []string, open bool) {
	switch properties := entry.Object("inputSchema").Object("properties"); {
	case rt.Kind == protocol.Resource:
		return rt.Template.Variables(), false
	case rt.Params != nil:
		fields, closed := rt.Params.OuterFields()
		names = make([]string, len(fields))
		for i, f := range fields {
			names[i] = f.Name
		}
		return names, !closed
	case properties != nil || entry.Get("arguments") != nil || entry != nil && rt.Decl == nil:
		if rt.Kind == protocol.Prompt {
			arguments, _ := protocol.ParseObject(protocol.ArgumentsSchema(entry.List("arguments"))) // it was written from one
			properties = arguments.Object("properties")
		}
		return properties.Order().Keys, true
	}
	return nil, body.Reads.Params || len(body.Targets) > 0 || body.Forward != nil
}

// withRules gives a route bound under the rules that reach it. Entry is the route as it is listed, or nil.
func (t *Table) withRules(route *Route, entry protocol.Raw) *Route {
	if len(t.rules) == 0 && route.own == nil {
		return route.bind()
	}
	if t.testedPack == nil && route.described != nil && route.Decl != nil && route.Decl.Listed == nil && cmp.Or(route.live, route.body).Forward == nil {
		// Its entry adds nothing to what the config says, so the plan has matched it.
		return route.bindWith(route.settings, route.described, t.liveFaults)
	}
	fields, _ := protocol.ParseObject(entry) // it was written from one
	subject := route.subject(fields)
	if output := fields.Get("outputSchema"); output != nil && route.Result == nil {
		route = new(*route)
		route.upstreamOutput = output
	}
	return t.under(t.rules.Matching(subject), route, subject)
}

// under gives a route bound under some rules. One that they can't all apply to refuses every call.
func (t *Table) under(matched rules.Set, route *Route, subject *rules.Subject) *Route {
	settings := rules.Merge(matched, route.own, subject)
	if conflict := settings.Conflict; conflict != nil {
		t.env.Logger.Warn("a route is not served, since rules fix one of its params to two values", zap.String("route", route.Name), zap.Error(conflict))
		route = route.refusing("its rules fix one param to two values")
	}
	return route.bindWith(settings, subject, t.liveFaults)
}

// refusing gives the route with a body that fails every call.
func (rt Route) refusing(why string) *Route {
	rt.live = cmp.Or(rt.live, rt.body)
	rt.body = compile.BodyOf(func(r *engine.Runner) (any, error) {
		return nil, engine.Failf(protocol.CodeInternal, "%.200s is not served: %s", r.Name, why)
	})
	return &rt
}

// rulesAct reports whether any rule does something here. Faults do nothing without mocks, a recording or LiveFaults.
func (t *Table) rulesAct() bool {
	return slices.ContainsFunc(t.rules, func(r *rules.Rule) bool {
		return !r.OnlyFaults() || t.liveFaults || t.mocks != nil || t.Config.Recording > 0
	})
}

// FaultRules says where each rule with faults is written.
func (t *Table) FaultRules() (labels []string) {
	for _, rule := range t.rules.WithFaults() {
		labels = append(labels, rule.Label)
	}
	return labels
}

// forName gives a route that serves many names, which may be nil, under the rules that reach one of them.
func (t *Table) forName(route *Route, name string) *Route {
	if route == nil || !t.rulesAct() {
		return route
	}
	subject := *route.described
	if route.Kind == protocol.Resource {
		subject.URI = name
	} else if route.Decl == nil {
		// Many servers run a method whether or not it has an id.
		subject.Names, subject.AlsoKind = []string{name}, otherCustomKind(route.Kind)
	}
	matched := t.rules.Matching(&subject)
	if slices.Equal(matched, route.settings.Rules) {
		return route
	}
	key := fmt.Sprint([]*rules.Rule(matched)) // their addresses
	variant, known := route.variants.Load(key)
	if !known {
		variant, _ = route.variants.LoadOrStore(key, t.under(matched, route, route.described))
	}
	return variant.(*Route)
}

// publishedEntry gives a route's entry as its settings leave it: without what is pinned, and with an output schema
// only as far as its results must fit one.
func (rt *Route) publishedEntry(entry protocol.Object) protocol.Object {
	if rt.loosensResult() {
		entry = entry.Without("outputSchema")
	}
	entry = rt.withReshapedOutput(entry)
	if rt.mayOutlastCall() {
		entry = admittingTask(entry)
	}
	return unpinned(entry, rt.settings.Pinned())
}

// loosensResult reports whether steps around the body may respond with a value that no schema checks.
func (rt *Route) loosensResult() bool {
	before, after := rt.settings.Responds()
	return after || before && rt.Result == nil
}
