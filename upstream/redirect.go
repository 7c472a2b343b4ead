package upstream

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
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

// redirect makes the request the one that follows a redirect. Browsers turn any POST into a GET after 301 and 302,
// which here would pass for the success of a write that never happened; only forms are answered so on purpose.
func (req *HTTPRequest) redirect(status int) error {
	kind := MediaType(req.Header.Get("Content-Type"))
	form := req.Method == http.MethodPost && (kind == "application/x-www-form-urlencoded" || kind == "multipart/form-data")
	switch {
	case status == http.StatusSeeOther && req.Method != http.MethodHead, status == http.StatusFound && form:
		req.Method, req.Body, req.Header = http.MethodGet, nil, req.Header.Clone()
		delete(req.Header, "Content-Type")
	case status < http.StatusSeeOther && !Reads(req.Method):
		return BadReply(status, fmt.Sprintf("answered a %s with a %d redirect, which was not followed; "+
			"check its url and the path, such as a slash at the end, or list %[2]d in ok_status if it means success", req.Method, status), nil)
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	standard := "80"
	if a.Scheme == "https" {
		standard = "443"
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) &&
		cmp.Or(a.Port(), standard) == cmp.Or(b.Port(), standard)
}
