// Package upstream declares what the rest of the proxy knows of the services behind it: their interfaces, requests,
// results and errors. Its subpackages implement them, and package pool hands them out.
package upstream

import (
	"context"
	"net/http"

	"mcpproxy/config"
)

// Spec describes one upstream of a config.
type Spec struct {
	Name   string
	Config *config.Upstream
	// Header has the configured headers that do not depend on a caller, for the service's own requests.
	Header http.Header
	// MaxResponse is the largest reply in bytes, after decompression. Zero means 64 MiB.
	MaxResponse int64
	// WantCatalog keeps an MCP server's catalogue up to date in the background.
	WantCatalog bool
	// Credentials, unless nil, takes the place of Header. It gets the Set through which it is to log in.
	Credentials func(*Set) Credentials
	// TokenEndpoint marks the OAuth token endpoint of another spec. It may be public though that one has a private CA.
	TokenEndpoint bool
}

// ResponseLimit gives MaxResponse, or its default.
func (s *Spec) ResponseLimit() int64 {
	if s.MaxResponse <= 0 {
		return 64 << 20
	}
	return s.MaxResponse
}

// Credentials supplies the headers of a service's own requests, where they come from a login or a token endpoint.
type Credentials interface {
	// Header gives all the headers that depend on no caller. Failed is to be told how a request with them failed.
	Header(ctx context.Context) (header http.Header, failed func(error), err error)
}
