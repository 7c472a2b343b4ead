package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/protocol"
)

// judge checks values against any node of a schema. A library would need all that the node reaches compiled anew
// for each node, so the judge follows subschemas itself and leaves only each node's own keywords to Validate.
type judge struct {
	walker
	// parts has the *Schema that checks each *node.
	parts *sync.Map
}

// part gives the schema of n's own keywords, or of all of n where those depend on what its subschemas evaluate.
func (j *judge) part(n *node) *Schema {
	if s, ok := j.parts.Load(n); ok {
		return s.(*Schema)
	}
	own := n
	if n.sub("unevaluatedProperties") == nil && n.sub("unevaluatedItems") == nil {
		var c compiler
		own = c.newNode(n.doc, nil, nil, protocol.Raw("{}"))
		for _, m := range n.members {
			if m.asserts() && m.shape < reference {
				c.adopt(own, m)
			}
		}
	}
	s, _ := j.parts.LoadOrStore(n, newSchema(own, func(string, []string) string { return "" }))
	return s.(*Schema)
}

// fault gives one way in which v breaks n, or "".
func (j *judge) fault(n *node, v any) string {
	switch {
	case n == nil:
		return ""
	case !j.spend(1):
		return j.refusal
	case n.admits&typesOf(v) == 0:
		return phrases[""]
	}
	if text, ok := v.(string); ok && n.pattern != nil && !j.matches(n.pattern, text) {
		return "no text was found that matches the pattern " + shorten(n.pattern.source)
	}
	if own := j.part(n); !own.accepts(v) {
		j.spend(4)
		if violations := own.askLibrary(v); violations != nil {
			return Summary(violations[:1])
		}
	}
	why := ""
	check := func(sub *node, v any) {
		if why == "" {
			why = j.fault(sub, v)
		}
	}
	switch v := v.(type) {
	case []any:
		why = j.faultInContains(n, v)
		for i, item := range v {
			check(n.item(i), item)
		}
	case map[string]any:
		for _, name := range sortedKeys(v) {
			check(n.sub("propertyNames"), name)
			j.fieldSchemas(n, name, func(sub *node) { check(sub, v[name]) })
			names, schema := n.dependents(name)
			check(schema, v)
			if slices.ContainsFunc(names, func(name string) bool { _, ok := v[name]; return !ok }) {
				why = cmp.Or(why, "lacks a field that "+name+" depends on")
			}
		}
	}
	n.certain(0, func(part *node) { check(part, v) })
	if why != "" {
		return why
	}
	return j.faultInChoices(n, v)
}

func (j *judge) faultInChoices(n *node, v any) string {
	fits := func(n *node) bool { return j.fault(n, v) == "" }
	switch {
	case n.anyOf != nil && !slices.ContainsFunc(n.anyOf, fits):
		return phrases["anyOf"]
	case n.oneOf != nil && j.count(n.oneOf, v) != 1:
		return phrases["oneOf"]
	case n.sub("not") != nil && fits(n.sub("not")):
		return phrases["not"]
	case fits(n.sub("if")) && n.sub("if") != nil:
		return j.fault(n.sub("then"), v)
	case n.sub("if") != nil:
		return j.fault(n.sub("else"), v)
	}
	return ""
}

func (j *judge) faultInContains(n *node, items []any) string {
	wanted, least, most := n.contains()
	found := 0
	for _, item := range items {
		if wanted != nil && j.fault(wanted, item) == "" {
			found++
		}
	}
	if found < least || found > most {
		return `has the wrong number of items matching "contains"`
	}
	return ""
}

// count gives how many of the schemas accept v.
func (j *judge) count(nodes []*node, v any) (fitting int) {
	for _, n := range nodes {
		if j.fault(n, v) == "" {
			fitting++
		}
	}
	return fitting
}

// typesOf gives the types that v may have. How a number is held does not tell whether it is whole.
func typesOf(v any) typeSet {
	switch v.(type) {
	case int, float64, protocol.Number:
		return numberType
	}
	return typeNamed(protocol.TypeName(v))
}

// sub gives the schema under a keyword that holds one, or nil.
func (n *node) sub(keyword string) *node {
	if m := n.member(keyword); m != nil && m.shape == oneSchema {
		return m.subs[0].node
	}
	return nil
}

// written gives a keyword's value, or nil.
func (n *node) written(keyword string) protocol.Raw {
	if m := n.member(keyword); m != nil {
		return m.raw
	}
	return nil
}

func (n *node) format() string { return strings.Join(texts(n.written("format")), "") }

// contains gives the schema that some items must match, and how many.
func (n *node) contains() (wanted *node, least, most int) {
	bound := func(keyword string, otherwise int) int {
		if raw := n.written(keyword); raw != nil {
			return int(min(toFloat(raw), unending))
		}
		return otherwise
	}
	if wanted = n.sub("contains"); wanted == nil {
		return nil, 0, unending
	}
	return wanted, bound("minContains", 1), bound("maxContains", unending)
}

// dependents gives the fields and the schema that an object must have and meet once it has the named field.
func (n *node) dependents(name string) (names []string, schema *node) {
	for _, m := range n.members {
		if !m.asserts() || !strings.HasPrefix(m.name, "depend") {
			continue
		}
		if i := slices.IndexFunc(m.subs, func(p property) bool { return p.name == name && p.node != nil }); i >= 0 {
			schema = m.subs[i].node
		} else if object, _ := protocol.ParseObject(m.raw); object.Get(name) != nil {
			names = texts(object.Get(name))
		}
	}
	return names, schema
}

func (w *walker) schemasOfField(nodes []*node, name string) (found []*node) {
	for _, n := range nodes {
		w.fieldSchemas(n, name, func(sub *node) { found = append(found, sub) })
	}
	return found
}

func itemSchemas(nodes []*node, i int) []*node {
	return gather(nodes, func(n *node) *node { return n.item(i) })
}

func subsOf(nodes []*node, keyword string) []*node {
	return gather(nodes, func(n *node) *node { return n.sub(keyword) })
}

func gather(nodes []*node, from func(*node) *node) (found []*node) {
	for _, n := range nodes {
		if sub := from(n); sub != nil {
			found = append(found, sub)
		}
	}
	return found
}

func propertyNames(nodes []*node) (names []string) {
	for _, n := range nodes {
		for _, p := range n.properties {
			names = append(names, p.name)
		}
	}
	return distinct(names)
}

func requiredNames(nodes []*node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.required...)
	}
	return distinct(names)
}

// distinct removes repeats in place and keeps the order.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

func sortedKeys(object map[string]any) []string { return slices.Sorted(maps.Keys(object)) }
