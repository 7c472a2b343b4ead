package main

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"time"
)

// An issuer signs OpenID Connect tokens, and serves the key that checks them.
type issuer struct {
	*httptest.Server
	key *rsa.PrivateKey
}

func base64URL(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func startIssuer() (*issuer, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	keys := encode(map[string]any{"keys": []map[string]string{
		{"kty": "RSA", "kid": "1", "n": base64URL(key.N.Bytes()), "e": base64URL(big.NewInt(int64(key.E)).Bytes())},
	}})
	serve := func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, keys) }
	return &issuer{httptest.NewServer(http.HandlerFunc(serve)), key}, nil
}

// token makes the token of a user who is in some number of groups.
func (i *issuer) token(user, groups int) (string, error) {
	names := make([]string, groups)
	for n := range names {
		names[n] = fmt.Sprintf("5f0c1a9e-7b34-4c1d-9a52-%012d", n)
	}
	claims := map[string]any{
		"iss": i.URL, "aud": "bench", "sub": fmt.Sprint("user-", user), "exp": time.Now().Add(time.Hour).Unix(), "scope": "read write", "groups": names,
	}
	signed := base64URL([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + base64URL(encode(claims))
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:])
	return signed + "." + base64URL(signature), err
}
