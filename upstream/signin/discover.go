package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpproxy/config"
	"mcpproxy/upstream"
)

// Target is an upstream to get tokens for.
type Target struct {
	URL string
	// Header has its fixed headers, which only it is sent.
	Header http.Header
	Client *http.Client
}

// Server is an upstream's authorization server.
type Server struct {
	oauthex.AuthServerMeta
	// Resource is the upstream's name there, and Scopes are those that the upstream asks for.
	Resource string
	Scopes   []string
}

// ResourceOf gives the canonical URI of an MCP server. It leaves out the user and the query, which may hold a secret.
func ResourceOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + u.EscapedPath()
}

// Discover finds the authorization server of an MCP upstream. If challenge is nil, it asks the upstream for one.
func (t Target) Discover(ctx context.Context, challenge *upstream.Challenge) (_ *Server, err error) {
	if challenge == nil {
		if challenge, err = t.probe(ctx); err != nil {
			return nil, err
		}
	}
	resource, err := t.resourceMetadata(ctx, challenge.MetadataURL)
	if err != nil {
		return nil, fmt.Errorf("its resource metadata is refused: %w", err)
	}
	if len(resource.AuthorizationServers) == 0 {
		return nil, errors.New("its resource metadata names no authorization server")
	}
	issuer := resource.AuthorizationServers[0]
	meta, err := auth.GetAuthServerMetadata(ctx, issuer, t.Client)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the metadata of its authorization server is refused: %w", err)
	case meta == nil:
		return nil, fmt.Errorf("no OAuth metadata is published at %q", issuer)
	}
	server := &Server{AuthServerMeta: *meta, Resource: resource.Resource, Scopes: challenge.Scopes}
	if len(server.Scopes) == 0 {
		server.Scopes = resource.ScopesSupported
	}
	return server, nil
}

// probe sends a request with no token. It is one that both eras have, and that changes nothing.
func (t Target) probe(ctx context.Context) (*upstream.Challenge, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"tools/list"}`))
	if err != nil {
		return nil, errors.New("its url can't be read")
	}
	for name, values := range t.Header {
		req.Header[name] = values
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := t.Client.Transport.RoundTrip(req) // the client's errors would quote the URL
	if err != nil {
		return nil, fmt.Errorf("asking it how to sign in: %w", err)
	}
	_ = resp.Body.Close() // only the header matters
	if challenge := upstream.ChallengeOf(resp.StatusCode, resp.Header.Values("WWW-Authenticate")); challenge != nil {
		return challenge, nil
	}
	return &upstream.Challenge{}, nil
}

// resourceMetadata reads the document that the challenge named, or else the first at a well-known address.
func (t Target) resourceMetadata(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	resource := ResourceOf(t.URL)
	u, err := url.Parse(resource)
	if err != nil {
		return nil, err
	}
	origin := u.Scheme + "://" + u.Host
	root := origin + "/.well-known/oauth-protected-resource"
	addresses := slices.Compact([]string{root + strings.TrimSuffix(u.EscapedPath(), "/"), root})
	if named != "" {
		if !config.Confidential(named) {
			return nil, fmt.Errorf("%q is plain HTTP beyond loopback", named)
		}
		addresses = []string{named}
	}
	for _, address := range addresses {
		seen := &documentTransport{next: t.Client.Transport}
		var first error
		// The library wants an exact match, and a server may name itself by its origin.
		for _, name := range slices.Compact([]string{resource, strings.TrimSuffix(resource, "/"), origin, origin + "/"}) {
			meta, err := oauthex.GetProtectedResourceMetadata(ctx, address, name, &http.Client{Transport: seen, Timeout: t.Client.Timeout})
			if err == nil {
				return meta, nil
			}
			if first == nil {
				first = err
			}
			if !seen.found {
				break
			}
		}
		if seen.found || named != "" {
			return nil, first
		}
	}
	// A server of revision 2025-03-26 is its own authorization server.
	return &oauthex.ProtectedResourceMetadata{Resource: resource, AuthorizationServers: []string{origin}}, nil
}

// documentTransport tells a document that is wrong from one that is missing, which the library's errors do not.
type documentTransport struct {
	next  http.RoundTripper
	found bool
}

func (t *documentTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	t.found = err == nil && resp.StatusCode == http.StatusOK && strings.Contains(resp.Header.Get("Content-Type"), "json")
	return resp, err
}
