package routes

import (
	"errors"
	"net/url"
	"strings"

	"mcpproxy/expr"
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
