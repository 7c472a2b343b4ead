package shape

import (
	"fmt"
	"strings"
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// side reads answers that are separated by "|". Those after "~" are related ones.
func side(t *testing.T, text string) Side {
	t.Helper()
	read := func(text string) (values []any) {
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '|' }) {
			v, err := protocol.Decode([]byte(part))
			if err != nil {
				t.Fatalf("%s: %v", part, err)
			}
			values = append(values, v)
		}
		return values
	}
	own, related, _ := strings.Cut(text, "~")
	return Side{Own: read(own), Related: read(related)}
}

func TestCompare(t *testing.T) {
	for _, c := range []struct{ name, was, now, schema, drift, notes string }{
		{name: "other values", was: `{"a":1,"b":"x","c":[true]}`, now: `{"a":2.5,"b":"","c":[false,true]}`},
		{name: "a very long number", was: `{"a":1}`, now: `{"a":123456789012345678901234567890}`},
		{name: "removed", was: `{"a":{"b":1,"c":1}}`, now: `{"a":{"c":1}}`, drift: "a.b: is removed"},
		{name: "all removed", was: `{"a":{"b":1}}`, now: `{"a":{}}`, drift: "a.b: is removed"},
		{name: "renamed", was: `{"count":1,"page":1}`, now: `{"total":1,"page":1}`, drift: "count: is removed", notes: "total: is new"},
		{name: "another type", was: `[{"id":1}]`, now: `[{"id":"1"}]`, drift: "[].id: was number, and is now string"},
		{name: "another type in one item", was: `[{"id":1}]`, now: `[{"id":1},{"id":"2"}]`, drift: "[].id: was number, and is now string"},
		{name: "a list is wrapped", was: `[1]`, now: `{"items":[1]}`, drift: ": was array, and is now object"},
		{name: "null", was: `{"a":{"b":1}}`, now: `{"a":null}`, drift: "a: was object, and is now null"},
		{name: "an empty list becomes null", was: `{"a":[]}`, now: `{"a":null}`, drift: "a: was array, and is now null"},
		{name: "was null", was: `{"a":null}`, now: `{"a":{"b":1}}`, notes: "a: was null, and is now object"},
		{name: "a null field is removed", was: `{"a":null,"b":1}`, now: `{"b":1}`, drift: "a: is removed"},
		{name: "null in a new item", was: `[{"a":1}]`, now: `[{"a":1},{"a":null}]`, notes: "[].a: is now null in some cases"},
		{name: "null in a recorded item", was: `[{"a":1},{"a":null}]`, now: `[{"a":null}]`},
		{name: "empty now", was: `{"a":[{"b":1}]}`, now: `{"a":[]}`},
		{name: "empty then", was: `{"a":[]}`, now: `{"a":[{"b":1}]}`},
		{name: "mixed items", was: `[1,"a"]`, now: `[true]`, notes: "[]: was number or string, and is now boolean"},
		{name: "optional", was: `[{"a":1,"b":1},{"a":1}]`, now: `[{"a":1}]`, notes: "[].b: was there in some cases, and is now in none"},
		{name: "optional, of another type", was: `[{"a":1,"b":1},{"a":1}]`, now: `[{"a":1,"b":"1"}]`, drift: "[].b: was number, and is now string"},
		{name: "missing in a new item", was: `[{"a":1,"b":1}]`, now: `[{"a":1,"b":1},{"a":1}]`, notes: "[].b: is now missing in some cases"},
		{name: "several answers", was: `{"state":"done","out":1}|{"state":"running"}`, now: `{"state":"running"}`, notes: "out: was there in some cases, and is now in none"},
		{name: "null for other params", was: `{"id":1,"by":"a"}~{"id":2,"by":null}`, now: `{"id":1,"by":null}`},
		{name: "still set for other params", was: `{"id":1,"by":"a"}`, now: `{"id":1,"by":null}~{"id":2,"by":"b"}`, notes: "by: is now null in some cases"},
		{name: "an unrelated answer excuses nothing", was: `{"users":[],"n":1}~{"orders":[],"sum":1}`, now: `{"n":1}`, drift: "users: is removed"},
		{name: "kinds", was: `[{"type":"push","commits":1},{"type":"note","body":""}]`, now: `[{"type":"note","body":""},{"type":"fork","to":1}]`},
		{name: "removed from one kind", was: `[{"type":"push","commits":1},{"type":"note","body":""}]`, now: `[{"type":"push"}]`, drift: "[].commits: is removed"},
		{name: "only another kind", was: `[{"type":"file","size":1}]`, now: `[{"type":"dir"}]`, notes: "[].type: names another kind of object, so its fields are not compared"},
		{name: "an answer of a recorded kind", was: `{"type":"file","size":1}~{"type":"dir"}`, now: `{"type":"dir"}`, notes: "type: names another kind of object, so its fields are not compared"},
		{name: "an answer of an unknown kind", was: `{"type":"file","size":1}`, now: `{"type":"blob"}`, drift: "size: is removed"},
		{name: "only the kind differs", was: `{"type":"bug","size":1}`, now: `{"type":"task","size":1}`},
		{name: "the kind is removed", was: `{"type":"file","size":1}`, now: `{"size":1}`, drift: "type: is removed"},
		{name: "dates", was: `{"by":{"2026-01-01":3}}`, now: `{"by":{"2027-01-04":5}}`},
		{name: "ids", was: `{"total":1,"PROJ-7":{"n":1},"a@b.c":{"n":1}}`, now: `{"total":1,"c9bf9e57-1685-4c89-bafb-ff5af830be8a":{"n":2}}`},
		{name: "inside a map", was: `{"by":{"17":{"n":1,"m":1}}}`, now: `{"by":{"18":{"m":1}}}`, drift: "by.*.n: is removed"},
		{name: "names", was: `{"ann":{"n":1},"bob":{"n":2}}`, now: `{"ann":{"n":1},"cy":{"n":2}}`},
		{name: "two like fields", was: `{"author":{"n":1},"committer":{"n":2}}`, now: `{"author":{"n":1}}`, drift: "committer: is removed"},
		{name: "digits in a field", was: `{"sha256":"","address_line_2":"","a":1}`, now: `{"a":1}`, drift: "address_line_2: is removed; sha256: is removed"},
		{name: "an odd key", was: `{"a":{"b.c":1}}`, now: `{"a":{}}`, drift: `a["b.c"]: is removed`},
		{name: "a declared map", was: `{"Go":1}`, now: `{"C":2}`, schema: `{"additionalProperties":{"type":"integer"}}`},
		{name: "an open object is no map", was: `{"a":1}`, now: `{}`, schema: `{"additionalProperties":true}`, drift: "a: is removed"},
		{name: "declared null", was: `{"a":[1]}`, now: `{"a":[null]}`, schema: `{"properties":{"a":{"items":{"anyOf":[{"type":"integer"},{"type":"null"}]}}}}`},
		{name: "declared types", was: `{"a":1}`, now: `{"a":""}`, schema: `{"properties":{"a":{"type":["integer","string"]}}}`, notes: "a: was number, and is now string"},
		{name: "a schema that says nothing", was: `{"a":1}`, now: `{"a":null}`, schema: `{"properties":{"a":{}}}`, drift: "a: was number, and is now null"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var published *schema.Schema
			if c.schema != "" {
				var err error
				if published, err = schema.CompileForeign(protocol.Raw(c.schema)); err != nil {
					t.Fatal(err)
				}
			}
			found := map[bool][]string{}
			for _, change := range Compare(side(t, c.was), side(t, c.now), published) {
				found[change.Drift] = append(found[change.Drift], fmt.Sprintf("%s: %s", change.Path, change.Message))
			}
			if drift, notes := strings.Join(found[true], "; "), strings.Join(found[false], "; "); drift != c.drift || notes != c.notes {
				t.Errorf("got drift %q and notes %q, want %q and %q", drift, notes, c.drift, c.notes)
			}
		})
	}
}
