package mockapi

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
)

// path is a node in the tree of the document's paths. Paths that differ only in their parameters' names share one.
type path struct {
	parent   *path
	children []*path
	// segment has {} for each parameter. Pattern matches it, and is nil if it has none.
	segment string
	pattern *regexp.Regexp
	// params names the parameters from the root to here.
	params     []string
	operations []*operation

	// item is set if the path names one thing, and holds if it names a collection.
	item  *item
	holds *kind
	// creates means that a POST adds to the collection.
	creates bool
	// listField is set if the path names a list that is a field of its parent, or one entry of it.
	listField string
}

// operation is one of the document's, with what has been worked out about it.
type operation struct {
	*config.Operation
	*config.Outline
	path     *path
	response func() *Response
	// list is nil unless it replies with a list of things.
	list *listReply
	// wrapper is the field of the reply that holds the thing, or "" if the reply is the thing.
	wrapper string
	// failures has a *Response for each error status that has been given.
	failures sync.Map
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

func splitPath(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '/' })
}

func paramNames(template string) (names []string) {
	for _, name := range placeholder.FindAllString(template, -1) {
		names = append(names, strings.Trim(name, "{}"))
	}
	return names
}

// add puts an operation in the tree.
func (p *path) add(op *config.Operation) *operation {
	template, _, _ := strings.Cut(op.Path, "#")
	template, _, _ = strings.Cut(template, "?")
	for _, segment := range splitPath(template) {
		p = p.child(segment)
	}
	// Of /pulls/{base}/{head} and /pulls/{index}, the one that ends here names the parameter.
	if names := paramNames(template); p.operations == nil && len(names) == len(p.params) {
		p.params = names
	}
	added := &operation{Operation: op, Outline: op.Outline(), path: p, response: sync.OnceValue(func() *Response { return NewResponse(op.Response()) })}
	p.operations = append(p.operations, added)
	return added
}

func (p *path) child(written string) *path {
	// A suffix for the format would keep /calls.json apart from /calls/{id}.json.
	written = strings.TrimSuffix(written, ".json")
	segment := placeholder.ReplaceAllString(written, "{}")
	if i := slices.IndexFunc(p.children, func(c *path) bool { return c.segment == segment }); i >= 0 {
		return p.children[i]
	}
	c := &path{parent: p, segment: segment, params: slices.Concat(p.params, paramNames(written))}
	if len(c.params) > len(p.params) {
		c.pattern = regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(segment, "")), `\{\}`, "(.+)") + "$")
	}
	p.children = append(p.children, c)
	return c
}

// isParam reports whether the segment is a parameter and nothing else.
func (p *path) isParam() bool { return p.segment == "{}" }

// operation gives the one with this method, or nil.
func (p *path) operation(method string) *operation {
	if p == nil {
		return nil
	}
	if i := slices.IndexFunc(p.operations, func(op *operation) bool { return op.Method == method }); i >= 0 {
		return p.operations[i]
	}
	return nil
}

func (p *path) has(methods ...string) bool {
	return slices.ContainsFunc(methods, func(method string) bool { return p.operation(method) != nil })
}

func (p *path) paramChild() *path {
	if i := slices.IndexFunc(p.children, (*path).isParam); i >= 0 {
		return p.children[i]
	}
	return nil
}

// member gives the item that parameters alone lead to from here, or nil.
func (p *path) member() *item {
	for c := p.paramChild(); c != nil; c = c.paramChild() {
		if c.item != nil {
			return c.item
		}
	}
	return nil
}

// owner gives the nearest item above the path, or nil.
func (p *path) owner() *item {
	for p = p.parent; p != nil; p = p.parent {
		if p.item != nil {
			return p.item
		}
	}
	return nil
}

// owners gives all the items above the path, the outermost first.
func (p *path) owners() []*item {
	if it := p.owner(); it != nil {
		return append(it.path.owners(), it)
	}
	return nil
}

// noun gives the last segment that is no parameter, in the singular.
func (p *path) noun() string {
	for p.isParam() {
		p = p.parent
	}
	return singular(p.segment)
}

func (p *path) String() string {
	if p.parent == nil {
		return ""
	}
	return p.parent.String() + "/" + p.segment
}

// walk visits each path below p, parents first.
func (p *path) walk(visit func(*path)) {
	for _, c := range p.children {
		visit(c)
		c.walk(visit)
	}
}

func unescapeSegment(escaped string) string {
	segment, _ := url.PathUnescape(escaped)
	return strings.TrimSuffix(cmp.Or(segment, escaped), ".json")
}

// find gives the operation for a method and escaped segments, or nil. The segment with the most fixed text wins.
func (p *path) find(method string, segments []string) (found *operation) {
	if len(segments) == 0 {
		if found = p.operation(method); found == nil && method == http.MethodHead {
			return p.operation(http.MethodGet)
		}
		return found
	}
	segment, best := unescapeSegment(segments[0]), -1
	for _, c := range p.children {
		fixed := len(strings.ReplaceAll(c.segment, "{}", ""))
		if fixed > best && (c.segment == segment || c.pattern != nil && c.pattern.MatchString(segment)) {
			if op := c.find(method, segments[1:]); op != nil {
				found, best = op, fixed
			}
		}
	}
	return found
}

// values gives the text of each parameter, from escaped segments that end in this path.
func (p *path) values(segments []string) []string {
	values := make([]string, len(p.params))
	for i := len(segments) - 1; p.parent != nil && i >= 0; p, i = p.parent, i-1 {
		own := values[len(p.parent.params):len(p.params)]
		if p.isParam() && !strings.HasSuffix(p.anyTemplate(), ".json") {
			own[0], _ = url.PathUnescape(segments[i]) // it came from a parsed URL
		} else if p.pattern != nil {
			if found := p.pattern.FindStringSubmatch(unescapeSegment(segments[i])); found != nil {
				copy(own, found[1:])
			}
		}
	}
	return values
}

// anyTemplate gives the path as one of its operations has it, or "".
func (p *path) anyTemplate() string {
	if len(p.operations) == 0 {
		return ""
	}
	return p.operations[0].Operation.Path
}
