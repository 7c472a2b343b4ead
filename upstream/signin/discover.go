package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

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
	// A final slash is no part of the well-known address (RFC 8414, section 3.1), though some servers keep it.
	meta, err := auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(issuer, "/"), t.Client)
	if meta == nil && err == nil && strings.HasSuffix(issuer, "/") {
		meta, err = auth.GetAuthServerMetadata(ctx, issuer, t.Client)
	}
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
	status, challenge, err := t.ask(ctx, http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`)
	if status == http.StatusNotFound { // a server of HTTP+SSE has only GET there
		status, challenge, err = t.ask(ctx, http.MethodGet, "")
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("asking it how to sign in: %w", err)
	case status == http.StatusNotFound:
		return nil, errors.New("its url answers 404; check the path, which often ends in /mcp")
	}
	return cmp.Or(challenge, &upstream.Challenge{}), nil
}

func (t Target) ask(ctx context.Context, method, body string) (status int, _ *upstream.Challenge, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, t.URL, strings.NewReader(body))
	if err != nil {
		return 0, nil, errors.New("its url can't be read")
	}
	maps.Copy(req.Header, t.Header)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := t.Client.Transport.RoundTrip(req) // the client's errors would quote the URL
	if err != nil {
		return 0, nil, err
	}
	_ = resp.Body.Close() // only the header matters
	return resp.StatusCode, upstream.ChallengeOf(resp.StatusCode, resp.Header.Values("WWW-Authenticate")), nil
}
