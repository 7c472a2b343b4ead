package schema

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/protocol"
)

func foreign(t testing.TB, source string) *Schema {
	t.Helper()
	s, err := CompileForeign(protocol.Raw(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return s
}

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
	schemas := map[string]*Schema{}
	for _, field := range fields {
		schemas[field] = compile(t, `{"v":`+field+`}`)
	}
	for _, source := range []string{
		`{"$schema":"http://json-schema.org/draft-04/schema#","type":"integer","minimum":-3,"exclusiveMinimum":true,"maximum":-2}`,
		`{` + draft7Key + `,"type":"object","required":["a"],"dependencies":{"a":["b"],"b":{"required":["c"]}}}`,
		`{"type":["object","null"],"required":["l","r"],"properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}}`,
		`{"oneOf":[{"type":"integer"},{"type":"array","minItems":4,"items":{"$ref":"#"}},{"type":"object","required":["l","r"],"properties":{"l":{"$ref":"#"},"r":{"$ref":"#"}}}]}`,
		`{"$dynamicAnchor":"n","type":"object","properties":{"next":{"$dynamicRef":"#n"}}}`,
	} {
		schemas[source] = foreign(t, source)
	}
	for source, s := range schemas {
		for seed := range 30 {
			v, err := s.Example(seeded(seed))
			if err != nil || s.Validate(v) != nil {
				t.Errorf("%s, seed %d: %v, %v", source, seed, v, err)
				break
			}
			if seed == 0 {
				raw, _ := protocol.Append(nil, v, s.Order(v))
				t.Logf("%.300s", raw)
			}
		}
	}
}

func TestTheAuthorsValuesComeFirstAndKeysKeepTheirOrder(t *testing.T) {
	s := foreign(t, `{"properties":{"z":{"type":"string","examples":[1,"one"],"default":"two"},
		"y":{"items":{"properties":{"b":{"example":5},"a":{"minimum":3,"example":2,"default":4}}}},"x":{"const":{"k":[]}}}}`)
	v, err := s.Example(seeded(1))
	raw, _ := protocol.Append(nil, v, s.Order(v))
	if want := `{"z":"one","y":[{"b":5,"a":4}],"x":{"k":[]}}`; err != nil || string(raw) != want {
		t.Errorf("got %s, %v; want %s", raw, err, want)
	}
}

func TestExamplesRepeatAndShareNothing(t *testing.T) {
	s := compile(t, `{"name":"string","city":"string","note":"string","id":"string","d":{"default":{"k":1}},"t":{"$ref":"#/schemas/Tree"}}`)
	want, _ := s.Example(seeded(3))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			got, err := s.Example(seeded(3))
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v; want %v", got, err, want)
				return
			}
			clear(got.(map[string]any)["d"].(map[string]any))
		})
	}
	group.Wait()
	if other, _ := s.Example(seeded(4)); reflect.DeepEqual(other, want) || len(want.(map[string]any)["d"].(map[string]any)) != 1 {
		t.Errorf("seed 3 gave %v and seed 4 %v", want, other)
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
		_, err := foreign(t, `{"type":"object","required":["v"],"properties":{"v":`+field+`}}`).Example(seeded(1))
		if err == nil || !strings.Contains(err.Error(), ": "+want) {
			t.Errorf("%s: got %v, want %s", field, err, want)
		}
	}
}
