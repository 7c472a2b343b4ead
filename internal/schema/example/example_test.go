package example

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 7)) }

func TestExamplesOfEverydaySchemas(t *testing.T) {
	fields := []string{
		`{"type":"object","properties":{"id":{"type":"integer"},"email":{"type":"string"},"created_at":{"type":"string"},"price":{"type":"number"},"photoURLs":{"items":{"type":"string"}}}}`,
		`{"$ref":"#/schemas/Tree"}`,
		`{"type":"string","pattern":"^[A-Z]{3}-\\d{4}$"}`,
		`{"type":"string","pattern":"^[a-z]+(-[a-z]+)*$","minLength":40,"maxLength":40}`,
		`{"type":"string","pattern":"^(?=.*[A-Z])(?=.*\\d)(?=.*[!@#$%]).{8,}$"}`,
		`{"type":"string","allOf":[{"pattern":"^ab"},{"pattern":"yz$"}],"minLength":9}`,
		`{"type":"string","format":"email","maxLength":16}`,
		`{"type":"string","format":"uri","minLength":80}`,
		`{"type":"number","multipleOf":0.07,"exclusiveMinimum":1000,"maximum":1000.1}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.0001}`,
		`{"type":"integer","allOf":[{"multipleOf":6},{"multipleOf":35}],"maximum":-1}`,
		`{"type":"integer","minimum":9007199254740993}`,
		`{"type":"array","uniqueItems":true,"minItems":10,"items":{"type":"integer","minimum":1,"maximum":10,"default":3}}`,
		`{"type":"array","uniqueItems":true,"minItems":200,"items":{"type":"string"}}`,
		`{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"integer"},"contains":{"const":7},"minContains":2,"maxContains":2}`,
		`{"type":"object","minProperties":3,"propertyNames":{"pattern":"^x-[a-z]+$"},"additionalProperties":{"type":"boolean"}}`,
		`{"type":"object","minProperties":1,"patternProperties":{"^[0-9]{3}$":{"type":"null"}},"additionalProperties":false}`,
		`{"properties":{"a":{},"b":{},"c":{}},"maxProperties":2,"required":["c"],"dependentRequired":{"c":["b"]}}`,
		`{"type":"object","oneOf":[{"properties":{"bark":{"type":"boolean"}}},{"properties":{"age":{"type":"integer"}}}]}`,
		`{"type":"object","properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"type":"object","required":["k"],"properties":{"k":{"enum":[1,2]}},"if":{"properties":{"k":{"const":1}}},"then":{"required":["a"]},"else":{"required":["b"]}}`,
		`{"allOf":[{"properties":{"a":{"type":"string"}}}],"minProperties":1,"type":"object","unevaluatedProperties":false}`,
	}
	for _, format := range strings.Fields(`date-time date time duration email hostname ipv4 ipv6 uri uri-reference iri
		iri-reference uri-template uuid json-pointer relative-json-pointer regex`) {
		fields = append(fields, `{"type":"string","format":"`+format+`"}`)
	}
	schemas := map[string]*schema.Schema{}
	for _, field := range fields {
		schemas[field] = compile(t, `{"v":`+field+`}`)
	}
	for _, source := range []string{
		`{"$schema":"http://json-schema.org/draft-04/schema#","type":"integer","minimum":-3,"exclusiveMinimum":true,"maximum":-2}`,
		`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","required":["a"],"dependencies":{"a":["b"],"b":{"required":["c"]}}}`,
		`{"type":["object","null"],"required":["l","r"],"properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}}`,
		`{"oneOf":[{"type":"integer"},{"type":"array","minItems":4,"items":{"$ref":"#"}},{"type":"object","required":["l","r"],"properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}}]}`,
		`{"$dynamicAnchor":"n","type":"object","properties":{"next":{"$dynamicRef":"#n"}}}`,
	} {
		schemas[source] = foreign(t, source)
	}
	for source, s := range schemas {
		for seed := range 30 {
			if err := checkExample(s, seed); err != nil {
				t.Errorf("%s, seed %d: %v", source, seed, err)
				break
			}
		}
	}
}

