package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"mcpproxy/internal/store/redistest"
)

const hostedMCP = `
upstreams:
  tracker: {type: mcp, url: URL/mcp, auth: {sign_in: {}}, expose: all}
`

const twoCallers = "auth: {api_keys: {ann: {key: ann-0123456789abcdef}, bob: {key: bob-0123456789abcdef}}}\n"

const hostedREST = `
upstreams:
  tracker:
    type: http
    url: URL
    auth: {sign_in: {client_id: proxy, authorize_url: URL/authorize, token_url: URL/token, scopes: [read]}}
methods:
  acme/me:
    steps:
      - http: {upstream: tracker, path: /me}
`

func TestLoginReachesARunningProxy(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	h.with(func() { h.life = 3600 })
	s := h.setup(t, hostedMCP+withAdmin)
	p := startProxy(t, s)
	c := p.connect(t, modern)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	waitUntil(t, "the tool", func() bool { return strings.Contains(string(c.call("tools/list", `{}`).Result), "whoami") })
	wantText(t, string(c.tool("whoami", `{}`).Result), "person1 read")

	var admin struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &admin))
	view := get(t, admin.URL+"/api/upstreams").Body
	wantText(t, view, `"sign_ins"`, `"expires"`, `"read"`)
	files, _ := filepath.Glob(filepath.Join(strings.TrimPrefix(s.Env[0], "XDG_STATE_HOME="), "mcpproxy", "*.db*"))
	stored := ""
	for _, file := range files {
		stored += readFile(t, file)
	}
	wantEqual(t, "the store has the session", strings.Contains(stored, "session:"), true)
	wantEqual(t, "a token shows", strings.Contains(view+stored, "hosted-token"), false)

	h.with(func() { h.scope = "write" })
	c.tool("whoami", `{}`).wantToolError(t, "write", "mcpproxy login tracker")
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	wantText(t, string(c.tool("whoami", `{}`).Result), "person2 read write")

	runCLI(t, s, "logout", "tracker").wantExit(t, 0)
	c.tool("whoami", `{}`).wantToolError(t, "needs a sign-in; run: mcpproxy login tracker")
}

func TestLoginRefusesBadInput(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*hosted){
		"got metadata resource": func(h *hosted) { h.resource = h.URL + "/other" },
		"does not match issuer": func(h *hosted) { h.issuer = h.URL + "/other" },
		"wrong state":           func(h *hosted) { h.state = "other" },
		"does not use HTTPS":    func(h *hosted) { h.tokenEndpoint = "http://id.invalid/token" },
	} {
		h := startHosted(t)
		h.with(func() { change(h) })
		wantText(t, runSigningIn(t, h.setup(t, hostedMCP), "login", "tracker").wantExit(t, 1).Stderr, want)
		wantEqual(t, "sign-ins", h.snapshot().signIns, 0)
	}
	for config, want := range map[string]string{
		"{type: mcp, url: 'http://a.invalid', auth: {sign_in: {}}}":                  "plain HTTP beyond loopback",
		"{type: http, url: 'https://a.invalid', auth: {sign_in: {}}}":                "needs authorize_url and token_url",
		"{type: http, url: 'https://a.invalid', auth: {oauth2: {client_id: a}}}":     "needs token_url",
		"{type: mcp, url: 'https://a.invalid', auth: {sign_in: {client_secret: a}}}": "client_id",
	} {
		r := runCLI(t, setup{Config: "upstreams: {a: " + config + "}"}, "check").wantExit(t, 1)
		wantText(t, r.Stdout+r.Stderr, want)
	}
}

func TestSignInStaysWithItsUpstream(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	s := h.setup(t, hostedREST)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	s.Dir.write(t, configName, strings.ReplaceAll(strings.Replace(hostedREST, "URL", startHosted(t).URL, 1), "URL", h.URL))
	wantText(t, startProxy(t, s).connect(t, modern).call("acme/me", `{}`).Error.Message, "needs a sign-in")
}

