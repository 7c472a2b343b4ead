// Package uri matches URIs and URL paths: against templates, and in all the ways that a server might read them.
package uri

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

// MaxBytes bounds the work of matching a URI against templates.
const MaxBytes = 4096

// Template is a resource template.
type Template struct {
	*uritemplate.Template
	// prefix is its text before the first variable, which rules out most URIs quickly.
	prefix string
	// query means that it has variables in its query, which may come in any order.
	query bool
	// syntax has the characters that mean something in it after the prefix.
	syntax string
}

// Parse checks a URI or a template. It gives nil for a URI that has no variables.
func Parse(uri string) (*Template, error) {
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
	return &Template{parsed, prefix, strings.Contains(uri, "{?"), strings.ReplaceAll(uri[len(prefix):], "*", ",") + "/?#&=%-._~"}, nil
}

// Variables gives the names in a template. A nil one has none.
func (p *Template) Variables() []string {
	if p == nil {
		return nil
	}
	return p.Varnames()
}

// Match gives a URI's variables, and false if it does not fit.
func (p *Template) Match(uri string) (map[string]any, bool) {
	if !strings.HasPrefix(uri, p.prefix) || len(uri) > MaxBytes {
		return nil, false
	}
	if base, query, ok := strings.Cut(uri, "?"); ok && p.query {
		uri = base + "?" + p.inOrder(query)
	}
	values := p.Template.Match(p.escape(uri))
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
func (p *Template) escape(uri string) string {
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
func (p *Template) inOrder(query string) string {
	pairs, names := strings.Split(query, "&"), p.Varnames()
	place := func(pair string) int {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Index(names, name)
	}
	slices.SortStableFunc(pairs, func(a, b string) int { return place(a) - place(b) })
	return strings.Join(pairs, "&")
}

// Index finds the templates that a URI may fit, in a time that does not grow with their number.
// The zero value has none.
type Index[T any] struct {
	templates []*Template
	values    []T
	// byPrefix maps the text before a template's first variable to places in templates and values.
	byPrefix map[string][]int
	// lengths are those of the prefixes.
	lengths []int
}

// Add adds a template, and the value that Match is to give for it.
func (x *Index[T]) Add(template *Template, value T) {
	if x.byPrefix == nil {
		x.byPrefix = map[string][]int{}
	}
	prefix := template.prefix
	x.byPrefix[prefix] = append(x.byPrefix[prefix], len(x.values))
	x.templates, x.values = append(x.templates, template), append(x.values, value)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// Match gives the value of the first template that a URI fits, in the order of adding, and the variables that it has there.
func (x *Index[T]) Match(uri string) (none T, _ map[string]any) {
	var places []int
	for _, n := range x.lengths {
		if n <= len(uri) {
			places = append(places, x.byPrefix[uri[:n]]...)
		}
	}
	slices.Sort(places)
	for _, place := range places {
		if variables, ok := x.templates[place].Match(uri); ok {
			return x.values[place], variables
		}
	}
	return none, nil
}
