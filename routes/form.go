package routes

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/upstream"
)

// pairs gives nothing for a template that was not written.
func (t *template) pairs(r *run, escape func(string) string) ([]expr.Pair, error) {
	if t == nil {
		return nil, nil
	}
	pairs, err := t.Pairs(r.scope, escape)
	if errors.Is(err, expr.ErrNameTaken) {
		return nil, r.unsendable(err)
	}
	return pairs, t.at(err)
}

// encodeForm writes a map as a query string.
func encodeForm(r *run, form *template) (string, error) {
	pairs, err := form.pairs(r, url.QueryEscape)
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

// keys gives the names that a map has, even those whose value is nil or absent.
func (t *template) keys(r *run) ([]string, error) {
	if t == nil {
		return nil, nil
	}
	v, err := t.eval(r)
	fields, _ := v.(map[string]any)
	keys := slices.Collect(maps.Keys(fields))
	if order := t.Order(); order != nil {
		keys = append(keys, order.Keys...)
	}
	return keys, err
}

// setCookies adds cookies in place of forwarded ones with their names. Those that the upstream's headers set win.
func (s *service) setCookies(r *run, header http.Header, cookies []expr.Pair) error {
	var pairs []string
	for _, m := range cookies {
		cookie := &http.Cookie{Name: m.Name, Value: m.Value}
		if cookie.Valid() != nil {
			return r.unsendable(fmt.Errorf(`the cookie %s can hold only printable ASCII, and no quote, ";" or backslash`, m.Name))
		}
		// net/http would quote a value with a comma too, and a server that splits a list would keep the quotes.
		pair := m.Name + "=" + m.Value
		if strings.Contains(m.Value, " ") {
			pair = cookie.String()
		}
		pairs = append(pairs, pair)
	}
	var configured []string
	if pairs != nil && slices.ContainsFunc(s.decl.Headers.Keys(), func(name string) bool { return strings.EqualFold(name, "Cookie") }) {
		configured = upstream.Cookies(header)
	}
	upstream.SetCookies(header, pairs)
	upstream.SetCookies(header, configured)
	return nil
}
