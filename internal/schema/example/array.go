package example

import (
	"slices"
	"strconv"

	"mcpproxy/internal/schema"
)

func (b *builder) array(a *attempt, at *location) (any, *unsatisfiable) {
	least, most, failure := a.size(at, "Items", func(n *schema.Node) schema.Range { return n.ItemCount })
	if failure != nil {
		return nil, failure
	}
	unique, positions := false, 0
	for _, n := range a.all {
		_, matching, _ := n.Contains()
		least, positions = max(least, matching), max(positions, len(n.Prefix))
		unique = unique || n.UniqueItems()
	}
	if least > min(most, maxSize) {
		return nil, impossible(at, `"contains" asks for more items than the list can have`)
	}
	length := min(max(least, b.listLength(a, at, positions)), most)
	items, found := make([]any, 0, length), make([]int, len(a.all))
	for i := range length {
		g := b.itemGoal(a, i, length-i, found)
		if unique {
			g.taken = items
			b.Spend(i / 16)
		}
		where := at.child(at.name, strconv.Itoa(i), (at.budget-1)/length)
		var item any
		if i < least {
			if item, failure = b.value(g, where); failure != nil {
				failure.permanent = len(subsOf(a.all, "contains")) == 0 && (!unique || positions == 0)
				return nil, failure
			}
		} else {
			// An author's one example would otherwise fill the list with copies.
			var ok bool
			if item, ok = b.optional(g, where); !ok || i >= positions && a.try == 0 && containsValue(items, item) {
				break
			}
		}
		items = append(items, item)
		for k, n := range a.all {
			if wanted := n.Sub("contains"); wanted != nil && b.Fits(wanted, item) {
				found[k]++
			}
		}
	}
	return items, nil
}

func (b *builder) listLength(a *attempt, at *location, positions int) int {
	switch {
	case a.try > 1:
		return b.IntN(positions + 3 + a.try/8)
	case at.needsMinimalValue():
		return 0
	case positions > 0:
		return positions
	case at.depth > fullDepth || at.budget < 30:
		return 1
	}
	return 1 + b.IntN(3)
}

// itemGoal gives the goal of the ith item. Left counts it and those after it, and found the matches so far for
// the "contains" of each schema.
func (b *builder) itemGoal(a *attempt, i, left int, found []int) goal {
	g := goal{all: schema.ItemSchemas(a.all, i)}
	for k, n := range a.all {
		switch wanted, least, most := n.Contains(); {
		case found[k] >= most:
			g.none = append(g.none, wanted)
		case found[k] < least && (a.try == 0 || b.IntN(left) < least-found[k]):
			g.all = append(g.all, wanted)
		}
	}
	if g.all == nil {
		g.all = subsOf(a.all, "unevaluatedItems")
	}
	if i == 0 && a.try%2 == 1 {
		g.none = slices.Concat(g.none, schema.ItemSchemas(a.none, i))
	}
	return g
}
