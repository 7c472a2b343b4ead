package expr

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"mcpproxy/internal/protocol"
)

const sample = `{"query":"mcp","limit":3,"price":1.10,"ten":10.0,"k":1e3,"tiny":-1.50e-3,"huge":1e999,"note":null,"type":"t",
	"id":1234567890123456789012345,"id2":1234567890123456789012346,"max":9223372036854775807,
	"list":[10.0,1.10,2],"rows":[{"n":2.0,"s":"a"},{"n":1.50,"s":"b"},{"n":2,"s":"c"}]}`

// oneFile has only a.json.
type oneFile struct{ Files }

func (oneFile) File(path string) (any, error) {
	if path != "a.json" {
		return nil, os.ErrNotExist
	}
	return map[string]any{"n": 1}, nil
}

func testEnv() *Env {
	return &Env{
		Names: map[string]*Shape{"params": nil, "count": nil, "unset": nil, "closed": {
			Closed: true, Fields: map[string]*Shape{"limit": nil, "user": {Closed: true}},
		}},
		Data:    map[string]any{"codes": map[string]any{"10": "ten"}},
		Secrets: map[string]string{"key": "s3"}, AllowSecrets: true,
		Hidden: map[string]string{"error": "error exists only in on_error"},
		Getenv: func(name string) (string, bool) { return "here", name == "SET" },
		Files:  oneFile{},
		Nearest: func(name string, choices []string) string {
			for _, choice := range choices {
				if len(name) > 3 && strings.HasPrefix(choice, name[:3]) {
					return choice
				}
			}
			return ""
		},
	}
}

func testScope(t testing.TB, params string) *Scope {
	s := NewScope(t.Context())
	t.Cleanup(s.Release)
	s.Set("params", must(protocol.Decode([]byte(params))))
	s.Set("count", 1)
	return s
}

func mustParse(t testing.TB, text string) *Template {
	t.Helper()
	template, err := Parse(text, testEnv())
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return template
}

// expect compares a result with JSON, "absent", or "error: " and part of the message.
func expect(t *testing.T, text, want string, v any, present bool, err error) {
	t.Helper()
	got := "absent"
	if err != nil {
		got = "error: " + err.Error()
	} else if present {
		got = string(must(protocol.Marshal(v)))
	}
	cause, fails := strings.CutPrefix(want, "error: ")
	if got != want && (!fails || err == nil || !strings.Contains(got, cause) || strings.Contains(got, "\n")) {
		t.Errorf("%s\n got %s\nwant %s", text, got, want)
	}
}

