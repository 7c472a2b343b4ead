// Package schematest makes random schemas and values for property tests.
package schematest

import (
	"math/rand/v2"

	"mcpproxy/internal/protocol"
)

// Generator draws on few names and numbers, so that its values often meet its schemas.
type Generator struct{ *rand.Rand }

// Pick gives one of the choices.
func (g Generator) Pick(choices ...any) any { return choices[g.IntN(len(choices))] }

func (g Generator) number() any {
	return g.Pick(-1, 0, 1, 2, 0.1, 1.5, 1<<53, 1<<53+1, 1e21, protocol.Number("1.0"), protocol.Number("0.10000000000000000001"))
}

// Value gives a JSON value that is nested at most depth levels.
func (g Generator) Value(depth int) any {
	switch kind := g.IntN(5); {
	case kind == 0 && depth > 0:
		return []any{g.Value(depth - 1), g.Value(depth - 1)}[:g.IntN(3)]
	case kind == 1 && depth > 0:
		object := map[string]any{}
		for range g.IntN(3) {
			object[g.Pick("a", "b", "c").(string)] = g.Value(depth - 1)
		}
		return object
	case kind == 2:
		return g.number()
	}
	return g.Pick(nil, true, "", "a", "ab", "é", "😀😀", "1")
}

// Schema gives a JSON Schema that is nested at most depth levels.
func (g Generator) Schema(depth int) map[string]any {
	s := map[string]any{}
	for range g.IntN(4) {
		switch kind := g.IntN(6 + 5*min(depth, 1)); kind {
		case 0:
			s["type"] = g.Pick("string", "integer", "number", "object", "array", "boolean", []any{"null", "integer"})
		case 1:
			s[g.Pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum").(string)] = g.number()
		case 2:
			s[g.Pick("min", "max").(string)+g.Pick("Length", "Items", "Properties").(string)] = g.IntN(3)
		case 3:
			s["enum"] = []any{"z", g.Pick(1, 1.5, "a", nil, true, []any{}, protocol.Number("2.0"))}
		case 4:
			s["required"], s["pattern"] = []any{g.Pick("a", "b")}, "^a"
		case 5:
			s["additionalProperties"] = false
		case 6, 7:
			s["properties"] = map[string]any{"a": g.Schema(depth - 1), "b": g.Pick(g.Schema(depth-1), map[string]any{"$ref": "#"})}
		case 8:
			s[g.Pick("items", "additionalProperties", "not").(string)] = g.Schema(depth - 1)
		case 9:
			s[g.Pick("allOf", "anyOf", "oneOf").(string)] = []any{g.Schema(depth - 1), g.Schema(depth - 1)}
		case 10:
			s["items"] = map[string]any{"$ref": "#", "maxItems": 1}
		}
	}
	return s
}
