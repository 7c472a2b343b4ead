package schema

import (
	"math"
	"slices"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
)

// limits holds the simple keywords in the form that is quickest to check. Every range includes its ends.
type limits struct {
	bounded                              bool
	value, length, itemCount, fieldCount span
	// enum is nil when any value will do.
	enum    map[any]bool
	pattern *pattern
}

type span struct{ min, max float64 }

func (s span) has(f float64) bool { return s.min <= f && f <= s.max }

func noLimits() limits {
	all := span{math.Inf(-1), math.Inf(1)}
	return limits{value: all, length: all, itemCount: all, fieldCount: all}
}

// adopt adds a well-formed keyword to a node.
func (c *compiler) adopt(n *node, m member) {
	var subs []*node
	if m.shape == schemaList {
		for _, sub := range m.subs {
			subs = append(subs, sub.node)
		}
	}
	switch m.name {
	case "$ref", "$dynamicRef", "$recursiveRef":
		if slices.ContainsFunc(n.members, func(m member) bool { return m.shape == reference }) {
			c.reportKey(n, m.name, "a schema can have only one reference", "put each under allOf")
			return
		}
		n.intricate = n.intricate || m.name != "$ref"
		n.doc.dynamic = n.doc.dynamic || m.name != "$ref"
	case "allOf":
		n.allOf = subs
	case "anyOf":
		n.anyOf = subs
	case "oneOf":
		n.oneOf, n.intricate = subs, true
	case "type":
		n.types, n.numeric = 0, true
		for _, name := range texts(m.raw) {
			n.types |= typeNamed(name)
		}
	case "properties":
		n.properties, n.byName = m.subs, make(map[string]*node, len(m.subs))
		for _, p := range m.subs {
			n.byName[p.name] = p.node
		}
		n.intricate = n.intricate || len(n.byName) < len(m.subs)
	case "patternProperties":
		n.intricate = true
		m.subs = slices.DeleteFunc(m.subs, func(p property) bool {
			compiled := c.compilePattern(n, p.name, m.name, p.name)
			if compiled != nil {
				n.patterns = append(n.patterns, patternProperty{compiled, p.node})
			}
			return compiled == nil
		})
	case "additionalProperties":
		n.additional = m.subs[0].node
	case "required":
		n.required = texts(m.raw)
	case "items", "prefixItems":
		if m.shape == schemaList {
			n.prefix = subs
		} else {
			n.items = m.subs[0].node
		}
	case "pattern":
		if n.pattern = c.compilePattern(n, texts(m.raw)[0], m.name); n.pattern == nil {
			return
		}
	case "format":
		n.intricate = n.intricate || n.assertsFormat(m)
	case "default":
		n.fallback, _ = protocol.Decode(m.raw)
		n.hasFallback = true
	default:
		n.adoptLimit(m)
	}
	n.members = append(n.members, m)
}

func (n *node) assertsFormat(m member) bool { return !n.doc.foreign && standardFormat(texts(m.raw)[0]) }

func (n *node) adoptLimit(m member) {
	if !m.asserts() {
		return
	}
	f := toFloat(m.raw)
	if m.shape == number {
		// Comparing as float64 is exact only for a bound that float64 writes back digit for digit.
		_, inexact := protocol.ParseNumber(string(m.raw)).(protocol.Number)
		n.bounded, n.numeric, n.intricate = true, true, n.intricate || inexact
	}
	switch m.name {
	case "minimum":
		n.value.min = max(n.value.min, f)
	case "maximum":
		n.value.max = min(n.value.max, f)
	case "exclusiveMinimum":
		n.value.min = max(n.value.min, math.Nextafter(f, math.Inf(1)))
		n.intricate = n.intricate || m.shape == flag
	case "exclusiveMaximum":
		n.value.max = min(n.value.max, math.Nextafter(f, math.Inf(-1)))
		n.intricate = n.intricate || m.shape == flag
	case "minLength":
		n.length.min = f
	case "maxLength":
		n.length.max = f
	case "minItems":
		n.itemCount.min = f
	case "maxItems":
		n.itemCount.max = f
	case "minProperties":
		n.fieldCount.min = f
	case "maxProperties":
		n.fieldCount.max = f
	case "enum", "const":
		choices := []protocol.Raw{m.raw}
		if m.name == "enum" {
			choices, _ = protocol.ParseList(m.raw)
		}
		n.intricate = n.intricate || n.enum != nil
		n.enum, n.numeric = map[any]bool{}, true
		for _, raw := range choices {
			if choice, _ := protocol.Decode(raw); isScalar(choice) {
				n.enum[choice] = true
			}
		}
	default:
		n.intricate = true
	}
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, bool, string, int, float64:
		return true
	}
	return false
}

// accepts is true only for a valid value. False means that a library has to decide.
func (w *walker) accepts(n *node, v any) bool {
	if n.intricate || !w.spend(1) || n.enum != nil && (!isScalar(v) || !n.enum[v]) || !w.acceptsOwn(n, v) {
		return false
	}
	if n.ref != nil && !w.accepts(n.ref, v) {
		return false
	}
	for _, part := range n.allOf {
		if !w.accepts(part, v) {
			return false
		}
	}
	for _, choice := range n.anyOf {
		if w.accepts(choice, v) {
			return true
		}
	}
	return n.anyOf == nil
}

func (w *walker) acceptsOwn(n *node, v any) bool {
	switch v := v.(type) {
	case string:
		return n.types&stringType != 0 && n.fitsLength(v) && (n.pattern == nil || w.matches(n.pattern, v))
	case int:
		return n.types&integerType != 0 && n.fitsValue(float64(v))
	case float64:
		return n.types&fractionType != 0 && !math.IsInf(v, 0) && !math.IsNaN(v) && n.fitsValue(v)
	case protocol.Number:
		return n.types&fractionType != 0 && !n.bounded && checkable(string(v))
	case bool:
		return n.types&booleanType != 0
	case nil:
		return n.types&nullType != 0
	case []any:
		if n.types&arrayType == 0 || !n.itemCount.has(float64(len(v))) {
			return false
		}
		for i, item := range v {
			schema := n.item(i)
			if schema == nil {
				break
			}
			if !w.accepts(schema, item) {
				return false
			}
		}
		return true
	case map[string]any:
		return n.types&objectType != 0 && n.fieldCount.has(float64(len(v))) && w.acceptsFields(n, v)
	}
	return false
}

func (l *limits) fitsValue(f float64) bool {
	const exact = 1 << 53
	return !l.bounded || math.Abs(f) < exact && l.value.has(f)
}

func (l *limits) fitsLength(s string) bool {
	// A character has one to four bytes, which mostly settles it without counting.
	size := float64(len(s))
	return size <= l.length.max && size >= 4*l.length.min || l.length.has(float64(utf8.RuneCountInString(s)))
}

func (w *walker) acceptsFields(n *node, object map[string]any) bool {
	for _, name := range n.required {
		if _, ok := object[name]; !ok {
			return false
		}
	}
	others := len(object)
	for _, p := range n.properties {
		if others == 0 {
			break
		}
		if v, ok := object[p.name]; ok {
			others--
			if !w.accepts(p.node, v) {
				return false
			}
		}
	}
	if others > 0 && n.additional != nil {
		for name, v := range object {
			if n.byName[name] == nil && !w.accepts(n.additional, v) {
				return false
			}
		}
	}
	return true
}
