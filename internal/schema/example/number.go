package example

import (
	"cmp"
	"fmt"
	"math/big"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// number works in exact fractions, since multipleOf is checked on the decimal digits.
func (b *builder) number(a *attempt, at *location, whole bool) (any, *unsatisfiable) {
	low, high := schema.Bounds(a.all)
	if low.Value != nil && high.Value != nil {
		if order := low.Value.Cmp(high.Value); order > 0 {
			return nil, impossible(at, fmt.Sprintf("minimum %s is above maximum %s", schema.Decimal(low.Value), schema.Decimal(high.Value)))
		} else if order == 0 && (low.Open || high.Open) {
			return nil, impossible(at, "its bounds leave out "+schema.Decimal(low.Value)+", the only number between them")
		}
	}
	step := schema.Step(a.all, whole)
	empty := func() bool {
		return low.Value != nil && high.Value != nil && low.Index(step).Cmp(high.Index(step)) > 0
	}
	if step == nil {
		step = big.NewRat(1, 100)
		for finer := a.try / 16; finer > 0 || empty(); finer-- {
			step.Quo(step, big.NewRat(10, 1))
		}
	} else if empty() {
		return nil, impossible(at, fmt.Sprintf("no multiple of %s lies between %s and %s", schema.Decimal(step), schema.Decimal(low.Value), schema.Decimal(high.Value)))
	}
	from, to := plausibleRange(at.name)
	if a.try > 3 || len(a.taken) > 8 {
		// What is plausible has not worked, so search at any scale.
		from, to = 0, int64(1)<<b.IntN(20)+int64(8*len(a.taken))
		if b.IntN(2) == 0 {
			from = -to
		}
	}
	first := schema.Bound{Value: big.NewRat(from, 1), Sign: 1}.Index(step)
	last := schema.Bound{Value: big.NewRat(to, 1), Sign: -1}.Index(step)
	if a.try > 1 && b.IntN(2) == 0 && len(a.none) > 0 {
		// What lies just outside a range that is to be avoided may be all that there is.
		below, above := schema.Bounds(pick(b.Rand, a.none...).Conjuncts())
		if edge := cmp.Or(pick(b.Rand, below, above).Index(step), below.Index(step), above.Index(step)); edge != nil {
			first, last = new(big.Int).Sub(edge, big.NewInt(2)), new(big.Int).Add(edge, big.NewInt(2))
		}
	}
	k := b.between(first, last, low.Index(step), high.Index(step), int64(20+a.try+8*len(a.taken)))
	return protocol.ParseNumber(schema.Decimal(new(big.Rat).Mul(new(big.Rat).SetInt(k), step))), nil
}

// between picks from first to last as far as the limits allow, and otherwise within width of the nearer limit.
func (b *builder) between(first, last, low, high *big.Int, width int64) *big.Int {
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
	k := new(big.Int).SetUint64(b.Uint64())
	return k.Mod(k, count.Add(count, big.NewInt(1))).Add(k, first)
}
