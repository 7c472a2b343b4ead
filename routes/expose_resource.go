package routes

import (
	"net/url"
	"path"
	"regexp"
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
	// excluded has the patterns of exclude, as written and as plainURI reads them, in lower case.
	excluded []string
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
	for _, pattern := range s.decl.Expose.Exclude {
		if sh.excluded = append(sh.excluded, strings.ToLower(pattern)); !strings.ContainsAny(pattern, "?#") {
			sh.excluded = append(sh.excluded, strings.ToLower(plainURI(pattern)))
		}
	}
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

// open reports whether every URI is exposed.
func (sh *shelf) open() bool {
	return len(sh.excluded) == 0 && slices.Contains(sh.service.decl.Expose.Resources, "*")
}

// withholds reports whether a URI is excluded, also when it is spelt another way. Many file systems ignore letter case.
func (sh *shelf) withholds(uri string) bool {
	return slices.ContainsFunc([]string{uri, plainURI(uri)}, func(uri string) bool {
		lower := strings.ToLower(uri)
		return slices.ContainsFunc(sh.excluded, func(pattern string) bool { return protocol.Match(pattern, lower) }) ||
			slices.ContainsFunc(sh.withheld, func(p *uriPattern) bool { _, ok := p.match(uri); return ok })
	})
}

var (
	escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	// unseen is what URL parsers skip.
	unseen = regexp.MustCompile(`^[\x00- ]+|[\t\r\n]|[\x00- ]+$`)
	// localFile is each way to start the URI of a local file.
	localFile = regexp.MustCompile(`^(?i:file:(?://localhost/|/+))`)
)

// decoded leaves alone a "%" that starts no escape, and takes a backslash for a slash.
func decoded(uri string) string {
	uri = escape.ReplaceAllStringFunc(unseen.ReplaceAllString(uri, ""), func(code string) string {
		char, _ := url.PathUnescape(code) // the pattern has checked it
		return char
	})
	return strings.ReplaceAll(uri, `\`, "/")
}

// plainURI gives a URI as a lenient server would read it: decoded, with its dots resolved and no query or fragment.
func plainURI(uri string) string {
	if i := strings.IndexAny(uri, "?#"); i >= 0 {
		uri = uri[:i]
	}
	uri = localFile.ReplaceAllString(decoded(uri), "file:///")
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
