package e2e

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

func TestOAuthPrivateKeyAndResource(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/token" {
			_, _ = w.Write(toJSON(claims{"authorized": r.Header.Get("Authorization") == "Bearer token-for-urn:shop"}))
			return
		}
		var got jwt.Claims
		assertion, err := jwt.ParseSigned(r.FormValue("client_assertion"), []jose.SignatureAlgorithm{jose.EdDSA})
		if err != nil || assertion.Claims(public, &got) != nil ||
			got.Validate(jwt.Expected{Issuer: "proxy", Subject: "proxy", AnyAudience: jwt.Audience{"http://" + r.Host + "/token"}}) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(toJSON(claims{"access_token": "token-for-" + r.FormValue("resource")}))
	}))
	t.Cleanup(server.Close)
	s := setup{Env: []string{"KEY=" + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}, Config: strings.ReplaceAll(`
secrets: {key: {env: KEY}}
upstreams:
  shop:
    type: http
    url: URL
    auth: {oauth2: {token_url: URL/token, client_id: proxy, private_key: "${{ secrets.key }}", resource: "urn:shop"}}
methods:
  acme/me: {steps: [{http: {upstream: shop, path: /me}}]}
`, "URL", server.URL)}
	wantJSON(t, []byte(runCLI(t, s, "call", "acme/me").wantExit(t, 0).Stdout), `{"authorized": true}`)

	s.Env = []string{"KEY=" + string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))}
	wantText(t, runCLI(t, s, "call", "acme/me").wantExit(t, 1).Stderr, "private_key holds no unencrypted PEM key")
}
