package credentials

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
)

const (
	// maxCookies bounds the cookies that one jar keeps.
	maxCookies = 256
	// maxOwners bounds the jars that are kept beside one login's. The least recently used goes first.
	maxOwners = 4096
)

// Jar keeps cookies, and gives them back byte for byte. net/http drops or requotes many that browsers take, so it
// gets names and values escaped.
type Jar struct {
	jar *cookiejar.Jar
	// used is when its owner last needed it. The lock of its LoginCookies guards it.
	used time.Time

	mu sync.Mutex // guards the rest
	// latest has the latest cookie for each name, domain and path.
	latest map[[3]string]receivedCookie
	// tokens is what Tokens gave, or nil if a cookie has come since.
	tokens *mask.Set
}

type receivedCookie struct {
	name, value string
	from        *url.URL
	escaped     *http.Cookie
}

// NewJar gives an empty jar.
func NewJar() *Jar {
	jar, _ := cookiejar.New(nil) // it never fails
	return &Jar{jar: jar, latest: map[[3]string]receivedCookie{}}
}

// Take keeps the cookies that a reply sets.
func (j *Jar) Take(from *url.URL, header http.Header) {
	for _, line := range header["Set-Cookie"] {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, ok := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		cookie, err := http.ParseSetCookie(url.QueryEscape(name) + "=" + url.QueryEscape(value) + ";" + attributes)
		if !ok || err != nil {
			continue
		}
		if cookie.MaxAge > 0 { // a copy of the jar must not start its time again
			cookie.Expires, cookie.MaxAge = time.Now().Add(time.Duration(min(cookie.MaxAge, math.MaxInt32))*time.Second), 0
		}
		j.keep([3]string{name, cookie.Domain, cmp.Or(cookie.Path, path.Dir(from.Path))}, receivedCookie{name, strings.Trim(value, `"`), from, cookie})
	}
}

func (j *Jar) keep(key [3]string, cookie receivedCookie) {
	j.mu.Lock()
	defer j.mu.Unlock()
	old, known := j.latest[key]
	if !known && len(j.latest) >= maxCookies {
		return
	}
	if old.value != cookie.value {
		j.tokens = nil
	}
	j.latest[key] = cookie
	j.jar.SetCookies(cookie.from, []*http.Cookie{cookie.escaped})
}

func (j *Jar) cookies() map[[3]string]receivedCookie {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.latest)
}

// Credentials gives the cookies' values, for masking.
func (j *Jar) Credentials() (c mask.Credentials) {
	for _, cookie := range j.cookies() {
		c.Note(cookie.name, cookie.value)
	}
	return c
}

// AddTo adds the cookies for an address to a request's header, in place of any with their names.
func (j *Jar) AddTo(header http.Header, address *url.URL) {
	var pairs []string
	for _, cookie := range j.jar.Cookies(address) {
		pair, _ := url.QueryUnescape(cookie.Name + "=" + cookie.Value) // Take escaped them
		pairs = append(pairs, pair)
	}
	upstream.SetCookies(header, pairs)
}

// LoginCookies is the cookies that a login got, which every caller sends, and those that each has been set since.
type LoginCookies struct {
	// login does not change.
	login *Jar

	mu sync.Mutex // guards owned
	// owned has a copy of login for each owner who has been set a cookie.
	owned map[string]*Jar
}

// NewLoginCookies takes over the jar of a login that has ended.
func NewLoginCookies(login *Jar) *LoginCookies {
	return &LoginCookies{login: login, owned: map[string]*Jar{}}
}

// Of gives the cookies of one owner, who may be named by any text.
func (c *LoginCookies) Of(owner string) OwnerCookies { return OwnerCookies{c, owner} }

// OwnerCookies is the upstream.CookieStore of one owner.
type OwnerCookies struct {
	all   *LoginCookies
	owner string
}

// jar gives the owner's own jar. If it has none, create makes one, and otherwise the login's stands in.
func (o OwnerCookies) jar(create bool) *Jar {
	c := o.all
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.owned[o.owner]
	if own == nil && !create {
		return c.login
	}
	if own == nil {
		if len(c.owned) >= maxOwners {
			deleteOldest(c.owned, func(j *Jar) time.Time { return j.used })
		}
		own = NewJar()
		for key, cookie := range c.login.cookies() {
			own.keep(key, cookie)
		}
		c.owned[o.owner] = own
	}
	own.used = time.Now()
	return own
}

// AddTo implements upstream.CookieStore.
func (o OwnerCookies) AddTo(header http.Header, address *url.URL) {
	o.jar(false).AddTo(header, address)
}

// Take implements upstream.CookieStore.
func (o OwnerCookies) Take(from *url.URL, header http.Header) {
	if header["Set-Cookie"] != nil {
		o.jar(true).Take(from, header)
	}
}

// Credentials gives the cookies' values, for masking.
func (o OwnerCookies) Credentials() mask.Credentials { return o.jar(false).Credentials() }

// Tokens gives those of the cookies set since the login that are credentials: they are named like one, or have
// replaced one. Any other, such as the id of a cart, may well be in a result too.
func (o OwnerCookies) Tokens() *mask.Set {
	j := o.jar(false)
	if j == o.all.login {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tokens == nil {
		var tokens []string
		atLogin := o.all.login.cookies()
		for key, cookie := range j.latest {
			if old := atLogin[key]; old.value != cookie.value && (mask.NamesCredential(cookie.name) || mask.LooksLikeToken(old.name, old.value)) {
				tokens = append(tokens, cookie.value)
			}
		}
		j.tokens = mask.NewSet(tokens...)
	}
	return j.tokens
}
