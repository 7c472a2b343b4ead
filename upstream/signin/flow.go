package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"mcpproxy/config"
	"mcpproxy/upstream"
)

// Flow is one sign-in, by the authorization code grant with PKCE.
type Flow struct {
	Target
	Config *config.SignIn
	IsMCP  bool
	// Challenge is the refusal that calls for it, or nil.
	Challenge *upstream.Challenge
	// Earlier is the sign-in that it replaces, or nil. Its scopes are asked for again.
	Earlier *Session
	// Port is that of the redirect on loopback. Zero means the config's, or else any.
	Port int
	// Open sends the person to a URL, and does not wait. The service is to send them back to redirectURL.
	Open func(address, redirectURL string)
}

// Run returns when the person has signed in or declined, or ctx ends.
func (f Flow) Run(ctx context.Context) (*Session, error) {
	if !config.Confidential(f.URL) {
		return nil, errors.New("its url is plain HTTP beyond loopback")
	}
	server, err := f.server(ctx)
	if err != nil {
		return nil, err
	}
	redirect, err := listenForRedirect(cmp.Or(f.Port, f.Config.RedirectPort))
	if err != nil {
		return nil, err
	}
	defer redirect.close()
	s := &Session{ID: rand.Text(), Issuer: server.Issuer, Resource: server.Resource, TokenURL: server.TokenEndpoint, RevocationURL: server.RevocationEndpoint, Scopes: f.scopes(server)}
	if err := f.register(ctx, server, redirect.url, s); err != nil {
		return nil, err
	}
	client := s.client()
	client.Endpoint.AuthURL, client.RedirectURL, client.Scopes = server.AuthorizationEndpoint, redirect.url, s.Scopes
	var resource []oauth2.AuthCodeOption
	if s.Resource != "" {
		resource = append(resource, oauth2.SetAuthURLParam("resource", s.Resource))
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	f.Open(client.AuthCodeURL(state, append(resource, oauth2.S256ChallengeOption(verifier))...), redirect.url)
	query, err := redirect.wait(ctx)
	if err == nil {
		err = checkRedirect(query, state, server)
	}
	if err != nil {
		return nil, err
	}
	token, err := client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, f.Client), query.Get("code"), append(resource, oauth2.VerifierOption(verifier))...)
	if err != nil {
		return nil, s.tokenFailure(err, query.Get("code"), verifier)
	}
	return s, s.setToken(token)
}

func (f Flow) server(ctx context.Context) (*Server, error) {
	if f.Config.AuthorizeURL != "" {
		server := &Server{AuthServerMeta: oauthex.AuthServerMeta{AuthorizationEndpoint: f.Config.AuthorizeURL, TokenEndpoint: f.Config.TokenURL}}
		if f.IsMCP {
			server.Resource = ResourceOf(f.URL)
		}
		return server, nil
	}
	server, err := f.Discover(ctx, f.Challenge)
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(server.CodeChallengeMethodsSupported, "S256"):
		return nil, errors.New("its authorization server does not offer PKCE with S256")
	case !config.Confidential(server.AuthorizationEndpoint) || !config.Confidential(server.TokenEndpoint):
		return nil, errors.New("its authorization server lacks an HTTPS authorization_endpoint or token_endpoint")
	}
	return server, nil
}
