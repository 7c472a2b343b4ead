package compat

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// compareKeywords compares two sets with no choices left, for the one type that from has.
func (c *comparer) compareKeywords(from, to schemaSet) (found []schema.Violation) {
	if values, ok := c.finiteValues(to); ok {
		rule := schema.ChoiceMessage(values)
		return c.change(strings.Replace(rule, "must", "must now", 1), strings.Replace(rule, "must be", "is no longer always", 1))
	}
	opaque := [][]string{{"not"}, {"if", "then", "else"}}
	switch from.types {
	case schema.StringType:
		found = c.compareText(from.nodes, to.nodes)
	case schema.ArrayType:
		found = c.compareArray(from.nodes, to.nodes)
		opaque = append(opaque, []string{"contains", "minContains", "maxContains"})
	case schema.ObjectType:
		found = c.compareObject(from.nodes, to.nodes)
		opaque = append(opaque, []string{"propertyNames"}, []string{"dependentSchemas"}, []string{"dependencies"})
	default:
		found = c.compareNumber(from, to)
	}
	for _, n := range to.nodes {
		unmatched := func(keyword string, matches func(*schema.Node) bool) {
			if n.Value(keyword) != nil && !slices.ContainsFunc(from.nodes, matches) {
				found = append(found, schema.Violation{Message: fmt.Sprintf("its %q %s", keyword, cannotCompare)})
			}
		}
		for _, group := range opaque {
			unmatched(group[0], func(old *schema.Node) bool { return c.EqualKeywords(old, n, group) })
		}
		// The unevaluated keywords depend on every other keyword, so the whole schemas must be equal.
		keyword := map[schema.Types]string{schema.ObjectType: "unevaluatedProperties", schema.ArrayType: "unevaluatedItems"}[from.types]
		if !c.results || !n.Sub(keyword).RefusesAll() {
			unmatched(keyword, func(old *schema.Node) bool { return c.Equal(old, n) })
		}
	}
	return found
}

// rule words a constraint that to has and from does not meet, from the message for breaking it.
func (c *comparer) rule(keyword, want string) []schema.Violation {
	phrase := strings.TrimPrefix(schema.Message(keyword, want), "must ")
	if rest, negated := strings.CutPrefix(phrase, "not "); negated {
		return c.change("may no longer "+rest, "may now "+rest)
	}
	return c.change("must now "+phrase, "is no longer sure to "+phrase)
}

func (c *comparer) compareCount(what string, from, to schema.Range) (found []schema.Violation) {
	if to.Min > from.Min {
		found = c.rule("min"+what, strconv.FormatFloat(to.Min, 'f', -1, 64))
	}
	if to.Max < from.Max {
		found = append(found, c.rule("max"+what, strconv.FormatFloat(to.Max, 'f', -1, 64))...)
	}
	return found
}

func (c *comparer) compareText(from, to []*schema.Node) []schema.Violation {
	length := func(n *schema.Node) schema.Range { return n.Length }
	found := c.compareCount("Length", schema.CountRange(from, length), schema.CountRange(to, length))
	for _, n := range to {
		for _, keyword := range [...]string{"pattern", "format"} {
			if n.Value(keyword) == nil || keyword == "format" && !n.FormatBinds() {
				continue
			}
			if !slices.ContainsFunc(from, func(old *schema.Node) bool {
				return c.EqualKeywords(old, n, []string{keyword}) && (keyword != "format" || old.FormatBinds())
			}) {
				want, _ := protocol.Unquote(n.Value(keyword))
				found = append(found, c.rule(keyword, want)...)
			}
		}
	}
	return found
}

func (c *comparer) compareNumber(from, to schemaSet) (found []schema.Violation) {
	step := schema.Step(from.nodes, from.types == schema.IntegerType)
	check := func(have, want schema.Bound, closed, open string) {
		if step != nil && have.Value != nil {
			// Above 0 and at least 1 are the same for an integer.
			have = schema.Bound{Value: new(big.Rat).Mul(new(big.Rat).SetInt(have.Index(step)), step), Sign: have.Sign}
		}
		if want.Open {
			closed = open
		}
		if want.Tighter(have) {
			found = append(found, c.rule(closed, schema.Decimal(want.Value))...)
		}
	}
	low, high := schema.Bounds(from.nodes)
	wantLow, wantHigh := schema.Bounds(to.nodes)
	check(low, wantLow, "minimum", "exclusiveMinimum")
	check(high, wantHigh, "maximum", "exclusiveMaximum")
	if want := schema.Step(to.nodes, false); want != nil && (step == nil || !new(big.Rat).Quo(step, want).IsInt()) {
		found = append(found, c.rule("multipleOf", schema.Decimal(want))...)
	}
	return found
}

