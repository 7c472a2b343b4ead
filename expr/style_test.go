package expr

import (
	"net/url"
	"strings"
	"testing"
)

func TestStyles(t *testing.T) {
	list, object := []any{"a,b", 2}, map[string]any{"k": "x=y", "n": 1}
	for _, c := range []struct {
		style       string
		value       any
		path, query string
	}{
		{"simple", list, "a%2Cb,2", "p=a%2Cb,2"},
		{"simple*", object, "k=x%3Dy,n=1", "p=k=x%3Dy,n=1"},
		{"label", list, ".a%2Cb,2", ""},
		{"label*", object, ".k=x%3Dy.n=1", ""},
		{"matrix", object, ";p=k,x%3Dy,n,1", ""},
		{"matrix*", list, ";p=a%2Cb;p=2", ""},
		{"matrix*", object, ";k=x%3Dy;n=1", ""},
		{"form", object, "", "p=k,x%3Dy,n,1"},
		{"form*", object, "", "k=x%3Dy&n=1"},
		{"form*", list, "", "p=a%2Cb&p=2"},
		{"spaceDelimited", list, "", "p=a%2Cb%202"},
		{"pipeDelimited", list, "", "p=a%2Cb%7C2"},
		{"deepObject", map[string]any{"a": list}, "", "p%5Ba%5D%5B0%5D=a%2Cb&p%5Ba%5D%5B1%5D=2"},
		{"json", list, "", "p=%5B%22a%2Cb%22%2C2%5D"},
	} {
		call := mustParse(t, `${{ style(params, "`+c.style+`", "p") }}`)
		s := NewScope(t.Context())
		s.Set("params", c.value)
		if got, err := call.URLPath(s, true); c.path != "" && (got != c.path || err != nil) {
			t.Errorf("%s in a path: got %q, %v; want %q", c.style, got, err, c.path)
		}
		pairs, err := Object([]string{"p"}, []*Template{call}).Pairs(s, url.QueryEscape)
		var got []string
		for _, p := range pairs {
			got = append(got, p.Name+"="+p.Value)
		}
		if c.query != "" && (strings.Join(got, "&") != c.query || err != nil) {
			t.Errorf("%s in a query: got %q, %v; want %q", c.style, got, err, c.query)
		}
	}
}

func TestStyledValuesStayInTheirSegment(t *testing.T) {
	for style, value := range map[string]any{"label": ".", "simple": []any{".."}, "simple*": []any{}} {
		s := NewScope(t.Context())
		s.Set("params", value)
		if path, err := mustParse(t, `/a/${{ style(params, "`+style+`") }}`).URLPath(s, true); err == nil {
			t.Errorf("%s of %v gave %q", style, value, path)
		}
	}
}

func TestBadStyleIsALoadError(t *testing.T) {
	for _, source := range []string{`style(params, "csv")`, `style(params)`, `style(params, "matrix")`, `style()`} {
		if _, err := Parse("${{ "+source+" }}", &Env{Names: map[string]*Shape{"params": nil}}); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
}
