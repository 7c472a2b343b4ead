package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCallPerCallerLeavesTheSharedSignInAlone(t *testing.T) {
	t.Parallel()
	for call, configs := range map[string][2]string{
		"acme/me": {hostedREST, strings.Replace(hostedREST, "scopes:", "per_caller: true, scopes:", 1)},
		"whoami":  {hostedMCP, strings.Replace(hostedMCP, "{}", "{per_caller: true}", 1)},
	} {
		h := startHosted(t)
		s := h.setup(t, configs[0])
		runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
		wantText(t, runSigningIn(t, s, "call", call).wantExit(t, 0).Stdout, "person1")
		s.Dir.write(t, configName, strings.ReplaceAll(configs[1], "URL", h.URL))
		wantText(t, runSigningIn(t, s, "call", call).wantExit(t, 0).Stdout, "person2")
	}
}

func TestSignInIsSealedToTheQuery(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	s := h.setup(t, "")
	useTenant := func(name string) {
		s.Dir.write(t, configName, `
upstreams: {tracker: {type: mcp, url: "`+h.URL+`/mcp?tenant=`+name+`", auth: {sign_in: {}}}}
tools: {whoami: {mcp: {upstream: tracker}}}
`)
	}
	whoami := func() string { return string(toJSON(startProxy(t, s).connect(t, modern).tool("whoami", `{}`))) }
	useTenant("north")
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	useTenant("south")
	wantText(t, whoami(), "needs a sign-in; run: mcpproxy login tracker")
	useTenant("north")
	wantText(t, whoami(), "person1")
}

func TestCallURLRestartsNoTaskToSignIn(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	back, err := url.Parse(startProxy(t, setup{Config: "tools: {job: {task: {required: true, poll: 20ms}, steps: [{sleep: 1m}], respond: done}}"}).URL)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: back.Scheme, Host: back.Host})
	var polls atomic.Int32
	// The server starts the task for anyone, and then wants a token for it.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/mcp":
			h.Config.Handler.ServeHTTP(w, r)
		case r.Header.Get("Mcp-Method") == "tasks/get":
			polls.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	h.with(func() { h.resource = front.URL + "/mcp" })

	r := runSigningIn(t, h.setup(t, ""), "call", "--url", front.URL+"/mcp", "job").wantExit(t, 1)
	wantText(t, r.Stdout+r.Stderr, "401")
	wantEqual(t, "the task was polled", polls.Load() > 0, true)
	wantEqual(t, "sign-ins", h.snapshot().signIns, 0)
}

func TestCacheEndsWithItsSignIn(t *testing.T) {
	t.Parallel()
	s := startHosted(t).setup(t, strings.Replace(hostedREST, "    steps:", "    cache: 1h\n    steps:", 1))
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	c := startProxy(t, s).connect(t, modern)
	c.call("acme/me", `{}`).wantResult(t, `{"person": "person1 read"}`)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	c.call("acme/me", `{}`).wantResult(t, `{"person": "person2 read"}`)
	runCLI(t, s, "logout", "tracker").wantExit(t, 0)
	wantText(t, string(toJSON(c.call("acme/me", `{}`))), "needs a sign-in")
}
