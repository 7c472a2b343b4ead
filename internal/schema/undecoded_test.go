package schema

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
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

// Spaces make any list or object too large to be a piece.
func TestFirstViolationRefusesOnlyWhatTheWholeCheckDoes(t *testing.T) {
	g := schematest.Generator{Rand: rand.New(rand.NewPCG(3, 4))}
	opening, spaces, refusals := regexp.MustCompile(`[\[{]`), strings.Repeat(" ", pieceBytes), 0
	for i := range 600 {
		raw, _ := protocol.Marshal(g.Schema(2))
		inner, err := CompileForeign(raw)
		if err != nil {
			t.Fatal(err)
		}
		s, err := CompileForeign(inner.Wrapped())
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			params, _ := protocol.Marshal(map[string]any{"result": g.Value(3)})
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
		schema := func(keywords string) *Schema { return compile(t, `{"$schema":"`+draft+`","type":"string",`+keywords+`}`) }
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
