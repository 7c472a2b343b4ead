package schema

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

// coversKeywords compares two sides with no choices left, for the one type that from has.
func (c *comparer) coversKeywords(from, to side) (found []Violation) {
	if values, ok := c.finite(to); ok {
		rule := choiceMessage(values)
		return c.say(strings.Replace(rule, "must", "must now", 1), strings.Replace(rule, "must be", "is no longer always", 1))
	}
	opaque := [][]string{{"not"}, {"if", "then", "else"}}
	switch from.types {
	case stringType:
		found = c.coversText(from.nodes, to.nodes)
	case arrayType:
		found = c.coversArray(from.nodes, to.nodes)
		opaque = append(opaque, []string{"contains", "minContains", "maxContains"})
	case objectType:
		found = c.coversObject(from.nodes, to.nodes)
		opaque = append(opaque, []string{"propertyNames"}, []string{"dependentSchemas"}, []string{"dependencies"})
	default:
		found = c.coversNumber(from, to)
	}
	for _, n := range to.nodes {
		unmatched := func(keyword string, matches func(*node) bool) {
			if n.member(keyword) != nil && !slices.ContainsFunc(from.nodes, matches) {
				found = append(found, Violation{Message: fmt.Sprintf("its %q %s", keyword, unjudged)})
			}
		}
		for _, group := range opaque {
			unmatched(group[0], func(old *node) bool { return c.sameKeywords(old, n, group) })
		}
		// These depend on all that stands beside them.
		keyword := map[typeSet]string{objectType: "unevaluatedProperties", arrayType: "unevaluatedItems"}[from.types]
		if !c.results || !n.sub(keyword).refusesAll() {
			unmatched(keyword, func(old *node) bool { return c.same(old, n) })
		}
	}
	return found
}

// rule words a constraint that to has and from does not meet, from the phrase for breaking it.
func (c *comparer) rule(keyword, want string) []Violation {
	phrase := strings.TrimPrefix(new(Schema).message(nil, nil, finding{keyword: keyword, want: want}), "must ")
	if rest, negated := strings.CutPrefix(phrase, "not "); negated {
		return c.say("may no longer "+rest, "may now "+rest)
	}
	return c.say("must now "+phrase, "is no longer sure to "+phrase)
}

func countRange(nodes []*node, of func(*node) span) span {
	s := span{0, math.Inf(1)}
	for _, n := range nodes {
		s = span{max(s.min, of(n).min), min(s.max, of(n).max)}
	}
	return s
}

func (c *comparer) coversCount(what string, from, to span) (found []Violation) {
	if to.min > from.min {
		found = c.rule("min"+what, strconv.FormatFloat(to.min, 'f', -1, 64))
	}
	if to.max < from.max {
		found = append(found, c.rule("max"+what, strconv.FormatFloat(to.max, 'f', -1, 64))...)
	}
	return found
}

func (c *comparer) coversText(from, to []*node) []Violation {
	length := func(n *node) span { return n.length }
	found := c.coversCount("Length", countRange(from, length), countRange(to, length))
	for _, n := range to {
		for _, keyword := range [...]string{"pattern", "format"} {
			if n.member(keyword) == nil || keyword == "format" && !standardFormat(n.format()) {
				continue
			}
			if !slices.ContainsFunc(from, func(old *node) bool { return c.sameKeywords(old, n, []string{keyword}) }) {
				found = append(found, c.rule(keyword, texts(n.written(keyword))[0])...)
			}
		}
	}
	return found
}

func (c *comparer) coversNumber(from, to side) (found []Violation) {
	step := stepOf(from.nodes, from.types == integerType)
	check := func(have, want bound, closed, open string) {
		if step != nil && have.value != nil {
			// Above 0 and at least 1 are the same for an integer.
			have = bound{value: new(big.Rat).Mul(new(big.Rat).SetInt(have.index(step)), step), sign: have.sign}
		}
		if want.open {
			closed = open
		}
		if want.tighter(have) {
			found = append(found, c.rule(closed, decimal(want.value))...)
		}
	}
	low, high := boundsOf(from.nodes)
	wantLow, wantHigh := boundsOf(to.nodes)
	check(low, wantLow, "minimum", "exclusiveMinimum")
	check(high, wantHigh, "maximum", "exclusiveMaximum")
	if want := stepOf(to.nodes, false); want != nil && (step == nil || !new(big.Rat).Quo(step, want).IsInt()) {
		found = append(found, c.rule("multipleOf", decimal(want))...)
	}
	return found
}

