package schema

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema/schematest"
)

// The reference is a library given the author's own document, so that bundling is under test as well as the fast path.
func TestEveryPathAgreesWithTheReference(t *testing.T) {
	g := schematest.Generator{Rand: rand.New(rand.NewPCG(1, 2))}
	shortcuts, refusals := 0, 0
	for i := range 1000 {
		doc := g.Schema(2)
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
			v := g.Value(3)
			valid := reference.Validate(v) == nil
			quick, violations := (&Walker{Steps: walkSteps}).accepts(s.root, v), s.root.validate(v)
			if quick && !valid || valid != (violations == nil) || valid != (wrapped.Validate(map[string]any{"result": v}) == nil) {
				t.Fatalf("%s on %#v: valid %v, fast path %v, library %v, wrapped %s", raw, v, valid, quick, violations, s.Wrapped())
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
		if _, err := s.root.doc.set.library.validator(s.root, s.root.usesDraftLibrary()); err != nil {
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
