package rest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// Endpoint sends HTTP requests to one origin, and to no other. It is the upstream.HTTPService of a real server.
type Endpoint struct {
	// URL is the upstream's url without its user, and Limit the size of the largest reply. Both are read-only.
	URL   *url.URL
	Limit int64

	// sender is transport, or what stands in for the network, and then transport is nil.
	sender    http.RoundTripper
	transport *keepAliveTransport
	breaker
	userAgent []string
	// basicAuth comes from a user and password in the url; nil without them.
	basicAuth []string
	// timeout and retries are for Do, and are zero without the network.
	timeout time.Duration
	retries int
}

// NewEndpoint makes the endpoint at a spec's url. Sender, unless nil, takes the place of the network.
func NewEndpoint(spec *upstream.Spec, version string, sender http.RoundTripper) (*Endpoint, error) {
	// The url may hold a secret, so these errors do not quote it.
	target, err := url.Parse(spec.Config.URL)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("url must be like http://HOST/PATH or https://HOST/PATH")
	}
	e := &Endpoint{URL: target, Limit: spec.ResponseLimit(), sender: sender, userAgent: []string{"mcpproxy/" + version}}
	e.health.SetState(upstream.Unused)
	if user := target.User; user != nil {
		password, _ := user.Password()
		e.basicAuth = []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))}
		target.User = nil
	}
	if sender != nil {
		return e, nil
	}
	// The origin never changes, so neither does its proxy.
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, errors.New("the proxy named by HTTP_PROXY or HTTPS_PROXY can't be used")
	}
	files := cmp.Or(spec.Config.TLS, &config.UpstreamTLS{})
	secure, err := TLSConfig(files.CA.Data, files.Cert.Data, files.Key.Data, spec.TokenEndpoint)
	if err != nil {
		return nil, err
	}
	e.transport = new(keepAliveTransport)
	e.transport.current.Store(&http.Transport{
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
	})
	e.sender, e.timeout, e.retries = e.transport, spec.Config.Timeout, spec.Config.Retries
	return e, nil
}

// Close closes the idle connections of an endpoint that uses the network.
func (e *Endpoint) Close() { e.transport.current.Load().CloseIdleConnections() }

// Send makes a request to target, and follows redirects within the origin. It may change the header.
func (e *Endpoint) Send(ctx context.Context, target *url.URL, req upstream.HTTPRequest) (*http.Response, error) {
	if !e.allow() {
		return nil, upstream.Unavailable("is unreachable; the proxy keeps trying it, so call again shortly", nil)
	}
	if req.Header == nil {
		req.Header = http.Header{}
	}
	header := req.Header
	preventReplay(header)
	if header["User-Agent"] == nil {
		header["User-Agent"] = e.userAgent
	}
	if e.basicAuth != nil && header["Authorization"] == nil {
		header["Authorization"] = e.basicAuth
	}
	// The transport inflates a reply only if it was the one to ask for compression.
	delete(header, "Accept-Encoding")
	for redirects := 0; ; redirects++ {
		resp, err := e.roundTrip(newRequest(ctx, target, &req), req.Jar, redirects == 0)
		if err != nil || !isRedirect(resp) || req.FollowRedirect != nil && !req.FollowRedirect(resp.StatusCode, resp.Header) {
			return resp, err
		}
		_ = resp.Body.Close()
		if target, err = e.redirectTarget(target, resp, redirects); err != nil {
			return nil, err
		}
		if err := redirectRequest(&req, resp.StatusCode); err != nil {
			return nil, err
		}
	}
}

// roundTrip sends one request, and records the outcome in the breaker. First means that no redirect led to it.
func (e *Endpoint) roundTrip(req *http.Request, jar upstream.CookieStore, first bool) (*http.Response, error) {
	if jar != nil {
		req.Header = req.Header.Clone()
		jar.AddTo(req.Header, req.URL)
	}
	resp, err := e.sender.RoundTrip(req)
	if err != nil {
		failure := NetworkError(err)
		failure.Unsent = failure.Unsent && first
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

func newRequest(ctx context.Context, target *url.URL, from *upstream.HTTPRequest) *http.Request {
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
	if from.NeverRepeat && upstream.Reads(from.Method) {
		// When a reused connection breaks, net/http sends these methods again, unless it can't rewind the body.
		req.Body, req.GetBody = io.NopCloser(bytes.NewReader(body)), nil
	}
	return req.WithContext(ctx)
}

// NetworkError classifies an error of Transport.RoundTrip, which, unlike those of http.Client, never holds the URL.
func NetworkError(err error) *upstream.Error {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return &upstream.Error{Code: protocol.CodeUnavailable, Reason: "is unreachable", Cause: err, Unsent: true, Transient: true}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return upstream.BadReply(0, "has a TLS certificate that is not trusted; for a private CA, set tls.ca", err)
	}
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return &upstream.Error{Code: protocol.CodeTimeout, Reason: "did not answer in time", Cause: err, Transient: true}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return upstream.BadReply(0, "refused the TLS connection; it may want a client certificate", err)
	}
	return &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "gave no valid HTTP reply", Cause: err, Transient: true}
}

// TLSConfig makes a client's settings from PEM files, any of which may be empty.
// A ca takes the place of the system's roots, unless keepSystemRoots is set.
func TLSConfig(ca, cert, key []byte, keepSystemRoots bool) (*tls.Config, error) {
	cfg := &tls.Config{}
	if len(ca) > 0 {
		cfg.RootCAs = x509.NewCertPool()
		if keepSystemRoots {
			if system, err := x509.SystemCertPool(); err == nil {
				cfg.RootCAs = system
			}
		}
		if !cfg.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("tls.ca holds no PEM certificate")
		}
	}
	if len(cert) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("tls.cert and tls.key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
