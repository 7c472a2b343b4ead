package schema

import (
	"math"
	"slices"

	"mcpproxy/internal/protocol"
)

// addKeyword adds a well-formed keyword to a node.
func (c *compiler) addKeyword(n *Node, m member) {
	m.scope = keywords[m.name].scope
	var subs []*Node
	if m.shape == schemaList {
		for _, sub := range m.subs {
			subs = append(subs, sub.Node)
		}
	}
	switch m.name {
	case "$ref", "$dynamicRef", "$recursiveRef":
		if slices.ContainsFunc(n.members, func(m member) bool { return m.shape == reference }) {
			c.reportKey(n, m.name, "a schema can have only one reference", "put each under allOf")
			return
		}
		n.needsLibrary = n.needsLibrary || m.name != "$ref"
		n.doc.dynamic = n.doc.dynamic || m.name != "$ref"
	case "allOf":
		n.AllOf = subs
	case "anyOf":
		n.AnyOf = subs
	case "oneOf":
		n.OneOf, n.needsLibrary = subs, true
	case "type":
		n.Types, n.readsNumbers = typesNamed(texts(m.raw)), true
	case "properties":
		n.Properties, n.ByName = m.subs, make(map[string]*Node, len(m.subs))
		for _, p := range m.subs {
			n.ByName[p.Name] = p.Node
		}
		n.needsLibrary = n.needsLibrary || len(n.ByName) < len(m.subs)
	case "patternProperties":
		n.needsLibrary = true
		m.subs = slices.DeleteFunc(m.subs, func(p Property) bool {
			compiled := c.compilePattern(n, p.Name, m.name, p.Name)
			if compiled != nil {
				n.Patterns = append(n.Patterns, PatternProperty{compiled, p.Node})
			}
			return compiled == nil
		})
	case "additionalProperties":
		n.Additional = m.subs[0].Node
	case "required":
		n.Required = texts(m.raw)
	case "items", "prefixItems":
		if m.shape == schemaList {
			n.Prefix = subs
		} else {
			n.items = m.subs[0].Node
		}
	case "pattern":
		if n.Pattern = c.compilePattern(n, texts(m.raw)[0], m.name); n.Pattern == nil {
			return
		}
	case "format":
		if IsStandardFormat(texts(m.raw)[0]) {
			written, _ := protocol.ParseObject(n.raw) // it has been parsed before
			n.formatUnchecked = written.Get(CheckFormat).Kind() == 'f'
		}
		switch name := texts(m.raw)[0]; {
		case !n.assertsFormat(name):
		case name == "regex" || n.doc.dialect <= draft7:
			// Compiling a regex has a cost to bound, and gojsonschema has formats of its own.
			n.needsLibrary = true
		default:
			n.format = n.doc.set.library.format(name)
		}
	case "default":
		n.defaultValue, _ = protocol.Decode(m.raw)
		n.hasDefault = true
	default:
		n.addLimit(m)
	}
	n.members = append(n.members, m)
}

func (n *Node) assertsFormat(name string) bool {
	return !n.doc.set.skipFormats && !n.formatUnchecked && IsStandardFormat(name)
}

// addLimit adds a keyword to n's limits, or marks n as needing a library if the fast path can't check it.
func (n *Node) addLimit(m member) {
	if !m.asserts() {
		return
	}
	f := toFloat(m.raw)
	if m.shape == number {
		// Comparing as float64 is exact only for a bound that float64 writes back digit for digit.
		_, inexact := protocol.ParseNumber(string(m.raw)).(protocol.Number)
		n.bounded, n.readsNumbers, n.needsLibrary = true, true, n.needsLibrary || inexact
	}
	switch m.name {
	case "minimum":
		n.value.Min = max(n.value.Min, f)
	case "maximum":
		n.value.Max = min(n.value.Max, f)
	case "exclusiveMinimum":
		n.value.Min = max(n.value.Min, math.Nextafter(f, math.Inf(1)))
		n.needsLibrary = n.needsLibrary || m.shape == flag
	case "exclusiveMaximum":
		n.value.Max = min(n.value.Max, math.Nextafter(f, math.Inf(-1)))
		n.needsLibrary = n.needsLibrary || m.shape == flag
	case "minLength":
		n.Length.Min = f
	case "maxLength":
		n.Length.Max = f
	case "minItems":
		n.ItemCount.Min = f
	case "maxItems":
		n.ItemCount.Max = f
	case "minProperties":
		n.FieldCount.Min = f
	case "maxProperties":
		n.FieldCount.Max = f
	case "enum", "const":
		choices := []protocol.Raw{m.raw}
		if m.name == "enum" {
			choices, _ = protocol.ParseList(m.raw)
		}
		n.needsLibrary = n.needsLibrary || n.enum != nil
		n.enum, n.readsNumbers = map[any]bool{}, true
		for _, raw := range choices {
			if choice, _ := protocol.Decode(raw); isScalar(choice) {
				n.enum[choice] = true
			}
		}
	default:
		n.needsLibrary = true
	}
}