func TestSignInPerCaller(t *testing.T) {
	t.Parallel()
	s := startHosted(t).setup(t, strings.Replace(hostedREST, "scopes:", "per_caller: true, scopes:", 1)+twoCallers)
	p := startProxy(t, s)
	ann, bob := p.as(t, modern, "ann-0123456789abcdef"), p.as(t, modern, "bob-0123456789abcdef")
	wantText(t, runCLI(t, s, "login", "tracker").wantExit(t, 1).Stderr, "--caller")
	runSigningIn(t, s, "login", "tracker", "--caller", "ann").wantExit(t, 0)
	wantText(t, bob.call("acme/me", `{}`).Error.Message, "mcpproxy login tracker --caller bob")
	runSigningIn(t, s, "login", "tracker", "--caller", "bob").wantExit(t, 0)
	ann.call("acme/me", `{}`).wantResult(t, `{"person": "person1 read"}`)
	bob.call("acme/me", `{}`).wantResult(t, `{"person": "person2 read"}`)
}

func TestRefusedTokensCauseNoRetryStorm(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	s := h.setup(t, hostedREST)
	c := startProxy(t, s).connect(t, modern)
	for _, refuse := range []func(){func() { clear(h.access); clear(h.refresh) }, func() { h.refusesAll = true }} {
		runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
		h.with(refuse)
		for range 20 {
			wantText(t, c.call("acme/me", `{}`).Error.Message, "run: mcpproxy login tracker")
		}
	}
	wantEqual(t, "uses of the revoked refresh token", h.snapshot().refusedRenewals, 1)
	wantEqual(t, "far fewer renewals than calls", h.snapshot().renewals < 10, true)
}

func TestTokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	h.with(func() { h.life = 1 })
	s := h.setup(t, hostedREST)
	runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
	c := startProxy(t, s).connect(t, modern)
	waitUntil(t, "two renewals", func() bool {
		c.call("acme/me", `{}`).wantResult(t, `{"person": "person1 read"}`)
		return h.snapshot().renewals >= 2
	})
}

func TestCallSignsInForOneRun(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	wantText(t, runSigningIn(t, h.setup(t, ""), "call", "--url", h.URL+"/mcp", "whoami").wantExit(t, 0).Stdout, "person1")
	s := h.setup(t, hostedMCP)
	wantText(t, runSigningIn(t, s, "call", "whoami").wantExit(t, 0).Stdout, "person2")
	wantText(t, runSigningIn(t, s, "call", "whoami").wantExit(t, 0).Stdout, "person3")
	s = h.setup(t, hostedREST)
	wantText(t, runCLI(t, s, "call", "--dry-run", "acme/me").wantExit(t, 0).Stdout, "Authorization: Bearer")
	wantText(t, runSigningIn(t, s, "call", "acme/me").wantExit(t, 0).Stdout, "person4")

	// A call that has changed something is not started again.
	s = h.setup(t, strings.Replace(hostedREST, "      - http:", "      - state: {incr: calls}\n      - http:", 1))
	wantText(t, runSigningIn(t, s, "call", "acme/me").wantExit(t, 1).Stderr, "run: mcpproxy login tracker")
}

func TestReplicasShareOneSignIn(t *testing.T) {
	t.Parallel()
	for _, store := range []string{"file", "redis"} {
		t.Run(store, func(t *testing.T) {
			h := startHosted(t)
			h.with(func() { h.uses = 60 })
			s := h.setup(t, hostedMCP+"methods: {acme/me: {steps: [{mcp: {upstream: tracker, tool: whoami}}]}}\n")
			if store == "redis" {
				s = onRedis(s, "redis://"+redistest.Start(t).Addr)
			}
			runSigningIn(t, s, "login", "tracker").wantExit(t, 0)
			for _, renewals := range []int{100, 110} { // both replicas are restarted in between
				a, b := startProxy(t, s), startProxy(t, s)
				load := startStrictTraffic(t, "acme/me", a.connect(t, modern), b.connect(t, legacy))
				for h.snapshot().renewals < renewals && !t.Failed() {
					load.await(t, 50)
				}
				load.stop()
				a.terminate()
				b.terminate()
				wantEqual(t, "the exit codes", a.wait()+b.wait(), 0)
			}
			wantEqual(t, "sign-ins", h.snapshot().signIns, 1)
			wantEqual(t, "reused refresh tokens", h.snapshot().refusedRenewals, 0)
		})
	}
}

