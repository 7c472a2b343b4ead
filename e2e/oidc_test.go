package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const protectedRoutes = `
methods:
  a/who: {respond: "${{ caller }}"}
  a/count: {steps: [{state: {incr: runs, shared: true}, as: n}], respond: {n: "${{ n }}"}}
tools:
  look: {allow: '"read" in caller.scopes', respond: "seen by ${{ caller.id }}"}
  purge: {allow: '"admin" in caller.scopes', respond: purged}
`

func (i *issuer) startProxy(t *testing.T) *proxy {
	return startProxy(t, setup{Config: "auth: {oidc: " + i.config() + "}" + protectedRoutes})
}

// get fetches a URL with no credential.
func get(t *testing.T, url string) head {
	t.Helper()
	request, err := http.NewRequestWithContext(testContext(t), http.MethodGet, url, nil)
	must(t, err)
	return fetch(t, request)
}

func fetch(t *testing.T, request *http.Request) head {
	t.Helper()
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return head{response.StatusCode, response.Header, string(body)}
}

// refused makes a call that must get this HTTP status, and an error with the same code.
func (c *client) refused(status int, method string, parts ...string) reply {
	c.t.Helper()
	r := c.start(method, "").reply(c.t).wantError(c.t, status, parts...)
	wantEqual(c.t, "the status", r.Status, status)
	return r
}

func TestSDKSignsInFromTheChallenge(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	// The scope admin is left to be learnt from a refusal.
	p := startProxy(t, setup{Config: "auth: {oidc: " + strings.Replace(i.config(), "{", "{scopes: [read], ", 1) + "}" + protectedRoutes})
	for _, client := range [][2]string{{"v2", "modern"}, {"v2", "legacy"}, {"v1", "legacy"}} {
		t.Run(client[0]+"/"+client[1], func(t *testing.T) {
			t.Parallel()
			got := runNode[struct {
				Results json.RawMessage
				SignIns []struct{ Scope, Resource string }
			}](t, "oauth.mjs", claims{"url": p.URL, "sdk": client[0], "era": client[1], "tools": []string{"look", "purge"}})
			wantJSON(t, got.Results, `[{"content":[{"text":"seen by user-1"}]},{"content":[{"text":"purged"}]}]`)
			wantJSON(t, toJSON(got.SignIns), fmt.Sprintf(`[{"Scope":"read","Resource":%q},{"Resource":%[1]q}]`, p.URL))
			// A client that asks for no more than it is told must not lose what it had.
			wantText(t, got.SignIns[1].Scope, "admin", "read")
		})
	}
}

func TestBadTokensRunNothing(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := i.startProxy(t)
	good, encode := i.token(nil), base64.RawURLEncoding.EncodeToString
	parts, keyID := strings.Split(good, "."), i.key.Load().KeyID
	for name, test := range map[string]struct{ token, want string }{
		"expired":              {i.token(claims{"exp": time.Now().Add(-time.Minute).Unix()}), "expired"},
		"no expiry":            {i.token(claims{"exp": nil}), "expired"},
		"early":                {i.token(claims{"nbf": time.Now().Add(time.Hour).Unix()}), "not valid yet"},
		"other audience":       {i.token(claims{"aud": "https://other.example.com"}), "another audience"},
		"no audience":          {i.token(claims{"aud": nil}), "another audience"},
		"other issuer":         {i.token(claims{"iss": "https://other.example.com"}), "another issuer"},
		"no subject":           {i.token(claims{"sub": nil}), "no subject"},
		"a trigger as subject": {i.token(claims{"sub": "trigger:nightly"}), "only the id of a trigger"},
		"unsigned":             {encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "signed token"},
		"no signature":         {parts[0] + "." + parts[1] + ".", "sign"},
		"shared secret":        {sign(t, jose.HS256, &jose.JSONWebKey{Key: make([]byte, 32), KeyID: keyID}, i.payload(nil)), "signed token"},
		"other key":            {sign(t, jose.ES256, newSigningKey(t, keyID), i.payload(nil)), "signature"},
		"altered":              {parts[0] + "." + encode(i.payload(claims{"scope": "admin"})) + "." + parts[2], "signature"},
		"huge":                 {i.token(claims{"pad": strings.Repeat("x", 20_000)}), "longer than"},
		"not a token":          {"hello", "signed token"},
	} {
		t.Run(name, func(t *testing.T) {
			r := p.as(t, modern, test.token).refused(401, "a/count", test.want)
			wantText(t, r.Header.Get("Www-Authenticate"), `Bearer `, `error="invalid_token"`, `resource_metadata="`)
			wantNoText(t, r.Body, test.token)
		})
	}
	wantNoText(t, p.dial(t, legacy).refused(401, "a/count").Header.Get("Www-Authenticate"), "error=")
	p.as(t, modern, good).call("a/count", "").wantResult(t, `{"n":1}`)
}

