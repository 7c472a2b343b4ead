package routes

import (
	"net/url"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// encodeForm writes a map as a query string. A list repeats its key, and nil is left out.
func encodeForm(r *run, form *template) (string, error) {
	fields, err := form.object(r)
	if err != nil {
		return "", err
	}
	var pairs []string
	for _, m := range fields {
		v, err := protocol.Decode(m.Value)
		if err != nil {
			return "", err
		}
		values, isList := v.([]any)
		if !isList {
			values = []any{v}
		}
		for _, v := range values {
			if v == nil {
				continue
			}
			text, err := expr.Text(v)
			if err != nil {
				return "", form.at(err)
			}
			pairs = append(pairs, url.QueryEscape(m.Name)+"="+url.QueryEscape(text))
		}
	}
	return strings.Join(pairs, "&"), nil
}