func (n *node) wantsUnique() bool { return n.written("uniqueItems").Kind() == 't' }

func (c *comparer) coversArray(from, to []*node) []Violation {
	count := func(n *node) span { return n.itemCount }
	have, positions := countRange(from, count), 0
	for _, n := range slices.Concat(from, to) {
		positions = max(positions, len(n.prefix))
	}
	found := c.coversCount("Items", have, countRange(to, count))
	if have.max > 1 && slices.ContainsFunc(to, (*node).wantsUnique) && !slices.ContainsFunc(from, (*node).wantsUnique) {
		found = append(found, c.rule("uniqueItems", "")...)
	}
	for i := 0; i <= positions && float64(i) < have.max; i++ {
		step := "[]"
		if i < positions {
			step = fmt.Sprintf("[%d]", i)
		}
		found = append(found, c.within(step, itemSchemas(from, i), itemSchemas(to, i))...)
	}
	return found
}

func (c *comparer) coversObject(from, to []*node) []Violation {
	count := func(n *node) span { return n.fieldCount }
	have, always, required := countRange(from, count), requiredNames(from), requiredNames(to)
	have.min = max(have.min, float64(len(always)))
	found := c.coversCount("Properties", have, countRange(to, count))
	for _, name := range distinct(slices.Concat(propertyNames(to), required, propertyNames(from))) {
		step, a, b := fieldPath("", name), c.schemasOfField(from, name), c.schemasOfField(to, name)
		names := func(n *node) bool {
			return n.byName[name] != nil && !n.byName[name].refusesAll() || slices.Contains(n.required, name)
		}
		inFrom, inTo := slices.ContainsFunc(from, names), slices.ContainsFunc(to, names)
		if c.results && inTo && !inFrom && (a == nil || sideOf(a...).types == 0) {
			found = append(found, Violation{step, "is removed"})
			continue
		}
		if slices.Contains(required, name) && !slices.Contains(always, name) {
			found = append(found, under(step, c.say("is now required", "is no longer always there"))...)
		}
		switch refused := sideOf(b...).types == 0; {
		case refused && c.results:
		case refused && sideOf(a...).types != 0:
			found = append(found, Violation{step, "is no longer accepted"})
		case inFrom || a != nil:
			found = append(found, c.within(step, a, b)...)
		}
	}
	return slices.Concat(found, c.coversOtherFields(from, to), c.coversDependents(from, to, always))
}

// coversOtherFields compares what is asked of the fields that neither side names.
func (c *comparer) coversOtherFields(from, to []*node) (found []Violation) {
	check := func(a, b []*node) {
		switch {
		case sideOf(b...).types != 0:
			found = append(found, c.within("*", a, b)...)
		case !c.results && sideOf(a...).types != 0:
			found = append(found, Violation{Message: "no longer accepts fields that it does not name"})
		}
	}
	// others gives the schemas that are sure to apply to a name that matches source, or with "" no pattern.
	others := func(n *node, source string) *node {
		for _, p := range n.patterns {
			if p.pattern.source == source {
				return p.node
			}
		}
		if source != "" && n.patterns != nil {
			return nil
		}
		return n.additional
	}
	sources := []string{""}
	for _, n := range slices.Concat(from, to) {
		for _, p := range n.patterns {
			sources = append(sources, p.pattern.source)
		}
	}
	for _, source := range distinct(sources) {
		check(gather(from, func(n *node) *node { return others(n, source) }), gather(to, func(n *node) *node {
			if sure := others(n, source); sure != nil {
				return sure
			}
			return n.additional
		}))
	}
	return found
}

func (c *comparer) coversDependents(from, to []*node, always []string) (found []Violation) {
	for _, n := range to {
		object, _ := protocol.ParseObject(n.written("dependentRequired"))
		for _, m := range object {
			sure := slices.Clone(always)
			for _, old := range from {
				names, _ := old.dependents(m.Name)
				sure = append(sure, names...)
			}
			for _, name := range texts(m.Value) {
				if with := fieldPath("", m.Name); !slices.Contains(sure, name) {
					found = append(found, under(fieldPath("", name), c.say("is now required with "+with, "no longer always comes with "+with))...)
				}
			}
		}
	}
	return found
}