func TestTheAuthorsValuesComeFirstAndKeysKeepTheirOrder(t *testing.T) {
	s := foreign(t, `{"properties":{"z":{"type":"string","examples":[1,"one"],"default":"two"},
		"y":{"items":{"properties":{"b":{"example":5},"a":{"minimum":3,"example":2,"default":4}}}},"x":{"const":{"k":[]}}}}`)
	raw, err := New(s).JSON(seeded(1))
	if want := `{"z":"one","y":[{"b":5,"a":4}],"x":{"k":[]}}`; err != nil || string(raw) != want {
		t.Errorf("got %s, %v; want %s", raw, err, want)
	}
}

func TestExamplesRepeat(t *testing.T) {
	m := New(compile(t, `{"name":"string","city":"string","note":"string","id":"string","d":{"default":{"k":1}},"t":{"$ref":"#/schemas/Tree"},
		"mail":{"type":"string","format":"email"}}`))
	got := make([]protocol.Raw, 4)
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i], _ = m.JSON(seeded(3)) })
	}
	group.Wait()
	for _, raw := range got {
		if raw == nil || !bytes.Equal(raw, got[0]) {
			t.Errorf("got %s and %s", raw, got[0])
		}
	}
	if other, _ := m.JSON(seeded(4)); bytes.Equal(other, got[0]) {
		t.Errorf("seeds 3 and 4 both gave %s", other)
	}
}

func TestImpossibleExamplesSayWhereAndWhy(t *testing.T) {
	for field, want := range map[string]string{
		`{"type":"integer","minimum":5,"maximum":3}`:                                  "v: minimum 5 is above maximum 3",
		`{"type":"integer","minimum":1,"maximum":4,"multipleOf":5}`:                   "v: no multiple of 5 lies between 1 and 4",
		`{"type":"string","minLength":5,"maxLength":3}`:                               "v: minLength 5 is above maxLength 3",
		`{"type":"string","minLength":1e9}`:                                           "v: minLength 1000000000 is too large",
		`{"type":"string","pattern":"^a$","minLength":2}`:                             "v: ",
		`{"type":"string","enum":[1]}`:                                                `v: no value of its "enum"`,
		`{"type":"array","minItems":1,"items":false}`:                                 "v[0]: its schemas allow no type",
		`{"type":"array","minItems":3,"uniqueItems":true,"items":{"type":"boolean"}}`: "v[2]: has too few different values",
		`{"$ref":"#"}`: "v: is required and contains itself",
	} {
		_, err := New(foreign(t, `{"type":"object","required":["v"],"properties":{"v":`+field+`}}`)).JSON(seeded(1))
		if err == nil || !strings.Contains(err.Error(), ": "+want) {
			t.Errorf("%s: got %v, want %s", field, err, want)
		}
	}
}

func foreign(t testing.TB, source string) *schema.Schema {
	t.Helper()
	s, err := schema.CompileForeign(protocol.Raw(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return s
}

func compile(t testing.TB, source string) *schema.Schema {
	t.Helper()
	const tree = `{"kids":{"type":"array","items":{"$ref":"#/schemas/Tree"},"default":[]}}`
	set, _ := schema.NewSet(schema.Options{Named: []schema.Source{{Name: "Tree", JSON: protocol.Raw(tree)}}})
	s, problems := set.Compile(schema.Source{JSON: protocol.Raw(source)})
	if problems != nil {
		t.Fatalf("%s: %+v", source, problems)
	}
	return s
}

// checkExample makes an example and validates it.
func checkExample(s *schema.Schema, seed int) error {
	raw, err := New(s).JSON(seeded(seed))
	if err != nil {
		return err
	}
	v, err := protocol.Decode(raw)
	if violations := s.Validate(v); violations != nil {
		return fmt.Errorf("%s: %s", raw, schema.Summary(violations))
	}
	return err
}
