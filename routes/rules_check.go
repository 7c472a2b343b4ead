package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/steps"
)

// rules compiles the config's rules, once all routes are known, and checks what they come to for each.
func (c *compiler) rules() {
	plan := c.plan
	plan.rules = rules.Declare(c.Config)
	subjects, matched, reached := make([]*rules.Subject, len(plan.Routes)), make([]rules.Set, len(plan.Routes)), map[*rules.Rule][]*Route{}
	for i, route := range plan.Routes {
		if len(plan.rules) > 0 || route.own != nil {
			subjects[i] = route.subject(nil)
			matched[i] = plan.rules.Matching(subjects[i])
		}
		for _, rule := range matched[i] {
			reached[rule] = append(reached[rule], route)
		}
	}
	for _, rule := range plan.rules {
		c.Begin(rule.Decl.Pack, "", "")
		c.Subject = "rule" + forRoutes(reached[rule])
		rule.Compile(c.Compiler, &plan.Scopes, steps.AddFaults)
	}
	reported := map[node.Pos]bool{} // a rule's problem is shown for one of its routes
	for i, route := range plan.Routes {
		c.Begin(route.pack, route.Kind, route.Name)
		route.settings, route.described = rules.Merge(matched[i], route.own, subjects[i]), subjects[i]
		if conflict := route.settings.Conflict; conflict != nil && !reported[conflict.Pos] {
			reported[conflict.Pos] = true
			c.Report(*conflict)
		}
		c.checkPinTypes(route, reported)
		if route.Kind == protocol.Trigger {
			c.checkTriggerRules(route)
		}
		// A method that is also a task's tool may wait as long as that, though a call of the method would time out.
		if isMethodOfTask := route.Kind == protocol.Method && route.declaresTask(); route.method == "" && !isMethodOfTask {
			c.checkWaits(route)
		}
		c.checkTTL(route)
		if route.method == "" {
			c.checkSizeControls(route)
			c.checkOwnPins(route, subjects[i])
		} else {
			c.checkMethodIsGuarded(route, matched[i], matched[i-1]) // a method comes just before its tool
		}
	}
	for _, rule := range plan.rules {
		c.Begin(rule.Decl.Pack, "", "")
		c.Subject = "rule" + forRoutes(reached[rule])
		if plan.mayExpose("*", protocol.Tool, protocol.Method) != "" { // whose results are not known yet
			reached[rule] = nil
		}
		c.checkSizeValues(rule.Decl.SizeControls, rule.Decl.Origin, reached[rule])
	}
	if len(plan.rules) > 0 && !c.Config.Broken && !c.Problems.HasErrors() { // or else a route may be missing
		c.checkMatches()
	}
}

// forRoutes says which routes led to a rule.
func forRoutes(routes []*Route) string {
	switch len(routes) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(" for %s %q", routes[0].Kind, routes[0].Name)
	}
	return fmt.Sprintf(" for %s %q and %d more", routes[0].Kind, routes[0].Name, len(routes)-1)
}

// checkWaits reports a body that is certain to outlast its timeout.
func (c *compiler) checkWaits(route *Route) {
	for _, body := range []*compile.Body{route.body, cmp.Or(route.mock, &mockBody{}).Body} {
		if timeout := route.timeout(); body != nil && body.Waits >= timeout {
			c.Hint(route.Decl.At("timeout"), fmt.Sprintf("its sleeps and polls can take %s, but its timeout is %s", body.Waits, timeout), "set a longer timeout, or wait less")
		}
	}
}

func (c *compiler) checkOwnPins(route *Route, subject *rules.Subject) {
	for _, e := range route.Decl.Fixed {
		if !slices.Contains(subject.Params, e.Key) && (subject.Params != nil || !subject.OpenParams) && !route.Decl.Broken {
			c.Unknown(e.Pos, "param", e.Key, subject.Params, "fixed pins one of the route's params; name it under params too")
		}
	}
}

// checkPinTypes reports a fixed value of another type than its param, for which every call would be refused.
func (c *compiler) checkPinTypes(route *Route, reported map[node.Pos]bool) {
	pins := route.settings.Pins
	if pins == nil || route.Params == nil || route.Kind == protocol.Prompt || route.Kind == protocol.Resource || reported[pins.Values.Pos] {
		return
	}
	fields, _ := route.Params.OuterFields()
	for name, value := range pins.Values.Fields() {
		v, constant := value.Const()
		i := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
		is := strings.Replace(protocol.TypeName(v), "integer", "number", 1)
		if constant && v != nil && i >= 0 && fields[i].Type != "" && strings.Replace(fields[i].Type, "integer", "number", 1) != is {
			reported[pins.Values.Pos] = true
			c.Hint(pins.Values.Pos, fmt.Sprintf("%s is fixed to a value of type %s, but the param takes %s", name, is, fields[i].Type), "quote a number that is to be text; or keep the rule from this route with except")
		}
	}
}

// checkMethodIsGuarded warns of a guard on a tool that the method which it is made from lacks.
func (c *compiler) checkMethodIsGuarded(tool *Route, forTool, forMethod rules.Set) {
	for _, rule := range forTool {
		if rule.Guards() && !slices.Contains(forMethod, rule) && rule.Decl.Except == nil {
			c.Warn(rule.Decl.Pos(), fmt.Sprintf("this rule guards it, but not the method %q, which does the same", tool.method),
				"add method to its kind; or, if that is meant, write except: {kind: method}")
		}
	}
}
