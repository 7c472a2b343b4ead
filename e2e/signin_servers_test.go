package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The Python SDK's server ends its issuer with a slash, and takes a client's id only from the form.
func TestLoginToAServerLikeThePythonSDKs(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	h.with(func() { h.issuerPath, h.secret = "/", "registered-secret" })
	s := h.setup(t, hostedMCP)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	h.with(func() { clear(h.access) })
	wantText(t, runCLI(t, s, "list").wantExit(t, 0).Stdout, "whoami")
	wantEqual(t, "renewals", h.snapshot().renewals, 1)
}

func TestLoginFollowsALocalServersRedirect(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, h.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	t.Cleanup(front.Close)
	h.with(func() { h.resource = front.URL + "/mcp" })
	runSigningIn(t, h.setup(t, strings.Replace(hostedMCP, "URL", front.URL, 1)), "login", "tracker").wantExit(t, 0)
}

func TestRenewalUsesTheConfigsSecret(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	s := h.setup(t, "")
	useSecret := func(secret string) {
		s.Dir.write(t, configName, strings.NewReplacer("URL", h.URL, "scopes:", "client_secret: "+secret+", scopes:").Replace(hostedREST))
	}
	h.with(func() { h.secret = "the-first-secret" })
	useSecret("a-mistyped-secret")
	refusal := runSigningIn(t, s, "login", "tracker").wantExit(t, 1).Stderr
	wantText(t, refusal, `401 "invalid_client": "no client has the secret ***"`)
	useSecret("the-first-secret")
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)

	h.with(func() { h.secret = "the-second-secret"; clear(h.access) })
	p := startProxy(t, s)
	wantText(t, p.connect(t, modern).call("acme/me", `{}`).Error.Message, "needs a new sign-in")
	wantText(t, p.waitLog(t, "a sign-in has ended", 1), "tracker", "invalid_client", "secret ***", "mcpproxy login tracker")

	useSecret("the-second-secret")
	c := startProxy(t, s).connect(t, modern)
	waitUntil(t, "a renewal", func() bool { return strings.Contains(string(c.call("acme/me", `{}`).Result), "person1") })
}

func TestRedirectPort(t *testing.T) {
	t.Parallel()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	s := startHosted(t).setup(t, strings.Replace(hostedREST, "scopes:", fmt.Sprint("redirect_port: ", port, ", scopes:"), 1))
	wantText(t, runSigningIn(t, s, "login", "tracker").wantExit(t, 1).Stderr, "listening for the redirect", free.Addr().String())
	must(t, free.Close())
	wantText(t, runSigningIn(t, s, "call", "acme/me").wantExit(t, 0).Stderr, "for this run alone", "Waiting at http://"+free.Addr().String()+"/callback")
}
