package schema

import (
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
)

const draft7Key = `"$schema":"http://json-schema.org/draft-07/schema#"`

// nearest takes a name for a misspelling when its first four letters agree.
func nearest(name string, choices []string) string {
	for _, choice := range choices {
		if len(name) >= 4 && len(choice) == len(name) && choice[:4] == name[:4] {
			return choice
		}
	}
	return ""
}

func testSet(t testing.TB) *Set {
	t.Helper()
	files := map[string]string{
		"s/old.json":   `{"$schema":"http://json-schema.org/draft-04/schema#","type":"array","items":[{"minimum":0,"exclusiveMinimum":true}],"additionalItems":false}`,
		"s/api.json":   `{"openapi":"3.1.0","components":{"Pet":{"type":"object","properties":{"id":{"$ref":"id.json"}}}}}`,
		"s/id.json":    `{"type":"integer"}`,
		"s/wrong.json": `{"properties":{"a":{"type":"text"}}}`,
	}
	set, problems := NewSet(Options{
		Nearest: nearest,
		Named: []Source{
			{Name: "Order", JSON: protocol.Raw(`{"id":"string","count":{"type":"integer","default":1}}`)},
			{Name: "Tree", JSON: protocol.Raw(`{"kids":{"type":"array","items":{"$ref":"#/schemas/Tree"},"default":[]}}`)},
			{Name: "Limit", JSON: protocol.Raw(`{"type":"integer","minimum":1,"default":10}`)},
		},
		ReadFile: func(path string) ([]byte, error) {
			if text, ok := files[filepath.ToSlash(path)]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		},
	})
	if problems != nil {
		t.Fatal(problems)
	}
	return set
}

func compile(t testing.TB, source string) *Schema {
	t.Helper()
	s, problems := testSet(t).Compile(Source{JSON: protocol.Raw(source)})
	if problems != nil {
		t.Fatalf("%s: %+v", source, problems)
	}
	return s
}

