package upstream

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpproxy/internal/protocol"
)

// endpoint sends HTTP requests to one origin, and to no other.
type endpoint struct {
	url       *url.URL
	transport *http.Transport
	// sender is the transport, except in a dry run and in a Canned service.
	sender http.RoundTripper
	breaker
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
	e.health = Health{State: Unused, Since: time.Now()}
	secure, err := key.tls.config()
	if err != nil {
		return nil, err
	}
	e.transport = &http.Transport{
		Proxy:                  http.ProxyURL(proxy),
		DialContext:            e.dial,
		TLSClientConfig:        secure,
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
	e.sender = e.transport
	if user := target.User; user != nil {
		password, _ := user.Password()
		e.basicAuth = []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))}
		target.User = nil
	}
	return e, nil
}

func (e *endpoint) close() { e.transport.CloseIdleConnections() }

// send is exchange for a request with no options.
func (e *endpoint) send(ctx context.Context, method string, target *url.URL, header http.Header, body []byte) (*http.Response, error) {
	return e.exchange(ctx, target, HTTPRequest{Method: method, Header: header, Body: body})
}

// exchange makes a request and follows redirects within the origin. It takes over the header, which must not be nil.
func (e *endpoint) exchange(ctx context.Context, target *url.URL, req HTTPRequest) (*http.Response, error) {
	header := req.Header
	if !e.allow() {
		return nil, unavailable("is unreachable; the proxy keeps trying it, so call again shortly", nil)
	}
	preventReplay(header)
	if header["User-Agent"] == nil {
		header["User-Agent"] = e.userAgent
	}
	if e.basicAuth != nil && header["Authorization"] == nil {
		header["Authorization"] = e.basicAuth
	}
	// The transport inflates a reply only if it was the one to ask for compression.
	delete(header, "Accept-Encoding")
	for hops := 0; ; hops++ {
		resp, err := e.hop(newRequest(ctx, target, &req), req.Jar, hops == 0)
		if err != nil {
			return nil, err
		}
		if !isRedirect(resp) || req.Follows != nil && !req.Follows(resp.StatusCode, resp.Header) {
			return resp, nil
		}
		_ = resp.Body.Close()
		target, err = target.Parse(resp.Header.Get("Location"))
		switch {
		case err != nil:
			return nil, BadReply(resp.StatusCode, "redirected to an address that is not valid", nil)
		case !sameOrigin(target, e.url):
			return nil, BadReply(resp.StatusCode, "redirected to another origin; if that is right, change its url", nil)
		case hops == maxRedirects:
			return nil, BadReply(resp.StatusCode, "redirected too many times", nil)
		}
		target.RawQuery = e.withOwnQuery(target.RawQuery)
		if err := req.redirect(resp.StatusCode); err != nil {
			return nil, err
		}
	}
}

// hop makes one round trip.
func (e *endpoint) hop(req *http.Request, jar CookieStore, first bool) (*http.Response, error) {
	if jar != nil {
		req.Header = req.Header.Clone()
		jar.AddTo(req.Header, req.URL)
	}
	resp, err := e.sender.RoundTrip(req)
	if err != nil {
		failure := NetworkError(err)
		failure.unsent = failure.unsent && first
		if !errors.Is(req.Context().Err(), context.Canceled) {
			e.failed(failure)
		}
		return nil, failure
	}
	e.succeeded()
	if jar != nil {
		jar.Take(req.URL, resp.Header)
	}
	return resp, nil
}

func newRequest(ctx context.Context, target *url.URL, from *HTTPRequest) *http.Request {
	header, body := from.Header, from.Body
	req := http.Request{Method: from.Method, URL: target, Header: header, ContentLength: int64(len(body))}
	if host := header["Host"]; len(host) > 0 {
		req.Host = host[0]
	}
	if len(body) > 0 {
		// net/http flushes the headers by themselves unless the body has exactly this type.
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	if from.Once && Reads(from.Method) {
		// When a reused connection breaks, net/http sends these methods again, unless it can't rewind the body.
		req.Body, req.GetBody = io.NopCloser(bytes.NewReader(body)), nil
	}
	return req.WithContext(ctx)
}

// read gives a reply's whole body and closes it.
func (e *endpoint) read(resp *http.Response) ([]byte, error) {
	// The reply to HEAD announces a length and has no body.
	if resp.Body == http.NoBody || resp.Request.Method == http.MethodHead {
		_ = resp.Body.Close()
		return nil, nil
	}
	body, err := e.inflate(resp)
	_ = resp.Body.Close()
	if err != nil {
		return nil, e.readError(resp.StatusCode, err)
	}
	return body, nil
}

// inflate reads a body in the encodings that the transport leaves alone, since it did not ask for them.
func (e *endpoint) inflate(resp *http.Response) (_ []byte, err error) {
	var body io.Reader
	switch encoding := strings.ToLower(resp.Header.Get("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(resp.Body)
	case "deflate":
		// Some servers leave out the zlib wrapper, whose first byte names method 8.
		buffered := bufio.NewReader(resp.Body)
		if head, _ := buffered.Peek(1); len(head) == 1 && head[0]&0x0F == 8 {
			body, err = zlib.NewReader(buffered)
		} else {
			body = flate.NewReader(buffered)
		}
	case "br", "zstd", "compress":
		return nil, errEncoding
	default:
		return protocol.ReadAll(resp.Body, resp.ContentLength, e.limit)
	}
	if err != nil {
		return nil, err
	}
	return protocol.ReadAll(body, -1, e.limit)
}

var errEncoding = errors.New("only gzip and deflate can be read")
