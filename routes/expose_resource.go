package routes

import (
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
	// schemes are those of the URIs that it does list.
	schemes map[string]bool
	// withheld is what exclude names, and what a route of another name stands in front of.
	withheld []uriMatcher
	// declared has the config's own resources.
	declared map[*Route]uriMatcher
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
	sh := &shelf{service: s, unlisted: forwarder(s, protocol.Resource, s.name+":*", ""), schemes: map[string]bool{}, declared: map[*Route]uriMatcher{}}
	t.shelves = append(t.shelves, sh)
	for _, pattern := range s.decl.Expose.Exclude {
		sh.withheld = append(sh.withheld, globMatcher(pattern))
	}
	for _, route := range t.all {
		if route.Kind == protocol.Resource && route.ExposedBy == "" {
			sh.declared[route] = templateMatcher(route.Name)
		}
	}
	for to := range t.covered {
		if to.upstream == s.name && to.kind == protocol.Resource && sh.declared[t.routes[routeKey{protocol.Resource, to.name}]] == nil {
			sh.withheld = append(sh.withheld, templateMatcher(to.name))
		}
	}
	for _, entry := range catalog.Templates {
		name := entry.Text("uriTemplate")
		route := forwarder(s, protocol.Resource, name, name)
		var err error
		if route.pattern, err = parseURI(name); route.pattern == nil {
			t.deps.Logger.Warn("left out a resource template that has no variables to match", zap.String("upstream", s.name), zap.Error(err))
			continue
		}
		sh.schemes[scheme(name)] = true
		if t.exposes(s, patterns, protocol.Resource, name) {
			t.addExposed(route, entry)
		} else if protocol.MatchAny(s.decl.Expose.Exclude, name) {
			sh.withheld = append(sh.withheld, templateMatcher(name))
		}
	}
	for _, entry := range catalog.Resources {
		uri := entry.Text("uri")
		sh.schemes[scheme(uri)] = true
		if !t.exposes(s, patterns, protocol.Resource, uri) || sh.withholds(uri) {
			continue
		}
		route := forwarder(s, protocol.Resource, uri, uri)
		if declared, _ := t.declaredResource(uri); declared != nil {
			route.guard = declared.guard // which answers for it, too
		} else {
			for _, declared := range sh.respelled(uri) {
				route.guard = route.guard.and(declared.guard)
			}
		}
		t.addExposed(route, entry)
	}
}

// open reports whether every URI is exposed.
func (sh *shelf) open() bool {
	return len(sh.withheld) == 0 && slices.Contains(sh.service.decl.Expose.Resources, "*")
}

// withholds reports whether a URI is withheld, however it is spelt.
func (sh *shelf) withholds(uri string) bool {
	read := readings(uri)
	return slices.ContainsFunc(sh.withheld, func(fits uriMatcher) bool { return slices.ContainsFunc(read, fits) })
}

// respelled gives the declared resources that a server might take a URI for.
func (sh *shelf) respelled(uri string) (routes []*Route) {
	read := readings(uri)
	for route, fits := range sh.declared {
		if slices.ContainsFunc(read, fits) {
			routes = append(routes, route)
		}
	}
	return routes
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
	if route := t.routes[routeKey{protocol.Resource, uri}]; route != nil && route.pattern == nil {
		return route
	}
	// Neither another spelling of a declared resource, nor one too long for its template, may be a way round its route.
	if len(uri) > maxURIBytes || t.shelves[0].respelled(uri) != nil {
		return nil
	}
	var candidates []*shelf
	for _, sh := range t.shelves {
		// Where a server would take ".." can't be known: the host, too, may be a folder to it.
		if sh.withholds(uri) || climbs(uri) && !sh.open() {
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
	return slices.Contains(strings.Split(decoded(uri), "/"), "..")
}
