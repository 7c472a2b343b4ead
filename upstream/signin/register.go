package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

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
			// The Python SDK's server offers basic too, and then wants client_id in the form, which other servers refuse.
			TokenEndpointAuthMethod: server.authMethod("none", "client_secret_post", "client_secret_basic"),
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
