// Package auth finds out who is calling, from an API key or an OpenID Connect bearer token.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"time"

	"mcpproxy/config"
)

var (
	// ErrMissing means that a request has no credential at all.
	ErrMissing = errors.New("no credential was sent")
	// ErrUnavailable means that a token could not be judged, since its issuer's keys are out of reach.
	ErrUnavailable = errors.New("the issuer's keys are unavailable")
)

// Identity is who a credential stands for. It is never changed.
type Identity struct {
	ID     string
	Scopes []string
	// Claims is nil, and Expires zero, for an API key.
	Claims  map[string]any
	Expires time.Time
}

// fingerprint stands for a credential in a map, where comparing the credential itself would leak it through timing.
type fingerprint [sha256.Size]byte

// Authenticator checks credentials by one config.
type Authenticator struct {
	keys map[fingerprint]*Identity
	// keyIDs are the ids that API keys have, and so no token may.
	keyIDs map[string]bool
	issuer *issuer
}

// New gives nil for a config that lets anyone call. Previous, if it has the same issuer, hands on its signing keys.
func New(cfg *config.Auth, previous *Authenticator) *Authenticator {
	if cfg == nil || cfg.None {
		return nil
	}
	a := &Authenticator{keys: map[fingerprint]*Identity{}, keyIDs: map[string]bool{}}
	for _, e := range cfg.APIKeys {
		a.keys[sha256.Sum256([]byte(e.Value.Key))], a.keyIDs[e.Key] = &Identity{ID: e.Key, Scopes: e.Value.Scopes}, true
	}
	if cfg.OIDC != nil {
		settings := issuerSettings{cfg.OIDC.Issuer, cfg.OIDC.Audience, cfg.OIDC.JWKSURL, cfg.OIDC.ScopeClaims}
		if settings.scopeClaims == nil {
			settings.scopeClaims = []string{"scope", "scp"}
		}
		a.issuer = newIssuer(settings)
		if previous != nil && previous.issuer != nil && reflect.DeepEqual(previous.issuer.issuerSettings, settings) {
			a.issuer = previous.issuer
		}
	}
	return a
}

// Bearer gives a request's bearer token, or "".
func Bearer(header http.Header) string {
	if values := header["Authorization"]; len(values) > 0 {
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(token)
		}
	}
	return ""
}

// CheckRequest is Check for the API key or the bearer token in a request's headers. It also gives the one that passed.
func (a *Authenticator) CheckRequest(ctx context.Context, header http.Header) (*Identity, string, error) {
	bearer := Bearer(header)
	if key := header["X-Api-Key"]; len(key) > 0 {
		// The key may be meant for an upstream, beside a token that is meant for the proxy.
		if identity, err := a.Check(ctx, key[0]); err == nil || bearer == "" || bearer == key[0] {
			return identity, key[0], err
		}
	}
	identity, err := a.Check(ctx, bearer)
	return identity, bearer, err
}

// Check gives a credential's identity. Any error but ErrUnavailable may be shown to whoever sent it.
func (a *Authenticator) Check(ctx context.Context, credential string) (*Identity, error) {
	if credential == "" {
		return nil, ErrMissing
	}
	hash := fingerprint(sha256.Sum256([]byte(credential)))
	if identity := a.keys[hash]; identity != nil {
		return identity, nil
	}
	if a.issuer == nil {
		return nil, errors.New("the API key is not known")
	}
	identity, err := a.issuer.verify(ctx, credential, hash)
	if err == nil && strings.HasPrefix(identity.ID, config.TriggerCallerPrefix) {
		return nil, errors.New("the token's subject starts with " + config.TriggerCallerPrefix + ", as only the id of a trigger may")
	}
	if err == nil && a.keyIDs[identity.ID] {
		// They would share sessions and state.
		return nil, errors.New("the token's subject is also the id of an API key")
	}
	return identity, err
}
