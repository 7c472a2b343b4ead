package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/protocol"
)

const (
	compareSteps, maxChanges = 1 << 20, 100
	unjudged                 = "changed in a way that can't be judged"
)

// Narrowings lists the ways in which the published schema after refuses params that before accepts; nil is no schema.
// A new optional field is not one of them, although an open schema let any value pass under its name.
// In a path, "[]" is any item and "*" any field that is not named.
func Narrowings(before, after protocol.Raw) []Violation { return compare(before, after, false) }

// Weakenings lists what a reader of results could rely on under the published schema before, and can't under after;
// nil is no schema. Readers are taken to ignore fields that they do not know.
func Weakenings(before, after protocol.Raw) []Violation { return compare(after, before, true) }

func compare(from, to protocol.Raw, results bool) []Violation {
	if to == nil || bytes.Equal(from, to) {
		return nil
	}
	source := side{types: anyType}
	if from == nil {
		if results {
			return []Violation{{Message: "no longer has a schema"}}
		}
		from, source.types = protocol.Raw("true"), objectType // as params always are
	}
	var roots [2]*node
	for i, raw := range [...]protocol.Raw{from, to} {
		s, err := CompileForeign(raw)
		if err != nil {
			return []Violation{{Message: unjudged + ": " + err.Error()}}
		}
		// Formats count here, since the route that published them asserts them.
		roots[i], s.root.doc.foreign = s.root, false
	}
	c := comparer{judge: judge{walker{steps: compareSteps}, new(sync.Map)}, results: results}
	if c.same(roots[0], roots[1]) {
		return nil
	}
	found := c.run(source.with(roots[0]), sideOf(roots[1]))
	if c.refusal != "" || len(found) == 0 && (roots[0].doc.dynamic || roots[1].doc.dynamic) {
		found = append(found, Violation{Message: unjudged})
	}
	return found
}

// comparer looks for values that one schema, from, accepts and another, to, refuses. For params from is the old
// schema, and for results the new one.
type comparer struct {
	judge
	results bool
	// queue has the pairs to compare, nearest first, so that each change is told once and under its shortest path.
	queue  []pair
	queued map[string]bool
	// trials counts the choices that are being tried out, one inside the other. A trial can't wait for the queue.
	trials int
	// known has the changes that trials found for each pair, in the order of learned. A pair that is still being
	// compared has none, which ends a cycle.
	known   map[string][]Violation
	learned []string
}

type pair struct {
	path     string
	from, to side
}

// key is made of the addresses of the nodes.
func (p pair) key() string { return fmt.Sprint(p.from.nodes, p.to.nodes) }

func (c *comparer) run(from, to side) (found []Violation) {
	root := pair{"", from, to}
	c.queue, c.queued, c.known = []pair{root}, map[string]bool{root.key(): true}, map[string][]Violation{}
	for ; len(c.queue) > 0 && len(found) < maxChanges; c.queue = c.queue[1:] {
		next := c.queue[0]
		found = distinct(append(found, under(next.path, c.covers(next.from, next.to))...))
	}
	return found[:min(len(found), maxChanges)]
}

// side is the schemas that all apply to a value.
type side struct {
	nodes []*node
	types typeSet
	// pending has each anyOf and oneOf of which no choice has been taken yet.
	pending []branching
	// excluded are the choices of a oneOf that were not taken, and so do not match.
	excluded []*node
}

type branching struct {
	choices   []*node
	exclusive bool
}

func sideOf(nodes ...*node) side { return side{types: anyType}.with(nodes...) }

func (s side) with(nodes ...*node) side {
	s.nodes, s.pending = slices.Clip(s.nodes), slices.Clip(s.pending)
	for _, n := range nodes {
		for _, part := range n.conjuncts() {
			if part.isAlias() || slices.Contains(s.nodes, part) {
				continue
			}
			s.nodes, s.types = append(s.nodes, part), s.types&part.admits
			for _, b := range [...]branching{{part.anyOf, false}, {part.oneOf, true}} {
				if b.choices != nil {
					s.pending = append(s.pending, b)
				}
			}
		}
	}
	return s
}

