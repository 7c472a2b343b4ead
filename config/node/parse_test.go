package node

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "b: |\n  é\n  x\na: {k: 1}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	equal(t, err, nil)
	for _, text := range []string{
		clean, "\uFEFF" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n",
		"<<: [{b: \"é\\nx\\n\"}, {a: 0, b: 0}]\na: {k: 1}", "{\n\t\"b\": \"\\u00e9\\nx\\n\",\n\t\"a\": {\"k\": 1}\n}",
	} {
		n, problems := ParseAs("a.yaml", []byte(text), true)
		equal(t, problems, nil)
		equal(t, string(n.JSON()), `{"b":"é\nx\n","a":{"k":1}}`)
	}
	_, problems := Parse("a.yaml", []byte("a: 1\nb: caf\xe9"))
	equal(t, problems[0].Pos, Pos{File: "a.yaml", Line: 2, Col: 7})
}

func TestScalarsKeepTheirMeaning(t *testing.T) {
	n, problems := ParseAs("a.yaml", []byte("[pa$word, 2024-01-01, no, 01234, +4412, 1_000, .inf, !!str 1, 0x1F, .5, 1.10, 12345678901234567890, True, ~, {a: }]"), true)
	equal(t, problems, nil)
	equal(t, n.Value(), any([]any{
		"pa$word", "2024-01-01", "no", "01234", "+4412", "1_000", ".inf", "1", 31, 0.5,
		json.Number("1.10"), json.Number("12345678901234567890"), true, nil, map[string]any{"a": nil},
	}))
}

func TestPosAt(t *testing.T) {
	for _, text := range []string{
		"é: é b @", "a: &x b @", `a: 'it''s @'`, `a: "\"\u00e9\n\t @"`, "a: | # note\n  b\n\n    c @\n",
		"a: >-\n  b\n  @", "a: b\n  c @", `{"a": "\ud83d\ude00 @"}`,
	} {
		n, problems := Parse("f", []byte(text))
		equal(t, problems, nil)
		n = n.Fields[0].Value
		before, _, _ := strings.Cut(text, "@")
		equal(t, n.PosAt(strings.Index(n.Text, "@")), Pos{File: "f", Line: 1, Col: 1}.After(before))
	}
}

func TestParsingIsBounded(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{aliases, strings.Repeat("[", 5000) + strings.Repeat("]", 5000), strings.Repeat("- ", 5000)} {
		if n, problems := Parse("a.yaml", []byte(text)); n != nil || len(problems) != 1 {
			t.Errorf("%.20q: got %v", text, problems)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
