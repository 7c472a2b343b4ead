package routes

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

const (
	// shortestKey is the length from which a value in a url's query is masked, if its name says nothing.
	shortestKey = 16
	// maxExchanged bounds the header values that are noted in one call, where each round of a loop may bring more.
	maxExchanged = 256
)

// private has the credentials of one call. A caller may have chosen them, so they are masked in that call's
// own answers and recording alone: in everyone's, they would let a caller blank out any text.
type private struct {
	mu      sync.Mutex
	values  []string
	cookies []credentials.OwnerCookies
	// tokens are the values that are masked in its results too: those that the proxy obtained or looked up for it.
	tokens []*mask.Set
	// exchanged has what looked like credentials in the headers to and from upstreams, and overflowed means not all.
	exchanged  []string
	overflowed bool
}

func (p *private) add(values ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, value := range values {
		if !slices.Contains(p.values, value) {
			p.values = append(p.values, value)
		}
	}
}

func (p *private) addCookies(cookies credentials.OwnerCookies) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.cookies, cookies) {
		p.cookies = append(p.cookies, cookies)
	}
}

// addTokens takes a set that may be nil.
func (p *private) addTokens(tokens *mask.Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := func(other *mask.Set) bool { return slices.Equal(other.Secrets(), tokens.Secrets()) }
	if tokens != nil && !slices.ContainsFunc(p.tokens, known) {
		p.tokens = append(p.tokens, tokens)
	}
}

func (p *private) appendTokens(filter mask.Filter) mask.Filter {
	p.mu.Lock()
	defer p.mu.Unlock()
	filter = append(filter, p.tokens...)
	for _, cookies := range p.cookies {
		filter = filter.With(cookies.Tokens())
	}
	return filter
}

// addHeader notes a header that is about to be sent.
func (p *private) addHeader(header http.Header, name string) {
	for _, value := range header[name] {
		p.add(guesses(name, value)...)
	}
}

// masker gives the masker for this call's errors. It is built anew, so keep it off the path of a success.
func (c *call) masker() *mask.Masker {
	values := c.private.all()
	if c.loginJar != nil {
		values = append(values, c.loginJar.Credentials().All()...)
	}
	return c.table.deps.Masker.With(values...)
}

func (p *private) all() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	values := slices.Clone(p.values)
	for _, cookies := range p.cookies {
		values = append(values, cookies.Credentials().All()...)
	}
	for _, tokens := range p.tokens {
		values = append(values, tokens.Secrets()...)
	}
	return values
}

// noteExchanged notes the credentials in the headers of an upstream's request or reply, if the call is kept.
func (c *call) noteExchanged(header http.Header) {
	if !c.req.Kept {
		return
	}
	p := &c.private
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, value := range credentialsIn(header) {
		switch {
		case slices.Contains(p.exchanged, value):
		case len(p.exchanged) == maxExchanged:
			p.overflowed = true
		default:
			p.exchanged = append(p.exchanged, value)
		}
	}
}

// Masker gives base with the credentials of a kept call that has ended: the caller's own, and those exchanged with
// upstreams for it. Complete is false if upstreams' headers held more of them than it knows.
func (req *Request) Masker(base *mask.Masker) (masker *mask.Masker, complete bool) {
	values := append(credentialsIn(req.Header), long(req.Caller.Token)...)
	c := req.call
	if c == nil {
		return base.With(values...), true
	}
	// An answer from the cache may hold a header that only an earlier call sent.
	for _, s := range c.route.body.services {
		for _, path := range s.reads.paths {
			if len(path) > 2 && path[0] == "request" && path[1] == "headers" {
				name := http.CanonicalHeaderKey(path[2])
				for _, value := range req.Header[name] {
					values = append(values, guesses(name, value)...)
				}
			}
		}
	}
	values = append(values, c.private.all()...)
	c.private.mu.Lock()
	defer c.private.mu.Unlock()
	return base.With(slices.Concat(c.private.exchanged, values)...), !c.private.overflowed
}

// credentialsIn gives the values in a set of headers that look like credentials.
func credentialsIn(header http.Header) (found []string) {
	for name, values := range header {
		for _, value := range values {
			if name == "Set-Cookie" {
				if cookie, err := http.ParseSetCookie(value); err == nil {
					found = append(found, long(cookie.Value)...)
				}
			} else if mask.MayNameCredential(name) {
				found = append(found, guesses(name, value)...)
			}
		}
	}
	return found
}

// masked gives an error's text as an error that is fit for the log.
func (c *call) masked(err error) error { return errors.New(c.masker().Text(err.Error())) }

func long(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < mask.ShortestGuess })
}

// guesses gives what to mask of a header: its value, and the token or cookies in it, which may be echoed alone.
func guesses(name, value string) []string {
	if name == "Cookie" {
		values := upstream.Cookies(http.Header{name: {value}})
		for i, pair := range values {
			values[i] = strings.Trim(pair[strings.IndexByte(pair, '=')+1:], `"`)
		}
		return long(values...)
	}
	_, token, _ := strings.Cut(value, " ")
	if strings.HasSuffix(name, "Authorization") && len(token) >= mask.ShortestGuess {
		return []string{token}
	}
	return long(value, token)
}

// guessSecrets notes what looks like a credential in an upstream's url, constant headers and variables.
func (c *compiler) guessSecrets(s *service) {
	for name, values := range s.fixed {
		c.guessHeader(name, values[0])
	}
	for _, e := range s.decl.Env {
		c.plan.credentials.NoteSetting(e.Key, e.Value)
	}
	address, err := url.Parse(s.decl.URL)
	if err != nil {
		return
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		name, written, _ := strings.Cut(pair, "=")
		if len(written) >= shortestKey || mask.MayNameCredential(name) {
			plain, _ := url.QueryUnescape(written) // one that can't be read is sent as it is
			c.plan.credentials.Note(name, cmp.Or(plain, written))
		}
	}
}

func (c *compiler) guessHeader(name, value string) {
	if name != "Cookie" {
		for _, guess := range guesses(name, value) {
			c.plan.credentials.NoteSetting(name, guess)
		}
		return
	}
	for _, pair := range upstream.Cookies(http.Header{name: {value}}) {
		cookie, content, _ := strings.Cut(pair, "=")
		c.plan.credentials.Note(cookie, strings.Trim(content, `"`))
	}
}

// guessStepSecrets notes the credentials that an http step sends in its headers, query and cookies, and that are known
// at load.
func (n *names) guessStepSecrets(decl *config.HTTPStep) {
	fields := slices.Concat(cmp.Or(decl.Query, &node.Node{}).Fields, cmp.Or(decl.Cookies, &node.Node{}).Fields)
	for _, e := range decl.Headers {
		fields = append(fields, node.Field(e))
	}
	for _, f := range fields {
		if f.Value == nil || f.Value.Kind != node.String {
			continue
		}
		v, _ := n.template(f.Value).constant() // a problem that this finds again is shown once
		if text, ok := v.(string); ok {
			n.guessHeader(http.CanonicalHeaderKey(f.Key), text)
		}
	}
}
