package schema

import (
	"net/url"
	"slices"

	"mcpproxy/internal/protocol"
)

// document is one source of schemas: a route's, a named one, a file or one from elsewhere.
type document struct {
	name, dir string
	raw       protocol.Raw
	root      *node
	dialect   dialect
	// strict refuses unknown keywords. A foreign document reaches nothing outside itself, and its formats
	// and defaults go unchecked.
	strict, foreign bool
	// linked means that it refers to another document, and dynamic that it has $dynamicRef or $recursiveRef.
	linked, dynamic bool
	// file is the path of a file, and via the $ref at which its problems are shown.
	file string
	via  *node
	ids  map[string]*node
	// targets has what a $ref can name inside the document, by resource and fragment.
	targets map[target]*node
}

type target struct {
	resource *node
	fragment string
}

// node is one schema or subschema. It is read-only once its Set has finished it.
type node struct {
	doc  *document
	path []string
	raw  protocol.Raw
	// resource is the nearest node with an $id, or else the root; base is the URL that it gives.
	resource *node
	base     *url.URL
	members  []member
	// boolean marks the schemas true and false.
	boolean, fieldList, optional bool

	ref                 *node
	allOf, anyOf, oneOf []*node
	properties          []property
	byName              map[string]*node
	patterns            []patternProperty
	additional          *node
	prefix              []*node
	items               *node
	required            []string

	// types is what the type keyword allows; admits also counts references and combinators.
	types, admits typeSet
	limits
	// intricate means that it has a keyword that only a library can judge, and numeric one that reads numbers.
	intricate, numeric bool
	// fallback is its default, or that of a schema it refers to.
	fallback    any
	hasFallback bool
	// fills and drops say whether a default or a field list lies at or below it.
	fills, drops bool
	settling     progress
}

// member is a keyword as it was written. One that holds schemas has them in subs.
type member struct {
	name  string
	raw   protocol.Raw
	shape shape
	subs  []property
}

// property is a subschema under its key or index. Only a list of names under "dependencies" has no node.
type property struct {
	name string
	node *node
}

type patternProperty struct {
	pattern *pattern
	node    *node
}

func (n *node) member(name string) *member {
	for i := range n.members {
		if n.members[i].name == name {
			return &n.members[i]
		}
	}
	return nil
}

func (n *node) refusesAll() bool { return n != nil && n.boolean && n.types == 0 }

// item gives the schema of a list's ith item, or nil.
func (n *node) item(i int) *node {
	if i < len(n.prefix) {
		return n.prefix[i]
	}
	return n.items
}

// each visits the subschemas that apply to the given part of a value.
func (n *node) each(part scope, visit func(*node)) {
	if n.ref != nil && part&onValue != 0 {
		visit(n.ref)
	}
	for i := range n.members {
		if m := &n.members[i]; len(m.subs) > 0 && scopeOf(m.name)&part != 0 {
			for _, sub := range m.subs {
				if sub.node != nil {
					visit(sub.node)
				}
			}
		}
	}
}

// reach lists start and all that next leads to, each once.
func reach(start *node, next func(n *node, visit func(*node))) []*node {
	found, seen := []*node{start}, map[*node]bool{start: true}
	for i := 0; i < len(found); i++ {
		next(found[i], func(n *node) {
			if n != nil && !seen[n] {
				seen[n] = true
				found = append(found, n)
			}
		})
	}
	return found
}

// reachable lists every node that has a say in what n allows.
func (n *node) reachable() []*node {
	return reach(n, func(n *node, visit func(*node)) { n.each(anywhere, visit) })
}

// conjuncts lists n and the schemas that always apply together with it.
func (n *node) conjuncts() []*node {
	if n.ref == nil && n.allOf == nil {
		return []*node{n}
	}
	return reach(n, func(n *node, visit func(*node)) {
		visit(n.ref)
		for _, part := range n.allOf {
			visit(part)
		}
	})
}

// isAlias reports whether n adds nothing but annotations to its $ref.
func (n *node) isAlias() bool {
	return n.ref != nil && !slices.ContainsFunc(n.members, func(m member) bool {
		return m.shape != reference && m.asserts()
	})
}

func (m member) asserts() bool { return m.shape != unknown && keywords[m.name].role == assertion }

func extend(path []string, keys ...string) []string { return slices.Concat(path, keys) }