func TestMetadataAndScopes(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := i.startProxy(t)
	address := strings.Replace(p.URL, "/mcp", "/.well-known/oauth-protected-resource/mcp", 1)
	wantText(t, p.dial(t, modern).refused(401, "a/who").Header.Get("Www-Authenticate"), `resource_metadata="`+address+`"`, `scope="read admin"`)
	for _, url := range []string{address, strings.TrimSuffix(address, "/mcp")} {
		wantJSON(t, []byte(get(t, url).Body), fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q],"scopes_supported":["read","admin"]}`, p.URL, i.url))
	}

	c := p.as(t, modern, i.token(claims{"scope": "read other", "scp": []string{"more"}, "team": "blue"}))
	c.call("a/who", "").wantResult(t, `{"id":"user-1","scopes":["read","other","more"],"claims":{"team":"blue"}}`)
	r := c.tool("purge", "{}").wantError(t, 403, "admin")
	wantEqual(t, "the status", r.Status, http.StatusForbidden)
	wantText(t, r.Header.Get("Www-Authenticate"), `error="insufficient_scope"`, `scope="read admin"`, address)

	// A page on another origin can sign in only if it may read the challenge.
	browser := p.dial(t, modern)
	browser.Header.Set("Origin", "http://localhost:3000")
	wantText(t, strings.ToLower(browser.refused(401, "a/who").Header.Get("Access-Control-Expose-Headers")), "www-authenticate", "retry-after")
}

func TestSigningKeysRotate(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := i.startProxy(t)
	old := p.as(t, modern, i.token(nil))
	old.call("a/who", "").wantResult(t, `{"id":"user-1"}`)
	i.rotate()
	fresh := p.as(t, modern, i.token(nil))
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() {
			if r, err := fresh.start("a/who", "").tryReply(); r.Result == nil {
				t.Errorf("a token of the new key got %s, %v", toJSON(r), err)
			}
		})
	}
	calls.Wait()
	if n := i.fetches.Load(); n > 4 {
		t.Errorf("the keys were fetched %d times for one rotation", n)
	}
	old.refused(401, "a/who", "signature")
}

func TestIssuerOutage(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	i.down.Store(true)
	config := "auth: {api_keys: {ci: key-of-ci}, oidc: " + i.config() + "}" + protectedRoutes
	p := startProxy(t, setup{Config: config})
	c := p.as(t, modern, i.token(nil))
	wantEqual(t, "Retry-After", c.refused(503, "a/who", "try again").Header.Get("Retry-After"), "1")
	p.as(t, modern, "key-of-ci").call("a/who", "").wantResult(t, `{"id":"ci"}`)

	i.down.Store(false)
	c.call("a/who", "").wantResult(t, `{}`)
	p.as(t, modern, i.token(claims{"sub": "ci"})).refused(401, "a/who", "API key")

	// The keys that it has outlast the issuer, and a reload.
	i.down.Store(true)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config+"data: {n: 1}") })
	p.as(t, modern, i.token(claims{"sub": "user-2"})).call("a/who", "").wantResult(t, `{"id":"user-2"}`)
}

// wantEnd checks that a listening stream ends with no further notice.
func (s stream) wantEnd(t *testing.T) {
	t.Helper()
	s.reply(t).wantNotifications(t)
}

func TestExpiryEndsAStream(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := i.startProxy(t)
	eachEra(t, func(t *testing.T, e era) {
		c := p.as(t, e, i.token(nil))
		c.call("a/who", "").wantResult(t, `{}`)
		c.Header.Set("Authorization", "Bearer "+i.token(claims{"exp": time.Now().Add(4 * time.Second).Unix()}))
		c.listen(`{"toolsListChanged":true}`).wantEnd(t)
		c.refused(401, "a/who", "expired")
		// A session belongs to the subject, so it outlives a token.
		c.Header.Set("Authorization", "Bearer "+i.token(nil))
		c.call("a/who", "").wantResult(t, `{}`)
	})
}

func TestIssuerWithOnlyOAuthMetadata(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	plain := serveREST(t, map[string]http.HandlerFunc{"/.well-known/oauth-authorization-server/{tenant}": func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(toJSON(claims{"issuer": "http://" + r.Host + "/ours", "jwks_uri": i.url + "/keys"}))
	}})
	start := func(issuer string) *client {
		p := startProxy(t, setup{Config: fmt.Sprintf("auth: {oidc: {issuer: %q, audience: %q}}", issuer, testAudience) + protectedRoutes})
		return p.as(t, modern, i.token(claims{"iss": issuer}))
	}
	start(plain+"/ours").call("a/who", "").wantResult(t, `{"id":"user-1"}`)
	start(plain+"/another").refused(http.StatusServiceUnavailable, "a/who")
}

func TestScopeClaims(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	token := i.token(claims{"scope": "a", "scp": "b", "roles": []string{"admin"}})
	p := i.startProxy(t)
	p.as(t, modern, token).call("a/who", "").wantResult(t, `{"scopes":["a","b"]}`)
	named := strings.Replace(i.config(), "{", "{scope_claims: [scp, roles], ", 1)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, "auth: {oidc: "+named+"}"+protectedRoutes) })
	p.as(t, modern, token).call("a/who", "").wantResult(t, `{"scopes":["b","admin"]}`)
}
