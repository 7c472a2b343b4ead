package mockapi

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/schema"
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

// listReply says where a reply has its things.
type listReply struct {
	// field is "" if the reply is the list.
	field string
	ref   string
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

func fieldNamed(shape *config.Shape, words string) *config.Shape {
	if shape == nil {
		return nil
	}
	if i := slices.IndexFunc(shape.Fields, func(f *config.Shape) bool { return isOneOf(f.Name, words) }); i >= 0 {
		return shape.Fields[i]
	}
	return nil
}

func (op *operation) findList() *listReply {
	reply, p := op.Reply, op.path
	switch {
	case reply == nil || fieldNamed(reply, idFields) != nil:
		return nil
	case reply.Type == "array":
		return &listReply{ref: cmp.Or(reply.Items, &config.Shape{}).Ref}
	}
	lists := slices.DeleteFunc(slices.Clone(reply.Fields), func(f *config.Shape) bool {
		return f.Items == nil || f.Items.Type != "object" && f.Items.Type != "" || isOneOf(f.Name, "errors warnings messages links included") && singular(f.Name) != p.noun()
	})
	paged := slices.ContainsFunc(op.Query, func(q *config.Shape) bool { return isPagingParam(q.Name) })
	for _, f := range lists {
		usual := isOneOf(f.Name, "data items results result values value records entries") || singular(f.Name) == p.noun()
		if usual && (paged || !p.isParam() && op.Method == http.MethodGet) {
			return &listReply{f.Name, f.Items.Ref}
		}
	}
	if len(lists) == 1 && op.Method == http.MethodGet && (paged || !p.isParam() && p.paramChild() != nil) {
		return &listReply{lists[0].Name, lists[0].Items.Ref}
	}
	return nil
}

func (op *operation) findWrapper() string {
	if op.Reply == nil || fieldNamed(op.Reply, idFields+" "+nameFields) != nil && fieldNamed(op.Reply, "code") == nil {
		return ""
	}
	if f := fieldNamed(op.Reply, "data result item "+op.path.noun()); f != nil && f.Type == "object" {
		return f.Name
	}
	return ""
}

// thingShape gives the shape of the one thing that the operation replies with, or nil. Op may be nil.
func (op *operation) thingShape() *config.Shape {
	switch {
	case op == nil || op.list != nil || op.Reply == nil || op.Reply.Type != "object":
		return nil
	case op.wrapper != "":
		return fieldNamed(op.Reply, plain(op.wrapper))
	}
	return op.Reply
}

// ref gives the name of the schema of the things that the operation replies with, or "". Op may be nil.
func (op *operation) ref() string {
	if op != nil && op.list != nil {
		return op.list.ref
	}
	return cmp.Or(op.thingShape(), &config.Shape{}).Ref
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
	it.kind, it.keys = s.kind(kindName(p, p.noun(), sources...), p.noun(), sources...), sync.OnceValue(it.findKeys)
	it.kind.items, p.item = append(it.kind.items, it), it
	it.kind.creatable = it.kind.creatable || p.isParam() && p.has(http.MethodDelete) && p.has(http.MethodPut, http.MethodPost)
}

// listFieldOf gives the field of the parent that a path such as /issues/{id}/labels stands for, or "". A path at which
// single things are made is a collection instead.
func listFieldOf(p *path) string {
	get, post := p.operation(http.MethodGet), p.operation(http.MethodPost)
	if p.parent.item == nil || p.pattern != nil || get == nil || get.list == nil || post.thingShape() != nil || !p.has(http.MethodPost, http.MethodPut) || p.paramChild().has(http.MethodGet) {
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

func (it *item) findKeys() (keys []string) {
	f, params := it.kind.schema(), it.path.params[it.first:]
	names := f.names()
	for i, param := range params {
		name := plain(param)
		key := firstNamed(names, name)
		if i == len(params)-1 {
			key = cmp.Or(key, it.guessKey(f, name))
		}
		if key == "" || slices.Contains(keys, key) {
			key = "{" + name + "}"
		}
		keys = append(keys, key)
	}
	return keys
}

// guessKey gives the field for a last parameter that no field is named after, or "".
func (it *item) guessKey(f valueSchema, param string) string {
	names, noun := f.names(), it.path.noun()
	if key := firstNamed(names, strings.TrimPrefix(param, noun)+" "+noun+param); key != "" {
		return key
	}
	for word := range strings.FieldsSeq("uuid sid id number slug name key code") {
		if key := firstNamed(names, word); key != "" && strings.HasSuffix(param, word) && (word != "name" || param != "username") {
			return key
		}
	}
	id := firstNamed(names, idFields+" "+noun+"id")
	switch {
	case it.takesInteger():
		return cmp.Or(firstNamed(names, numberFields), id)
	case id != "" && !endsIn(param, "name") && (endsIn(param, "id") || f.field(id).admits(schema.StringType)):
		return id
	}
	return cmp.Or(firstNamed(names, nameFields), id)
}

func (it *item) takesInteger() bool {
	last := it.path.params[len(it.path.params)-1]
	return slices.ContainsFunc(it.path.operations, func(op *operation) bool {
		return slices.ContainsFunc(op.Outline.Path, func(p *config.Shape) bool { return p.Name == last && (p.Type == "integer" || p.Type == "number") })
	})
}
