package schema

import (
	"slices"
	"strconv"
)

func (m *maker) array(f *form, at *place) (any, *impasse) {
	least, most, stuck := f.size(at, "Items", func(n *node) span { return n.itemCount })
	if stuck != nil {
		return nil, stuck
	}
	unique, positions := false, 0
	for _, n := range f.all {
		_, matching, _ := n.contains()
		least, positions = max(least, matching), max(positions, len(n.prefix))
		unique = unique || n.wantsUnique()
	}
	if least > min(most, maxExampleSize) {
		return nil, impossible(at, `"contains" asks for more items than the list can have`)
	}
	length := min(max(least, m.listLength(f, at, positions)), most)
	items, found := make([]any, 0, length), make([]int, len(f.all))
	for i := range length {
		g := m.itemGoal(f, i, length-i, found)
		if unique {
			g.taken = items
			m.spend(i / 16)
		}
		where := at.child(at.name, strconv.Itoa(i), (at.room-1)/length)
		var item any
		if i < least {
			if item, stuck = m.value(g, where); stuck != nil {
				stuck.firm = len(subsOf(f.all, "contains")) == 0 && (!unique || positions == 0)
				return nil, stuck
			}
		} else {
			// An author's one example would otherwise fill the list with copies.
			var ok bool
			if item, ok = m.optional(g, where); !ok || i >= positions && f.try == 0 && containsValue(items, item) {
				break
			}
		}
		items = append(items, item)
		for k, n := range f.all {
			if wanted := n.sub("contains"); wanted != nil && m.fault(wanted, item) == "" {
				found[k]++
			}
		}
	}
	return items, nil
}

func (m *maker) listLength(f *form, at *place, positions int) int {
	switch {
	case f.try > 1:
		return m.IntN(positions + 3 + f.try/8)
	case at.lean():
		return 0
	case positions > 0:
		return positions
	case at.depth > fullDepth || at.room < 30:
		return 1
	}
	return 1 + m.IntN(3)
}

// itemGoal gives the goal of the ith item. Left counts it and those after it, and found the matches so far for
// the "contains" of each schema.
func (m *maker) itemGoal(f *form, i, left int, found []int) goal {
	g := goal{all: itemSchemas(f.all, i)}
	for k, n := range f.all {
		switch wanted, least, most := n.contains(); {
		case found[k] >= most:
			g.none = append(g.none, wanted)
		case found[k] < least && (f.try == 0 || m.IntN(left) < least-found[k]):
			g.all = append(g.all, wanted)
		}
	}
	if g.all == nil {
		g.all = subsOf(f.all, "unevaluatedItems")
	}
	if i == 0 && f.try%2 == 1 {
		g.none = slices.Concat(g.none, itemSchemas(f.none, i))
	}
	return g
}
