package expr

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
)

// selected decodes what a template reads of params.
func selected(template *Template, params string) any {
	return must(template.Selection().Field("params").Decode([]byte(params), func(int) error { return nil }))
}

func TestSelection(t *testing.T) {
	const params = `{"items":[{"id":1,"name":"a","tags":["x"]},{"id":2,"name":"b","tags":[]}],"more":{"a":[1],"b":2}}`
	for source, want := range map[string]string{
		`len(params.items)`:                          `{"items":[null,null]}`,
		`len(params.more)`:                           `{"more":{"a":null,"b":null}}`,
		`params.items != nil`:                        `{"items":[null,null]}`,
		`params.items[0].name`:                       `{"items":[{"name":"a"},null]}`,
		`map(params.items[:1], .id)`:                 `{"items":[{"id":1},null]}`,
		`map(params.items ?? [], .id)`:               `{"items":[{"id":1},{"id":2}]}`,
		`let l = params.items; sum(l, len(.tags))`:   `{"items":[{"tags":[null]},{"tags":[]}]}`,
		`filter(params.items, .id > 1) | map(.name)`: `{"items":[{"id":1,"name":"a"},{"id":2,"name":"b"}]}`,
		`toJSON(params.more)`:                        `{"more":{"a":[1],"b":2}}`,
	} {
		if got := string(must(protocol.Marshal(selected(mustParse(t, "${{ "+source+" }}"), params)))); got != want {
			t.Errorf("%s decodes %s, want %s", source, got, want)
		}
	}
}

// In these forms V stands for any value, L for what is likely a list, P for a predicate's body and K for a key.
var (
	valueForms = []string{
		"V.K", "V.K", "V?.K", "L[0]", "L[1]", "L[-1]", "V[V]", "len(L)", "len(V)", "type(V)", "first(L)", "last(L)", "get(V, 'K')", "get(L, 1)",
		"(V ?? V)", "(V == nil)", "(V == 1)", "(V != V)", "(V in L)", "('K' in V)", "(V == nil ? V : V)", "(V ?: V)", "({K: V, K: V})", "({(string(V)): V})",
		"find(L, P != nil)", "findLast(L, P != 1)", "findIndex(L, P == 1)", "findLastIndex(L, P == nil)", "count(L, P != nil)", "count(L)", "sum(L, len(P ?? []))",
		"sum(L)", "any(L, P == 2)", "all(L, P != nil)", "none(L, P == P)", "one(L, P == nil)", "groupBy(L, type(P))", "reduce(L, [#acc, P])", "reduce(L, P, V)",
		"toJSON(V)", "merge(V, V)", "max(L)", "(let x = V; [x.K, V])", "(let x = L; map(x, [P, x[#index]]))", "(V; V)", "(V + V)", "L", "L",
	}
	listForms = []string{
		"map(L, P)", "map(L, P)", "filter(L, P != nil)", "sortBy(L, toJSON(P))", "sortBy(L, type(P), 'desc')", "L[1:]", "L[:1]", "L[1:2]", "L[:-1]", "take(L, 2)",
		"reverse(L)", "concat(L, L)", "values(V)", "keys(V)", "toPairs(V)", "[V, V]", "uniq(L)", "flatten(L)", "(V ?? [])", "V.l",
	}
	formMark = regexp.MustCompile(`\b[VLPK]\b`)
)

type sourceGenerator struct{ *rand.Rand }

func (g sourceGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g sourceGenerator) source(mark string, depth int, inLoop bool) string {
	root, forms := "params", valueForms
	if inLoop = inLoop || mark == "P"; inLoop && g.IntN(4) > 0 {
		root = "#"
	}
	switch {
	case mark == "K":
		return g.pick("a", "b", "l")
	case mark == "L" && depth <= 0:
		return root + g.pick(".l", ".l", ".a.l")
	case depth <= 0:
		return root + g.pick("", ".a", ".b", ".l", ".a.b", ".l[0]")
	case mark == "L":
		forms = listForms
	}
	return formMark.ReplaceAllStringFunc(g.pick(forms...), func(mark string) string { return g.source(mark, depth-1-g.IntN(2), inLoop) })
}

func (g sourceGenerator) object(depth int) string {
	value := func() string {
		if depth == 0 || g.IntN(4) == 0 {
			return g.pick("null", "1", "2", "1.0", "true", `"a"`, `"l"`, "[]", "{}", "[1,[2]]")
		}
		return g.object(depth - 1)
	}
	items := make([]string, g.IntN(4))
	for i := range items {
		items[i] = value()
	}
	return fmt.Sprintf(`{"a":%s,%s:%s,"l":[%s]}`, value(), g.pick(`"b"`, `"b"`, `"\u0062"`, `"a"`, `"0"`), value(), strings.Join(items, ","))
}

func TestSelectionNeverChangesAResult(t *testing.T) {
	g := sourceGenerator{rand.New(rand.NewPCG(1, 2))}
	var samples []string
	for range 40 {
		samples = append(samples, g.object(3))
	}
	s, narrowed := testScope(t, "{}"), 0
	for range 4000 {
		source := "${{ [" + g.source("V", 1+g.IntN(4), false) + ", " + g.source("V", g.IntN(2), false) + "?.b] }}"
		template, err := Parse(source, testEnv())
		if err != nil {
			continue // the checker knows that it can never work
		}
		for range 4 {
			params := g.pick(samples...)
			whole, part := must(protocol.Decode([]byte(params))), selected(template, params)
			s.Set("params", whole)
			want, wantErr := template.Eval(s)
			s.Set("params", part)
			got, err := template.Eval(s)
			if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("%s on %s:\ngot  %v, %v\nwant %v, %v", source, params, got, err, want, wantErr)
			}
			if err == nil && protocol.Size(part) < protocol.Size(whole) {
				narrowed++
			}
		}
	}
	if narrowed < 4000 {
		t.Errorf("only %d results came from a part of the params", narrowed)
	}
}

// One selection for each item would make a billion.
func TestNestedSlicesShareTheirSelections(t *testing.T) {
	const slices = "map(params.a[:1000], map(.b[:1000], map(.c[:1000], .%s)))"
	template := mustParse(t, "${{ ["+fmt.Sprintf(slices, "x")+", "+fmt.Sprintf(slices, "y")+"] }}")
	got := must(protocol.Marshal(selected(template, `{"a":[{"b":[{"c":[{"x":1,"y":2,"z":3}]}]}]}`)))
	if want := `{"a":[{"b":[{"c":[{"x":1,"y":2}]}]}]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
