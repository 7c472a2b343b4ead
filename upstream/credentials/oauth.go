package credentials

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
	"mcpproxy/upstream/signin"
)

// TokenRequest asks a token endpoint for an access token.
type TokenRequest struct {
	Config                 *config.OAuth2
	ClientID, ClientSecret string
	// PrivateKey, unless empty, is the PEM key that takes the place of the secret. Resource is sent unless it is empty.
	PrivateKey, Resource string
	// Server is the discovered one, which Client reaches. Both are nil if the config has a token_url.
	Server *signin.Server
	Client *http.Client
	// Subject, unless empty, is the token to exchange (RFC 8693).
	Subject string
}

// Send gets a grant whose Value is the token. Service has the config's token_url as its url, if there is one.
func (t TokenRequest) Send(ctx context.Context, service upstream.HTTPService, now time.Time) (*Grant, error) {
	params := url.Values{}
	if t.Config.Audience != "" {
		params.Set("audience", t.Config.Audience)
	}
	if t.Subject != "" {
		params.Set("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange")
		params.Set("subject_token", t.Subject)
		params.Set("subject_token_type", "urn:ietf:params:oauth:token-type:access_token")
	}
	// The service knows the real URL, which the library would quote in its errors.
	client := clientcredentials.Config{
		TokenURL: "http://token.invalid", ClientID: t.ClientID, ClientSecret: t.ClientSecret, Scopes: t.Config.Scopes, EndpointParams: params,
	}
	sender, audience, resource := &http.Client{Transport: &tokenBridge{service: service}}, t.Config.TokenURL, t.Resource
	if s := t.Server; s != nil {
		sender, audience = t.Client, s.Issuer
		if !t.Config.Has("resource") {
			resource = s.Resource
		}
		client.TokenURL, client.AuthStyle = s.TokenEndpoint, s.AuthStyle(t.ClientSecret)
		if len(client.Scopes) == 0 {
			client.Scopes = s.Scopes
		}
	}
	if resource != "" {
		params.Set("resource", resource)
	}
	if t.PrivateKey != "" {
		assertion, err := clientAssertion(t.PrivateKey, t.ClientID, audience)
		if err != nil {
			return nil, upstream.BadReply(0, "was not called: its auth.oauth2.private_key can't be used", err)
		}
		client.AuthStyle = oauth2.AuthStyleInParams
		params.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		params.Set("client_assertion", assertion)
	}
	token, err := client.Token(context.WithValue(ctx, oauth2.HTTPClient, sender))
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, tokenError(err)
	}
	if !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return nil, upstream.BadReply(0, "was not called: its token endpoint gave a token that no header can hold", nil)
	}
	grant := &Grant{Value: token.AccessToken, Credentials: mask.Credentials{Secrets: []string{token.AccessToken}}}
	if !token.Expiry.IsZero() {
		// It is renewed early, so that it does not expire on its way.
		life := time.Until(token.Expiry)
		grant.Expires = now.Add(life - min(life/10, 30*time.Second))
	}
	return grant, nil
}

func tokenError(err error) *upstream.Error {
	const prefix = "was not called: its token endpoint "
	if failed, ok := errors.AsType[*upstream.Error](err); ok {
		return &upstream.Error{Code: failed.Code, Reason: prefix + failed.Reason, Cause: failed.Cause}
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		failed := upstream.Refusal(0, refused.Response.Header, prefix+"refused to give a token")
		failed.Cause = fmt.Errorf("it answered %d %s %s", refused.Response.StatusCode, refused.ErrorCode, refused.ErrorDescription)
		return failed
	}
	return upstream.BadReply(0, prefix+"gave no token", err)
}

// tokenBridge lets an http.Client call an HTTPService.
type tokenBridge struct {
	service upstream.HTTPService
	// failed is kept because the library tries again after any error, with the secret in the form,
	// which helps only if the endpoint answered.
	failed error
}

func (b *tokenBridge) RoundTrip(req *http.Request) (*http.Response, error) {
	form, _ := io.ReadAll(req.Body) // it is in memory
	if b.failed != nil {
		return nil, b.failed
	}
	header := req.Header.Clone()
	header.Set("Accept", "application/json")
	resp, err := b.service.Do(req.Context(), &upstream.HTTPRequest{Method: req.Method, Header: header, Body: form, Idempotent: true})
	b.failed = err
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: resp.Status, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(resp.Body))}, nil
}
