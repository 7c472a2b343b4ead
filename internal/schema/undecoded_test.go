package schema

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema/schematest"
)

func firstViolation(t *testing.T, s *Schema, params string, dropsNulls bool) []Violation {
	edits := Edits{DropsNulls: dropsNulls, Replaces: func(name string, _ protocol.Raw) bool { return name == "pinned" }}
	return s.Checker(t.Context()).FirstViolation(protocol.FieldsOf(protocol.Raw(params)), len(params), edits)
}

func TestFirstViolation(t *testing.T) {
	rows, text := strings.Repeat(`{"a":0},`, 1000), strings.Repeat("é", 5000)
	const items = `{"l":{"type":"array","items":{"type":"object","required":["a"],"properties":{"a":{"type":"integer"},"b":{"type":"string"}}}}}`
	for _, c := range [][3]string{
		{`{"l":"string"}`, `{"l":[` + rows + `{}]}`, "l: expected string, got array"},
		{`{"l":{"enum":["a","b"]}}`, `{"l":[` + rows + `{}]}`, `l: must be one of "a", "b"`},
		{`{"list":"array"}`, `{"lists":[` + rows + `{}]}`, "lists: unknown field"},
		{`{"l":"array","m":"string"}`, `{"l":[` + rows + `{}]}`, "m: is required"},
		{`{"l":"array","m":{"type":"string","default":""},"pinned":"string"}`, `{"l":[` + rows + `{}]}`, ""},
		{`{"l":{"type":"array","maxItems":5}}`, `{"l":[` + rows + `{}]}`, "l: must have at most 5 items"},
		{`{"l":{"type":"array","minItems":2000}}`, `{"l":[` + rows + `{}]}`, "l: must have at least 2000 items"},
		{`{"l":{"type":"string","maxLength":4999}}`, `{"l":"` + text + `"}`, "l: must have at most 4999 characters"},
		{`{"l":{"type":"string","maxLength":5000}}`, `{"l":"` + strings.Repeat(`\ud83d\ude00`, 5000) + `"}`, ""},
		{`{"type":"object","properties":{"o":{"properties":{"a":{"default":1}}}},"patternProperties":{"o":{"properties":{"a":{"enum":[2],"default":2}}}}}`, `{"o":{}}`, ""},
		{items, `{"l":[{"a":"x"},` + rows + `{}]}`, "l[0].a: expected integer, got string"},
		{items, `{"l":[` + rows + `{}]}`, "l[1000].a: is required"},
		{items, `{"l":[{"a":[` + rows + `{}]}]}`, "l[0].a: expected integer, got array"},
		{items, `{"l":[` + rows + `{"a":1,"b":null}]}`, ""},
	} {
		if got := Summary(firstViolation(t, compile(t, c[0]), c[1], true)); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
}

// Gojsonschema compares these two numbers as equal, and the other library does not.
func TestSizeDoesNotChooseTheLibrary(t *testing.T) {
	for pattern, valid := range map[string]bool{`^a+$`: false, `^(?=a)`: true} {
		s := compile(t, `{`+draft7Key+`,"type":"object","properties":{"text":{"pattern":"`+pattern+`"},"ids":{"uniqueItems":true}}}`)
		for _, more := range []string{`"text":"a"`, `"text":"` + strings.Repeat("a", 2*longText) + `"`, `"rows":[` + strings.Repeat("0,", largeValue) + `0]`} {
			params := `{"ids":[9007199254740992,9007199254740993],` + more + `}`
			if whole, first := s.Validate(decode(t, params)), firstViolation(t, s, params, false); (whole == nil) != valid || (first == nil) != valid {
				t.Errorf("%s with %.20s: the whole has %v, and its pieces %v", pattern, more, whole, first)
			}
		}
	}
}

func TestDefaultsThatFillEachOther(t *testing.T) {
	s := compile(t, `{"type":"object","properties":{"a":{"default":{}}},"allOf":[{"properties":{"a":{"$ref":"#"}}}]}`)
	if _, violations := s.CheckParams(map[string]any{}); !strings.Contains(Summary(violations), "without end") {
		t.Errorf("got %v", violations)
	}
}

// editedSchema adds to a random schema what decides how params are changed before they are checked.
func editedSchema(g schematest.Generator, depth int) map[string]any {
	s := g.Schema(min(depth, g.IntN(2)))
	inner := func() any { return editedSchema(g, depth-1) }
	if g.IntN(3) == 0 {
		s["default"] = g.Value(1)
	}
	for i := 0; i < 2 && depth > 0; i++ {
		switch g.IntN(10) {
		case 0, 1, 2, 3:
			s["properties"] = map[string]any{"a": inner(), g.Pick("b", "c").(string): inner()}
		case 4:
			s["patternProperties"] = map[string]any{"^[ab]": inner()}
		case 5:
			s[g.Pick("allOf", "anyOf", "oneOf", "prefixItems", "items").(string)] = []any{inner(), inner()}
		case 6:
			s[g.Pick("items", "additionalItems", "additionalProperties", "unevaluatedProperties").(string)] = inner()
		case 7:
			s["if"], s["then"] = inner(), inner()
		case 8:
			s["const"] = g.Value(1)
		case 9:
			s["properties"] = map[string]any{"a": map[string]any{"$ref": "#", "maxProperties": 1, "required": []any{"c"}}}
		}
	}
	return s
}

// Spaces make any list or object too large to be a piece.
func TestFirstViolationRefusesOnlyWhatTheWholeCheckDoes(t *testing.T) {
	g := schematest.Generator{Rand: rand.New(rand.NewPCG(3, 4))}
	opening, spaces, refusals := regexp.MustCompile(`[\[{]`), strings.Repeat(" ", pieceBytes), 0
	dialects := slices.Sorted(maps.Keys(dialectURLs))
	for i := range 1000 {
		doc := editedSchema(g, 3)
		doc["$schema"] = dialectURLs[dialects[i%len(dialects)]]
		raw, _ := protocol.Marshal(doc)
		s, err := CompileForeign(raw)
		if err != nil {
			continue // it has a keyword in a form that its draft lacks
		}
		for range 10 {
			params, _ := protocol.Marshal(map[string]any{g.Pick("a", "a", "b").(string): g.Value(3), g.Pick("b", "c").(string): g.Value(2)})
			padded := opening.ReplaceAllStringFunc(string(params), func(open string) string { return open + spaces[:g.IntN(2)*pieceBytes] })
			dropsNulls, v := i%2 == 0, decode(t, padded).(map[string]any)
			_, violations := s.CheckParams(v)
			if violations != nil && dropsNulls && s.DropNulls(v, nil) {
				_, violations = s.CheckParams(v)
			}
			if first := firstViolation(t, s, padded, dropsNulls); first != nil && violations == nil {
				t.Fatalf("%s refuses the valid %s: %v", raw, params, first)
			} else if first != nil {
				refusals++
			}
		}
	}
	if refusals < 2000 {
		t.Errorf("only %d refusals were tried", refusals)
	}
}

func TestPatternsOnLongText(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	text := strings.Repeat("a", 2*longText)
	for _, draft := range dialectURLs {
		schema := func(keywords string) *Schema {
			return compile(t, `{"$schema":"`+draft+`","type":"string",`+keywords+`}`)
		}
		// A match would be stopped, so these verdicts show that there is none.
		for _, pattern := range []string{`^([a-z]+[.]?){1,30}@`, `^(?=(a+)+@)`} {
			check := schema(`"maxLength":254,"pattern":"` + pattern + `"`).Checker(ended)
			if got := Summary(check.Validate(text)); got != "must have at most 254 characters" || check.Err != nil {
				t.Errorf("%s, %s: got %q and %v", draft, pattern, got, check.Err)
			}
		}
		s := schema(`"oneOf":[{"pattern":"^a+$"},{"pattern":"^b+$"}]`)
		if check := s.Checker(ended); check.Validate(text) == nil || !errors.Is(check.Err, context.Canceled) {
			t.Errorf("%s: a match went on after its context ended", draft)
		}
		if s.Validate(text) != nil || s.Validate(text+"b") == nil {
			t.Errorf("%s: wrong verdict", draft)
		}
	}
}

func TestMatchAgreesWithRegexp(t *testing.T) {
	long := strings.Repeat("xé ", shortText)
	for _, source := range []string{`ab`, `^ab`, `\Aab`, `ab$`, `\bab`, `ab\b`, `(?m)^ab`, `(?i)AB`, `a+b`, `a\x{FFFD}`, `^$`, ``} {
		for _, text := range []string{"ab" + long, long + "ab", long + "cabc", long + "\nab" + long, long + "a\xff", long} {
			re := regexp.MustCompile(source)
			if got, err := Match(t.Context(), re, text); err != nil || got != re.MatchString(text) {
				t.Errorf("%s on %q: got %v, %v", source, strings.ReplaceAll(text, long, "…"), got, err)
			}
		}
	}
}
