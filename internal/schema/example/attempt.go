package example

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"mcpproxy/internal/schema"
)

// attempt is a goal with its references followed and one branch chosen in each combinator.
type attempt struct {
	goal
	// try counts the earlier attempts at this value; later ones give less plausible values.
	try int
	// choiceCount is 1 if nothing was left to choose, and grows with the choices that were.
	choiceCount int
	types       schema.Types
}

func (b *builder) newAttempt(g goal, at *location, try int) attempt {
	a := attempt{goal: goal{none: slices.Clone(g.none), taken: g.taken}, try: try, choiceCount: 1, types: schema.AnyType}
	b.include(&a, at, g.all...)
	return a
}

// include adds schemas to an attempt, with those that they refer to and a branch of each of their combinators.
func (b *builder) include(a *attempt, at *location, nodes ...*schema.Node) {
	start := len(a.all)
	for _, n := range nodes {
		if n == nil {
			continue
		}
		for _, part := range n.Conjuncts() {
			if b.Spend(1) && !slices.Contains(a.all, part) {
				a.all, a.types = append(a.all, part), a.types&part.Admits
			}
		}
	}
	for _, n := range a.all[start:] {
		if n.AnyOf != nil {
			b.include(a, at, b.chooseBranch(a, at, n.AnyOf))
		}
		if n.OneOf != nil {
			chosen := b.chooseBranch(a, at, n.OneOf)
			b.include(a, at, chosen)
			a.none = append(a.none, slices.DeleteFunc(slices.Clone(n.OneOf), func(other *schema.Node) bool { return other == chosen })...)
		}
		if not := n.Sub("not"); not != nil {
			a.none = append(a.none, not)
		}
		if condition := n.Sub("if"); condition != nil {
			// Many conditions tend to exclude each other, so later tries meet fewer of them.
			a.choiceCount += 2
			if a.try != 2 && b.IntN(2+a.try%4*len(a.all)/4) == 0 || a.try == 3 {
				b.include(a, at, condition, n.Sub("then"))
			} else {
				a.none = append(a.none, condition)
				b.include(a, at, n.Sub("else"))
			}
		}
	}
}

// chooseBranch prefers a branch that is not just null or, where the budget is spent, the one with the shallowest value.
func (b *builder) chooseBranch(a *attempt, at *location, choices []*schema.Node) *schema.Node {
	open := slices.DeleteFunc(slices.Clone(choices), func(n *schema.Node) bool { return n.Admits&a.types == 0 })
	if len(open) == 0 {
		return choices[0]
	}
	a.choiceCount += len(open) - 1
	// Two tries take the preferred branch, the next ones take each branch in order, and the rest pick at random.
	if 1 < a.try && a.try < 2+len(open) {
		return open[a.try-2]
	}
	shuffle(b.Rand, open)
	rank := func(n *schema.Node) int {
		switch {
		case at.needsMinimalValue() || b.heights[n] == infinite:
			return b.heights[n]
		case n.Admits == schema.NullType:
			return 1
		}
		return 0
	}
	if a.try < 2 {
		return slices.MinFunc(open, func(x, y *schema.Node) int { return cmp.Compare(rank(x), rank(y)) })
	}
	return open[0]
}

func (b *builder) chooseType(a *attempt, at *location) schema.Types {
	open := []schema.Types{schema.StringType, schema.FractionType, schema.IntegerType, schema.BooleanType, schema.ObjectType, schema.ArrayType, schema.NullType}
	open = slices.DeleteFunc(open, func(t schema.Types) bool { return a.types&t == 0 })
	if len(open) == 0 {
		return 0
	}
	a.choiceCount += len(open) - 1
	likely := open[0]
	if i := slices.IndexFunc(open, func(t schema.Types) bool { return t&schema.ImpliedTypes(a.all) != 0 }); i >= 0 {
		likely = open[i]
	}
	// Null ends a cycle of required fields.
	if likely == schema.ObjectType && a.types&schema.NullType != 0 && at.needsMinimalValue() && a.try == 0 && (a.types != schema.AnyType || at.depth > minimalDepth) {
		return schema.NullType
	}
	if a.try < 2 || a.try%2 == 1 {
		return likely
	}
	return open[a.try/2%len(open)]
}

// maxSize is the most characters, items or fields that a schema can demand of one value.
const maxSize = 1 << 16

// size gives the range that all the schemas leave for a count, such as that of "Items".
func (a *attempt) size(at *location, what string, of func(*schema.Node) schema.Range) (least, most int, failure *unsatisfiable) {
	s := schema.CountRange(a.all, of)
	s.Max = min(s.Max, math.MaxInt32)
	switch {
	case s.Min > maxSize:
		failure = impossible(at, fmt.Sprintf("min%s %.0f is too large for an example", what, s.Min))
	case s.Min > s.Max:
		failure = impossible(at, fmt.Sprintf("min%[1]s %.0[2]f is above max%[1]s %.0[3]f", what, s.Min, s.Max))
	}
	return int(s.Min), int(s.Max), failure
}

const infinite = math.MaxInt32

// measureHeights gives, for each schema, how deep its smallest value is nested.
func measureHeights(root *schema.Node) map[*schema.Node]int {
	nodes, heights := root.Reachable(), map[*schema.Node]int{}
	for _, n := range nodes {
		heights[n] = infinite
	}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(nodes) {
			if h := height(n, heights); h < heights[n] {
				heights[n], changed = h, true
			}
		}
	}
	return heights
}

func height(n *schema.Node, known map[*schema.Node]int) (h int) {
	if n.Types == schema.ObjectType || n.Types == schema.AnyType {
		for _, name := range n.Required {
			h = max(h, known[n.ByName[name]]+1)
		}
	}
	if n.Types == schema.ArrayType && n.ItemCount.Min > 0 {
		h = known[n.Item(0)] + 1
	}
	h = max(h, known[n.Ref])
	for _, part := range n.AllOf {
		h = max(h, known[part])
	}
	for _, choices := range [...][]*schema.Node{n.AnyOf, n.OneOf} {
		if choices != nil {
			h = max(h, known[slices.MinFunc(choices, func(x, y *schema.Node) int { return cmp.Compare(known[x], known[y]) })])
		}
	}
	return h
}
