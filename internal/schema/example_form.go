package schema

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// form is a goal with its references followed and one way taken through each combinator.
type form struct {
	goal
	// try counts the earlier attempts at this value; later ones stray further from the plausible.
	try int
	// ways is 1 if nothing was left to choose, and grows with the choices that were.
	ways  int
	types typeSet
}

func (m *maker) choose(g goal, at *place, try int) form {
	f := form{goal: goal{none: slices.Clone(g.none), taken: g.taken}, try: try, ways: 1, types: anyType}
	m.include(&f, at, g.all...)
	return f
}

// include adds schemas to a form, with all that they bring along.
func (m *maker) include(f *form, at *place, nodes ...*node) {
	start := len(f.all)
	for _, n := range nodes {
		if n == nil {
			continue
		}
		for _, part := range n.conjuncts() {
			if m.spend(1) && !slices.Contains(f.all, part) {
				f.all, f.types = append(f.all, part), f.types&part.admits
			}
		}
	}
	for _, n := range f.all[start:] {
		if n.anyOf != nil {
			m.include(f, at, m.chooseBranch(f, at, n.anyOf))
		}
		if n.oneOf != nil {
			chosen := m.chooseBranch(f, at, n.oneOf)
			m.include(f, at, chosen)
			f.none = append(f.none, slices.DeleteFunc(slices.Clone(n.oneOf), func(other *node) bool { return other == chosen })...)
		}
		if not := n.sub("not"); not != nil {
			f.none = append(f.none, not)
		}
		if condition := n.sub("if"); condition != nil {
			// Many conditions tend to exclude each other, so later tries meet fewer of them.
			f.ways += 2
			if f.try != 2 && m.IntN(2+f.try%4*len(f.all)/4) == 0 || f.try == 3 {
				m.include(f, at, condition, n.sub("then"))
			} else {
				f.none = append(f.none, condition)
				m.include(f, at, n.sub("else"))
			}
		}
	}
}

// chooseBranch starts with the choices that say something and, where room is short, with those that end soonest.
func (m *maker) chooseBranch(f *form, at *place, choices []*node) *node {
	open := slices.DeleteFunc(slices.Clone(choices), func(n *node) bool { return n.admits&f.types == 0 })
	if len(open) == 0 {
		return choices[0]
	}
	f.ways += len(open) - 1
	// After the best, each choice has its turn; then chance pairs it with those of other combinators.
	if 1 < f.try && f.try < 2+len(open) {
		return open[f.try-2]
	}
	shuffle(m.Rand, open)
	rank := func(n *node) int {
		switch {
		case at.lean() || m.heights[n] == unending:
			return m.heights[n]
		case n.admits == nullType:
			return 1
		}
		return 0
	}
	if f.try < 2 {
		return slices.MinFunc(open, func(a, b *node) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return open[0]
}

func (m *maker) chooseType(f *form, at *place) typeSet {
	var open []typeSet
	for _, t := range [...]typeSet{stringType, fractionType, integerType, booleanType, objectType, arrayType, nullType} {
		if f.types&t != 0 {
			open = append(open, t)
		}
	}
	if len(open) == 0 {
		return 0
	}
	f.ways += len(open) - 1
	likely := open[0]
	if i := slices.IndexFunc(open, func(t typeSet) bool { return t&impliedTypes(f.all) != 0 }); i >= 0 {
		likely = open[i]
	}
	// Null is the way out of a cycle of required fields.
	if likely == objectType && f.types&nullType != 0 && at.lean() && f.try == 0 && (f.types != anyType || at.depth > leanDepth) {
		return nullType
	}
	if f.try < 2 || f.try%2 == 1 {
		return likely
	}
	return open[f.try/2%len(open)]
}

// impliedTypes gives the types that the keywords are about, for schemas that name no type or several.
func impliedTypes(nodes []*node) (t typeSet) {
	for _, n := range nodes {
		for _, m := range n.members {
			switch name := strings.ToLower(m.name); {
			case m.shape == number:
				t |= numberType
			case m.shape == unknown:
			case strings.HasSuffix(name, "properties"), name == "required", name == "propertynames", strings.HasPrefix(name, "depend"):
				t |= objectType
			case strings.HasSuffix(name, "items"), name == "contains":
				t |= arrayType
			case strings.HasSuffix(name, "length"), name == "pattern":
				t |= stringType
			}
		}
	}
	return t
}

// maxExampleSize is the most characters, items or fields that a schema can demand of one value.
const maxExampleSize = 1 << 16

// size gives the range that all the schemas leave for a count, such as that of "Items".
func (f *form) size(at *place, what string, of func(*node) span) (least, most int, stuck *impasse) {
	s := countRange(f.all, of)
	s.max = min(s.max, math.MaxInt32)
	switch {
	case s.min > maxExampleSize:
		stuck = impossible(at, fmt.Sprintf("min%s %.0f is too large for an example", what, s.min))
	case s.min > s.max:
		stuck = impossible(at, fmt.Sprintf("min%[1]s %.0[2]f is above max%[1]s %.0[3]f", what, s.min, s.max))
	}
	return int(s.min), int(s.max), stuck
}

const unending = math.MaxInt32

// measureHeights gives, for each schema, how deep its smallest value is nested.
func measureHeights(root *node) map[*node]int {
	nodes, heights := root.reachable(), map[*node]int{}
	for _, n := range nodes {
		heights[n] = unending
	}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(nodes) {
			if h := n.height(heights); h < heights[n] {
				heights[n], changed = h, true
			}
		}
	}
	return heights
}

func (n *node) height(known map[*node]int) (h int) {
	if n.types == objectType || n.types == anyType {
		for _, name := range n.required {
			h = max(h, known[n.byName[name]]+1)
		}
	}
	if n.types == arrayType && n.itemCount.min > 0 {
		h = known[n.item(0)] + 1
	}
	n.certain(0, func(part *node) { h = max(h, known[part]) })
	for _, choices := range [...][]*node{n.anyOf, n.oneOf} {
		if choices != nil {
			h = max(h, known[slices.MinFunc(choices, func(a, b *node) int { return cmp.Compare(known[a], known[b]) })])
		}
	}
	return h
}
