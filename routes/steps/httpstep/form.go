package httpstep

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// pairsOf gives nothing for a template that was not written.
func pairsOf(r *engine.Runner, t *template.Template, escape func(string) string) ([]expr.Pair, error) {
	if t == nil {
		return nil, nil
	}
	pairs, err := t.Pairs(r.Scope, escape)
	if errors.Is(err, expr.ErrNameTaken) {
		return nil, r.InvalidParams(err)
	}
	return pairs, t.At(err)
}

// encodeForm writes a map as a query string.
func encodeForm(r *engine.Runner, form *template.Template) (string, error) {
	pairs, err := pairsOf(r, form, url.QueryEscape)
	var out strings.Builder
	for i, p := range pairs {
		if i > 0 {
			out.WriteByte('&')
		}
		out.WriteString(p.Name)
		out.WriteByte('=')
		out.WriteString(p.Value)
	}
	return out.String(), err
}

func asIs(text string) string { return text }

// keysOf gives the names that a map has, even those whose value is nil or absent.
func keysOf(r *engine.Runner, t *template.Template) ([]string, error) {
	if t == nil {
		return nil, nil
	}
	v, err := t.Value(r.Scope)
	fields, _ := v.(map[string]any)
	return append(slices.Collect(maps.Keys(fields)), t.Keys()...), err
}

// setCookies adds cookies in place of forwarded ones with their names. Those that the upstream's headers set win.
func (s *step) setCookies(r *engine.Runner, header http.Header, cookies []expr.Pair) error {
	var pairs []string
	for _, m := range cookies {
		cookie := &http.Cookie{Name: m.Name, Value: m.Value}
		if cookie.Valid() != nil {
			return r.InvalidParams(fmt.Errorf(`the cookie %s can hold only printable ASCII, and no quote, ";" or backslash`, m.Name))
		}
		// net/http would quote a value with a comma too, and a server that splits a list would keep the quotes.
		pair := m.Name + "=" + m.Value
		if strings.Contains(m.Value, " ") {
			pair = cookie.String()
		}
		pairs = append(pairs, pair)
	}
	var configured []string
	if pairs != nil && slices.ContainsFunc(s.backend.Decl.Headers.Keys(), func(name string) bool { return strings.EqualFold(name, "Cookie") }) {
		configured = upstream.Cookies(header)
	}
	upstream.SetCookies(header, pairs)
	upstream.SetCookies(header, configured)
	return nil
}
