package upstream

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// HTTPService is a REST API.
type HTTPService interface {
	// Do sends a request and reads the whole reply, whatever its status. Its errors are *Error or the context's.
	Do(ctx context.Context, req *HTTPRequest) (*HTTPResponse, error)
}

// HTTPRequest is a request with every part already escaped.
type HTTPRequest struct {
	Method string
	// Path is added to the path of the upstream's url, and Query to its query.
	Path, Query string
	// Link, unless empty, takes the place of Path: a URL from one of the upstream's replies, whole or relative.
	Link string
	// Page, unless nil, is what a relative Link is relative to, and BasePath, unless empty, takes the place of the url's path.
	Page     *url.URL
	BasePath string
	// Idempotent means that it is safe to repeat, and NeverRepeat that it is not, whatever its method.
	Idempotent, NeverRepeat bool
	// FollowRedirect, unless nil, is asked about each redirect. One that it turns down is the reply.
	FollowRedirect func(status int, header http.Header) bool
	// Header is handed over to the service, which may change it.
	Header http.Header
	Body   []byte
	// Jar, unless nil, gives and takes cookies, across redirects too.
	Jar CookieStore
}

// Repeatable reports whether the request may be sent twice.
func (req *HTTPRequest) Repeatable() bool {
	if Reads(req.Method) || req.Method == http.MethodPut || req.Method == http.MethodDelete {
		return !req.NeverRepeat
	}
	return req.Idempotent
}

// Reads reports whether a method is one that changes nothing.
func Reads(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions || method == "QUERY"
}

// HTTPResponse is a whole reply, decompressed.
type HTTPResponse struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where it came from, after any redirects. It may hold secrets, and may be nil.
	URL *url.URL
	// Head means that it answers a HEAD, and so has no body whatever its headers say.
	Head bool
	// EarlierTry means that the request is a write, and that an earlier try of it may have succeeded.
	EarlierTry bool
}

// BodyKind is what a reply's body holds.
type BodyKind int

// The kinds of body.
const (
	Empty BodyKind = iota
	JSON
	Text
	Bytes
)

// Body is a reply's body, checked but not decoded, so that one which is only passed along costs little.
type Body struct {
	Kind BodyKind
	// Data is valid UTF-8 for JSON and Text. It may share memory with the reply.
	Data []byte
	// MediaType is the Content-Type in lower case, without parameters.
	MediaType string
}

// Value decodes the body: nil, a JSON value, a string or a []byte.
func (b Body) Value() (any, error) {
	switch b.Kind {
	case JSON:
		return protocol.Decode(b.Data)
	case Text:
		return string(b.Data), nil
	case Bytes:
		return b.Data, nil
	}
	return nil, nil
}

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
