package mockapi

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// kind is a sort of thing, such as an issue. Several paths may lead to things of one kind.
type kind struct {
	name  string
	items []*item
	// sources are the operations that reply with one, the fullest first.
	sources []*operation
	// creatable means that some operation makes one. The lists of any other kind are examples.
	creatable bool
	// posted means that a POST to a collection does.
	posted bool
	// schema is that of its fullest reply.
	schema func() valueSchema
}

// item is a path that names one thing. One with no parameters of its own, such as /user, is a singleton.
type item struct {
	path *path
	kind *kind
	// first is the index of its first own parameter.
	first int
	// keys gives the thing's field for each of those. One that the thing lacks is in braces.
	keys func() []string
}

var (
	searchSegment = regexp.MustCompile(`(?i)^(search|find|list|query|filter|all$)`)
	bulkSegment   = regexp.MustCompile(`(?i)^(create|bulk$|batch$)`)
)

// findKinds decides what each path is.
func (s *Service) findKinds() {
	s.root.walk(func(p *path) {
		for _, op := range p.operations {
			if op.list = op.findList(); op.list == nil {
				op.wrapper = op.findWrapper()
			}
		}
	})
	s.root.walk(s.findItem)
	s.root.walk(s.findCollection)
	s.root.walk(s.findView)
}

// kindName gives the same name to the paths that hold the same things: those with one schema, unless it serves for
// several nouns, as a user does for followers and members.
func kindName(p *path, noun string, operations ...*operation) string {
	for _, op := range operations {
		if ref := op.ref(); ref != "" && strings.Contains(plain(ref), noun) {
			return ref
		} else if ref != "" {
			return ref + " " + noun
		}
	}
	return p.String()
}

// kind gives the kind of this name, which it makes if need be.
func (s *Service) kind(name, noun string, sources ...*operation) *kind {
	k := s.kinds[name]
	if k == nil {
		k = &kind{name: name}
		k.schema = sync.OnceValue(k.findSchema)
		s.kinds[name] = k
	}
	if !slices.Contains(s.byNoun[noun], k) {
		s.byNoun[noun] = append(s.byNoun[noun], k)
	}
	for _, op := range sources {
		if op != nil && (op.thingShape() != nil || op.list != nil && op.Method == http.MethodGet) {
			k.sources = append(k.sources, op)
		}
	}
	return k
}

func (k *kind) findSchema() valueSchema {
	sources := k.sources
	if i := slices.IndexFunc(sources, func(op *operation) bool { return op.Method == http.MethodGet && op.list == nil }); i >= 0 {
		sources = sources[i:]
	}
	if len(sources) == 0 {
		return valueSchema{}
	}
	return sources[0].thingSchema()
}

func (s *Service) findItem(p *path) {
	get, collection := p.operation(http.MethodGet), p
	if field := listFieldOf(p); field != "" {
		p.listField = field
		return
	}
	switch {
	case p.isParam() && p.parent.listField != "" && len(p.children) == 0:
		p.listField = p.parent.listField
		return
	case p.isParam():
		// In /repos/{owner}/{repo}, the first parameter names nothing by itself.
		if len(p.children) == 1 && p.paramChild() != nil && get.thingShape() == nil || get != nil && get.list != nil && len(p.children) == 0 {
			return
		}
		for collection = p.parent; collection.isParam() && collection.item == nil; {
			collection = collection.parent
		}
	case p.pattern != nil && len(p.children) > 0:
		// Whatever it names, the things below it are its own.
	case get.thingShape() == nil || p.pattern != nil || p.paramChild() != nil || !p.has(http.MethodPut, http.MethodPatch, http.MethodDelete) && len(p.children) == 0:
		return
	}
	sources := []*operation{get, p.operation(http.MethodPatch), p.operation(http.MethodPut)}
	it := &item{path: p, first: len(p.parent.params)}
	if collection != p {
		it.first = len(collection.params)
		if collection.item == nil {
			sources = append(sources, collection.operation(http.MethodPost), collection.operation(http.MethodGet))
		}
	}
	// A path such as /releases/tags/{tag} is another way to a release.
	noun, ref := p.noun(), plain(get.ref())
	if above := collection.parent; collection != p && collection.operations == nil && above.has(http.MethodPost) && above.item == nil &&
		!strings.Contains(ref, noun) && strings.Contains(ref, above.noun()) {
		noun = above.noun()
	}
	it.kind, it.keys = s.kind(kindName(p, noun, sources...), noun, sources...), sync.OnceValue(it.findKeys)
	it.kind.items, p.item = append(it.kind.items, it), it
	it.kind.creatable = it.kind.creatable || p.isParam() && p.has(http.MethodDelete) && p.has(http.MethodPut, http.MethodPost)
}