func TestExpressions(t *testing.T) {
	s := testScope(t, sample)
	for _, c := range [][2]string{
		{`map(0..params.limit - 1, params.query + "-" + string(#))`, `["mcp-0","mcp-1","mcp-2"]`},
		{`{a: {b: "}}"}}`, `{"a":{"b":"}}"}}`},
		{`[count + 1, count(params.list, # > 2), params.type, unset]`, `[2,1,"t",null]`},
		{`let len = 2; let params = {a: len}; params.a + len("abc")`, `5`},
		{`params.a.b.c`, `absent`}, {`params?.query.x`, `absent`}, {`params[params.query]`, `absent`},
		{`data.codes.x`, `absent`}, {`params.list[-1]`, `2`}, {`params.a == "x"`, `false`},
		{`[env.SET, env.NO ?? env.NO2 ?? "d", secrets.key, file("a.json").n, data.no ?? 1]`, `["here","d","s3",1,1]`},
		{`[params.ten, params.k, params.id, params.no ?? params.price]`, `[10.0,1e3,1234567890123456789012345,1.10]`},
		{`map([params.ten, params.k, params.tiny, params.huge, 1e21], string(#))`, `["10.0","1000","-0.00150","1e999","1000000000000000000000"]`},
		{`[params.ten + 1, params.k % 7, -params.price, params.ten / 4, params.ten ** 2, 2 ** -1]`, `[11,6,-1.1,2.5,100,0.5]`},
		{`[params.ten == 10, 10 in params.list, params.ten in 1..10, params.list == [10, 1.1, 2], 1 < params.price < 2]`, `[true,true,true,true,true]`},
		{`[params.id == params.id2, params.id < params.id2, params.max == params.max - 1]`, `[false,true,false]`},
		{`[(0..20)[params.ten], len(1..params.ten), data.codes[params.ten], (1..20)[params.ten:12]]`, `[10,10,"ten",[11,12]]`},
		{`[sum(params.list), max(params.list), min(params.list, 5), sort(params.list, "desc"), median(params.list)]`, `[13.1,10.0,1.10,[10.0,2,1.10],2]`},
		{`[round(params.price), int(params.k), type(params.ten), type(params.price), abs(params.tiny), floor(params.max)]`, `[1,1000,"int","float",0.0015,9223372036854775807]`},
		{`[map(sortBy(params.rows, .n), .s), keys(groupBy(params.rows, .n)), sum(params.rows, .n)]`, `[["b","a","c"],["1.5","2"],5.5]`},
		{`uniq([10, params.ten, "10", [1.1], [params.price], nil, nil])`, `[10,"10",[1.1],null]`},
		{`[split("a,b", ","), toPairs({b: 1, a: 2}), fromPairs([[1, 2]]), merge({a: 1}, {b: 2}), flatten([[1], [[2]]]), concat([], [])]`, `[["a","b"],[["a",2],["b",1]],{"1":2},{"a":1,"b":2},[1,2],[]]`},
		{`params.list | filter(# > 1.5) | map(({(#): #index}))`, `[{"10":0},{"2":1}]`},
		{`reduce(params.list, #acc + sum([#acc, #]), 0)`, `44.2`},
		{`params.query + params.type + (params.limit + params.limit > 5 ? "!" : "")`, `"mcpt!"`},
		{`fromJSON("[1.10, 12345678901234567890]")`, `[1.10,12345678901234567890]`},
		{`let d = date("2026-07-28"); {at: [d], n: d.Unix(), m: d.Month(), w: d.Weekday().String(), j: toJSON([d])}`,
			`{"at":["2026-07-28T00:00:00Z"],"j":"[\"2026-07-28T00:00:00Z\"]","m":7,"n":1785196800,"w":"Tuesday"}`},
		{`[now() > date("2020-01-01"), now().In(timezone("UTC")).Location(), params.no?.Format("x")]`, `[true,"UTC",null]`},
		{`[bytes(fromBase64("/wA=")), toBase64(bytes("a")), params.query matches "^m", params.query not in ["a"]]`, `["/wA=","YQ==",true,true]`},
		{`[1, params.no?.Add(duration("1h")).Format("x"), date("2026-07-28")?.AddDate(params.ten, 0, 0).Year()]`, `[1,null,2036]`},
		{`[join(0..floor(params.price), "-"), round(params.ten) % 3]`, `["0-1",1]`},
		{`params.max + 1`, `error: ${{ params.max + 1 }}: integer overflow`},
		{`-params.max - 2`, `error: overflow`}, {`params.max * 2`, `error: overflow`}, {`params.limit ** 40`, `error: overflow`},
		{`sum([params.max, 1])`, `error: overflow`}, {`int(params.id)`, `error: overflow`}, {`abs(-params.max - 1)`, `error: overflow`},
		{`params.huge * 2`, `error: JSON can't hold`}, {`log2(params.limit - 3)`, `error: JSON can't hold`},
		{`params.no > 1`, `error: can't compare null with integer`}, {`params.no && true`, `error: nil, not true or false`},
		{`map(params.no, #)`, `error: expected an array, got null`}, {`params.query.upper()`, `error: no method upper`},
		{`params.query + params.limit`, `error: string + int`},
		{`0..params.max`, `error: at most 2000000`}, {`repeat(repeat(params.query, 1000), 1000000)`, `error: too much memory`},
		{`reduce(1..99, #acc + #acc, params.query)`, `error: too much memory`},
		{`let big = repeat(params.query, 900000); count(1..1000, big + "x" != "")`, `error: too much memory`},
	} {
		template, err := Parse("${{ "+c[0]+" }}", testEnv())
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		v, present, err := template.Lookup(s)
		expect(t, c[0], c[1], v, present, err)
	}
	if !reflect.DeepEqual(s.Get("params"), testScope(t, sample).Get("params")) {
		t.Error("an expression changed its input")
	}
}

