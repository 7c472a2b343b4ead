package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/uri"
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
		rule.Compile(c.Compiler, &plan.Scopes)
	}
	conflicts := map[node.Pos]bool{}
	for i, route := range plan.Routes {
		c.Begin(route.pack, route.Kind, route.Name)
		route.settings, route.described = rules.Merge(matched[i], route.own, subjects[i]), subjects[i]
		if conflict := route.settings.Conflict; conflict != nil && !conflicts[conflict.Pos] {
			conflicts[conflict.Pos] = true
			c.Report(*conflict)
		}
		if route.method == "" {
			c.checkWaits(route)
			c.checkOwnPins(route, subjects[i])
		} else {
			c.checkMethodIsGuarded(route, matched[i], matched[i-1]) // a method comes just before its tool
		}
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

// checkMethodIsGuarded warns of a guard on a tool that the method which it is made from lacks.
func (c *compiler) checkMethodIsGuarded(tool *Route, forTool, forMethod rules.Set) {
	for _, rule := range forTool {
		if rule.Guards() && !slices.Contains(forMethod, rule) && rule.Decl.Except == nil {
			c.Warn(rule.Decl.Pos(), fmt.Sprintf("this rule guards it, but not the method %q, which does the same", tool.method),
				"add method to its kind; or, if that is meant, write except: {kind: method}")
		}
	}
}

// checkMatches reports the rules that can apply to nothing. Those that depend on what an MCP upstream lists go in
// the plan's Unconfirmed.
func (c *compiler) checkMatches() {
	known := withAnyURI(c.plan.Routes)
	possible := slices.Clone(known)
	for _, e := range c.plan.exposures {
		for _, subject := range e.subjects() {
			possible = append(possible, subject)
			if subject.Kind == protocol.Tool || subject.Kind == protocol.Prompt { // only a list tells their names and params
				subject = new(*subject)
				subject.Fits, subject.OpenParams = nil, false
			}
			known = append(known, subject)
		}
	}
	for _, rule := range c.plan.rules {
		problems := rule.Unmatched(possible)
		c.Problems = append(c.Problems, problems...)
		if problems != nil || len(possible) == len(c.plan.Routes) {
			continue
		}
		for _, p := range rule.Unmatched(known) {
			p.Warning, p.Message, p.Hint = true, p.Message+", unless an MCP upstream supplies one", "mcpproxy list asks the upstreams, and shows the rules of each route"
			c.plan.Unconfirmed = append(c.plan.Unconfirmed, p)
		}
	}
}

// withAnyURI gives the routes as rules see them, with each template standing for all the URIs that it serves.
func withAnyURI(routes []*Route) (subjects []*rules.Subject) {
	for _, route := range routes {
		subject := route.described
		if route.IsTemplate() {
			subject = new(*subject)
			subject.Fits = fitsURIs(uri.Outline(route.Name))
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

// fitsURIs gives the rules.Subject.Fits of the URIs that fit some patterns.
func fitsURIs(patterns ...string) func(string) bool {
	return func(other string) bool {
		return strings.ContainsAny(other, ":/.") && slices.ContainsFunc(patterns, func(pattern string) bool { return protocol.Overlap(pattern, other) })
	}
}

// subjects stands for all that an MCP upstream might expose.
func (e *exposedUpstream) subjects() (all []*rules.Subject) {
	for _, kind := range protocol.Kinds() {
		patterns, prefix := e.patterns(kind)
		if len(patterns) == 0 {
			continue
		}
		subject := e.forwarder(kind, "", "").subject(nil)
		subject.Names, subject.Fits = nil, fitsURIs(patterns...)
		if kind != protocol.Resource {
			subject.Fits = func(other string) bool {
				return (kind.CanAsk() || strings.Contains(other, "/")) &&
					slices.ContainsFunc(patterns, func(pattern string) bool {
						return protocol.Overlap(pattern, other) || protocol.Overlap(prefix+pattern, other)
					})
			}
		}
		subject.OpenParams = subject.OpenParams && kind != protocol.Notification
		all = append(all, subject)
		if kind == protocol.Tool {
			readOnly := *subject
			readOnly.ReadOnly = true
			all = append(all, &readOnly)
		}
	}
	return all
}

// Unmatched gives what in the rules applies to nothing, now that the upstreams' lists are known.
func (t *Table) Unmatched() (problems node.Problems) {
	if len(t.Unconfirmed) == 0 {
		return nil
	}
	subjects := withAnyURI(t.index.all)
	for _, e := range t.exposures {
		for _, subject := range e.subjects() {
			if subject.Kind != protocol.Tool && subject.Kind != protocol.Prompt {
				subject.OpenParams = false
				subjects = append(subjects, subject)
			}
		}
	}
	for _, rule := range t.rules {
		for _, p := range rule.Unmatched(subjects) {
			p.Warning = true
			if slices.ContainsFunc(t.Unconfirmed, func(open node.Problem) bool { return open.Pos == p.Pos }) {
				problems = append(problems, p)
			}
		}
	}
	return problems
}

func (t *Table) warnOfUnmatchedRules() {
	for _, p := range t.Unmatched() {
		if _, said := t.warned.LoadOrStore(p.Pos, true); !said {
			t.env.Logger.Warn("a rule applies to nothing that the upstreams list now", zap.Stringer("at", p.Pos), zap.String("problem", p.Message), zap.String("hint", p.Hint))
		}
	}
}
