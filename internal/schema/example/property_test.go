package example

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/compat"
	"mcpproxy/internal/schema/schematest"
)

// satisfiable makes a schema around a value, so that the value proves that the schema can be met.
func satisfiable(g schematest.Generator, depth int) (map[string]any, any) {
	s := map[string]any{}
	maybe := func(keyword string, v any) {
		if g.IntN(3) == 0 {
			s[keyword] = v
		}
	}
	var witness any
	switch g.IntN(4 + 4*min(depth, 1)) {
	case 0:
		step := 1 + g.IntN(9)
		n := step * (g.IntN(2000) - 1000)
		s["type"], witness = g.Pick("integer", "number"), n
		maybe("multipleOf", g.Pick(step, 0.25, 0.1))
		maybe("minimum", n-g.IntN(20))
		maybe("exclusiveMaximum", n+1+g.IntN(20))
	case 1:
		text := "ab" + strings.Repeat("c", g.IntN(30)) + "-42"
		s["type"], witness = "string", text
		maybe("minLength", len(text)-g.IntN(4))
		maybe("maxLength", len(text)+g.IntN(4))
		maybe("pattern", g.Pick(`^[a-z]+-\d{2}$`, `^ab`, `\d$`, `^(ab|x)c*-(42|7)$`, regexp.QuoteMeta(text)))
	case 2:
		format := g.Pick("date=2020-01-02", "email=a@example.com", "ipv4=192.0.2.1", "uri=https://example.com").(string)
		s["type"] = "string"
		s["format"], witness, _ = strings.Cut(format, "=")
	case 3:
		witness = g.Pick(true, nil, "x", 1.5)
		s["enum"] = []any{"other", witness}
		maybe("not", map[string]any{"const": "other"})
	case 4:
		item, v := satisfiable(g, depth-1)
		s["type"], s["items"], witness = "array", item, []any{v}
		maybe("minItems", 1)
		maybe("maxItems", 1+g.IntN(3))
		maybe("uniqueItems", true)
		maybe("contains", g.Pick(item, map[string]any{"const": v}))
	case 5, 6:
		fields, object, required := map[string]any{"again": map[string]any{"$ref": "#"}}, map[string]any{}, []any{}
		for _, name := range []string{"id", "name", "url"}[:1+g.IntN(3)] {
			fields[name], object[name] = satisfiable(g, depth-1)
			if g.IntN(2) == 0 {
				required = append(required, name)
			}
		}
		s["type"], s["properties"], s["required"], witness = "object", fields, required, object
		maybe("additionalProperties", false)
		maybe("minProperties", len(object))
		maybe("maxProperties", len(object))
		maybe("dependentRequired", map[string]any{"name": []any{"id"}})
	case 7:
		a, v := satisfiable(g, depth-1)
		b, _ := satisfiable(g, depth-1)
		witness = v
		s = g.Pick(map[string]any{"anyOf": []any{b, a}}, map[string]any{"oneOf": []any{a, b}},
			map[string]any{"allOf": []any{a, map[string]any{"not": b}}}, map[string]any{"if": b, "then": false, "else": a}).(map[string]any)
	}
	return s, witness
}

func TestSatisfiableSchemasHaveExamples(t *testing.T) {
	g, tried := schematest.Generator{Rand: seeded(9)}, 0
	const rounds = 400
	for i := range rounds {
		doc, witness := satisfiable(g, 3)
		doc["$schema"] = "https://json-schema.org/draft/" + []string{"2020-12", "2019-09"}[i%2] + "/schema"
		raw, _ := protocol.Marshal(doc)
		s := compile(t, string(raw))
		if s.Validate(witness) != nil {
			continue // the other side of a combinator happens to match it too
		}
		tried++
		if err := checkExample(s, i); err != nil {
			t.Errorf("seed %d: %v: %s", i, err, raw)
		}
	}
	if tried < rounds*3/4 {
		t.Errorf("only %d schemas were tried", tried)
	}
}

func TestInterlinkedSchemasStaySmall(t *testing.T) {
	const count = 300
	document := func(last string) protocol.Raw {
		var defs []string
		for i := range count {
			fields := []string{`"id":{"type":"string"}`}
			for k := range 12 {
				fields = append(fields, fmt.Sprintf(`"f%d":{"anyOf":[{"type":"null"},{"$ref":"#/$defs/d%d"}]}`, k, (i*7+k*13+1)%count))
			}
			if i == count-1 {
				fields[0] = `"id":{"type":"` + last + `"}`
			}
			defs = append(defs, fmt.Sprintf(`"d%d":{"type":"object","required":["id","f0"],"properties":{%s}}`, i, strings.Join(fields, ",")))
		}
		return protocol.Raw(`{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`)
	}
	raw, err := New(foreign(t, string(document("string")))).JSON(seeded(1))
	if err != nil || len(raw) > 64<<10 {
		t.Errorf("got %d bytes, %v", len(raw), err)
	}
	found := compat.Narrowings(document("string"), document("integer"))
	if len(found) == 0 || len(found) > 2 || !strings.HasSuffix(found[0].Path, ".id") || strings.Contains(schema.Summary(found), "can't be judged") {
		t.Errorf("got %.500s", schema.Summary(found))
	}
}
