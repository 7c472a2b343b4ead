package schema

import (
	"slices"
	"strings"
)

// coversType is covers for a from of one type with no choices left.
func (c *comparer) coversType(from, to side) []Violation {
	if values, ok := c.finite(from); ok {
		return c.coversValues(values, to)
	}
	if len(to.pending) == 0 {
		return c.coversKeywords(from, to)
	}
	b := to.pending[0]
	var typed, candidates []int
	for i, choice := range b.choices {
		if choice.admits&from.types == 0 {
			continue
		}
		typed = append(typed, i)
		if !c.disjoint(from, sideOf(choice), true) && !c.excludes(from, choice, b) {
			candidates = append(candidates, i)
		}
	}
	ambiguous := b.exclusive && !c.results && len(candidates) > 1
	if candidates == nil {
		if tag := c.tag(from); tag != "" {
			return c.say("the form with "+tag+" is no longer accepted", "may now have a form with "+tag)
		}
		candidates = typed // none will do, but the nearest shows what has changed
	}
	if len(candidates) == 1 {
		return c.covers(from, to.taking(candidates[0]))
	}
	best := c.say("one of its forms is no longer accepted", "may now have a new form")
	for rank, i := range candidates {
		found := c.try(from, to.taking(i))
		if len(found) == 0 && ambiguous {
			return []Violation{{Message: `its "oneOf" ` + unjudged + ": a value may now match several choices"}}
		}
		if rank == 0 || len(found) < len(best) {
			if best = found; len(best) == 0 {
				break
			}
		}
	}
	return best
}

// excludes reports whether from's own oneOf keeps its values from matching a choice.
func (c *comparer) excludes(from side, choice *node, b branching) bool {
	return b.exclusive && slices.ContainsFunc(from.excluded, func(n *node) bool { return c.same(n, choice) })
}

// disjoint is true only if no value fits both sides, as their types, their values or a required field show.
func (c *comparer) disjoint(a, b side, byField bool) bool {
	if !c.spend(1) || a.types&b.types == 0 {
		return true
	}
	for _, pair := range [...][2]side{{a, b}, {b, a}} {
		other := pair[1].nodes
		if values, ok := c.finite(pair[0]); ok {
			return !slices.ContainsFunc(values, func(v any) bool { return c.count(other, v) == len(other) })
		}
	}
	return byField && a.types == objectType && slices.ContainsFunc(requiredNames(a.nodes), func(name string) bool {
		theirs := sideOf(c.schemasOfField(b.nodes, name)...)
		added := c.results && theirs.types == 0
		return !added && c.disjoint(sideOf(c.schemasOfField(a.nodes, name)...), theirs, false)
	})
}

// tag names a form by a required field that has one value, or gives "".
func (c *comparer) tag(s side) string {
	for _, name := range requiredNames(s.nodes) {
		if values, _ := c.finite(sideOf(c.schemasOfField(s.nodes, name)...)); len(values) == 1 {
			return fieldPath("", name) + strings.TrimPrefix(choiceMessage(values), "must be")
		}
	}
	return ""
}
