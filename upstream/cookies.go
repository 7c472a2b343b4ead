package upstream

import (
	"cmp"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
)

// maxCookies bounds the cookies that one jar keeps.
const maxCookies = 256

// Jar keeps a login's cookies, and gives them back byte for byte. net/http drops or requotes many that browsers
// take, so it gets names and values escaped.
type Jar struct {
	jar *cookiejar.Jar

	mu sync.Mutex
	// values has the latest value for each name, domain and path.
	values map[[3]string]string
}

// NewJar gives an empty jar.
func NewJar() *Jar {
	jar, _ := cookiejar.New(nil) // it never fails
	return &Jar{jar: jar, values: map[[3]string]string{}}
}

func (j *Jar) take(from *url.URL, header http.Header) {
	for _, line := range header["Set-Cookie"] {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, ok := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		cookie, err := http.ParseSetCookie(url.QueryEscape(name) + "=" + url.QueryEscape(value) + ";" + attributes)
		if !ok || err != nil {
			continue
		}
		key := [3]string{name, cookie.Domain, cmp.Or(cookie.Path, path.Dir(from.Path))}
		j.mu.Lock()
		if _, known := j.values[key]; known || len(j.values) < maxCookies {
			j.values[key] = value
			j.jar.SetCookies(from, []*http.Cookie{cookie})
		}
		j.mu.Unlock()
	}
}

// Values gives the cookies' values, for masking.
func (j *Jar) Values() (values []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, value := range j.values {
		values = append(values, strings.Trim(value, `"`))
	}
	return values
}

// AddTo adds the cookies for an address to a request's header, in place of any with their names.
func (j *Jar) AddTo(header http.Header, address *url.URL) {
	var pairs []string
	for _, cookie := range j.jar.Cookies(address) {
		pair, _ := url.QueryUnescape(cookie.Name + "=" + cookie.Value) // take escaped them
		pairs = append(pairs, pair)
	}
	SetCookies(header, pairs)
}

// Cookies gives the NAME=VALUE pairs in a request's header.
func Cookies(header http.Header) (pairs []string) {
	for _, line := range header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			if pair = strings.TrimSpace(pair); pair != "" {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// SetCookies adds NAME=VALUE pairs to a request's header, in place of any with their names.
func SetCookies(header http.Header, pairs []string) {
	if len(pairs) == 0 {
		return
	}
	name := func(pair string) string { name, _, _ := strings.Cut(pair, "="); return strings.TrimSpace(name) }
	taken := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		taken[name(pair)] = true
	}
	kept := slices.DeleteFunc(Cookies(header), func(pair string) bool { return taken[name(pair)] })
	header["Cookie"] = []string{strings.Join(append(kept, pairs...), "; ")}
}
