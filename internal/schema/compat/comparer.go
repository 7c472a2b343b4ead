package compat

import (
	"fmt"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// comparer looks for values that one schema, from, accepts and another, to, refuses. For params from is the old
// schema, and for results the new one.
type comparer struct {
	schema.Walker
	results bool
	// queue has the pairs to compare, nearest first, so that each change is reported once and under its shortest path.
	queue  []pair
	queued map[string]bool
	// trials counts the choices that are being tried out, one inside the other. A trial can't wait for the queue.
	trials int
	// known has the changes that trials found for each pair, and knownOrder its keys, oldest first.
	// A pair that is still being compared has no changes, which ends a cycle.
	known      map[string][]schema.Violation
	knownOrder []string
}

// pair is the two versions of the schemas for one path.
type pair struct {
	path     string
	from, to schemaSet
}

// key is made of the addresses of the nodes.
func (p pair) key() string { return fmt.Sprint(p.from.nodes, p.to.nodes) }

func (c *comparer) run(from, to schemaSet) (found []schema.Violation) {
	root := pair{"", from, to}
	c.queue, c.queued, c.known = []pair{root}, map[string]bool{root.key(): true}, map[string][]schema.Violation{}
	for ; len(c.queue) > 0 && len(found) < maxChanges; c.queue = c.queue[1:] {
		next := c.queue[0]
		found = schema.Distinct(append(found, prefixPaths(next.path, c.compare(next.from, next.to))...))
	}
	return found[:min(len(found), maxChanges)]
}

// schemaSet is the schemas that all apply to a value.
type schemaSet struct {
	nodes []*schema.Node
	types schema.Types
	// pending has each anyOf and oneOf of which no choice has been taken yet.
	pending []branching
	// excluded are the choices of a oneOf that were not taken, and so do not match.
	excluded []*schema.Node
}

// branching is an anyOf or, if exclusive, a oneOf.
type branching struct {
	choices   []*schema.Node
	exclusive bool
}

func setOf(nodes ...*schema.Node) schemaSet { return schemaSet{types: schema.AnyType}.with(nodes...) }

func (s schemaSet) with(nodes ...*schema.Node) schemaSet {
	s.nodes, s.pending = slices.Clip(s.nodes), slices.Clip(s.pending)
	for _, n := range nodes {
		for _, part := range n.Conjuncts() {
			if part.IsAlias() || slices.Contains(s.nodes, part) {
				continue
			}
			s.nodes, s.types = append(s.nodes, part), s.types&part.Admits
			for _, b := range [...]branching{{part.AnyOf, false}, {part.OneOf, true}} {
				if b.choices != nil {
					s.pending = append(s.pending, b)
				}
			}
		}
	}
	return s
}

// choose takes the ith choice of the first pending branching.
func (s schemaSet) choose(i int) schemaSet {
	b := s.pending[0]
	s.pending = s.pending[1:]
	if b.exclusive {
		s.excluded = slices.Concat(s.excluded, b.choices[:i], b.choices[i+1:])
	}
	return s.with(b.choices[i])
}

// change words a change for whoever sends params or whoever reads results.
func (c *comparer) change(narrowed, weakened string) []schema.Violation {
	if c.results {
		return []schema.Violation{{Message: weakened}}
	}
	return []schema.Violation{{Message: narrowed}}
}

// comparePart compares the schemas of a field or an item: at once in a trial, and otherwise in their turn.
func (c *comparer) comparePart(step string, from, to []*schema.Node) []schema.Violation {
	if to == nil {
		return nil
	}
	p := pair{schema.JoinPath(c.queue[0].path, step), setOf(from...), setOf(to...)}
	key := p.key()
	if c.trials == 0 {
		if !c.queued[key] {
			c.queued[key], c.queue = true, append(c.queue, p)
		}
		return nil
	}
	if _, ok := c.known[key]; !ok {
		c.known[key], c.knownOrder = nil, append(c.knownOrder, key)
		c.known[key] = c.compare(p.from, p.to)
	}
	return prefixPaths(step, c.known[key])
}

// try is compare for a choice that may be given up for another.
func (c *comparer) try(from, to schemaSet) []schema.Violation {
	mark := len(c.knownOrder)
	c.trials++
	found := c.compare(from, to)
	c.trials--
	if len(found) > 0 {
		// What was learned in a cycle assumed that this choice would do.
		for _, key := range c.knownOrder[mark:] {
			delete(c.known, key)
		}
		c.knownOrder = c.knownOrder[:mark]
	}
	return found[:min(len(found), maxTrialChanges)]
}

func prefixPaths(path string, found []schema.Violation) []schema.Violation {
	found = slices.Clone(found)
	for i, v := range found {
		found[i].Path = schema.JoinPath(path, v.Path)
	}
	return found
}

// compare gives the changes that keep to from accepting all that from does.
func (c *comparer) compare(from, to schemaSet) (found []schema.Violation) {
	if from.types == 0 || !c.Spend(1+len(from.nodes)+len(to.nodes)) {
		return nil
	}
	if values, ok := c.finiteValues(from); ok {
		return c.compareValues(values, to)
	}
	if from.types&^to.types != 0 {
		found = c.changedType(from.types, to.types)
		from.types &= to.types
	}
	switch {
	case from.types == 0:
	case len(from.pending) > 0:
		for i := range from.pending[0].choices {
			found = append(found, c.compare(from.choose(i), to)...)
		}
	default:
		for _, t := range [...]schema.Types{schema.StringType, schema.NumberType, schema.BooleanType, schema.ObjectType, schema.ArrayType, schema.NullType} {
			one := from
			if one.types &= t; one.types != 0 {
				found = append(found, c.compareType(one, to)...)
			}
		}
	}
	found = schema.Distinct(found)
	return found[:min(len(found), maxChanges)]
}

func (c *comparer) changedType(from, to schema.Types) []schema.Violation {
	list := func(t schema.Types) string {
		if t == schema.AnyType {
			return "of any type"
		}
		return strings.Join(t.Names(), " or ")
	}
	if to == 0 {
		return c.change("is no longer allowed", "may now be there, where nothing could be")
	}
	return c.change(fmt.Sprintf("must now be %s, and was %s", list(to), list(from)),
		fmt.Sprintf("may now be %s, and was %s", list(from), list(to)))
}

// finiteValues lists the values of a set that has only a few.
func (c *comparer) finiteValues(s schemaSet) (values []any, ok bool) {
	if s.types&^(schema.BooleanType|schema.NullType) == 0 {
		values, ok = []any{true, false, nil}, true
	}
	for _, n := range s.nodes {
		if raw := n.Value("const"); raw != nil {
			v, _ := protocol.Decode(raw) // it was parsed with the schema
			values, ok = []any{v}, true
		} else if raw := n.Value("enum"); raw != nil {
			v, _ := protocol.Decode(raw)
			values, ok = v.([]any)
		}
	}
	return slices.DeleteFunc(values, func(v any) bool { return schema.TypesOf(v)&s.types == 0 || !c.FitsAll(s.nodes, v) }), ok
}

func (c *comparer) compareValues(values []any, to schemaSet) []schema.Violation {
	lost := slices.DeleteFunc(values, func(v any) bool { return c.FitsAll(to.nodes, v) })
	if len(lost) == 0 {
		return nil
	}
	list := strings.TrimPrefix(schema.ChoiceMessage(lost), "must be ")
	return c.change("can no longer be "+list, "may now be "+list)
}
