package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
)

// Revoke has the authorization server end the sign-in (RFC 7009). It sends the refresh token, or else the access token.
func (s *Session) Revoke(ctx context.Context, client *http.Client) error {
	if s.RevocationURL == "" {
		return errors.New("no revocation endpoint is known")
	}
	err := s.revoke(ctx, client, s.AuthStyle != oauth2.AuthStyleInParams)
	if err != nil && s.AuthStyle == oauth2.AuthStyleAutoDetect { // both ways are tried, as for a token
		err = s.revoke(ctx, client, false)
	}
	return err
}

func (s *Session) revoke(ctx context.Context, client *http.Client, secretInHeader bool) error {
	form := url.Values{"token": {s.RefreshToken}, "token_type_hint": {"refresh_token"}}
	if s.RefreshToken == "" {
		form = url.Values{"token": {s.AccessToken}, "token_type_hint": {"access_token"}}
	}
	if !secretInHeader {
		form.Set("client_id", s.ClientID)
		if s.ClientSecret != "" {
			form.Set("client_secret", s.ClientSecret)
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if secretInHeader {
		req.SetBasicAuth(url.QueryEscape(s.ClientID), url.QueryEscape(s.ClientSecret))
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	// The rest of the body may quote the token.
	var refusal struct{ Error string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<16)).Decode(&refusal) // the status may be all that there is
	return fmt.Errorf("its revocation endpoint answered %d %.100q", resp.StatusCode, refusal.Error)
}
