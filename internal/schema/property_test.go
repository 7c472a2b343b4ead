package schema

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"mcpproxy/internal/protocol"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...any) any { return choices[g.IntN(len(choices))] }

func (g generator) number() any {
	return g.pick(-1, 0, 1, 2, 0.1, 1.5, 1<<53, 1<<53+1, 1e21, protocol.Number("1.0"), protocol.Number("0.10000000000000000001"))
}

func (g generator) value(depth int) any {
	switch kind := g.IntN(5); {
	case kind == 0 && depth > 0:
		return []any{g.value(depth - 1), g.value(depth - 1)}[:g.IntN(3)]
	case kind == 1 && depth > 0:
		object := map[string]any{}
		for range g.IntN(3) {
			object[g.pick("a", "b", "c").(string)] = g.value(depth - 1)
		}
		return object
	case kind == 2:
		return g.number()
	}
	return g.pick(nil, true, "", "a", "ab", "é", "😀😀", "1")
}

func (g generator) schema(depth int) map[string]any {
	s := map[string]any{}
	for range g.IntN(4) {
		switch kind := g.IntN(6 + 5*min(depth, 1)); kind {
		case 0:
			s["type"] = g.pick("string", "integer", "number", "object", "array", "boolean", []any{"null", "integer"})
		case 1:
			s[g.pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum").(string)] = g.number()
		case 2:
			s[g.pick("min", "max").(string)+g.pick("Length", "Items", "Properties").(string)] = g.IntN(3)
		case 3:
			s["enum"] = []any{"z", g.pick(1, 1.5, "a", nil, true, []any{}, protocol.Number("2.0"))}
		case 4:
			s["required"], s["pattern"] = []any{g.pick("a", "b")}, "^a"
		case 5:
			s["additionalProperties"] = false
		case 6, 7:
			s["properties"] = map[string]any{"a": g.schema(depth - 1), "b": g.pick(g.schema(depth-1), map[string]any{"$ref": "#"})}
		case 8:
			s[g.pick("items", "additionalProperties", "not").(string)] = g.schema(depth - 1)
		case 9:
			s[g.pick("allOf", "anyOf", "oneOf").(string)] = []any{g.schema(depth - 1), g.schema(depth - 1)}
		case 10:
			s["items"] = map[string]any{"$ref": "#", "maxItems": 1}
		}
	}
	return s
}

// The reference is a library given the author's own document, so that bundling is under test as well as the plan.
func TestEveryPathAgreesWithTheReference(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	shortcuts, refusals := 0, 0
	for i := range 1000 {
		doc := g.schema(2)
		doc["$schema"] = dialectURLs[[]dialect{draft2020, draft2019, draft7}[i%3]]
		raw, _ := protocol.Marshal(doc)
		s, err := CompileForeign(raw)
		if err != nil && strings.Contains(err.Error(), "cannot be greater than") {
			continue // gojsonschema refuses bounds that nothing can meet
		}
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		reference, wrapped := referenceFor(t, raw), referenceFor(t, s.Wrapped())
		for range 30 {
			v := g.value(3)
			valid := reference.Validate(v) == nil
			quick, violations := s.accepts(v), s.askLibrary(v)
			if quick && !valid || valid != (violations == nil) || valid != (wrapped.Validate(map[string]any{"result": v}) == nil) {
				t.Fatalf("%s on %#v: valid %v, plan %v, library %v, wrapped %s", raw, v, valid, quick, violations, s.Wrapped())
			}
			if quick {
				shortcuts++
			} else if !valid {
				refusals++
			}
		}
	}
	if shortcuts < 3000 || refusals < 3000 {
		t.Errorf("only %d shortcuts and %d refusals were tried", shortcuts, refusals)
	}
}

func referenceFor(t *testing.T, raw protocol.Raw) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema:///a", decode(t, string(raw))); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("schema:///a")
	if err != nil {
		t.Fatalf("%s: %v", raw, err)
	}
	return compiled
}

// A library compiles a schema only on first use, so whatever passes at load has to be fit for it.
func FuzzCompile(f *testing.F) {
	f.Add(`{"a":"string","b":{"$ref":"#/schemas/Tree","optional":true}}`, `{"a":1}`)
	f.Add(`{"type":"array","prefixItems":[{"minLength":1}],"contains":{"$ref":"#/prefixItems/0"}}`, `[1e400]`)
	f.Add(`{`+draft7Key+`,"dependencies":{"a":["b"],"b":{"enum":[1]}},"items":[true]}`, `{"a":[]}`)
	f.Fuzz(func(t *testing.T, source, value string) {
		v, err := protocol.Decode([]byte(value))
		if err != nil || !protocol.Raw(source).IsValid() {
			return
		}
		s, _ := testSet(t).Compile(Source{JSON: protocol.Raw(source)})
		if s == nil {
			return
		}
		if _, err := s.library(); err != nil {
			t.Fatal(err)
		}
		for _, raw := range []protocol.Raw{s.Published(), s.Wrapped()} {
			if _, err := CompileForeign(raw); err != nil {
				t.Fatalf("%s: %v", raw, err)
			}
		}
		s.Fields()
		s.CheckResult(v)
		s.CheckParams(v)
	})
}
