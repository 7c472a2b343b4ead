package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"mcpproxy/internal/protocol"
)

const (
	maxTokenBytes = 16 << 10
	// maxVerified is how many tokens are remembered with one set of keys, to spare checking a signature on each call.
	maxVerified = 10_000
)

type issuerSettings struct {
	url, audience, jwksURL string
	scopeClaims            []string
}

// issuer verifies one issuer's tokens.
type issuer struct {
	issuerSettings
	client *http.Client
	keys   atomic.Pointer[keySet]
	// waiting counts the tokens that wait for a fetch.
	waiting atomic.Int64

	// fetching guards the fields below. It is a channel, so that a request can stop waiting for it.
	fetching chan struct{}
	// lastFetch is when the latest fetch began, and lastFetchErr how it ended.
	lastFetch    time.Time
	lastFetchErr error
}

// keySet is the issuer's keys at one time, and the tokens that have passed with them.
type keySet struct {
	jose.JSONWebKeySet
	fetched time.Time
	// verified maps a fingerprint to its *Identity.
	verified sync.Map
	count    atomic.Int64
}

func newIssuer(settings issuerSettings) *issuer {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &issuer{issuerSettings: settings, client: &http.Client{Transport: transport, Timeout: fetchTimeout}, fetching: make(chan struct{}, 1)}
}

// Only signatures by public key count: with a shared secret, or none, anyone who can verify a token could make one.
func algorithms() []jose.SignatureAlgorithm {
	return []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA}
}

var errExpired = errors.New("the token has expired")

func (i *issuer) verify(ctx context.Context, token string, hash fingerprint) (*Identity, error) {
	keys := i.currentKeys()
	if keys != nil {
		if known, ok := keys.verified.Load(hash); ok {
			if identity := known.(*Identity); time.Now().Before(identity.Expires) {
				return identity, nil
			}
			return nil, errExpired
		}
	}
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("the token is longer than %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(token, algorithms())
	if err != nil {
		return nil, errors.New("the credential is neither a known API key nor a signed token")
	}
	payload := keys.signedPayload(signed)
	if id := signed.Signatures[0].Header.KeyID; payload == nil && (keys == nil || id == "" || len(keys.Key(id)) == 0) {
		// The issuer may have a new key.
		if keys, err = i.refresh(ctx); err != nil {
			return nil, err
		}
		payload = keys.signedPayload(signed)
	}
	if payload == nil {
		return nil, errors.New("the token's signature is not the issuer's")
	}
	identity, err := i.identify(ctx, token, signed.Signatures[0].Header, payload)
	if err == nil {
		if keys.count.Add(1)%maxVerified == 0 {
			keys.verified.Clear()
		}
		keys.verified.Store(hash, identity)
	}
	return identity, err
}

// signedPayload gives a token's payload if one of the keys signed it, and otherwise nil.
func (k *keySet) signedPayload(signed *jose.JSONWebSignature) []byte {
	if k == nil {
		return nil
	}
	for _, key := range k.Keys {
		if id := signed.Signatures[0].Header.KeyID; (id == "" || id == key.KeyID) && key.IsPublic() && key.Use != "enc" {
			if payload, err := signed.Verify(key); err == nil {
				return payload
			}
		}
	}
	return nil
}

// verifiedPayload is the oidc.KeySet of a token whose signature has been checked.
type verifiedPayload []byte

func (o verifiedPayload) VerifySignature(context.Context, string) ([]byte, error) { return o, nil }

func (i *issuer) identify(ctx context.Context, token string, header jose.Header, payload []byte) (*Identity, error) {
	rules := &oidc.Config{SkipClientIDCheck: true, SkipIssuerCheck: true}
	for _, algorithm := range algorithms() {
		rules.SupportedSigningAlgs = append(rules.SupportedSigningAlgs, string(algorithm))
	}
	// Issuer and audience are compared here, to say which of them is wrong.
	parsed, err := oidc.NewVerifier(i.url, verifiedPayload(payload), rules).Verify(ctx, token)
	_, expired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case expired:
		return nil, errExpired
	case err != nil:
		return nil, errors.New("the token is not valid yet, or its claims are malformed")
	case parsed.Issuer != i.url:
		return nil, errors.New("the token is from another issuer")
	case !slices.Contains(parsed.Audience, i.audience):
		return nil, errors.New("the token is for another audience")
	}
	v, _ := protocol.Decode(payload) // it has just been read as claims
	claims, _ := v.(map[string]any)
	if kind := i.nonAccessKind(header, claims, parsed.Audience); kind != "" {
		return nil, fmt.Errorf("the token is not an access token, but %s", kind)
	}
	client, _ := claims["client_id"].(string)
	identity := &Identity{ID: cmp.Or(parsed.Subject, client), Claims: claims, Expires: parsed.Expiry}
	for _, name := range i.scopeClaims {
		identity.Scopes = append(identity.Scopes, scopes(claims[name])...)
	}
	if identity.ID == "" {
		return nil, errors.New("the token names no subject")
	}
	return identity, nil
}

// nonAccessKind describes a token that its issuer signed for something else than access to the proxy, or gives "".
// An ID token passes if it was issued to the client whose id is the audience.
// https://www.rfc-editor.org/rfc/rfc8725#section-3.11
func (i *issuer) nonAccessKind(header jose.Header, claims map[string]any, audience []string) string {
	text := func(v any) string { s, _ := v.(string); return s }
	mediaType := strings.TrimPrefix(strings.ToLower(text(header.ExtraHeaders[jose.HeaderType])), "application/")
	// Issuers differ in which claim says what a token is for.
	use := strings.ToLower(cmp.Or(text(claims["token_use"]), text(claims["typ"]), text(claims["token_type"]), text(claims["type"])))
	isID := use == "id" || claims["at_hash"] != nil || claims["c_hash"] != nil
	switch party := text(claims["azp"]); {
	case !slices.Contains([]string{"", "jwt", "jose", "jws", "at+jwt", "id_token+jwt"}, mediaType):
		return fmt.Sprintf("of type %.40q", mediaType)
	case claims["events"] != nil || use == "logout":
		return "a logout or event token"
	case use == "refresh" || use == "offline":
		return "a refresh token"
	case isID && len(audience) > 1 && party != "" && party != i.audience:
		return "another client's ID token"
	}
	return ""
}

// scopes reads a claim that issuers write either as one string or as a list.
func scopes(claim any) (names []string) {
	switch claim := claim.(type) {
	case string:
		return strings.Fields(claim)
	case []any:
		for _, item := range claim {
			names = append(names, scopes(item)...)
		}
	}
	return names
}
