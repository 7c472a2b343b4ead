package compat

import (
	"slices"
	"strings"

	"mcpproxy/internal/schema"
)

// compareType is compare for a from of one type with no choices left.
func (c *comparer) compareType(from, to schemaSet) []schema.Violation {
	if values, ok := c.finiteValues(from); ok {
		return c.compareValues(values, to)
	}
	if len(to.pending) == 0 {
		return c.compareKeywords(from, to)
	}
	b := to.pending[0]
	var typed, candidates []int
	for i, choice := range b.choices {
		if choice.Admits&from.types == 0 {
			continue
		}
		typed = append(typed, i)
		if !c.disjoint(from, setOf(choice), true) && !c.excludes(from, choice, b) {
			candidates = append(candidates, i)
		}
	}
	ambiguous := b.exclusive && !c.results && len(candidates) > 1
	if candidates == nil {
		if tag := c.tag(from); tag != "" {
			return c.change("the form with "+tag+" is no longer accepted", "may now have a form with "+tag)
		}
		candidates = typed // none will do, but the nearest shows what has changed
	}
	if len(candidates) == 1 {
		return c.compare(from, to.choose(candidates[0]))
	}
	best := c.change("one of its forms is no longer accepted", "may now have a new form")
	for rank, i := range candidates {
		found := c.try(from, to.choose(i))
		switch {
		case len(found) == 0 && ambiguous:
			return []schema.Violation{{Message: `its "oneOf" ` + cannotCompare + ": a value may now match several choices"}}
		case len(found) == 0:
			return nil
		case rank == 0 || len(found) < len(best):
			best = found
		}
	}
	return best
}

// excludes reports whether from's own oneOf keeps its values from matching a choice.
func (c *comparer) excludes(from schemaSet, choice *schema.Node, b branching) bool {
	return b.exclusive && slices.ContainsFunc(from.excluded, func(n *schema.Node) bool { return c.Equal(n, choice) })
}

// disjoint is true only if no value fits both sets, as their types, their values or a required field show.
func (c *comparer) disjoint(a, b schemaSet, byField bool) bool {
	if !c.Spend(1) || a.types&b.types == 0 {
		return true
	}
	for _, pair := range [...][2]schemaSet{{a, b}, {b, a}} {
		if values, ok := c.finiteValues(pair[0]); ok {
			return !slices.ContainsFunc(values, func(v any) bool { return c.FitsAll(pair[1].nodes, v) })
		}
	}
	return byField && a.types == schema.ObjectType && slices.ContainsFunc(schema.RequiredNames(a.nodes), func(name string) bool {
		theirs := setOf(c.FieldSchemas(b.nodes, name)...)
		added := c.results && theirs.types == 0
		return !added && c.disjoint(setOf(c.FieldSchemas(a.nodes, name)...), theirs, false)
	})
}

// tag names a form by a required field that has one value, or gives "".
func (c *comparer) tag(s schemaSet) string {
	for _, name := range schema.RequiredNames(s.nodes) {
		if values, _ := c.finiteValues(setOf(c.FieldSchemas(s.nodes, name)...)); len(values) == 1 {
			return schema.FieldPath(name) + strings.TrimPrefix(schema.ChoiceMessage(values), "must be")
		}
	}
	return ""
}
