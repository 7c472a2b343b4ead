package routes

import (
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/rules"
	"mcpproxy/routes/uri"
	"mcpproxy/upstream"
)

// exposedResources finds routes for the URIs that MCP upstreams expose. Their tools may link to some that they do not
// list, so a URI goes by pattern too.
type exposedResources struct {
	upstreams []*resourcePatterns
	// declared has the config's own resources.
	declared map[*Route]uri.Matcher
	// templates are those that are exposed, in the order listed.
	templates []exposedTemplate
}

type exposedTemplate struct {
	name string
	fits uri.Matcher
}

// resourcePatterns is what one upstream exposes of its resources.
type resourcePatterns struct {
	*exposedUpstream
	// unlisted serves the URIs that it does not list, and schemes are those of the ones that it does.
	unlisted *Route
	schemes  map[string]bool
	// withheld is what exclude names, and what a route of another name stands in front of.
	withheld []uri.Matcher
}

func scheme(address string) string {
	name, _, _ := strings.Cut(address, ":")
	return name
}

// catalogResources is the part of catalog for resources and their templates.
func (b *binding) catalogResources(e *exposedUpstream, catalog *upstream.Catalog) (listings []Listing) {
	if len(e.Expose.Resources) == 0 || !catalog.HasResources {
		return nil
	}
	p := b.addResourcePatterns(e)
	for _, entry := range catalog.Templates {
		name := entry.Text("uriTemplate")
		route := e.forwarder(protocol.Resource, name, name)
		var err error
		if route.Template, err = uri.Parse(name); route.Template == nil {
			b.env.Logger.Warn("left out a resource template that has no variables to match", zap.String("upstream", e.Name), zap.Error(err))
			continue
		}
		p.schemes[scheme(name)] = true
		if e.exposes(protocol.Resource, name, b.hidden) {
			listings = append(listings, b.listing(route, entry))
			b.resources.templates = append(b.resources.templates, exposedTemplate{name, uri.TemplateMatcher(name)})
		} else if protocol.MatchAny(e.Expose.Exclude, name) {
			p.withheld = append(p.withheld, uri.TemplateMatcher(name))
		}
	}
	for _, entry := range catalog.Resources {
		address := entry.Text("uri")
		p.schemes[scheme(address)] = true
		if !e.exposes(protocol.Resource, address, b.hidden) || p.withholds(address) || b.entries[address] {
			continue
		}
		route := e.forwarder(protocol.Resource, address, address)
		if declared, _ := b.index.declaredResource(address); declared != nil {
			route.guard = b.forName(declared, address).allow // which serves it, too
		} else {
			for _, declared := range b.resources.respelled(address) {
				route.guard = route.guard.And(declared.allow)
			}
		}
		listings = append(listings, b.listing(route, entry))
	}
	return listings
}

func (b *binding) addResourcePatterns(e *exposedUpstream) *resourcePatterns {
	all := &b.resources
	if all.declared == nil {
		all.declared = map[*Route]uri.Matcher{}
		for _, route := range b.index.all {
			if route.Kind == protocol.Resource && route.ExposedBy == "" {
				all.declared[route] = uri.TemplateMatcher(route.Name)
			}
		}
	}
	p := &resourcePatterns{exposedUpstream: e, unlisted: b.withRules(e.forwarder(protocol.Resource, e.Name+":*", ""), nil), schemes: map[string]bool{}}
	for _, pattern := range e.Expose.Exclude {
		p.withheld = append(p.withheld, uri.GlobMatcher(pattern))
	}
	for to := range b.hidden {
		if to.Upstream == e.Name && to.Kind == protocol.Resource && all.declared[b.index.find(protocol.Resource, to.Name)] == nil {
			p.withheld = append(p.withheld, uri.TemplateMatcher(to.Name))
		}
	}
	all.upstreams = append(all.upstreams, p)
	return p
}

// withholds reports whether a URI is withheld, however it is spelt.
func (p *resourcePatterns) withholds(address string) bool {
	readings := uri.Readings(address)
	return slices.ContainsFunc(p.withheld, func(fits uri.Matcher) bool { return slices.ContainsFunc(readings, fits) })
}

// respelled gives the declared resources that a server might take a URI for.
func (r *exposedResources) respelled(address string) (routes []*Route) {
	readings := uri.Readings(address)
	for route, fits := range r.declared {
		if slices.ContainsFunc(readings, fits) {
			routes = append(routes, route)
		}
	}
	return routes
}

// find gives the route for a URI that no declared route serves, or nil.
func (r *exposedResources) find(listed *index, address string, upstreams []*resourcePatterns) *Route {
	if route := listed.find(protocol.Resource, address); route != nil && !route.IsTemplate() {
		return route
	}
	// Neither another spelling of a declared resource, nor one too long for its template, may be a way round its route.
	if len(upstreams) == 0 || len(address) > uri.MaxBytes || r.respelled(address) != nil {
		return nil
	}
	var candidates []*resourcePatterns
	climbs := uri.Climbs(address)
	for _, p := range upstreams {
		// Where a server would take ".." can't be known: the host, too, may be a folder to it.
		patterns := p.Expose.Resources
		if everything := len(p.withheld) == 0 && slices.Contains(patterns, "*"); p.withholds(address) || climbs && !everything {
			continue
		}
		for _, route := range listed.lists[protocol.MethodListTemplates].routes {
			if route.ExposedBy != p.Name || climbs {
				continue
			}
			if _, ok := route.Template.Match(address); ok {
				return route
			}
		}
		if protocol.MatchAny(patterns, address) && protocol.MatchAny(patterns, uri.Plain(address)) {
			candidates = append(candidates, p)
		}
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(p *resourcePatterns) bool { return !p.schemes[scheme(address)] })
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0].unlisted
}

// throughTemplate keeps a URI that an upstream lists, or exposes by pattern, from getting round the rules of a template
// that it fits. It gives the template in place of the route, which may be nil, or nil if only another spelling fits.
func (t *Table) throughTemplate(route *Route, address string) *Route {
	if route == nil || route.IsTemplate() || len(t.rules) == 0 {
		return route
	}
	readings, applied := uri.Readings(address), t.forName(route, address).settings.Rules
	missed := func(rule *rules.Rule) bool { return !slices.Contains(applied, rule) }
	for _, exposed := range t.resources.templates {
		template := t.index.find(protocol.Resource, exposed.name)
		if template == nil || template.ExposedBy != route.ExposedBy || !slices.ContainsFunc(readings, exposed.fits) {
			continue
		}
		if template.settings.Pins == nil && !slices.ContainsFunc(template.settings.Rules, missed) {
			continue
		}
		if _, exact := template.Template.Match(address); exact && !uri.Climbs(address) {
			return template
		}
		return nil
	}
	return route
}
