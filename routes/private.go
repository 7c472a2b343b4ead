package routes

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
)

const (
	// shortestGuess is the length from which a value that may not be a secret at all, such as a cookie, is masked.
	shortestGuess = 8
	// shortestKey is the same for a value in a url's query whose name says nothing.
	shortestKey = 16
	// maxExchanged bounds the header values that are noted in one call, where each round of a loop may bring more.
	maxExchanged = 256
)

// private has the credentials of one call. A caller may have chosen them, so they are masked in that call's
// errors and recording alone: in everyone's, they would let a caller blank out any text.
type private struct {
	mu     sync.Mutex
	values []string
	jars   []*upstream.Jar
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

func (p *private) addJar(jar *upstream.Jar) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.jars, jar) {
		p.jars = append(p.jars, jar)
	}
}

// addHeader notes a header that is about to be sent.
func (p *private) addHeader(header http.Header, name string) {
	for _, value := range header[name] {
		p.add(guesses(name, value)...)
	}
}

// masker gives the masker for this call's errors. It is built anew, so keep it off the path of a success.
func (c *call) masker() *mask.Masker { return c.table.deps.Masker.With(c.private.all()...) }

func (p *private) all() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	values := slices.Clone(p.values)
	for _, jar := range p.jars {
		values = append(values, long(jar.Values()...)...)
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
			} else if config.IsCredential(name) {
				found = append(found, guesses(name, value)...)
			}
		}
	}
	return found
}

// masked gives an error's text as an error that is fit for the log.
func (c *call) masked(err error) error { return errors.New(c.masker().Text(err.Error())) }

func long(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestGuess })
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
	if strings.HasSuffix(name, "Authorization") && len(token) >= shortestGuess {
		return []string{token}
	}
	return long(value, token)
}

// guessSecrets notes what looks like a credential in an upstream's url and constant headers.
func (c *compiler) guessSecrets(s *service) {
	for name, values := range s.fixed {
		if config.IsCredential(name) {
			c.plan.secrets = append(c.plan.secrets, guesses(name, values[0])...)
		}
	}
	address, err := url.Parse(s.decl.URL)
	if err != nil {
		return
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		name, written, _ := strings.Cut(pair, "=")
		if plain, _ := url.QueryUnescape(written); len(written) >= shortestKey || config.IsCredential(name) {
			c.plan.secrets = append(c.plan.secrets, long(written, plain)...)
		}
	}
}