// listFieldOf gives the field of the parent that a path such as /issues/{id}/labels stands for, or "". A path at which
// single things are made is a collection instead.
func listFieldOf(p *path) string {
	get, post := p.operation(http.MethodGet), p.operation(http.MethodPost)
	if p.parent.item == nil || p.pattern != nil || !p.has(http.MethodPost, http.MethodPut) || p.paramChild().operation(http.MethodGet).thingShape() != nil {
		return ""
	}
	lists := get != nil && (get.list != nil || get.onlyListField() != "")
	makes := post.thingShape() != nil && post.onlyListField() == ""
	if (!lists || makes) && (get != nil || !post.givesParent()) {
		return ""
	}
	if f := fieldNamed(p.parent.operation(http.MethodGet).thingShape(), plain(p.segment)); f != nil && f.Type == "array" {
		return f.Name
	}
	return ""
}

// findCollection handles the paths that have items below them, or at which things are made.
func (s *Service) findCollection(p *path) {
	if p.pattern != nil || p.item != nil || p.listField != "" {
		return
	}
	get, post := p.operation(http.MethodGet), p.operation(http.MethodPost)
	name := kindName(p, p.noun(), post, get)
	switch member := p.member(); {
	case member != nil:
		p.holds = member.kind
	case post == nil:
		return
	case get != nil && get.list != nil, s.kinds[name] != nil && name == post.ref() && post.list == nil && singular(p.segment) != plain(p.segment):
		p.holds = s.kind(name, p.noun(), post, get)
	case bulkSegment.MatchString(p.segment) && post.Body != nil && post.Body.Type == "array":
		p.holds = p.parent.holds
	}
	if p.creates = post != nil && p.holds != nil; p.creates {
		p.holds.creatable, p.holds.posted = true, true
	}
}

// findView handles the paths that list things which are made elsewhere.
func (s *Service) findView(p *path) {
	get := p.operation(http.MethodGet)
	if get == nil || get.list == nil || p.pattern != nil || p.holds != nil || p.listField != "" {
		return
	}
	noun := p.noun()
	if searchSegment.MatchString(p.segment) && p.parent.pattern == nil {
		if noun = p.parent.noun(); get.ref() == "" {
			p.holds = p.parent.holds
			return
		}
	}
	if p.holds = s.kinds[kindName(p, noun, get)]; p.holds != nil {
		return
	}
	// A list often has a shorter schema of its own.
	made := slices.DeleteFunc(slices.Clone(s.byNoun[noun]), func(k *kind) bool { return !k.posted })
	if len(made) == 1 && strings.Contains(plain(get.ref()), noun) && strings.Contains(plain(made[0].name), noun) {
		p.holds = made[0]
	}
}

func (it *item) isSingleton() bool { return it.first == len(it.path.params) }

// isChangedBy reports whether a method writes the thing. A POST to a singleton is more often an action.
func (it *item) isChangedBy(method string) bool {
	return method == http.MethodPut || method == http.MethodPatch || method == http.MethodPost && (!it.isSingleton() || it.path.has(http.MethodDelete))
}