func TestCompileErrors(t *testing.T) {
	// Each text has a § where the error should point.
	for text, want := range map[string]string{
		`é ${{ "é" + §parms.x }}`:      `unknown name "parms"; did you mean "params"?`,
		`${{ closed.§limt }}`:          `closed has no field "limt"; did you mean "limit"?`,
		`${{ closed?.§limt ?? 1 }}`:    `did you mean "limit"?`,
		`${{ closed§["limt"] + 1 }}`:   `did you mean "limit"?`,
		`${{ closed.user.§x }}`:        `closed.user has no field "x"`,
		`${{ data.§code }}`:            `did you mean "codes"?`,
		`${{ env.§NO }}`:               `NO is not set`,
		`${{ env.SET ?? env.§NO }}`:    `NO is not set`,
		`${{ §env[params.x] }}`:        `literal name`,
		`${{ toJSON(§secrets) }}`:      `literal name`,
		`${{ secrets.§x }}`:            `no secret named "x"`,
		`${{ §file(params.x) }}`:       `text that is known then`,
		`${{ file(§"b") }}`:            `does not exist`,
		`${{ §error.code }}`:           `only in on_error`,
		`${{ §$env }}`:                 `unknown name`,
		`${{ §uuidd() }}`:              `did you mean "uuid"?`,
		`${{ §sha256() }}`:             `takes 1 argument`,
		`${{ §upper() }}`:              `not enough arguments`,
		`a §${{ params`:                `never closed`,
		`${{ params §} x`:              `single }`,
		`${{ map(params, {a§: #}) }}`:  `needs parentheses`,
		`${{§ }}`:                      `empty`,
		`${{ params.x §= 1 }}`:         `compare with ==`,
		`${{ params.x matches §"(" }}`: `regexp`,
		`${{§ 1 / 0 }}`:                `division by zero`,
		`a §${{ nil }}`:                `can't be text`,
	} {
		_, err := Parse(strings.Replace(text, "§", "", 1), testEnv())
		expect(t, text, "error: "+want, nil, false, err)
		if fault, ok := errors.AsType[*Error](err); ok && fault.Offset() != strings.Index(text, "§") {
			t.Errorf("%s: offset %d", text, fault.Offset())
		}
	}
	_, err := Parse("${{ secrets.key }}", &Env{Secrets: testEnv().Secrets})
	expect(t, "secret", "error: can't be used here", nil, false, err)
}

func TestCondition(t *testing.T) {
	for text, want := range map[string]string{
		`params.limit > 2`: "true", " ${{ params.limit > 3 }}\n": "false", `params.query == "${{"`: "false",
		`params.no ?? true`: "true", `params.no`: "error: not null", `params.limit`: "error: not integer",
	} {
		result, err := must(Condition(text, testEnv())).Test(testScope(t, sample))
		expect(t, text, want, result, true, err)
	}
	for text, want := range map[string]string{
		`len(params)`: "not integer", `"yes"`: "not string", `env.SET`: "not string", `nil`: "not null",
		`${{ params.a }} == 1`: "one expression", `1 == ${{ params.a }}`: "one expression",
	} {
		_, err := Condition(text, testEnv())
		expect(t, text, "error: "+want, nil, false, err)
	}
}

func TestTrees(t *testing.T) {
	missing := mustParse(t, "${{ params.a.b }}")
	tree := Object([]string{"z", "gone", "note", "a"}, []*Template{
		Constant(1), missing, mustParse(t, "${{ params.note }}"), List([]*Template{missing}),
	})
	if got := must(tree.Text(testScope(t, sample))); got != `{"z":1,"note":null,"a":[null]}` {
		t.Error(got)
	}
	v, ok := Object([]string{"a", "b"}, []*Template{mustParse(t, "n${{ 1 + 1 }}"), mustParse(t, "${{ data.codes.x }}")}).Const()
	expect(t, "constant tree", `{"a":"n2"}`, v, ok, nil)
}

