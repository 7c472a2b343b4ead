package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"mcpproxy/upstream"
)

const maxRedirects = 5

func isRedirect(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Header.Get("Location") != ""
	}
	return false
}

// redirectTarget gives where a redirect leads, unless it may not be followed. Earlier is how many came before it.
func (e *Endpoint) redirectTarget(from *url.URL, resp *http.Response, earlier int) (*url.URL, error) {
	target, err := from.Parse(resp.Header.Get("Location"))
	switch {
	case err != nil:
		return nil, upstream.BadReply(resp.StatusCode, "redirected to an address that is not valid", nil)
	case !SameOrigin(target, e.URL):
		return nil, upstream.BadReply(resp.StatusCode, "redirected to another origin; if that is right, change its url", nil)
	case earlier == maxRedirects:
		return nil, upstream.BadReply(resp.StatusCode, "redirected too many times", nil)
	}
	target.RawQuery = e.withOwnQuery(target.RawQuery)
	return target, nil
}

// redirectRequest changes req into the request that follows a redirect. Browsers turn any POST into a GET after 301 and 302,
// which here would pass for the success of a write that never happened; only forms are answered so on purpose.
func redirectRequest(req *upstream.HTTPRequest, status int) error {
	kind := upstream.MediaType(req.Header.Get("Content-Type"))
	form := req.Method == http.MethodPost && (kind == "application/x-www-form-urlencoded" || kind == "multipart/form-data")
	switch {
	case status == http.StatusSeeOther && req.Method != http.MethodHead, status == http.StatusFound && form:
		req.Method, req.Body, req.Header = http.MethodGet, nil, req.Header.Clone()
		delete(req.Header, "Content-Type")
	case status < http.StatusSeeOther && !upstream.Reads(req.Method):
		return upstream.BadReply(status, fmt.Sprintf("answered a %s with a %d redirect, which was not followed; "+
			"check its url and the path, such as a slash at the end, or list %[2]d in ok_status if it means success", req.Method, status), nil)
	}
	return nil
}

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	defaultPort := "80"
	if a.Scheme == "https" {
		defaultPort = "443"
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) &&
		cmp.Or(a.Port(), defaultPort) == cmp.Or(b.Port(), defaultPort)
}
