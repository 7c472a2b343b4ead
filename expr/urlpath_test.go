package expr

import (
	"errors"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestURLPath(t *testing.T) {
	for text, want := range map[string]string{
		`/u/${{ "a/b c?#" }}`:            `"/u/a%2Fb%20c%3F%23"`,
		`/a b/%20/é/../x:y?100%`:         `"/a%20b/%20/%C3%A9/../x:y%3F100%25"`,
		`/${{ params.id }}.json`:         `"/1234567890123456789012345.json"`,
		`/%${{ "2e" }}`:                  `"/%252e"`,
		`${{ segments(["a", 1]) }}/`:     `"a/1/"`,
		`/${{ "." }}${{ "." }}/x`:        `error: can't be "."`,
		`/%2e${{ "." }}`:                 `error: can't be "."`,
		`/a${{ "" }}`:                    `error: is empty`,
		`/${{ segments("/etc/hosts") }}`: `error: is empty`,
		`/${{ params.no }}`:              `error: null or absent`,
	} {
		path, err := mustParse(t, text).URLPath(testScope(t, sample), false)
		expect(t, text, want, path, true, err)
	}
}

// Whatever the value, the path is refused or a server reads the same value in the same place.
func TestURLPathKeepsValuesInPlace(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{".", "..", "/", "%", "%2e", "?", "#", " ", "\\", "\n", "a", "é", "\xff", ";", "+"}
	one, many := mustParse(t, "/a/${{ params }}/z"), mustParse(t, "/a/${{ segments(params) }}/z")
	s := testScope(t, "{}")
	for range 5000 {
		var value string
		for range random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		s.Set("params", value)
		for template, want := range map[*Template][]string{one: {value}, many: strings.Split(value, "/")} {
			path, err := template.URLPath(s, false)
			_, refused := errors.AsType[*UnsafeValueError](err)
			if refused != slices.ContainsFunc(want, func(v string) bool {
				name, _, _ := strings.Cut(v, ";")
				return v == "" || name == "." || name == ".." || strings.ContainsAny(v, `/\`)
			}) {
				t.Fatalf("%q gave %q, %v", value, path, err)
			}
			if refused {
				continue
			}
			got := strings.Split(must(url.Parse(path)).EscapedPath(), "/")
			for i := range got {
				got[i] = must(url.PathUnescape(got[i]))
			}
			if !slices.Equal(got, slices.Concat([]string{"", "a"}, want, []string{"z"})) {
				t.Fatalf("%q gave %q", value, path)
			}
		}
	}
}
