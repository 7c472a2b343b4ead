package schema

import (
	"cmp"
	"fmt"
	"math/big"

	"mcpproxy/internal/protocol"
)

// bound is one end of a range of numbers; it has no value if the range has no end there.
type bound struct {
	value *big.Rat
	open  bool
	// sign is 1 for a lower bound and -1 for an upper one.
	sign int
}

// tighter reports whether b shuts out a number that other lets in.
func (b bound) tighter(other bound) bool {
	if b.value == nil || other.value == nil {
		return b.value != nil
	}
	order := b.value.Cmp(other.value) * b.sign
	return order > 0 || order == 0 && b.open && !other.open
}

// index gives the k for which k×step is the multiple nearest to the bound inside it, or nil.
func (b bound) index(step *big.Rat) *big.Int {
	if b.value == nil {
		return nil
	}
	q := new(big.Rat).Quo(b.value, step)
	k := new(big.Int).Div(q.Num(), q.Denom())
	if q.IsInt() && b.open || !q.IsInt() && b.sign > 0 {
		k.Add(k, big.NewInt(int64(b.sign)))
	}
	return k
}

func (n *node) rational(keyword string) *big.Rat {
	r, _ := new(big.Rat).SetString(string(n.written(keyword)))
	return r
}

func boundsOf(nodes []*node) (low, high bound) {
	end := func(closed, open string, sign int) bound {
		b := bound{sign: sign}
		for _, n := range nodes {
			flagged := n.written(open).Kind() == 't' // as draft 4 has it
			for _, next := range [...]bound{{n.rational(closed), flagged, sign}, {n.rational(open), true, sign}} {
				if next.tighter(b) {
					b = next
				}
			}
		}
		return b
	}
	return end("minimum", "exclusiveMinimum", 1), end("maximum", "exclusiveMaximum", -1)
}

// stepOf gives the least number that a value must be a multiple of, or nil.
func stepOf(nodes []*node, whole bool) (step *big.Rat) {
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

// number works in exact fractions, since multipleOf is judged on the decimal digits.
func (m *maker) number(f *form, at *place, whole bool) (any, *impasse) {
	low, high := boundsOf(f.all)
	if low.value != nil && high.value != nil {
		if order := low.value.Cmp(high.value); order > 0 {
			return nil, impossible(at, fmt.Sprintf("minimum %s is above maximum %s", decimal(low.value), decimal(high.value)))
		} else if order == 0 && (low.open || high.open) {
			return nil, impossible(at, "its bounds leave out "+decimal(low.value)+", the only number between them")
		}
	}
	step := stepOf(f.all, whole)
	empty := func() bool {
		return low.value != nil && high.value != nil && low.index(step).Cmp(high.index(step)) > 0
	}
	if step == nil {
		step = big.NewRat(1, 100)
		for finer := f.try / 16; finer > 0 || empty(); finer-- {
			step.Quo(step, big.NewRat(10, 1))
		}
	} else if empty() {
		return nil, impossible(at, fmt.Sprintf("no multiple of %s lies between %s and %s", decimal(step), decimal(low.value), decimal(high.value)))
	}
	from, to := plausibleRange(at.name)
	if f.try > 3 || len(f.taken) > 8 {
		// What is plausible has not worked, so search at any scale.
		from, to = 0, int64(1)<<m.IntN(20)+int64(8*len(f.taken))
		if m.IntN(2) == 0 {
			from = -to
		}
	}
	first := bound{value: big.NewRat(from, 1), sign: 1}.index(step)
	last := bound{value: big.NewRat(to, 1), sign: -1}.index(step)
	if f.try > 1 && m.IntN(2) == 0 && len(f.none) > 0 {
		// What lies just outside a range that is to be avoided may be all that there is.
		below, above := boundsOf(pick(m.Rand, f.none...).conjuncts())
		if edge := cmp.Or(pick(m.Rand, below, above).index(step), below.index(step), above.index(step)); edge != nil {
			first, last = new(big.Int).Sub(edge, big.NewInt(2)), new(big.Int).Add(edge, big.NewInt(2))
		}
	}
	k := m.between(first, last, low.index(step), high.index(step), int64(20+f.try+8*len(f.taken)))
	return protocol.ParseNumber(decimal(new(big.Rat).Mul(new(big.Rat).SetInt(k), step))), nil
}

// between picks from first to last as far as the limits allow, and otherwise within width of the nearer limit.
func (m *maker) between(first, last, low, high *big.Int, width int64) *big.Int {
	if last.Cmp(first) <= 0 || low != nil && low.Cmp(last) >= 0 {
		if low != nil && low.Cmp(first) > 0 {
			first = low
		}
		last = new(big.Int).Add(first, big.NewInt(width))
	}
	if high != nil && high.Cmp(first) <= 0 {
		first = new(big.Int).Sub(high, big.NewInt(width))
	}
	if low != nil && low.Cmp(first) > 0 {
		first = low
	}
	if high != nil && high.Cmp(last) < 0 {
		last = high
	}
	count := new(big.Int).Sub(last, first)
	k := new(big.Int).SetUint64(m.Uint64())
	return k.Mod(k, count.Add(count, big.NewInt(1))).Add(k, first)
}