func decode(t testing.TB, text string) any {
	t.Helper()
	v, err := protocol.Decode([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestBothLibrariesHaveOneWording(t *testing.T) {
	for _, c := range []struct{ schema, value, want string }{
		{`{"type":"string"}`, `42`, `v: expected string, got integer`},
		{`{"type":["null","integer"]}`, `1.5`, `v: expected integer or null, got number`},
		{`{"type":"integer"}`, `1.0`, ``},
		{`{"minimum":1}`, `0`, `v: must be at least 1`},
		{`{"exclusiveMaximum":0.1}`, `0.10`, `v: must be less than 0.1`},
		{`{"maximum":9007199254740992}`, `9007199254740993`, `v: must be at most 9007199254740992`},
		{`{"multipleOf":0.01}`, `19.99`, ``},
		{`{"minimum":1}`, `1e999999999`, `v: is a number too large or too long to check`},
		{`{"uniqueItems":true}`, `[1e999999999,1]`, ``},
		{`{"uniqueItems":true}`, `[1,1]`, `v: must not have the same item twice`},
		{`{"enum":["a","b"]}`, `"c"`, `v: must be one of "a", "b"`},
		{`{"const":3}`, `4`, `v: must be 3`},
		{`{"maxLength":1}`, `"éé"`, `v: must have at most 1 character`},
		{`{"minItems":2}`, `[]`, `v: must have at least 2 items`},
		{`{"type":"string","format":"email"}`, `"x"`, `v: must be a valid email`},
		{`{"format":"email"}`, `5`, ``},
		{`{"format":"semver"}`, `"x"`, ``},
		{`{"pattern":"^a+$"}`, `"b"`, `v: must match the pattern ^a+$`},
		{`{"pattern":"^(?!x)"}`, `"x"`, `v: must match the pattern ^(?!x)`},
		{`{"not":{"type":"null"}}`, `null`, `v: matches a form that is not allowed`},
		{`{"items":{"required":["id"]}}`, `[{"id":1},{}]`, `v[1].id: is required`},
		{`{"properties":{"limit":{}},"additionalProperties":false}`, `{"limis":1,"a.b":2}`,
			`v["a.b"]: unknown field; v.limis: unknown field; did you mean "limit"?`},
	} {
		for _, dialect := range []string{``, draft7Key + `,`} {
			s := compile(t, `{`+dialect+`"type":"object","properties":{"v":`+c.schema+`}}`)
			if got := Summary(s.Validate(decode(t, `{"v":`+c.value+`}`))); got != c.want {
				t.Errorf("%s%s on %s:\n got %s\nwant %s", dialect, c.schema, c.value, got, c.want)
			}
		}
	}
}

func TestCheckParams(t *testing.T) {
	const pets = `{"v":{"oneOf":[{"properties":{"is":{"const":"cat"}},"required":["lives"]},{"properties":{"is":{"const":"dog"}}}]}}`
	for _, c := range []struct{ schema, value, want string }{
		{`{"q":"string","n":{"$ref":"#/schemas/Limit"},"c":{"type":"string","optional":true}}`, `{"q":"x"}`, `{"n":10,"q":"x"}`},
		{`{"type":"string","description":"string","items":"array"}`, `{}`, `description: is required; items: is required; type: is required`},
		{`{"type":{"type":"string"}}`, `{"type":1}`, `type: expected string, got integer`},
		{`{}`, `{"a":1}`, `a: unknown field`},
		{`{"$ref":"#/schemas/Tree"}`, `{"kids":[{}]}`, `{"kids":[{"kids":[]}]}`},
		{`{"type":"object","allOf":[{"$ref":"#/schemas/Order"}]}`, `{"id":"a"}`, `{"count":1,"id":"a"}`},
		{`{"o":{"default":{},"properties":{"a":{"default":1}}}}`, `{}`, `{"o":{"a":1}}`},
		{`{"type":"object","additionalProperties":{"$ref":"#/schemas/Tree"}}`, `{"a":{}}`, `{"a":{"kids":[]}}`},
		{`{"v":{"anyOf":[{"type":"string"},{"type":"null"}]}}`, `{"v":1}`, `v: expected string or null, got integer`},
		{`{"v":{"anyOf":[{"required":["a"]},{"required":["b"]}]}}`, `{"v":{}}`, `v: must match one of the allowed forms (v.a: is required; or v.b: is required)`},
		{pets, `{"v":{"is":"cat"}}`, `v.lives: is required`},
		{pets, `{"v":{"is":"eel"}}`, `v.is: must be one of "cat", "dog"`},
		{`{"v":{"$ref":"s/old.json"}}`, `{"v":[0,1]}`, `v[0]: must be greater than 0; v[1]: is not allowed`},
		{`{"$ref":"s/old.json"}`, `[1,1]`, `has too many items`},
		{`{"$ref":"s/api.json#/components/Pet"}`, `{"id":"x"}`, `id: expected integer, got string`},
		{`{"type":"object","$id":"https://example.com/a","properties":{"v":{"$ref":"b#n"}},"$defs":{"b":{"$id":"b","$anchor":"n","type":"null"}}}`, `{"v":1}`, `v: expected null, got integer`},
		{`{"type":"object","$dynamicAnchor":"n","additionalProperties":{"$dynamicRef":"#n"}}`, `{"a":{"b":1}}`, `a.b: expected object, got integer`},
	} {
		v := decode(t, c.value)
		_, violations := compile(t, c.schema).CheckParams(v)
		got := Summary(violations)
		if raw, _ := protocol.Marshal(v); got == "" {
			got = string(raw)
		}
		if got != c.want {
			t.Errorf("%s on %s:\n got %s\nwant %s", c.schema, c.value, got, c.want)
		}
	}
}

func TestDefaultsAreCopied(t *testing.T) {
	s := compile(t, `{"o":{"default":{"a":[1]}}}`)
	var first, second any = map[string]any{}, map[string]any{}
	s.CheckParams(first)
	first.(map[string]any)["o"].(map[string]any)["a"].([]any)[0] = 2
	if filled, _ := s.CheckParams(second); !filled || !reflect.DeepEqual(second, decode(t, `{"o":{"a":[1]}}`)) {
		t.Errorf("a caller changed the default: %v", second)
	}
}

func TestCheckResultDropsWithoutChangingItsInput(t *testing.T) {
	s := compile(t, `{"all":{"items":{"anyOf":[{"$ref":"#/schemas/Order"},{"type":"null"}]}},"open":"object"}`)
	const text = `{"all":[null,{"id":"a","secret":1}],"open":{"x":1},"extra":true}`
	in := decode(t, text)
	out, violations := s.CheckResult(in)
	if violations != nil || !s.Drops() || !reflect.DeepEqual(out, decode(t, `{"all":[null,{"id":"a"}],"open":{"x":1}}`)) {
		t.Errorf("got %v, %v", out, violations)
	}
	if !reflect.DeepEqual(in, decode(t, text)) {
		t.Errorf("the input became %v", in)
	}
	if _, violations := compile(t, `"string"`).CheckResult([]byte{0xff}); violations != nil {
		t.Errorf("bytes: %v", violations)
	}
}

func TestWorkIsBounded(t *testing.T) {
	const fork = `{"items":{"$ref":"#"}}`
	deep := strings.Repeat("[", 60) + "1" + strings.Repeat("]", 60)
	for _, c := range []struct{ schema, value, want string }{
		{`{"type":"array","oneOf":[` + fork + `,` + fork + `]}`, deep, "too complex"},
		{`{"type":"array","anyOf":[` + fork + `,` + fork + `]}`, deep, "too complex"},
		{`{"v":{"not":{"pattern":"^(?=a)(a+)+$"}}}`, `{"v":"` + strings.Repeat("a", 60) + `!"}`, "v: takes too long"},
		{`{}`, `{"` + strings.Repeat("k", 5000) + `":1}`, `k…"]: unknown field`},
		{`{"type":"array","items":{"type":"string"}}`, "[" + strings.Repeat("1,", 5000) + "1]", "[9]: expected string"},
	} {
		violations := compile(t, c.schema).Validate(decode(t, c.value))
		if got := Summary(violations); !strings.Contains(got, c.want) || len(got) > 500 || len(violations) > 10 {
			t.Errorf("%s: got %s", c.schema, got)
		}
	}
}

func TestALargeValueIsRefusedByItsFirstFaults(t *testing.T) {
	const choice = `{"oneOf":[{"type":"object","required":["a"]},{"type":"object","required":["b"]}]}`
	for _, c := range []struct{ schema, good, bad string }{
		{`{"type":"integer"}`, `1`, `""`},
		{choice, `{"a":1}`, `{"c":1}`},
		{`{"type":"object","properties":{"name":{}},"additionalProperties":false}`, `{"name":1}`, `{"nane":1}`},
	} {
		s := compile(t, `{"l":{"type":"array","items":`+c.schema+`}}`)
		list := func(item string, n int) any {
			return decode(t, `{"l":[`+c.good+strings.Repeat(","+item, n)+`]}`)
		}
		if violations := s.Validate(list(c.good, largeValue)); violations != nil {
			t.Errorf("%s: got %v", c.good, violations)
		}
		large, got := list(c.bad, largeValue), ""
		if want := Summary(s.Validate(list(c.bad, 20))); len(new(Walker).findInPieces(s.root, large, &s.root.doc.set.library, s.root.usesDraftLibrary())) != maxViolations {
			t.Errorf("%s: the search did not stop at %s", c.bad, want)
		} else if got = Summary(s.Validate(large)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestProblems(t *testing.T) {
	for _, c := range []struct{ schema, path, want string }{
		{`"text"`, ``, `the types are`},
		{`{"type":"string"}`, `type`, `{type: {type: string}}`},
		{`{"type":"string","minLength":3}`, ``, `read as a list of fields`},
		{`{"a":"strinh"}`, `a`, `did you mean "string"?`},
		{`{"a":"Order"}`, `a`, `#/schemas/Order`},
		{`{"a":{"minimun":1}}`, `a/minimun`, `did you mean "minimum"?`},
		{`{"a":{"type":"integer","minimun":1}}`, `a/minimun`, `did you mean "minimum"?`},
		{`{"a":{"street":"string"}}`, `a`, `{type: object, properties: {street:`},
		{`{"a":{"type":"string","required":true}}`, `a/required`, `optional: true`},
		{`{"a":{"type":["string",null]}}`, `a/type/1`, `in quotes`},
		{`{"a":{"pattern":"("}}`, `a/pattern`, `invalid pattern`},
		{`{"a":{"$ref":"#/schemas/Limit","default":0}}`, `a/default`, `must be at least 1`},
		{`{"a":{"$ref":"#","default":{}}}`, `a/default`, `without end`},
		{`{"a":{"$ref":"#/schemas/Ordex"}}`, `a/$ref`, `did you mean "Order"?`},
		{`{"a":{"$ref":"none.json"}}`, `a/$ref`, `does not exist`},
		{`{"a":{"$ref":"s/wrong.json"}}`, `a/$ref`, `at /properties/a/type: unknown type`},
		{`{"type":"object","allOf":[{"$ref":"#"}]}`, `allOf/0/$ref`, `back to itself`},
		{`{"type":"object","properties":{"a":{"optional":true}}}`, `properties/a/optional`, `only on a field`},
		{`{"type":"object","properties":{"a":"string"}}`, `properties/a`, `{type: "string"}`},
		{`{` + draft7Key + `,"prefixItems":[{}]}`, `prefixItems`, `not a keyword of`},
		{`{"$schema":"https://example.com/mine"}`, `$schema`, `unknown dialect`},
	} {
		s, problems := testSet(t).Compile(Source{JSON: protocol.Raw(c.schema)})
		if s != nil || len(problems) != 1 || strings.Join(problems[0].Path, "/") != c.path ||
			!strings.Contains(problems[0].Message+" "+problems[0].Hint, c.want) {
			t.Errorf("%s: got %+v, want %q at %s", c.schema, problems, c.want, c.path)
		}
	}
}

func TestProblemsOfNamedSchemasAreGivenOnce(t *testing.T) {
	set, problems := NewSet(Options{Named: []Source{{Name: "A", JSON: protocol.Raw(`{"a":"x","b":{"$ref":"#/schemas/B"}}`)}}})
	if len(problems) != 2 || problems[0].Schema != "A" || problems[1].Schema != "A" {
		t.Errorf("got %+v", problems)
	}
	if _, problems := set.Compile(Source{JSON: protocol.Raw(`{"$ref":"#/schemas/A"}`)}); problems != nil {
		t.Errorf("repeated %+v", problems)
	}
}

func TestPublished(t *testing.T) {
	const tree = `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/Tree"},"default":[]}},"additionalProperties":false}`
	const plain = `{` + draft7Key + `,"type":"object","properties":{"a":{"$ref":"#/definitions/a"}},"definitions":{"a":{"x-y":1.10}}}`
	for source, want := range map[string]string{
		`"string"`: `{"type":"string"}`,
		`{"z":"string","n":{"$ref":"#/schemas/Limit","description":"d"},"a":{"optional":true}}`: `{"type":"object","properties":{"z":{"type":"string"},` +
			`"n":{"type":"integer","minimum":1,"default":10,"description":"d"},"a":{}},"required":["z"],"additionalProperties":false}`,
		`{"$ref":"#/schemas/Tree"}`: tree[:len(tree)-1] + `,"$defs":{"Tree":` + tree + `}}`,
		plain:                       plain,
	} {
		if got := string(compile(t, source).Published()); got != want {
			t.Errorf("%s:\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestFields(t *testing.T) {
	fields, closed := compile(t, `{"o":{"$ref":"#/schemas/Order","description":"d"},"n":{"type":"number","optional":true}}`).Fields()
	want := []Field{
		{Name: "o", Description: "d", Type: "object", Required: true, Closed: true,
			Fields: []Field{{Name: "id", Type: "string", Required: true}, {Name: "count", Type: "integer"}}},
		{Name: "n", Type: "number"},
	}
	if !closed || !reflect.DeepEqual(fields, want) {
		t.Errorf("got %+v, %v", fields, closed)
	}
	if _, closed := compile(t, `{"type":"object","patternProperties":{"^x":{}},"additionalProperties":false}`).Fields(); closed {
		t.Error("a pattern lets other fields pass")
	}
}

func TestForeign(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	for _, dialect := range []string{``, draft7Key + `,`} {
		s, err := CompileForeign(protocol.Raw(`{` + dialect + `"mine":1,"properties":{"a":{"format":"email","type":"string"}}}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.root.validate(decode(t, `{"a":"x"}`)); got != nil || !s.IsObject() {
			t.Errorf("%s: got %v", dialect, got)
		}
		for _, ref := range []string{server.URL, "s/id.json", "#/schemas/Order"} {
			if _, err := CompileForeign(protocol.Raw(`{` + dialect + `"items":{"$ref":"` + ref + `"}}`)); err == nil {
				t.Errorf("%s%s was accepted", dialect, ref)
			}
		}
	}
}

func TestFormatsOnTheFastPathAgreeWithTheLibrary(t *testing.T) {
	valid := map[string]string{
		"date-time": "2026-01-05T09:30:00Z", "date": "2026-01-05", "time": "09:30:00Z", "duration": "PT5M", "email": "a@example.com",
		"hostname": "example.com", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uri": "https://example.com/a", "uri-reference": "/a",
		"iri": "https://example.com/é", "iri-reference": "/é", "uri-template": "/a/{b}", "uuid": "5f0c1a9e-7b34-4c1d-9a52-000000000001",
		"json-pointer": "/a/0", "relative-json-pointer": "1/a",
	}
	for name, own := range valid {
		s := compile(t, `{"v":{"type":"string","format":"`+name+`"}}`)
		if !s.Checker(t.Context()).acceptsAtOnce(map[string]any{"v": own}) {
			t.Errorf("%s: %q was left to the library", name, own)
		}
		for _, text := range append(slices.Collect(maps.Values(valid)), "", "2026-02-30", `a b\{~`) {
			v := map[string]any{"v": text}
			if fast, violations := s.Checker(t.Context()).acceptsAtOnce(v), s.root.validate(v); fast != (violations == nil) {
				t.Errorf("%s: the fast path says %v of %q, and the library %v", name, fast, text, violations)
			}
		}
	}
}

func TestOldDraftsHaveNoFastPath(t *testing.T) {
	for _, source := range []string{`{` + draft7Key + `,"type":"array"}`, `{"$ref":"s/old.json"}`} {
		if s := compile(t, source); s.Checker(t.Context()).acceptsAtOnce([]any{1}) || s.Validate([]any{1}) != nil || s.root.doc.set.library.compiler != nil {
			t.Errorf("%s was not left to gojsonschema", source)
		}
	}
}

func TestOldDraftVerdicts(t *testing.T) {
	nested := `{"type":"array","items":{"$ref":"#"}}`
	for _, c := range []struct {
		keywords, value string
		valid           bool
	}{
		{`"format":"uuid"`, `"123E4567-E89B-12D3-A456-426614174000"`, true},
		{`"format":"uuid"`, `1`, true},
		{`"format":"duration"`, `"soon"`, false},
		{`"format":"date-time"`, `"2024-01-01"`, false},
		{`"format":"uuid","const":9007199254740993`, `9007199254740992`, false},
		{`"const":9007199254740993`, `9007199254740993`, true},
		{`"anyOf":[` + nested + `,` + nested + `]`, strings.Repeat("[", 30) + strings.Repeat("]", 30), true},
	} {
		violations := compile(t, `{`+draft7Key+`,`+c.keywords+`}`).Validate(decode(t, c.value))
		if (violations == nil) != c.valid {
			t.Errorf("%s on %s: got %v, want valid to be %v", c.keywords, c.value, violations, c.valid)
		}
	}
}
