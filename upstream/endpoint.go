package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
)

const maxRedirects = 5

// endpoint sends HTTP requests to one origin, and to no other.
type endpoint struct {
	url       *url.URL
	transport *http.Transport
	limit     int64
	userAgent []string
	// basicAuth comes from a user and password in the url; nil without them.
	basicAuth []string
}

func newEndpoint(key settings, version string) (*endpoint, error) {
	// The url may hold a secret, so these errors do not quote it.
	target, err := url.Parse(key.url)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("url must be like http://HOST/PATH or https://HOST/PATH")
	}
	// The origin never changes, so neither does its proxy.
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, errors.New("the proxy named by HTTP_PROXY or HTTPS_PROXY can't be used")
	}
	e := &endpoint{url: target, limit: key.maxResponse, userAgent: []string{"mcpproxy/" + version}}
	e.transport = &http.Transport{
		Proxy:                  http.ProxyURL(proxy),
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		TLSHandshakeTimeout:    10 * time.Second,
		MaxIdleConnsPerHost:    1024,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
		// Headers and a body that fit the buffer together leave in one write.
		WriteBufferSize: 16 << 10,
		ReadBufferSize:  16 << 10,
	}
	if user := target.User; user != nil {
		password, _ := user.Password()
		e.basicAuth = []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))}
		target.User = nil
	}
	return e, nil
}

func (e *endpoint) close() { e.transport.CloseIdleConnections() }

// send makes a request and follows redirects within the origin. It takes over header, which must not be nil.
func (e *endpoint) send(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	if header["User-Agent"] == nil {
		header["User-Agent"] = e.userAgent
	}
	if e.basicAuth != nil && header["Authorization"] == nil {
		header["Authorization"] = e.basicAuth
	}
	// The transport inflates a reply only if it was the one to ask for compression.
	delete(header, "Accept-Encoding")
	for hops := 0; ; hops++ {
		resp, err := e.transport.RoundTrip(newRequest(ctx, method, target, header, body))
		if err != nil {
			return nil, networkError(err)
		}
		if !isRedirect(resp) {
			return resp, nil
		}
		_ = resp.Body.Close()
		target, err = target.Parse(resp.Header.Get("Location"))
		switch {
		case err != nil:
			return nil, badReply(resp.StatusCode, "redirected to an address that is not valid", nil)
		case !sameOrigin(target, e.url):
			return nil, badReply(resp.StatusCode, "redirected to another origin; if that is right, change its url", nil)
		case hops == maxRedirects:
			return nil, badReply(resp.StatusCode, "redirected too many times", nil)
		}
		// https://fetch.spec.whatwg.org/#http-redirect-fetch
		if resp.StatusCode == http.StatusSeeOther && method != http.MethodHead ||
			resp.StatusCode < http.StatusSeeOther && method == http.MethodPost {
			method, body, header = http.MethodGet, nil, header.Clone()
			delete(header, "Content-Type")
		}
	}
}

func newRequest(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) *http.Request {
	req := http.Request{Method: method, URL: target, Header: header, ContentLength: int64(len(body))}
	if host := header["Host"]; len(host) > 0 {
		req.Host = host[0]
	}
	if len(body) > 0 {
		// net/http flushes the headers by themselves unless the body has exactly this type.
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	return req.WithContext(ctx)
}

func isRedirect(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return resp.Header.Get("Location") != ""
	}
	return false
}

func sameOrigin(a, b *url.URL) bool {
	standard := "80"
	if a.Scheme == "https" {
		standard = "443"
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) &&
		cmp.Or(a.Port(), standard) == cmp.Or(b.Port(), standard)
}

// read gives a reply's whole body and closes it.
func (e *endpoint) read(resp *http.Response) ([]byte, error) {
	// The reply to HEAD announces a length and has no body.
	if resp.Body == http.NoBody || resp.Request.Method == http.MethodHead {
		_ = resp.Body.Close()
		return nil, nil
	}
	body, err := protocol.ReadAll(resp.Body, resp.ContentLength, e.limit)
	_ = resp.Body.Close()
	if err != nil {
		return nil, e.readError(resp.StatusCode, err)
	}
	return body, nil
}
