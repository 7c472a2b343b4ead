package routes

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/uri"
)

// checkMatches reports the rules that can apply to nothing. Those that depend on what an MCP upstream lists go in
// the plan's Unconfirmed.
func (c *compiler) checkMatches() {
	var possible, certain []*rules.Subject
	for _, e := range c.plan.exposures {
		for _, subject := range e.subjects() {
			possible, certain = append(possible, subject), append(certain, e.beforeListing(subject))
		}
	}
	anyURI, listedURIs := withURIs(c.plan.Routes, false), withURIs(c.plan.Routes, true)
	hasLists := slices.ContainsFunc(c.plan.Routes, func(route *Route) bool { return route.Decl.List != nil })
	for _, rule := range c.plan.rules {
		problems := rule.Unmatched(slices.Concat(anyURI, possible))
		// A file may come later, and to delete one must not stop a reload.
		if problems == nil && hasLists {
			problems = asWarnings(rule.Unmatched(slices.Concat(listedURIs, possible)), " that is listed now")
		}
		c.Problems = append(c.Problems, problems...)
		if problems == nil && possible != nil {
			c.plan.Unconfirmed = append(c.plan.Unconfirmed, asWarnings(rule.Unmatched(slices.Concat(anyURI, certain)), ", unless an MCP upstream supplies one")...)
		}
	}
}

func asWarnings(problems node.Problems, more string) node.Problems {
	for i := range problems {
		problems[i].Warning, problems[i].Message = true, problems[i].Message+more
	}
	return problems
}

// beforeListing gives what is certain of one of the upstream's subjects. Only a list tells the names and params of tools and prompts.
func (e *exposedUpstream) beforeListing(subject *rules.Subject) *rules.Subject {
	certain := *subject
	if subject.Kind == protocol.Tool || subject.Kind == protocol.Prompt {
		certain.Fits, certain.OpenParams = nil, false
	}
	certain.Incidental = len(e.Expose.Tools) > 0
	return &certain
}

// withURIs gives the routes as rules see them, with each template standing for all the URIs that it serves, or with
// onlyListed for those of its list if it has one.
func withURIs(routes []*Route, onlyListed bool) (subjects []*rules.Subject) {
	for _, route := range routes {
		if route.helper != nil { // no rule reaches it
			continue
		}
		subject := *route.described
		switch {
		case onlyListed && route.Decl.List != nil:
			subject.Names = slices.Clone(subject.Names)
			for _, entry := range route.entries {
				subject.Names = append(subject.Names, entry.Text("uri"), uri.Plain(entry.Text("uri")))
			}
		case route.IsTemplate():
			subject.Fits = fitsURIs(uri.Outline(route.Name))
		}
		subjects = append(subjects, &subject)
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

// warnOfUnmatchedRules logs what in the rules applies to nothing, now that the upstreams' lists are known.
func (t *Table) warnOfUnmatchedRules() {
	if len(t.Unconfirmed) == 0 || t.testedPack != nil {
		return
	}
	mockOnly := slices.DeleteFunc(slices.Clone(t.Routes), func(route *Route) bool { return route.body != nil })
	subjects := withURIs(slices.Concat(t.index.all, mockOnly), false)
	for _, e := range t.exposures {
		for _, subject := range e.subjects() {
			if subject.Kind != protocol.Tool && subject.Kind != protocol.Prompt {
				subjects = append(subjects, e.beforeListing(subject))
			}
		}
	}
	for _, rule := range t.rules {
		for _, p := range rule.Unmatched(subjects) {
			if _, said := t.warned.LoadOrStore(p.Pos, true); !said {
				t.env.Logger.Warn("a rule applies to nothing that the upstreams list now", zap.Stringer("at", p.Pos), zap.String("problem", p.Message), zap.String("hint", p.Hint))
			}
		}
	}
}
