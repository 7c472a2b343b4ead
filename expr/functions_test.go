package expr

import (
	"errors"
	"testing"

	"mcpproxy/internal/protocol"
)

func TestFromYAMLURLPathAndFail(t *testing.T) {
	s := testScope(t, sample)
	for _, c := range [][2]string{
		{`fromYAML("a: [1, two, true, null]\nb: {c: 1.10}")`, `{"a":[1,"two",true,null],"b":{"c":1.10}}`},
		{`fromYAML("[no, 2026-01-02, 1234567890123456789012345]")`, `["no","2026-01-02",1234567890123456789012345]`},
		{`fromYAML("a: &x {n: 1}\nb: {<<: *x}").b`, `{"n":1}`},
		{`fromYAML(bytes("\uFEFFa: |\r\n  one\r\n"))`, `{"a":"one\n"}`},
		{`fromYAML("a: $" + "{{ env.SET }} # note").a`, `"${{ env.SET }}"`},
		{`[fromYAML(params.query), fromYAML(params.query[:0])]`, `["mcp",null]`},
		{`fromYAML("a: 1\n" + params.type + ": [")`, `error: fromYAML:`},
		{`fromYAML("t: 1\n" + params.type + ": 2", "front.md")`, `error: front.md:2:1`},
		{`fromYAML("a: &x [*x]" + params.query[:0])`, `error: fromYAML:1:`},
		{`fromYAML(params.query, "a", "b")`, `error: takes the text`},
		{`urlPath("a b/é?#%/c.md")`, `"a%20b/%C3%A9%3F%23%25/c.md"`},
		{`[urlPath(""), urlPath("/a//"), urlPath(params.limit)]`, `["","/a//","3"]`},
		{`params.limit > 2 ? "enough" : fail("too few")`, `"enough"`},
		{`params.limit > 5 ? "enough" : fail("only " + string(params.limit) + ", 60%s")`, `error: only 3, 60%s`},
		{`params.missing ?? fail("missing")`, `error: missing`},
	} {
		v, err := mustParse(t, "${{ "+c[0]+" }}").Eval(s)
		expect(t, c[0], c[1], v, true, err)
	}
}

// FuzzFromYAML checks that any text gives a JSON value or a refusal, and never a panic.
func FuzzFromYAML(f *testing.F) {
	for _, seed := range []string{"", "---\nname: a\n", "a: &x {b: [1, .inf, 0x1f]}\nc: {<<: *x}", "? [a]\n: !!binary x", "\xff\xfea\x00", "a: 1\n---\nb: 2"} {
		f.Add(seed)
	}
	template := mustParse(f, "${{ fromYAML(params) }}")
	f.Fuzz(func(t *testing.T, text string) {
		s := testScope(t, "null")
		s.Set("params", text)
		v, err := template.Eval(s)
		if _, refused := errors.AsType[Refusal](err); refused {
			return
		}
		if err == nil {
			_, err = protocol.Marshal(v)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
