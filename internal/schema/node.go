package schema

import (
	"math"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// document is one source of schemas: a route's, a named one, a file or one from elsewhere.
type document struct {
	set       *Set
	name, dir string
	raw       protocol.Raw
	root      *Node
	dialect   dialect
	// strict refuses unknown keywords.
	strict bool
	// linked means that it refers to another document, and dynamic that it has $dynamicRef or $recursiveRef.
	linked, dynamic bool
	// file is the path of a file, and via the $ref at which its problems are shown.
	file string
	via  *Node
	// targets has what a $ref can name inside the document.
	targets map[target]*Node
}

// target is an absolute $id, or else a fragment in a resource.
type target struct {
	resource     *Node
	id, fragment string
}

// Node is one schema or subschema in the compiled graph. It is read-only once its Set has compiled it.
type Node struct {
	doc  *document
	path []string
	raw  protocol.Raw
	// resource is the nearest node with an $id, or else the root; base is the URL that it gives.
	resource *Node
	base     *url.URL
	members  []member
	// Boolean marks the schemas true and false.
	Boolean, fieldList, optional bool

	// These hold the keywords of like name. ByName indexes Properties.
	Ref                 *Node
	AllOf, AnyOf, OneOf []*Node
	Properties          []Property
	ByName              map[string]*Node
	Patterns            []PatternProperty
	Additional          *Node
	Prefix              []*Node
	items               *Node
	Required            []string

	// Types is what the type keyword allows; Admits also counts references and combinators.
	Types, Admits Types
	limits
	// needsLibrary means that it has a keyword that the fast path does not check, and readsNumbers one that looks at numbers.
	needsLibrary, readsNumbers bool
	// formatUnchecked means that its CheckFormat keyword is false.
	formatUnchecked bool
	// defaultValue is its default, or that of a schema it refers to.
	defaultValue any
	hasDefault   bool
	// fills and drops say whether a default or a field list lies at or below it.
	fills, drops bool
	// resolving and resolved say how far resolveTypes has got with it.
	resolving, resolved bool
}

// member is a keyword as it was written. One that holds schemas has them in subs.
type member struct {
	name  string
	raw   protocol.Raw
	shape shape
	scope scope
	subs  []Property
}

// Property is a subschema under its key or index. Only a list of names under "dependencies" has no node.
type Property struct {
	Name string
	Node *Node
}

// PatternProperty is one entry of "patternProperties".
type PatternProperty struct {
	Pattern *Pattern
	Node    *Node
}

func (n *Node) member(name string) *member {
	for i := range n.members {
		if n.members[i].name == name {
			return &n.members[i]
		}
	}
	return nil
}

// RefusesAll reports whether n is the schema false.
func (n *Node) RefusesAll() bool { return n != nil && n.Boolean && n.Types == 0 }

// Item gives the schema of a list's ith item, or nil.
func (n *Node) Item(i int) *Node {
	if i < len(n.Prefix) {
		return n.Prefix[i]
	}
	return n.items
}

// each visits the subschemas that apply to the given part of a value.
func (n *Node) each(part scope, visit func(*Node)) {
	if n.Ref != nil && part&onValue != 0 {
		visit(n.Ref)
	}
	for i := range n.members {
		if m := &n.members[i]; m.scope&part != 0 {
			for _, sub := range m.subs {
				if sub.Node != nil {
					visit(sub.Node)
				}
			}
		}
	}
}

// reach lists start and all that next leads to, each once.
func reach(start *Node, next func(n *Node, visit func(*Node))) []*Node {
	found, seen := []*Node{start}, map[*Node]bool{start: true}
	for i := 0; i < len(found); i++ {
		next(found[i], func(n *Node) {
			if n != nil && !seen[n] {
				seen[n] = true
				found = append(found, n)
			}
		})
	}
	return found
}

// Reachable lists n and every node that it holds or refers to, at any depth.
func (n *Node) Reachable() []*Node {
	return reach(n, func(n *Node, visit func(*Node)) { n.each(anywhere, visit) })
}

// Conjuncts lists n and the schemas that always apply together with it.
func (n *Node) Conjuncts() []*Node {
	if n.Ref == nil && n.AllOf == nil {
		return []*Node{n}
	}
	return reach(n, func(n *Node, visit func(*Node)) { n.eachCertain(0, visit) })
}

// IsAlias reports whether n adds nothing but annotations to its $ref.
func (n *Node) IsAlias() bool {
	return n.Ref != nil && !slices.ContainsFunc(n.members, func(m member) bool {
		return m.shape != reference && m.asserts()
	})
}

func (m member) asserts() bool { return m.shape != unknown && keywords[m.name].role == assertion }

func extend(path []string, keys ...string) []string { return slices.Concat(path, keys) }

// Sub gives the schema under a keyword that holds one, or nil.
func (n *Node) Sub(keyword string) *Node {
	if m := n.member(keyword); m != nil && m.shape == oneSchema {
		return m.subs[0].Node
	}
	return nil
}

// Value gives a keyword's value, or nil.
func (n *Node) Value(keyword string) protocol.Raw {
	if m := n.member(keyword); m != nil {
		return m.raw
	}
	return nil
}

// Format gives the "format" keyword, or "".
func (n *Node) Format() string { return strings.Join(texts(n.Value("format")), "") }

// FormatBinds reports whether its format refuses values wherever formats are checked.
func (n *Node) FormatBinds() bool { return !n.formatUnchecked && IsStandardFormat(n.Format()) }

// Contains gives the schema that some items must match, and how many.
func (n *Node) Contains() (wanted *Node, least, most int) {
	bound := func(keyword string, otherwise int) int {
		if raw := n.Value(keyword); raw != nil {
			return int(min(toFloat(raw), math.MaxInt32))
		}
		return otherwise
	}
	if wanted = n.Sub("contains"); wanted == nil {
		return nil, 0, math.MaxInt32
	}
	return wanted, bound("minContains", 1), bound("maxContains", math.MaxInt32)
}

// Dependents gives the fields and the schema that an object must have and meet once it has the named field.
func (n *Node) Dependents(name string) (names []string, schema *Node) {
	for _, m := range n.members {
		if !m.asserts() || !strings.HasPrefix(m.name, "depend") {
			continue
		}
		if i := slices.IndexFunc(m.subs, func(p Property) bool { return p.Name == name && p.Node != nil }); i >= 0 {
			schema = m.subs[i].Node
		} else if object, _ := protocol.ParseObject(m.raw); object.Get(name) != nil {
			names = texts(object.Get(name))
		}
	}
	return names, schema
}

// UniqueItems reports whether n forbids repeats in a list.
func (n *Node) UniqueItems() bool { return n.Value("uniqueItems").Kind() == 't' }

// eachCertain visits the schemas that are sure to apply to an object or a list together with n.
// Of anyOf and oneOf that is the only choice of that type, if there is just one.
func (n *Node) eachCertain(t Types, visit func(*Node)) {
	if n.Ref != nil {
		visit(n.Ref)
	}
	for _, part := range n.AllOf {
		visit(part)
	}
	fits := func(choice *Node) bool { return choice.Admits&t != 0 }
	for _, choices := range [...][]*Node{n.AnyOf, n.OneOf} {
		if i := slices.IndexFunc(choices, fits); i >= 0 && !slices.ContainsFunc(choices[i+1:], fits) {
			visit(choices[i])
		}
	}
}

// Dynamic reports whether n's document has $dynamicRef or $recursiveRef, which the graph treats as $ref.
func (n *Node) Dynamic() bool { return n.doc.dynamic }
