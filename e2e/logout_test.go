package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestLogoutRevokes(t *testing.T) {
	t.Parallel()
	for status, warning := range map[int]string{
		http.StatusOK:                 "",
		http.StatusServiceUnavailable: `not revoked: its revocation endpoint answered 503 "temporarily_unavailable"`,
		0:                             "not revoked: no revocation endpoint is known",
	} {
		h := startHosted(t)
		h.with(func() { h.revocation = status })
		s := h.setup(t, hostedMCP)
		runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
		h.with(func() { clear(h.access) })
		runCLI(t, s, "call", "whoami").wantExit(t, 0) // its lists are refused, so it renews the token

		r := runCLI(t, s, "logout", "tracker").wantExit(t, 0)
		wantText(t, r.Stdout, "signed out of tracker")
		wantText(t, r.Stderr, warning)
		wantEqual(t, "it warns", r.Stderr != "", warning != "")
		wantEqual(t, "a token shows", strings.Contains(r.Stderr, "hosted-token"), false)
		wantEqual(t, "the refresh token is still good", len(h.snapshot().refresh) > 0, warning != "")
		wantText(t, runCLI(t, s, "logout", "tracker").wantExit(t, 0).Stdout, "was not signed in")
	}
}

func TestLogoutEndsASignInFromBeforePerCaller(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	h.with(func() { h.revocation = http.StatusOK })
	s := h.setup(t, hostedMCP)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	wantText(t, runCLI(t, s, "logout", "tracker", "--caller", "").wantExit(t, 1).Stderr, "--caller needs an id")
	s.Dir.write(t, configName, strings.NewReplacer("URL", h.URL, "{}", "{per_caller: true}").Replace(hostedMCP))
	runCLI(t, s, "logout", "tracker").wantExit(t, 0)
	wantEqual(t, "good refresh tokens", len(h.snapshot().refresh), 0)
	wantText(t, runCLI(t, s, "logout", "tracker").wantExit(t, 1).Stderr, "--caller ID")
}
