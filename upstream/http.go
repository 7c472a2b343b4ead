package upstream

import (
	"context"
	"net/http"
	"net/url"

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
	// Idempotent means that it is safe to repeat, and Once that it is not, whatever its method.
	Idempotent, Once bool
	// Follows, unless nil, is asked about each redirect. One that it turns down is the reply.
	Follows func(status int, header http.Header) bool
	// Header is handed over to the service, which may change it.
	Header http.Header
	Body   []byte
	// Jar, unless nil, gives and takes cookies, across redirects too.
	Jar CookieStore
}

// Repeatable reports whether the request may be sent twice.
func (req *HTTPRequest) Repeatable() bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPut, http.MethodDelete, "QUERY":
		return !req.Once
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
