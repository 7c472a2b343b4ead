package rules

import (
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/uri"
)

// Subject is what rules can tell of a route.
type Subject struct {
	Kind protocol.Kind
	// AlsoKind is another kind whose rules reach it, or "": a tool is also the method that it was made from.
	AlsoKind protocol.Kind
	// Names are those that it goes by, and URI the one that a resource is read by, or "".
	Names []string
	URI   string
	// Template is set for a resource with variables.
	Template *uri.Template
	// Fits, unless nil, reports whether a name that fits a pattern may turn out to be one of its own.
	Fits      func(pattern string) bool
	Extension string
	ReadOnly  bool
	Requests  []*compile.Request
	Pack      *config.Pack
	// Params names those that it lists, and OpenParams means that it takes others too.
	Params     []string
	OpenParams bool
	// Incidental means that it stands for methods that an upstream may or may not have beside its tools. Its open params
	// then excuse only a rule that asks for it by name or kind.
	Incidental bool
}

// Matching gives the rules that reach a route.
func (all Set) Matching(s *Subject) (matched Set) {
	for _, r := range all {
		if r.Reaches(s) {
			matched = append(matched, r)
		}
	}
	return matched
}

// Reaches reports whether the rule is for a route. Where there is doubt, it is.
func (r *Rule) Reaches(s *Subject) bool {
	decl := r.Decl
	return decl.Pack.Holds(s.Pack) && (decl.Match == nil || s.mayBe(decl.Match)) && (decl.Except == nil || !s.surelyIs(decl.Except))
}

// mayBe is for match: one request is enough, and any spelling of a URI.
func (s *Subject) mayBe(m *config.Match) bool {
	anyRequest := func(holds func(*compile.Request) bool) bool { return slices.ContainsFunc(s.Requests, holds) }
	mayBeCalled := func(pattern string) bool {
		return s.Fits != nil && s.Fits(pattern) || s.URI != "" && slices.ContainsFunc(uri.Readings(s.URI), uri.GlobMatcher(pattern))
	}
	return s.holds(m, anyRequest) &&
		(m.Kind == nil || slices.Contains(m.Kind, string(s.Kind)) || slices.Contains(m.Kind, string(s.AlsoKind))) &&
		(m.Name == nil || s.named(m, anyRequest) || slices.ContainsFunc(m.Name, mayBeCalled))
}

// surelyIs is for except: it takes every request, and a URI that has only one reading.
func (s *Subject) surelyIs(m *config.Match) bool {
	everyRequest := func(holds func(*compile.Request) bool) bool {
		return len(s.Requests) > 0 && !slices.ContainsFunc(s.Requests, func(req *compile.Request) bool { return !holds(req) })
	}
	return s.holds(m, everyRequest) &&
		(m.Kind == nil || slices.Contains(m.Kind, string(s.Kind))) &&
		(m.Name == nil || s.named(m, everyRequest) ||
			s.URI != "" && !uri.Climbs(s.URI) && protocol.MatchAny(m.Name, s.URI) && protocol.MatchAny(m.Name, uri.Plain(s.URI)))
}

// quantifier says whether something holds of enough of a route's requests.
type quantifier func(holds func(*compile.Request) bool) bool

// holds checks the keys that mean the same in match and except, but for how many requests count.
func (s *Subject) holds(m *config.Match, enough quantifier) bool {
	sent := func(req *compile.Request) bool {
		return (m.Upstream == nil || protocol.MatchAny(m.Upstream, req.Upstream)) && (m.HTTP == nil || slices.Contains(m.HTTP, req.Method))
	}
	return (m.Upstream == nil && m.HTTP == nil || enough(sent)) &&
		(m.Tag == nil || enough(func(req *compile.Request) bool { return matchSome(m.Tag, req.Tags, "") })) &&
		(m.Extension == nil || s.Extension != "" && protocol.MatchAny(m.Extension, s.Extension)) &&
		(!m.Has("read_only") || m.ReadOnly == s.ReadOnly)
}

// named reports whether the route, or what it calls, has one of the names. A pack knows its own without its prefix.
func (s *Subject) named(m *config.Match, enough quantifier) bool {
	prefix := m.Pack.Prefixed("")
	return matchSome(m.Name, s.Names, prefix) || enough(func(req *compile.Request) bool { return matchSome(m.Name, req.Names, prefix) })
}

func matchSome(patterns, names []string, prefix string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return protocol.MatchAny(patterns, name) || prefix != "" && protocol.MatchAny(patterns, strings.TrimPrefix(name, prefix))
	})
}
