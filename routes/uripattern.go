package routes

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yosida95/uritemplate/v3"

	"mcpproxy/internal/protocol"
)

// maxURIBytes bounds the work of matching a URI against templates.
const maxURIBytes = 4096

// uriPattern is a resource template.
type uriPattern struct {
	*uritemplate.Template
	// prefix is its text before the first variable, which rules out most URIs quickly.
	prefix string
	// query means that it has variables in its query, which may come in any order.
	query bool
	// syntax has the characters that mean something in it after the prefix.
	syntax string
}

// parseURI gives nil for a URI that has no variables.
func parseURI(uri string) (*uriPattern, error) {
	prefix, _, templated := strings.Cut(uri, "{")
	if !templated {
		if parsed, err := url.Parse(uri); err != nil || parsed.Scheme == "" || strings.ContainsAny(uri, " }") {
			return nil, fmt.Errorf("%q is not a URI: give it a scheme and no spaces, as in \"docs://readme\"", uri)
		}
		return nil, nil
	}
	parsed, err := uritemplate.New(uri)
	if err != nil {
		return nil, fmt.Errorf("%q is not an RFC 6570 template, such as \"orders://{id}\": %w", uri, err)
	}
	return &uriPattern{parsed, prefix, strings.Contains(uri, "{?"), strings.ReplaceAll(uri[len(prefix):], "*", ",") + "/?#&=%-._~"}, nil
}

// match gives a URI's variables, and false if it does not fit.
func (p *uriPattern) match(uri string) (map[string]any, bool) {
	if !strings.HasPrefix(uri, p.prefix) || len(uri) > maxURIBytes {
		return nil, false
	}
	if base, query, ok := strings.Cut(uri, "?"); ok && p.query {
		uri = base + "?" + p.inOrder(query)
	}
	values := p.Match(p.escape(uri))
	variables := make(map[string]any, len(values))
	for name, value := range values {
		text := strings.Join(value.V, ",")
		if !utf8.ValidString(text) || text == "" && strings.Contains(p.Raw(), "{"+name+"}") {
			return nil, false
		}
		variables[name] = text
		if strings.Contains(p.Raw(), name+"*") {
			variables[name] = protocol.Items(value.V)
		}
	}
	return variables, values != nil
}

// escape percent-encodes what people leave bare in a value, such as the @ of an address, and the template has no use for.
func (p *uriPattern) escape(uri string) string {
	escaped := []byte(p.prefix)
	for _, c := range []byte(uri[len(p.prefix):]) {
		if c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))) || strings.IndexByte(p.syntax, c) >= 0 {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return string(escaped)
}

// inOrder sorts a query's pairs as the template has them, which is the only order that it matches.
func (p *uriPattern) inOrder(query string) string {
	pairs, names := strings.Split(query, "&"), p.Varnames()
	place := func(pair string) int {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Index(names, name)
	}
	slices.SortStableFunc(pairs, func(a, b string) int { return place(a) - place(b) })
	return strings.Join(pairs, "&")
}
