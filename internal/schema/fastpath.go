package schema

import (
	"math"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
)

// limits holds the simple keywords in the form that is quickest to check.
type limits struct {
	// bounded means that a keyword limits the value of a number.
	bounded                              bool
	value, Length, ItemCount, FieldCount Range
	// enum is nil when any value will do.
	enum    map[any]bool
	Pattern *Pattern
	// format is nil unless text must have one.
	format func(text any) error
}

// Range is an interval that includes both its ends.
type Range struct{ Min, Max float64 }

func (s Range) has(f float64) bool { return s.Min <= f && f <= s.Max }

func isScalar(v any) bool {
	switch v.(type) {
	case nil, bool, string, int, float64:
		return true
	}
	return false
}

// accepts is the fast path. It is true only for a valid value, and false means that a library has to decide.
func (w *Walker) accepts(n *Node, v any) bool {
	if n.needsLibrary || !w.Spend(1) || n.enum != nil && (!isScalar(v) || !n.enum[v]) || !w.acceptsOwn(n, v) {
		return false
	}
	if n.Ref != nil && !w.accepts(n.Ref, v) {
		return false
	}
	for _, part := range n.AllOf {
		if !w.accepts(part, v) {
			return false
		}
	}
	for _, choice := range n.AnyOf {
		if w.accepts(choice, v) {
			return true
		}
	}
	return n.AnyOf == nil
}

func (w *Walker) acceptsOwn(n *Node, v any) bool {
	switch v := v.(type) {
	case string:
		return n.Types&StringType != 0 && n.fitsLength(v) && (n.Pattern == nil || w.Matches(n.Pattern, v)) && (n.format == nil || n.format(v) == nil)
	case int:
		return n.Types&IntegerType != 0 && n.fitsValue(float64(v))
	case float64:
		return n.Types&FractionType != 0 && !math.IsInf(v, 0) && !math.IsNaN(v) && n.fitsValue(v)
	case protocol.Number:
		return n.Types&FractionType != 0 && !n.bounded && checkable(string(v))
	case bool:
		return n.Types&BooleanType != 0
	case nil:
		return n.Types&NullType != 0
	case []any:
		if n.Types&ArrayType == 0 || !n.ItemCount.has(float64(len(v))) {
			return false
		}
		for i, item := range v {
			schema := n.Item(i)
			if schema == nil {
				break
			}
			if !w.accepts(schema, item) {
				return false
			}
		}
		return true
	case map[string]any:
		return n.Types&ObjectType != 0 && n.FieldCount.has(float64(len(v))) && w.acceptsFields(n, v)
	}
	return false
}

func (l *limits) fitsValue(f float64) bool {
	const exact = 1 << 53
	return !l.bounded || math.Abs(f) < exact && l.value.has(f)
}

func (l *limits) fitsLength(s string) bool {
	// A character has one to four bytes, which usually decides it without counting.
	size := float64(len(s))
	return size <= l.Length.Max && size >= 4*l.Length.Min || l.Length.has(float64(utf8.RuneCountInString(s)))
}

func (w *Walker) acceptsFields(n *Node, object map[string]any) bool {
	for _, name := range n.Required {
		if _, ok := object[name]; !ok {
			return false
		}
	}
	others := len(object)
	for _, p := range n.Properties {
		if others == 0 {
			break
		}
		if v, ok := object[p.Name]; ok {
			others--
			if !w.accepts(p.Node, v) {
				return false
			}
		}
	}
	ok := true
	if others > 0 && n.Additional != nil {
		// Leaving early would make the steps spent, and so a seeded example, depend on the map's order.
		for name, v := range object {
			ok = (n.ByName[name] != nil || w.accepts(n.Additional, v)) && ok
		}
	}
	return ok
}
