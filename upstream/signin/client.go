// Package signin is the proxy as an OAuth client of its upstreams: it finds their authorization servers, signs a person
// in, and keeps and renews the tokens.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization
package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"mcpproxy/config"
	"mcpproxy/upstream/rest"
)

// requestTimeout bounds each request for metadata or a token.
const requestTimeout = 15 * time.Second

// ClientOptions describe a client for an upstream's metadata and its authorization server.
type ClientOptions struct {
	// TLS may be nil.
	TLS *config.UpstreamTLS
	// DiscoveredFrom is the URL of the upstream that names the endpoints. Empty means that the config does, and so any address is allowed.
	DiscoveredFrom string
}

// NewClient fails only for bad TLS files.
func NewClient(opts ClientOptions) (*http.Client, error) {
	files := cmp.Or(opts.TLS, &config.UpstreamTLS{})
	secure, err := rest.TLSConfig(files.CA.Data, files.Cert.Data, files.Key.Data, true)
	// Requests are rare, so no connection is kept, and there is nothing to close.
	direct := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true}
	var transport http.RoundTripper = direct
	if opts.DiscoveredFrom != "" {
		transport = newAddressFilter(direct, opts.DiscoveredFrom, net.DefaultResolver)
	}
	return &http.Client{Transport: secureTransport{transport}, Timeout: requestTimeout, CheckRedirect: limitRedirects}, err
}

// limitRedirects replaces the SDK's check, which refuses a local or intranet server's redirect to itself.
// The transports check where each one leads.
func limitRedirects(req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("it redirects too often")
	case via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
		return errors.New("it redirects from HTTPS to plain HTTP")
	}
	return nil
}

// secureTransport refuses requests that could give a credential away.
type secureTransport struct{ next http.RoundTripper }

func (t secureTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !config.Confidential(req.URL.String()) {
		return nil, fmt.Errorf("%s is plain HTTP beyond loopback", req.URL.Host)
	}
	if req.Response != nil && req.Response.Request.Method == http.MethodPost {
		return nil, errors.New("a POST was redirected, which is not followed")
	}
	return t.next.RoundTrip(req)
}
