package routes

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// shelf is the resources of one upstream. Its tools may link to some that it does not list, so a URI goes by pattern too.
type shelf struct {
	service *service
	// unlisted serves those.
	unlisted *Route
	// schemes are those of the URIs that it does list, and withheld the templates that it has and the proxy does not expose.
	schemes  map[string]bool
	withheld []*uriPattern
}

func scheme(uri string) string {
	name, _, _ := strings.Cut(uri, ":")
	return name
}

func (t *Table) exposeResources(s *service, catalog *upstream.Catalog) {
	patterns := s.decl.Expose.Resources
	if len(patterns) == 0 || !catalog.HasResources {
		return
	}
	sh := &shelf{service: s, unlisted: forwarder(s, Resource, s.name+":*", ""), schemes: map[string]bool{}}
	t.shelves = append(t.shelves, sh)
	for _, entry := range catalog.Templates {
		name := entry.Text("uriTemplate")
		route := forwarder(s, Resource, name, name)
		var err error
		if route.pattern, err = parseURI(name); route.pattern == nil {
			t.deps.Logger.Warn("left out a resource template that has no variables to match", zap.String("upstream", s.name), zap.Error(err))
			continue
		}
		if sh.schemes[scheme(name)] = true; t.exposes(s, patterns, Resource, name) {
			t.addExposed(route, entry)
		} else if protocol.MatchAny(s.decl.Expose.Exclude, name) {
			sh.withheld = append(sh.withheld, route.pattern)
		}
	}
	for _, entry := range catalog.Resources {
		uri := entry.Text("uri")
		if sh.schemes[scheme(uri)] = true; !t.exposes(s, patterns, Resource, uri) || sh.withholds(uri) {
			continue
		}
		route := forwarder(s, Resource, uri, uri)
		if declared, _ := t.declaredResource(uri); declared != nil {
			route.guard = declared.guard // which answers for it, too
		}
		t.addExposed(route, entry)
	}
}

// withholds reports whether a URI is excluded, also when it is spelt another way.
func (sh *shelf) withholds(uri string) bool {
	return slices.ContainsFunc([]string{uri, plainURI(uri)}, func(uri string) bool {
		return protocol.MatchAny(sh.service.decl.Expose.Exclude, uri) ||
			slices.ContainsFunc(sh.withheld, func(p *uriPattern) bool { _, ok := p.match(uri); return ok })
	})
}

// plainURI gives a URI as a lenient server would read it: decoded, with its dots resolved and no query or fragment.
func plainURI(uri string) string {
	if i := strings.IndexAny(uri, "?#"); i >= 0 {
		uri = uri[:i]
	}
	if decoded, err := url.PathUnescape(uri); err == nil {
		uri = decoded
	}
	name, rest, ok := strings.Cut(uri, "://")
	if !ok || rest == "" {
		return uri
	}
	return strings.ToLower(name) + "://" + path.Clean(rest)
}

// exposedResource finds the route for a URI that no declared route answers, or gives nil.
func (t *Table) exposedResource(uri string) *Route {
	route := t.shelved(uri)
	if route != nil && !route.Mocked && protocol.MatchAny(t.deps.Mocks, uri) {
		return mockExposed(route, nil)
	}
	return route
}

func (t *Table) shelved(uri string) *Route {
	if route := t.routes[routeKey{Resource, uri}]; route != nil && route.pattern == nil {
		return route
	}
	// Another spelling of a declared resource must be no way round its route.
	if declared, _ := t.declaredResource(plainURI(uri)); declared != nil {
		return nil
	}
	var candidates []*shelf
	for _, sh := range t.shelves {
		if sh.withholds(uri) {
			continue
		}
		for _, route := range t.lists[protocol.MethodListTemplates].routes {
			if route.ExposedBy != sh.service.name {
				continue
			}
			if _, ok := route.pattern.match(uri); ok && !climbs(uri) {
				return route
			}
		}
		if patterns := sh.service.decl.Expose.Resources; protocol.MatchAny(patterns, uri) && protocol.MatchAny(patterns, plainURI(uri)) {
			candidates = append(candidates, sh)
		}
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(sh *shelf) bool { return !sh.schemes[scheme(uri)] })
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0].unlisted
}

// climbs reports whether a URI has a ".." segment, which could take it out of the template that it fits.
func climbs(uri string) bool {
	decoded, _ := url.PathUnescape(uri)
	return slices.Contains(strings.Split(decoded, "/"), "..")
}
