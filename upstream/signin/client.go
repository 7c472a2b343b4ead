// Package signin is the proxy as an OAuth client of its upstreams: it finds their authorization servers, signs a person
// in, and keeps and renews the tokens.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization
package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"mcpproxy/config"
	"mcpproxy/upstream/rest"
)

// requestTimeout bounds each request for metadata or a token.
const requestTimeout = 15 * time.Second

// NewClient gives a client for an upstream's metadata and its authorization server. Files may be nil.
func NewClient(files *config.UpstreamTLS) (*http.Client, error) {
	files = cmp.Or(files, &config.UpstreamTLS{})
	secure, err := rest.TLSConfig(files.CA.Data, files.Cert.Data, files.Key.Data, true)
	// Requests are rare, so no connection is kept, and there is nothing to close.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true}
	return &http.Client{Transport: secureTransport{transport}, Timeout: requestTimeout}, err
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
