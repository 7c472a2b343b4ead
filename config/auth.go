package config

import (
	"net"
	"net/url"
	"strings"
)

// Auth says who may call.
type Auth struct {
	Origin
	APIKeys Map[*APIKey] `key:"api_keys" credential:"true" doc:"A caller's id to its key, which is sent as a Bearer token or X-API-Key."`
	OIDC    *OIDC        `key:"oidc" doc:"Accept the bearer tokens of an OpenID Connect issuer."`

	// None is set by "auth: none".
	None bool
}

// APIKey is one caller's key. A bare string is the key.
type APIKey struct {
	Origin
	Key    string   `key:"key" credential:"true" required:"true" short:"true" doc:"The key, best from secrets."`
	Scopes []string `key:"scopes" doc:"What expressions see as caller.scopes."`
}

// OIDC names the issuer whose tokens are accepted.
type OIDC struct {
	Origin
	Issuer      string   `key:"issuer" required:"true" doc:"The issuer's URL, exactly as its tokens have it."`
	Audience    string   `key:"audience" required:"true" doc:"What a token's aud must include: normally the endpoint's public URL."`
	JWKSURL     string   `key:"jwks_url" doc:"Where its keys are. Default: as its discovery document says."`
	ScopeClaims []string `key:"scope_claims" doc:"The claims whose values are caller.scopes, such as [scp, roles]. Default: scope and scp."`
	Scopes      []string `key:"scopes" doc:"The scopes that clients are told to ask for. Default: those with which allow rules grant access."`
}

func (*Auth) word() string { return "none" }
func (a *Auth) setWord()   { a.None = true }

// check keeps an auth key with nothing under it from passing for protection.
func (a *Auth) check(c *checker) {
	if len(c.Node.Fields) == 0 {
		c.missing("api_keys or oidc", `or write "auth: none" to let anyone call`)
	}
	owners := map[string]string{}
	for _, e := range a.APIKeys {
		if owner, taken := owners[e.Value.Key]; taken && e.Value.Key != "" {
			c.d.failf(e.Pos, "give each caller its own", "auth.api_keys.%s has the same key as %s", e.Key, owner)
		}
		owners[e.Value.Key] = e.Key
		if strings.HasPrefix(e.Key, TriggerCallerPrefix) {
			c.d.failf(e.Pos, "choose another name", "auth.api_keys.%s starts with %q, as only the id of a trigger may", e.Key, TriggerCallerPrefix)
		}
		if e.Key == "anonymous" {
			c.d.failf(e.Pos, "choose another name", "auth.api_keys.anonymous has the id of a caller with no credential")
		}
	}
}

func (k *APIKey) check(c *checker) { c.bearerText("key", k.Key) }

// bearerText checks a credential that clients are to send.
func (c *checker) bearerText(key, value string) {
	if c.given(key) && (value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' })) {
		c.invalid(key, "a header must be able to carry it", "must be printable ASCII with no spaces, and not empty")
	}
}

func (o *OIDC) check(c *checker) {
	checkURL := func(key, value string) {
		if !c.given(key) {
			return
		}
		c.httpURL(key, value)
		if u, err := url.Parse(value); err == nil && u.Scheme == "http" && strings.Contains(u.Hostname(), ".") && !net.ParseIP(u.Hostname()).IsLoopback() {
			c.d.problems.Warnf(c.At(key), "use https", "auth.oidc.%s is plain http, so whoever is on the way to it can forge tokens", key)
		}
	}
	checkURL("issuer", o.Issuer)
	checkURL("jwks_url", o.JWKSURL)
	if c.given("audience") && o.Audience == "" {
		c.invalid("audience", "", "is empty")
	}
}
