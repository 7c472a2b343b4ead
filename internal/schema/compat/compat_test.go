package compat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/schematest"
)

func TestNarrowingsAndWeakenings(t *testing.T) {
	const tree = `{"type":"object","properties":{"n":{"type":"%s"},"kids":{"type":"array","items":{"$ref":"#"}}}}`
	const cat, dog = `{"type":"object","required":["k"],"properties":{"k":{"const":"cat"}}}`, `{"type":"object","required":["k"],"properties":{"k":{"const":"dog"}}}`
	closed := func(fields string) string {
		return `{"type":"object","additionalProperties":false,"properties":{` + fields + `}}`
	}
	for _, c := range []struct{ before, after, narrowed, weakened string }{
		{`{"type":"object"}`, `{"type":"object","required":["a"]}`, "a: is now required", ""},
		{`{"not":{"$ref":"#/$defs/a"},"$defs":{"a":{"const":1}}}`, `{"title":"x","not":{"const":1,"description":"y"}}`, "", ""},
		{`{"type":"string"}`, `{"type":"integer"}`, "must now be integer, and was string", "may now be integer, and was string"},
		{`{"type":"string"}`, `{"anyOf":[{"type":"string"},{"type":"null"}]}`, "", "may now be string or null, and was string"},
		{`{"enum":["a","b"]}`, `{"enum":["b","c"]}`, `can no longer be "a"`, `may now be "c"`},
		{`{"enum":["a"]}`, `{"type":"string"}`, "", `is no longer always "a"`},
		{`{"type":"integer","exclusiveMinimum":0}`, `{"type":"integer","minimum":1}`, "", ""},
		{`{"type":"number","minimum":1,"maximum":9}`, `{"type":"number","exclusiveMinimum":1,"multipleOf":2}`,
			"must now be greater than 1; must now be a multiple of 2", "is no longer sure to be at most 9"},
		{`{"type":"string","pattern":"^a"}`, `{"type":"string","format":"email","maxLength":9}`,
			"must now have at most 9 characters; must now be a valid email", "is no longer sure to match the pattern ^a"},
		{`{"items":{"type":"number"}}`, `{"items":{"type":"integer"},"uniqueItems":true}`,
			"may no longer have the same item twice; []: must now be integer, and was number", ""},
		{closed(`"a":{}`), closed(`"a":{},"b":{"type":"string"}`), "", ""},
		{closed(`"a":{},"b":{}`), closed(`"a":{}`), "b: is no longer accepted", "b: is removed"},
		{`{"properties":{"a":{"type":"string"}}}`, `{"properties":{"b":{"type":"string"}}}`, "", "a: is removed"},
		{`{"type":"object"}`, closed(``), "no longer accepts fields that it does not name", ""},
		{`{"properties":{"a":{}},"required":["a"]}`, `{"properties":{"a":{}}}`, "", "a: is no longer always there"},
		{`{"additionalProperties":{"type":"string"}}`, `{"additionalProperties":{"type":"string","minLength":1}}`, "*: must now have at least 1 character", ""},
		{`{}`, `{"dependentRequired":{"a":["b"]}}`, "b: is now required with a", ""},
		{`{"oneOf":[` + cat + `,` + dog + `]}`, `{"oneOf":[` + cat + `]}`, `the form with k "dog" is no longer accepted`, ""},
		{`{"oneOf":[` + cat + `]}`, `{"oneOf":[` + dog + `,` + cat + `]}`, "", `may now have a form with k "dog"`},
		{fmt.Sprintf(tree, "number"), fmt.Sprintf(tree, "integer"),
			"n: must now be integer, and was number", ""},
		{`{"type":"string"}`, `{"type":"string","not":{"const":"a"}}`, `its "not" ` + cannotCompare, ""},
	} {
		if got := schema.Summary(Narrowings(protocol.Raw(c.before), protocol.Raw(c.after))); got != c.narrowed {
			t.Errorf("%s to %s: narrowed %q, want %q", c.before, c.after, got, c.narrowed)
		}
		if got := schema.Summary(Weakenings(protocol.Raw(c.before), protocol.Raw(c.after))); got != c.weakened {
			t.Errorf("%s to %s: weakened %q, want %q", c.before, c.after, got, c.weakened)
		}
	}
}

// A value that only the old schema accepts must be reported, and a schema must cover itself keyword by keyword.
func TestNoNarrowingIsMissed(t *testing.T) {
	g, witnessed := schematest.Generator{Rand: rand.New(rand.NewPCG(5, 7))}, 0
	for range 600 {
		doc := g.Schema(2)
		before, _ := protocol.Marshal(doc)
		old := foreign(t, string(before))
		c := comparer{Walker: schema.Walker{Steps: maxSteps}}
		if found := c.run(setOf(old.Root()), setOf(old.Root())); len(found) > 0 {
			t.Errorf("%s does not cover itself: %v", before, found)
		}
		maps.Copy(doc, g.Schema(2))
		after, _ := protocol.Marshal(doc)
		// New optional fields are let through on purpose.
		if fields := `"properties"`; strings.Contains(string(after), fields) && !protocol.Equal(old.Root().Value("properties"), foreign(t, string(after)).Root().Value("properties")) ||
			strings.Count(string(after), fields) > 1 {
			continue
		}
		changed, found := foreign(t, string(after)), Narrowings(before, after)
		for range 30 {
			if v := g.Value(2); old.Validate(v) == nil && changed.Validate(v) != nil {
				witnessed++
				if len(found) == 0 {
					t.Errorf("%s to %s: missed %v", before, after, v)
				}
				break
			}
		}
	}
	if witnessed < 100 {
		t.Errorf("only %d narrowings were tried", witnessed)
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