func TestSignInPerCallerExposesTools(t *testing.T) {
	t.Parallel()
	s := startHosted(t).setup(t, strings.Replace(hostedMCP, "{}", "{per_caller: true}", 1)+twoCallers)
	runSigningIn(t, s, "login", "tracker", "--caller", "ann").wantExit(t, 0)
	p := startProxy(t, s)
	ann, bob := p.as(t, modern, "ann-0123456789abcdef"), p.as(t, modern, "bob-0123456789abcdef")
	wantText(t, string(ann.tool("whoami", `{}`).Result), "person1")
	p.waitLog(t, "the upstream has no shared lists; each caller's are read with its own credentials", 1)
	wantText(t, runCLI(t, s, "call", "whoami", "--caller", "ann").wantExit(t, 0).Stdout, "person1")
	wantText(t, string(toJSON(bob.tool("whoami", `{}`))), "mcpproxy login tracker --caller bob")
	runSigningIn(t, s, "login", "tracker", "--caller", "bob").wantExit(t, 0)
	waitUntil(t, "bob's own sign-in", func() bool { return strings.Contains(string(bob.tool("whoami", `{}`).Result), "person2") })
	ann.wantTools("whoami")
	runCLI(t, s, "logout", "tracker", "--caller", "ann").wantExit(t, 0)
	ann.wantTools("")
}

func TestUnknownToolSaysToLogIn(t *testing.T) {
	t.Parallel()
	c := startProxy(t, startHosted(t).setup(t, hostedMCP)).connect(t, modern)
	wantText(t, string(toJSON(c.tool("whoami", `{}`))), "mcpproxy login tracker")
}

func TestCallWaitsForSlowLists(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	h.with(func() { h.access["fixed"] = &hostedToken{person: "ann"} })
	var first sync.Once
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		first.Do(func() { time.Sleep(3500 * time.Millisecond) }) // longer than a start waits
		h.Config.Handler.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)
	config := strings.NewReplacer("URL", slow.URL, "sign_in: {}", "bearer: fixed").Replace(hostedMCP)
	wantText(t, runCLI(t, setup{Config: config}, "call", "whoami").wantExit(t, 0).Stdout, "ann")
}

func TestCallRepeatsNoWriteToSignIn(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	far := startScripted(t, map[string]string{"acme/charge": `{}`})
	upstreams := strings.Replace(hostedREST, "upstreams:\n", fmt.Sprintf("upstreams:\n  far: {type: mcp, url: %q}\n", far), 1)
	s := h.setup(t, strings.Replace(upstreams, "      - http:", "      - mcp: {upstream: far, method: acme/charge}\n      - http:", 1))
	wantText(t, runSigningIn(t, s, "call", "acme/me").wantExit(t, 1).Stderr, "run: mcpproxy login tracker")

	s = h.setup(t, hostedREST+`tools:
  asks:
    steps:
      - state: {incr: calls}
      - ask: {sure: {method: elicitation/create, params: {message: Go, requestedSchema: {type: object, properties: {}}}}}
      - http: {upstream: tracker, path: /me}
`)
	cmd := s.command(testContext(t), t, "call", "asks")
	cmd.Stdin = strings.NewReader("y\n")
	var shown visitor
	cmd.Stderr = &shown
	out, _ := cmd.Output() // it is meant to fail
	wantText(t, string(out)+shown.text.String(), "run: mcpproxy login tracker")
}
