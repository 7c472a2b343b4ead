package upstream

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CookieStore gives and takes the cookies of a request.
type CookieStore interface {
	AddTo(header http.Header, address *url.URL)
	Take(from *url.URL, header http.Header)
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

// MediaType gives a Content-Type in lower case, without its parameters.
func MediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// DiffersByRequest reports whether a header differs on every request, and so says nothing of who sends it.
func DiffersByRequest(name string) bool {
	switch http.CanonicalHeaderKey(name) {
	case "X-Request-Id", "X-Correlation-Id", "Traceparent", "Tracestate", "Baggage":
		return true
	}
	return false
}
