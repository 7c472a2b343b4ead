package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"mcpproxy/config"
)

// Flow is one sign-in, by the authorization code grant with PKCE.
type Flow struct {
	Target
	Config *config.SignIn
	IsMCP  bool
	// Challenge is the refusal that calls for it, or nil.
	Challenge *Challenge
	// Earlier is the sign-in that it replaces, or nil. Its scopes are asked for again.
	Earlier *Session
	// Port is that of the redirect on loopback. Zero means any.
	Port int
	// Open sends the person to a URL, and does not wait.
	Open func(address string)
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
	redirect, err := listenForRedirect(f.Port)
	if err != nil {
		return nil, err
	}
	defer redirect.close()
	s := &Session{Issuer: server.Issuer, Resource: server.Resource, TokenURL: server.TokenEndpoint, Scopes: f.scopes(server)}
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
	f.Open(client.AuthCodeURL(state, append(resource, oauth2.S256ChallengeOption(verifier))...))
	query, err := redirect.wait(ctx)
	if err == nil {
		err = checkRedirect(query, state, server)
	}
	if err != nil {
		return nil, err
	}
	token, err := client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, f.Client), query.Get("code"), append(resource, oauth2.VerifierOption(verifier))...)
	if err != nil {
		return nil, tokenFailure(err)
	}
	return s, s.take(token)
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

// scopes gives the config's or else the upstream's, and all that earlier requests needed.
func (f Flow) scopes(server *Server) []string {
	scopes := slices.Clone(f.Config.Scopes)
	if len(scopes) == 0 {
		scopes = slices.Clone(server.Scopes)
	}
	if f.Challenge != nil && f.Challenge.InsufficientScope {
		scopes = union(scopes, f.Challenge.Scopes)
	}
	if f.Earlier != nil && f.Earlier.Issuer == server.Issuer {
		scopes = union(scopes, f.Earlier.Scopes, f.Earlier.WantedScopes)
	}
	if slices.Contains(server.ScopesSupported, "offline_access") {
		scopes = union(scopes, []string{"offline_access"})
	}
	return scopes
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// register gives the session its client: the config's own, a metadata document, or a new registration.
func (f Flow) register(ctx context.Context, server *Server, redirectURL string, s *Session) error {
	switch cfg := f.Config; {
	case cfg.ClientID != "":
		if f.Earlier != nil && f.Earlier.ClientID == cfg.ClientID && f.Earlier.Issuer != server.Issuer {
			return fmt.Errorf("client_id belongs to the issuer %q, and the upstream now names %q; if that is right, run logout first", f.Earlier.Issuer, server.Issuer)
		}
		s.ClientID, s.ClientSecret, s.AuthStyle = cfg.ClientID, cfg.ClientSecret, server.AuthStyle(cfg.ClientSecret)
	case cfg.ClientMetadataURL != "" && server.ClientIDMetadataDocumentSupported:
		s.ClientID, s.AuthStyle = cfg.ClientMetadataURL, oauth2.AuthStyleInParams
	case server.RegistrationEndpoint != "":
		request := &oauthex.ClientRegistrationMetadata{
			ClientName: "mcpproxy", ApplicationType: "native", RedirectURIs: []string{redirectURL},
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
			TokenEndpointAuthMethod: server.authMethod("none", "client_secret_basic", "client_secret_post"),
		}
		got, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, request, f.Client)
		if err != nil {
			return fmt.Errorf("registering with its authorization server: %w", err)
		}
		s.ClientID, s.ClientSecret, s.AuthStyle = got.ClientID, got.ClientSecret, oauth2.AuthStyleInParams
		switch cmp.Or(got.TokenEndpointAuthMethod, request.TokenEndpointAuthMethod) {
		case "none":
			s.ClientSecret = ""
		case "client_secret_post":
		default:
			s.AuthStyle = server.AuthStyle(s.ClientSecret)
		}
	default:
		return errors.New("its authorization server does not register clients; register one there, and set auth.sign_in.client_id")
	}
	return nil
}

// authMethod gives the first of these that the server offers, or "".
func (s *Server) authMethod(methods ...string) string {
	for _, method := range methods {
		if slices.Contains(s.TokenEndpointAuthMethodsSupported, method) {
			return method
		}
	}
	return ""
}

// AuthStyle says how a client with this secret, which may be empty, proves itself to the token endpoint.
func (s *Server) AuthStyle(secret string) oauth2.AuthStyle {
	switch method := s.authMethod("client_secret_basic", "client_secret_post"); {
	case secret == "" || method == "client_secret_post":
		return oauth2.AuthStyleInParams
	case method == "":
		return oauth2.AuthStyleAutoDetect
	}
	return oauth2.AuthStyleInHeader
}

// checkRedirect reads the error last, since that of another issuer must not be shown (RFC 9207).
func checkRedirect(query url.Values, state string, server *Server) error {
	switch {
	case query.Get("state") != state:
		return errors.New("the redirect has the wrong state, so it does not belong to this sign-in")
	case !query.Has("iss") && server.AuthorizationResponseIssParameterSupported:
		return errors.New("the redirect names no issuer, though the authorization server says that it does")
	case query.Has("iss") && server.Issuer != "" && query.Get("iss") != server.Issuer:
		return fmt.Errorf("the redirect names the issuer %q, not %q", query.Get("iss"), server.Issuer)
	case query.Has("error"):
		return fmt.Errorf("the authorization server answered %q: %q", query.Get("error"), query.Get("error_description"))
	case query.Get("code") == "":
		return errors.New("the redirect has no code")
	}
	return nil
}
