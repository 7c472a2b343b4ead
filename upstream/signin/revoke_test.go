package signin

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"golang.org/x/oauth2"
)

func TestRevokeProvesTheClient(t *testing.T) {
	const inHeader, inForm = "app:s%3A1 token=r&token_type_hint=refresh_token", ": client_id=app&client_secret=s%3A1&token=r&token_type_hint=refresh_token"
	for name, c := range map[string]struct {
		session Session
		// The server takes only the last of these.
		want []string
	}{
		"header":           {Session{ClientSecret: "s:1", RefreshToken: "r", AuthStyle: oauth2.AuthStyleInHeader}, []string{inHeader}},
		"form":             {Session{ClientSecret: "s:1", RefreshToken: "r", AuthStyle: oauth2.AuthStyleInParams}, []string{inForm}},
		"unknown":          {Session{ClientSecret: "s:1", RefreshToken: "r"}, []string{inHeader, inForm}},
		"no refresh token": {Session{AccessToken: "a", AuthStyle: oauth2.AuthStyleInParams}, []string{": client_id=app&token=a&token_type_hint=access_token"}},
	} {
		var got []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, password, _ := r.BasicAuth()
			_ = r.ParseForm() // a bad one is empty
			got = append(got, user+":"+password+" "+r.PostForm.Encode())
			if len(got) < len(c.want) {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
		c.session.ClientID, c.session.RevocationURL = "app", server.URL
		err := c.session.Revoke(t.Context(), server.Client())
		server.Close()
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: sent %q with error %v, want %q", name, got, err, c.want)
		}
	}
}
