package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"mcpproxy/internal/mask"
)

// retryPause is how long no process renews a token, after renewing it failed or did not help.
const retryPause = 3 * time.Second

// Session is one sign-in: its tokens, and all that is needed to renew them. Its JSON is part of the stored format.
type Session struct {
	// ID is random, and stays the same through renewals. Another sign-in may be another person's.
	ID           string           `json:"id"`
	Issuer       string           `json:"issuer"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	// RevocationURL is empty if the server names none.
	RevocationURL string `json:"revocation_url"`
	// Scopes were asked for, and WantedScopes are those that the upstream has demanded since.
	Scopes       []string `json:"scopes"`
	WantedScopes []string `json:"wanted_scopes"`

	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
	// Expires and RenewAt are zero for a token that is good until it is refused.
	Expires time.Time `json:"expires"`
	RenewAt time.Time `json:"renew_at"`
	// Revoked means that the refresh token was refused, and is not tried again.
	Revoked bool `json:"revoked"`
	// No renewal is tried before RetryAt. Failure says why the last one failed, if it did.
	RetryAt time.Time `json:"retry_at"`
	Failure string    `json:"failure"`
}

func (s *Session) client() *oauth2.Config {
	return &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: s.TokenURL, AuthStyle: s.AuthStyle}}
}

// Renewable reports whether a new token can be had without the person.
func (s *Session) Renewable() bool { return s.RefreshToken != "" && !s.Revoked }

// Usable reports whether its token has neither expired nor is the one refused.
func (s *Session) Usable(refused string) bool {
	return s.AccessToken != refused && (s.Expires.IsZero() || time.Now().Before(s.Expires))
}

func (s *Session) needsRenewal(refused string) bool {
	now := time.Now()
	return s.Renewable() && !now.Before(s.RetryAt) && (s.AccessToken == refused || !s.RenewAt.IsZero() && !now.Before(s.RenewAt))
}

func (s *Session) setToken(token *oauth2.Token) error {
	// A server that does not rotate refresh tokens may leave it out.
	s.RefreshToken = cmp.Or(token.RefreshToken, s.RefreshToken)
	if !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		return errors.New("its token endpoint gave a token that no header can hold")
	}
	s.AccessToken, s.Expires, s.RenewAt, s.Failure = token.AccessToken, token.Expiry, time.Time{}, ""
	if !token.Expiry.IsZero() { // early, so that it does not expire on its way
		s.RenewAt = token.Expiry.Add(-min(time.Until(token.Expiry)/10, 30*time.Second))
	}
	return nil
}

// renew records its outcome in the session.
func (s *Session) renew(ctx context.Context, client *http.Client) {
	// Of x/oauth2's clients, only this one can add the resource parameter to a refresh.
	request := clientcredentials.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, TokenURL: s.TokenURL, AuthStyle: s.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {s.RefreshToken}},
	}
	if s.Resource != "" {
		request.EndpointParams.Set("resource", s.Resource)
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		err = s.setToken(token)
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		s.Revoked = slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refused.ErrorCode)
	}
	if err != nil {
		s.RetryAt, s.Failure = time.Now().Add(retryPause), s.tokenFailure(err).Error()
	}
}

// tokenFailure masks the session's secrets, and any others, in a refusal: it may quote the request.
func (s *Session) tokenFailure(err error, secrets ...string) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("asking for a token: %w", err)
	}
	text := fmt.Sprintf("its token endpoint answered %d %.100q", refused.Response.StatusCode, refused.ErrorCode)
	if refused.ErrorDescription != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(s.ClientID) + ":" + url.QueryEscape(s.ClientSecret)))
		masker := new(mask.Masker).With(append(secrets, s.ClientSecret, s.RefreshToken, s.AccessToken, basic)...)
		text += fmt.Sprintf(": %.300q", masker.Text(refused.ErrorDescription))
	}
	return errors.New(text)
}

// useSecret takes the config's present secret for its client. What was refused with the old one is worth another try.
func (s *Session) useSecret(clientID, secret string) {
	if clientID == "" || clientID != s.ClientID || secret == s.ClientSecret {
		return
	}
	s.ClientSecret, s.Revoked = secret, false
	if secret == "" {
		s.AuthStyle = oauth2.AuthStyleInParams
	}
}