func (c *comparer) compareArray(from, to []*schema.Node) []schema.Violation {
	count := func(n *schema.Node) schema.Range { return n.ItemCount }
	have, positions := schema.CountRange(from, count), 0
	for _, n := range slices.Concat(from, to) {
		positions = max(positions, len(n.Prefix))
	}
	found := c.compareCount("Items", have, schema.CountRange(to, count))
	if have.Max > 1 && slices.ContainsFunc(to, (*schema.Node).UniqueItems) && !slices.ContainsFunc(from, (*schema.Node).UniqueItems) {
		found = append(found, c.rule("uniqueItems", "")...)
	}
	for i := 0; i <= positions && float64(i) < have.Max; i++ {
		step := "[]"
		if i < positions {
			step = fmt.Sprintf("[%d]", i)
		}
		found = append(found, c.comparePart(step, schema.ItemSchemas(from, i), schema.ItemSchemas(to, i))...)
	}
	return found
}

func (c *comparer) compareObject(from, to []*schema.Node) []schema.Violation {
	count := func(n *schema.Node) schema.Range { return n.FieldCount }
	have, always, required := schema.CountRange(from, count), schema.RequiredNames(from), schema.RequiredNames(to)
	have.Min = max(have.Min, float64(len(always)))
	found := c.compareCount("Properties", have, schema.CountRange(to, count))
	for _, name := range schema.Distinct(slices.Concat(schema.PropertyNames(to), required, schema.PropertyNames(from))) {
		step, a, b := schema.FieldPath(name), c.FieldSchemas(from, name), c.FieldSchemas(to, name)
		names := func(n *schema.Node) bool {
			return n.ByName[name] != nil && !n.ByName[name].RefusesAll() || slices.Contains(n.Required, name)
		}
		inFrom, inTo := slices.ContainsFunc(from, names), slices.ContainsFunc(to, names)
		if c.results && inTo && !inFrom && (a == nil || setOf(a...).types == 0) {
			found = append(found, schema.Violation{Path: step, Message: "is removed"})
			continue
		}
		if slices.Contains(required, name) && !slices.Contains(always, name) {
			found = append(found, prefixPaths(step, c.change("is now required", "is no longer always there"))...)
		}
		switch refused := setOf(b...).types == 0; {
		case refused && c.results:
		case refused && setOf(a...).types != 0:
			found = append(found, schema.Violation{Path: step, Message: "is no longer accepted"})
		case inFrom || a != nil:
			found = append(found, c.comparePart(step, a, b)...)
		}
	}
	return slices.Concat(found, c.compareOtherFields(from, to), c.compareDependents(from, to, always))
}

// compareOtherFields compares what is asked of the fields that neither set names.
func (c *comparer) compareOtherFields(from, to []*schema.Node) (found []schema.Violation) {
	// others gives the schemas that are sure to apply to a name that matches source, or with "" no pattern.
	others := func(n *schema.Node, source string) *schema.Node {
		for _, p := range n.Patterns {
			if p.Pattern.Source == source {
				return p.Node
			}
		}
		if source != "" && n.Patterns != nil {
			return nil
		}
		return n.Additional
	}
	sources := []string{""}
	for _, n := range slices.Concat(from, to) {
		for _, p := range n.Patterns {
			sources = append(sources, p.Pattern.Source)
		}
	}
	for _, source := range schema.Distinct(sources) {
		a := schema.Collect(from, func(n *schema.Node) *schema.Node { return others(n, source) })
		b := schema.Collect(to, func(n *schema.Node) *schema.Node { return cmp.Or(others(n, source), n.Additional) })
		switch {
		case setOf(b...).types != 0:
			found = append(found, c.comparePart("*", a, b)...)
		case !c.results && setOf(a...).types != 0:
			found = append(found, schema.Violation{Message: "no longer accepts fields that it does not name"})
		}
	}
	return found
}

func (c *comparer) compareDependents(from, to []*schema.Node, always []string) (found []schema.Violation) {
	for _, n := range to {
		object, _ := protocol.ParseObject(n.Value("dependentRequired"))
		for _, m := range object {
			sure := slices.Clone(always)
			for _, old := range from {
				names, _ := old.Dependents(m.Name)
				sure = append(sure, names...)
			}
			with := schema.FieldPath(m.Name)
			needed, _ := n.Dependents(m.Name)
			for _, name := range needed {
				if !slices.Contains(sure, name) {
					found = append(found, prefixPaths(schema.FieldPath(name), c.change("is now required with "+with, "no longer always comes with "+with))...)
				}
			}
		}
	}
	return found
}