// taking settles the first pending branching.
func (s side) taking(i int) side {
	b := s.pending[0]
	s.pending = s.pending[1:]
	if b.exclusive {
		s.excluded = slices.Concat(s.excluded, b.choices[:i], b.choices[i+1:])
	}
	return s.with(b.choices[i])
}

// say words a change for whoever sends params or whoever reads results.
func (c *comparer) say(narrowed, weakened string) []Violation {
	if c.results {
		return []Violation{{Message: weakened}}
	}
	return []Violation{{Message: narrowed}}
}

// within compares the schemas of a field or an item: at once in a trial, and otherwise in their turn.
func (c *comparer) within(step string, from, to []*node) []Violation {
	if to == nil {
		return nil
	}
	p := pair{joinPath(c.queue[0].path, step), sideOf(from...), sideOf(to...)}
	key := p.key()
	if c.trials == 0 {
		if !c.queued[key] {
			c.queued[key], c.queue = true, append(c.queue, p)
		}
		return nil
	}
	if _, ok := c.known[key]; !ok {
		c.known[key], c.learned = nil, append(c.learned, key)
		c.known[key] = c.covers(p.from, p.to)
	}
	return under(step, c.known[key])
}

// try is covers for a choice that may be given up for another.
func (c *comparer) try(from, to side) []Violation {
	mark := len(c.learned)
	c.trials++
	found := c.covers(from, to)
	c.trials--
	if len(found) > 0 {
		// What was learned in a cycle assumed that this choice would do.
		for _, key := range c.learned[mark:] {
			delete(c.known, key)
		}
		c.learned = c.learned[:mark]
	}
	return found[:min(len(found), maxViolations)]
}

func under(path string, found []Violation) []Violation {
	found = slices.Clone(found)
	for i, v := range found {
		found[i].Path = joinPath(path, v.Path)
	}
	return found
}

// covers gives the changes that keep to from accepting all that from does.
func (c *comparer) covers(from, to side) (found []Violation) {
	if from.types == 0 || !c.spend(1+len(from.nodes)+len(to.nodes)) {
		return nil
	}
	if values, ok := c.finite(from); ok {
		return c.coversValues(values, to)
	}
	if lost := from.types &^ to.types; lost != 0 {
		found = c.changedType(from.types, to.types)
		from.types &= to.types
	}
	switch {
	case from.types == 0:
	case len(from.pending) > 0:
		for i := range from.pending[0].choices {
			found = append(found, c.covers(from.taking(i), to)...)
		}
	default:
		for _, t := range [...]typeSet{stringType, numberType, booleanType, objectType, arrayType, nullType} {
			one := from
			if one.types &= t; one.types != 0 {
				found = append(found, c.coversType(one, to)...)
			}
		}
	}
	found = distinct(found)
	return found[:min(len(found), maxChanges)]
}

func (c *comparer) changedType(from, to typeSet) []Violation {
	list := func(t typeSet) string {
		if t == anyType {
			return "of any type"
		}
		return strings.Join(t.names(), " or ")
	}
	if to == 0 {
		return c.say("is no longer allowed", "may now be there, where nothing could be")
	}
	return c.say(fmt.Sprintf("must now be %s, and was %s", list(to), list(from)),
		fmt.Sprintf("may now be %s, and was %s", list(from), list(to)))
}

// finite lists the values of a side that has only a few.
func (c *comparer) finite(s side) (values []any, ok bool) {
	if ok = s.types&^(booleanType|nullType) == 0; ok {
		values = []any{true, false, nil}
	}
	for _, n := range s.nodes {
		if raw := n.written("const"); raw != nil {
			values, ok = decodeChoices(string(raw)), true
		} else if raw := n.written("enum"); raw != nil {
			values, ok = decodeChoices(string(raw))[0].([]any)
		}
	}
	return slices.DeleteFunc(values, func(v any) bool { return typesOf(v)&s.types == 0 || c.count(s.nodes, v) < len(s.nodes) }), ok
}

func (c *comparer) coversValues(values []any, to side) []Violation {
	lost := slices.DeleteFunc(values, func(v any) bool { return c.count(to.nodes, v) == len(to.nodes) })
	if len(lost) == 0 {
		return nil
	}
	list := strings.TrimPrefix(choiceMessage(lost), "must be ")
	return c.say("can no longer be "+list, "may now be "+list)
}
