package upstream

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"mcpproxy/config"
)

const defaultMaxResponse = 64 << 20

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

// settings is all that a service is built from. Specs with equal settings share a service.
type settings struct {
	name, kind, url, protocol, header string
	timeout                           time.Duration
	maxResponse                       int64
	retries                           int
	tls                               tlsSettings
	program                           string
	shared                            bool
	processes                         int
}

func (s *Spec) settings() settings {
	key := settings{
		name: s.Name, kind: s.Config.Type, url: s.Config.URL, protocol: s.Config.Protocol,
		header: headerKey(s.Header, nil), timeout: s.Config.Timeout, maxResponse: s.MaxResponse, retries: s.Config.Retries,
		program: newProgram(s.Config).key(), shared: s.Config.Shared, processes: s.Config.Processes,
	}
	if key.kind == "mcp" {
		key.timeout, key.retries = 0, 0 // a running client takes new ones
	}
	if t := s.Config.TLS; t != nil {
		key.tls = tlsSettings{string(t.CA.Data), string(t.Cert.Data), string(t.Key.Data), s.TokenEndpoint}
	}
	if key.maxResponse <= 0 {
		key.maxResponse = defaultMaxResponse
	}
	return key
}

// headerKey is equal for two headers exactly when they have the same content, apart from the ignored names, if any.
func headerKey(header http.Header, ignored func(name string) bool) string {
	if len(header) == 0 {
		return ""
	}
	key := make([]byte, 0, 256)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if ignored != nil && ignored(name) {
			continue
		}
		for _, value := range header[name] {
			key = strconv.AppendInt(append(append(key, name...), ':'), int64(len(value)), 10)
			key = append(append(key, ':'), value...)
		}
	}
	return string(key)
}

// Credentials supplies the headers of a service's own requests, where they come from a login or a token endpoint.
type Credentials interface {
	// Header gives all the headers that depend on no caller. Failed is to be told how a request with them failed.
	Header(ctx context.Context) (header http.Header, failed func(error), err error)
}
