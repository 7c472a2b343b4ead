package schema

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

// The functions in this file tell what several schemas ask of a value when they all apply to it.

// Expand lists the nodes and every subschema that may apply to the same value, through $ref or any combinator.
func Expand(nodes []*Node) []*Node {
	return reach(&Node{AllOf: nodes}, func(n *Node, visit func(*Node)) {
		n.eachCertain(0, visit)
		n.each(onValue, visit)
	})
}

// FieldSchemas lists the schemas that the nodes apply to the field with this name.
func (w *Walker) FieldSchemas(nodes []*Node, name string) (found []*Node) {
	for _, n := range nodes {
		w.eachFieldSchema(n, name, func(sub *Node) { found = append(found, sub) })
	}
	return found
}

// ItemSchemas lists the schemas that the nodes apply to a list's ith item.
func ItemSchemas(nodes []*Node, i int) []*Node {
	return Collect(nodes, func(n *Node) *Node { return n.Item(i) })
}

// Collect lists the subschema that from gives for each node, leaving out nil.
func Collect(nodes []*Node, from func(*Node) *Node) (found []*Node) {
	for _, n := range nodes {
		if sub := from(n); sub != nil {
			found = append(found, sub)
		}
	}
	return found
}

// PropertyNames lists the fields that the nodes name, in the order in which they are written.
func PropertyNames(nodes []*Node) (names []string) {
	for _, n := range nodes {
		for _, p := range n.Properties {
			names = append(names, p.Name)
		}
	}
	return Distinct(names)
}

// RequiredNames lists the fields that any of the nodes requires.
func RequiredNames(nodes []*Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Required...)
	}
	return Distinct(names)
}

// Distinct removes repeats in place and keeps the order.
func Distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

// CountRange gives the range that all the nodes allow for a length or a count.
func CountRange(nodes []*Node, of func(*Node) Range) Range {
	s := Range{0, math.Inf(1)}
	for _, n := range nodes {
		s = Range{max(s.Min, of(n).Min), min(s.Max, of(n).Max)}
	}
	return s
}

// ImpliedTypes gives the types that the keywords are about, for schemas that name no type or several.
func ImpliedTypes(nodes []*Node) (t Types) {
	for _, n := range nodes {
		for _, m := range n.members {
			switch name := strings.ToLower(m.name); {
			case m.shape == number:
				t |= NumberType
			case m.shape == unknown:
			case strings.HasSuffix(name, "properties"), name == "required", name == "propertynames", strings.HasPrefix(name, "depend"):
				t |= ObjectType
			case strings.HasSuffix(name, "items"), name == "contains":
				t |= ArrayType
			case strings.HasSuffix(name, "length"), name == "pattern":
				t |= StringType
			}
		}
	}
	return t
}

// Bound is one end of a range of numbers; it has no value if the range has no end there.
type Bound struct {
	Value *big.Rat
	// Open means that Value itself is excluded.
	Open bool
	// Sign is 1 for a lower bound and -1 for an upper one.
	Sign int
}

// Tighter reports whether b excludes a number that other allows.
func (b Bound) Tighter(other Bound) bool {
	if b.Value == nil || other.Value == nil {
		return b.Value != nil
	}
	order := b.Value.Cmp(other.Value) * b.Sign
	return order > 0 || order == 0 && b.Open && !other.Open
}

// Index gives the k for which k×step is the multiple nearest to the bound inside it, or nil.
func (b Bound) Index(step *big.Rat) *big.Int {
	if b.Value == nil {
		return nil
	}
	q := new(big.Rat).Quo(b.Value, step)
	k := new(big.Int).Div(q.Num(), q.Denom())
	if q.IsInt() && b.Open || !q.IsInt() && b.Sign > 0 {
		k.Add(k, big.NewInt(int64(b.Sign)))
	}
	return k
}

func (n *Node) rational(keyword string) *big.Rat {
	r, _ := new(big.Rat).SetString(string(n.Value(keyword)))
	return r
}

// Bounds gives the tightest lower and upper bounds that the nodes put on a number.
func Bounds(nodes []*Node) (low, high Bound) {
	end := func(closed, open string, sign int) Bound {
		b := Bound{Sign: sign}
		for _, n := range nodes {
			flagged := n.Value(open).Kind() == 't' // as draft 4 has it
			for _, next := range [...]Bound{{n.rational(closed), flagged, sign}, {n.rational(open), true, sign}} {
				if next.Tighter(b) {
					b = next
				}
			}
		}
		return b
	}
	return end("minimum", "exclusiveMinimum", 1), end("maximum", "exclusiveMaximum", -1)
}

// Step gives the least number that a value must be a multiple of, or nil.
func Step(nodes []*Node, whole bool) (step *big.Rat) {
	if whole {
		step = big.NewRat(1, 1)
	}
	for _, n := range nodes {
		if next := n.rational("multipleOf"); step == nil {
			step = next
		} else if next != nil {
			step.Mul(step, new(big.Rat).SetInt(next.Quo(next, step).Num()))
		}
	}
	return step
}

// Decimal writes a number in full, with no exponent.
func Decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}
