package config

import (
	"crypto/tls"
	"crypto/x509"
	"time"

	"mcpproxy/config/node"
)

// UpstreamAuth is how the proxy proves itself to an upstream: exactly one of its fields.
type UpstreamAuth struct {
	Origin
	Bearer *node.Node `key:"bearer" credential:"true" group:"kind" is:"template" doc:"A token, sent as Authorization: Bearer. Or {per_caller: MAP}, with a token for each caller.id."`
	Basic  *BasicAuth `key:"basic" credential:"true" group:"kind" doc:"A user name and password."`
	OAuth2 *OAuth2    `key:"oauth2" group:"kind" doc:"Tokens from an OAuth 2.0 token endpoint."`
	SignIn *SignIn    `key:"sign_in" group:"kind" doc:"Tokens from a person's sign-in, made with mcpproxy login."`
	Login  *Login     `key:"login" group:"kind" doc:"Steps that log in."`
}

// BasicAuth is HTTP basic authentication.
type BasicAuth struct {
	Origin
	Username *node.Node `key:"username" is:"template" required:"true" doc:"The user name."`
	Password *node.Node `key:"password" credential:"true" is:"template" doc:"The password. Default: empty."`
}

// OAuth2 gets tokens by the client credentials grant, or by token exchange.
type OAuth2 struct {
	Origin
	TokenURL     string     `key:"token_url" doc:"The token endpoint. Default for an MCP upstream: discovered."`
	ClientID     *node.Node `key:"client_id" is:"template" required:"true" doc:"The proxy's client id."`
	ClientSecret *node.Node `key:"client_secret" credential:"true" is:"template" doc:"Its secret."`
	PrivateKey   *node.Node `key:"private_key" credential:"true" is:"template" doc:"A PEM key that signs a JWT, in place of client_secret (RFC 7523)."`
	Resource     string     `key:"resource" doc:"Sent as the resource parameter (RFC 8707). Default for an MCP upstream: its url."`
	Scopes       []string   `key:"scopes" doc:"The scopes to ask for."`
	Audience     string     `key:"audience" doc:"Sent as the audience parameter, which some providers need."`
	Exchange     bool       `key:"exchange" doc:"Trade the caller's token for one that the upstream takes (RFC 8693)."`
}

// Login is for a service with a login call of its own.
type Login struct {
	Origin
	Steps   []*Step       `key:"steps" required:"true" doc:"The value that they respond with is login. Cookies that they receive are kept."`
	TTL     time.Duration `key:"ttl" positive:"true" doc:"How long a login is used. Default: until it has expired."`
	Expired *node.Node    `key:"expired" is:"condition" doc:"Whether a response calls for a new login and one more try. Default: response.status == 401."`
}

// UpstreamTLS is whom the proxy trusts, and how it identifies itself, on a connection to an upstream.
type UpstreamTLS struct {
	Origin
	CA   File `key:"ca" doc:"PEM certificates to trust in place of the system's."`
	Cert File `key:"cert" doc:"The proxy's PEM client certificate."`
	Key  File `key:"key" doc:"Its PEM private key."`
}

func (a *UpstreamAuth) check(c *checker) {
	const hint = "write one of bearer, basic, oauth2, sign_in and login"
	if c.atMostOne(hint, "bearer", "basic", "oauth2", "sign_in", "login") == 0 && !c.hasUnknown {
		c.missing("a kind of credential", hint)
	}
	for _, key := range []string{"oauth2", "login"} {
		if n := c.Node.Get(key); n != nil && n.Kind == node.Object && len(n.Fields) == 0 {
			c.d.failf(c.KeyAt(key), "for a sign-in in the browser, with mcpproxy login, write sign_in: {}", "%s.%s has no settings", c.d.path(), key)
		}
	}
}

func (o *OAuth2) check(c *checker) {
	c.atMostOne("a client proves itself in one way", "client_secret", "private_key")
	if c.given("token_url") {
		c.httpURL("token_url", o.TokenURL)
	}
}

func (t *UpstreamTLS) check(c *checker) {
	if c.given("ca") && !x509.NewCertPool().AppendCertsFromPEM(t.CA.Data) {
		c.invalid("ca", "it should start with -----BEGIN CERTIFICATE-----", "holds no PEM certificate")
	}
	switch {
	case c.given("cert") && !c.given("key"):
		c.missing("key", "if the certificate's file holds its key too, name it twice")
	case c.given("key") && !c.given("cert"):
		c.missing("cert", "a key goes with a client certificate")
	case c.given("cert") && !c.failed["key"]:
		if _, err := tls.X509KeyPair(t.Cert.Data, t.Key.Data); err != nil {
			c.invalid("cert", "", "and key are not a PEM pair: %v", err)
		}
	}
}
