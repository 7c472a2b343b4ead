package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const testAudience = "https://mcp.example.com/mcp"

type claims = map[string]any

// issuer is an OpenID Connect server with one signing key. It registers any client, and its user agrees to everything.
type issuer struct {
	t   *testing.T
	url string
	key atomic.Pointer[jose.JSONWebKey]
	// down makes it answer 503, and fetches counts the requests for its keys.
	down    atomic.Bool
	fetches atomic.Int64
	// grants maps a code to the query that asked for it.
	grants sync.Map
}

func startIssuer(t *testing.T) *issuer {
	i := &issuer{t: t}
	i.rotate()
	answer := func(w http.ResponseWriter, body claims) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(toJSON(body))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, claims{
			"issuer": i.url, "jwks_uri": i.url + "/keys", "authorization_endpoint": i.url + "/authorize", "token_endpoint": i.url + "/token",
			"registration_endpoint": i.url + "/register", "response_types_supported": []string{"code"}, "subject_types_supported": []string{"public"},
			"id_token_signing_alg_values_supported": []string{"ES256"}, "code_challenge_methods_supported": []string{"S256"},
		})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		i.fetches.Add(1)
		answer(w, claims{"keys": []any{claims{"kty": "of the future"}, i.key.Load().Public()}})
	})
	mux.HandleFunc("/register", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, claims{"client_id": "registered", "redirect_uris": []string{"http://127.0.0.1/callback"}})
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		code := rand.Text()
		i.grants.Store(code, r.URL.Query())
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code="+code, http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		found, _ := i.grants.LoadAndDelete(r.FormValue("code"))
		asked, _ := found.(url.Values)
		if proof := sha256.Sum256([]byte(r.FormValue("code_verifier"))); base64.RawURLEncoding.EncodeToString(proof[:]) != asked.Get("code_challenge") {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		token := i.token(claims{"scope": asked.Get("scope"), "aud": []string{asked.Get("resource"), testAudience}})
		answer(w, claims{"access_token": token, "token_type": "Bearer", "scope": asked.Get("scope")})
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func newSigningKey(t *testing.T, id string) *jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return &jose.JSONWebKey{Key: key, KeyID: id, Use: "sig"}
}

// rotate withdraws the signing key for a new one.
func (i *issuer) rotate() { i.key.Store(newSigningKey(i.t, rand.Text())) }

// config is the value of auth.oidc.
func (i *issuer) config() string {
	return fmt.Sprintf("{issuer: %q, audience: %q}", i.url, testAudience)
}

// payload gives the claims of a good token with some changes. A nil value leaves a claim out.
func (i *issuer) payload(changes claims) []byte {
	all := claims{"iss": i.url, "aud": testAudience, "sub": "user-1", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	return toJSON(all)
}

func (i *issuer) token(changes claims) string {
	return sign(i.t, jose.ES256, i.key.Load(), i.payload(changes))
}

func sign(t *testing.T, algorithm jose.SignatureAlgorithm, key *jose.JSONWebKey, payload []byte) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
	must(t, err)
	signed, err := signer.Sign(payload)
	must(t, err)
	token, err := signed.CompactSerialize()
	must(t, err)
	return token
}

// as is connect for a client with a key or token.
func (p *proxy) as(t *testing.T, e era, credential string) *client {
	t.Helper()
	c := p.dial(t, e)
	c.Header.Set("Authorization", "Bearer "+credential)
	if e != modern {
		c.initialize()
	}
	return c
}
