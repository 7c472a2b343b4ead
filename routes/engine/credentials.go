package engine

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
)

// maxExchanged bounds the header values that are noted in one call, where each round of a loop may bring more.
const maxExchanged = 256

// Credentials has those of one invocation. A caller may have chosen them, so they are masked in that invocation's own
// results and recording alone: in everyone's, they would let a caller blank out any text. The zero value has none.
type Credentials struct {
	mu sync.Mutex // guards the rest
	// values are masked in errors. Tokens, which the proxy obtained or looked up, are masked in results too.
	values []string
	tokens []*mask.Set
	jars   []CookieJar
	// exchanged has what looked like credentials in the headers to and from upstreams, and overflowed means not all.
	exchanged  []string
	overflowed bool
}

// CookieJar is cookies that may still change. If it has a method Tokens() *mask.Set, those are masked in results.
type CookieJar interface{ Credentials() mask.Credentials }

// Add notes values to mask in errors.
func (c *Credentials) Add(values ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range values {
		if !slices.Contains(c.values, value) {
			c.values = append(c.values, value)
		}
	}
}

// AddTokens notes values to mask in results too. The set may be nil.
func (c *Credentials) AddTokens(tokens *mask.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := func(other *mask.Set) bool { return slices.Equal(other.Secrets(), tokens.Secrets()) }
	if tokens != nil && !slices.ContainsFunc(c.tokens, known) {
		c.tokens = append(c.tokens, tokens)
	}
}

// AddJar notes cookies, as they will be when something is masked.
func (c *Credentials) AddJar(jar CookieJar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.jars, jar) {
		c.jars = append(c.jars, jar)
	}
}

func (c *Credentials) appendTokens(filter mask.Filter) mask.Filter {
	c.mu.Lock()
	defer c.mu.Unlock()
	filter = append(filter, c.tokens...)
	for _, jar := range c.jars {
		if jar, ok := jar.(interface{ Tokens() *mask.Set }); ok {
			filter = filter.With(jar.Tokens())
		}
	}
	return filter
}

func (c *Credentials) all() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := slices.Clone(c.values)
	for _, jar := range c.jars {
		values = append(values, jar.Credentials().All()...)
	}
	for _, tokens := range c.tokens {
		values = append(values, tokens.Secrets()...)
	}
	return values
}

// ErrorMasker gives the masker for this invocation's errors. It is built anew, so keep it off the path of a success.
func (inv *Invocation) ErrorMasker() *mask.Masker { return inv.Masker.With(inv.Credentials.all()...) }

// MaskedError gives an error's text as an error that is fit for the log.
func (inv *Invocation) MaskedError(err error) error {
	return errors.New(inv.ErrorMasker().Text(err.Error()))
}

// NoteExchanged notes the credentials in the headers of an upstream's request or reply, if an observer keeps the call.
func (inv *Invocation) NoteExchanged(header http.Header) {
	if !inv.Captured {
		return
	}
	c := &inv.Credentials
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, value := range credentialsIn(header) {
		switch {
		case slices.Contains(c.exchanged, value):
		case len(c.exchanged) >= maxExchanged:
			c.overflowed = true
		default:
			c.exchanged = append(c.exchanged, value)
		}
	}
}

// NotedCredentials is what a task has noted so far for Result.Masker.
type NotedCredentials struct {
	Values     []string `json:",omitzero"`
	Overflowed bool     `json:",omitzero"`
}

func (c *Credentials) noted() NotedCredentials {
	values := c.all()
	c.mu.Lock()
	defer c.mu.Unlock()
	return NotedCredentials{slices.Compact(slices.Sorted(slices.Values(append(values, c.exchanged...)))), c.overflowed}
}

func (c *Credentials) restoreNoted(noted NotedCredentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exchanged, c.overflowed = append(c.exchanged, noted.Values...), c.overflowed || noted.Overflowed
}

// Masker gives base with the credentials of a kept call that has ended: the caller's own, and those exchanged with
// upstreams for it. Complete is false if there may be more of them than it knows.
func (r Result) Masker(req *Request, base *mask.Masker) (masker *mask.Masker, complete bool) {
	values := append(credentialsIn(req.Header), LongEnough(req.Caller.Token)...)
	if r.Invocation == nil {
		return base.With(values...), req.Task == "" // a task may have run steps before it was interrupted
	}
	c := &r.Invocation.Credentials
	values = append(values, c.all()...)
	c.mu.Lock()
	defer c.mu.Unlock()
	return base.With(slices.Concat(c.exchanged, values)...), !c.overflowed
}

// credentialsIn gives the values in a set of headers that look like credentials.
func credentialsIn(header http.Header) (found []string) {
	for name, values := range header {
		for _, value := range values {
			if name == "Set-Cookie" {
				if cookie, err := http.ParseSetCookie(value); err == nil {
					found = append(found, LongEnough(cookie.Value)...)
				}
			} else if mask.MayNameCredential(name) {
				found = append(found, HeaderCredentials(name, value)...)
			}
		}
	}
	return found
}

// LongEnough keeps the values that are long enough to mask on a guess.
func LongEnough(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < mask.ShortestGuess })
}

// HeaderCredentials gives what to mask of a header: its value, and the token or cookies in it, which may be echoed alone.
func HeaderCredentials(name, value string) []string {
	if name == "Cookie" {
		values := upstream.Cookies(http.Header{name: {value}})
		for i, pair := range values {
			values[i] = strings.Trim(pair[strings.IndexByte(pair, '=')+1:], `"`)
		}
		return LongEnough(values...)
	}
	_, token, _ := strings.Cut(value, " ")
	if strings.HasSuffix(name, "Authorization") && len(token) >= mask.ShortestGuess {
		return []string{token}
	}
	return LongEnough(value, token)
}
