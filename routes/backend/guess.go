package backend

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// shortestKey is the length from which a value in a url's query is masked, if its name says nothing.
const shortestKey = 16

// guessSecrets notes what looks like a credential in an upstream's url, constant headers and variables.
func (s *Set) guessSecrets(b *Backend) {
	for name, values := range b.fixed {
		s.guessHeader(name, values[0])
	}
	for _, e := range b.Decl.Env {
		s.Credentials.NoteSetting(e.Key, e.Value)
	}
	address, err := url.Parse(b.Decl.URL)
	if err != nil {
		return
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		name, written, _ := strings.Cut(pair, "=")
		if len(written) >= shortestKey || mask.MayNameCredential(name) {
			plain, _ := url.QueryUnescape(written) // one that can't be read is sent as it is
			s.Credentials.Note(name, cmp.Or(plain, written))
		}
	}
}

func (s *Set) guessHeader(name, value string) {
	if name != "Cookie" {
		for _, guess := range engine.HeaderCredentials(name, value) {
			s.Credentials.NoteSetting(name, guess)
		}
		return
	}
	for _, pair := range upstream.Cookies(http.Header{name: {value}}) {
		cookie, content, _ := strings.Cut(pair, "=")
		s.Credentials.Note(cookie, strings.Trim(content, `"`))
	}
}

// GuessStepSecrets notes the credentials that an http step sends in its headers, query and cookies, and that are known
// at load. The maps may be nil.
func (s *Set) GuessStepSecrets(headers []Header, maps ...*template.Template) {
	guess := func(name string, value *expr.Template) {
		v, _ := value.Const()
		if text, ok := v.(string); ok {
			s.guessHeader(http.CanonicalHeaderKey(name), text)
		}
	}
	for _, h := range headers {
		if h.value != nil {
			guess(h.Name, h.value.Template)
		}
	}
	for _, fields := range maps {
		for name, value := range fields.Fields() {
			guess(name, value)
		}
	}
}