func TestWhatTemplatesRead(t *testing.T) {
	for text, want := range map[string]string{
		`${{ params?.a["x-id"] }}`: "false [params a x-id] [[params a x-id]] []",
		`${{ params.a[0].b }}`:     "false [] [[params a]] []",
		`${{ params[count] }}`:     "false [] [[params] [count]] []",
		`x${{ params.a }}`:         "false [] [[params a]] []",
		`${{ uuid() }}`:            "false [] [] []",
		`${{ now().Year() }}`:      "false [] [] []",

		`${{ secrets.key }}${{ file("a.json") }}`: "true [] [] [{secrets key } {file a.json }]",
	} {
		template := mustParse(t, text)
		_, constant := template.Const()
		path, _ := template.Path()
		if got := fmt.Sprint(constant, path, template.Reads(), template.Inputs()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestCheckName(t *testing.T) {
	for name, valid := range map[string]bool{"count": true, "a_1": true, "": false, "1a": false, "a-b": false, "in": false, "$env": false} {
		if err := CheckName(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestLargeLists(t *testing.T) {
	s := testScope(t, "{}")
	s.Set("params", toJSONValue(integers(1, 200_000)))
	work := `${{ params | map(({id: #, tag: "t" + string(#)})) | filter(any([1, 2], # > 1)) | uniq() | sortBy(-.id) | len() }}`
	v, err := mustParse(t, work).Eval(s)
	expect(t, work, "200000", v, true, err)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	fork := s.Fork(ctx)
	defer fork.Release()
	fork.Set("count", 2)
	if _, err := mustParse(t, "${{ count(params, count(params, # > 0) > 0) }}").Eval(fork); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
	if s.Get("count") != 1 {
		t.Error("a fork changed its parent")
	}
}

func TestDocumentedExamples(t *testing.T) {
	page := strings.ReplaceAll(string(must(os.ReadFile("../docs/expressions.md"))), "\r", "")
	s := testScope(t, regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(page)[1])
	rows := regexp.MustCompile("(?m)^\\| `(.*?\\$\\{\\{.*?)` \\| (.*?) \\|").FindAllStringSubmatch(page, -1)
	if len(rows) < 30 {
		t.Fatalf("found only %d examples", len(rows))
	}
	for _, row := range rows {
		template := mustParse(t, row[1])
		v, present, err := template.Lookup(s)
		if strings.HasPrefix(row[1], "/") {
			v, err = template.URLPath(s, false)
		}
		expect(t, row[1], strings.ReplaceAll(row[2], "`", ""), v, present, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`a ${{ params.query }} b`, `${{ {a: {b: "}}"}} }}`, `${{ sortBy(params.rows, .n)[1:] | map(#?.s + "x") }}`,
		`${{ let x = now(); x.Year() in 1..2 ? env.A ?? 1 : -params.k ** 2 }}`, "${{ `é` /* }} */ }}${{",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		template, err := Parse(text, testEnv())
		if err != nil {
			fault, ok := errors.AsType[*Error](err)
			if !ok || fault.Offset() < 0 || fault.Offset() > len(text) || strings.Contains(err.Error(), "\n") {
				t.Fatalf("badly formed error %#v", err)
			}
			return
		}
		if v, err := template.Eval(testScope(t, sample)); err == nil {
			if _, err := protocol.Marshal(v); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// FuzzTextStaysText checks that text comes out unchanged around an expression, as a literal in one, and as a value.
func FuzzTextStaysText(f *testing.F) {
	f.Add("a }} $ { é", "${{ 1 }} \"}}\\ /*")
	f.Fuzz(func(t *testing.T, around, value string) {
		if strings.Contains(around, "${{") || !utf8.ValidString(around+" "+value) {
			t.Skip()
		}
		template := mustParse(t, around+"${{ params.v }}|${{ "+strconv.Quote(value)+" }}"+around)
		got, err := template.Eval(testScope(t, `{"v":`+string(protocol.Quote(value))+`}`))
		if want := around + value + "|" + value + around; err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
