package config

import (
	"net/netip"
	"net/url"
	"strings"
)

// SignIn gets tokens by having a person sign in.
type SignIn struct {
	Origin
	ClientID          string   `key:"client_id" doc:"A client that is registered with the authorization server. Default: the proxy registers one."`
	ClientSecret      string   `key:"client_secret" credential:"true" doc:"Its secret, if it has one."`
	ClientMetadataURL string   `key:"client_metadata_url" doc:"The HTTPS URL of a client metadata document, used as the client id where the server takes one."`
	Scopes            []string `key:"scopes" doc:"The scopes to ask for. Default: those that the upstream names."`
	RedirectPort      int      `key:"redirect_port" doc:"The port in the redirect URI, for a service that wants an exact one. Default: any free port."`
	PerCaller         bool     `key:"per_caller" doc:"Each caller needs a sign-in of its own, from login --caller ID."`
	AuthorizeURL      string   `key:"authorize_url" doc:"The authorization endpoint. Default for an MCP upstream: discovered."`
	TokenURL          string   `key:"token_url" doc:"The token endpoint. Default for an MCP upstream: discovered."`
}

const needsHTTPS = "is plain HTTP beyond loopback, where anyone on the way could read the tokens"

// Confidential reports whether an address is HTTPS, or HTTP on loopback.
func Confidential(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost"))
}

func (c *checker) confidentialURL(key, value string) {
	if strings.HasPrefix(strings.ToLower(value), "http://") && !Confidential(value) {
		c.invalid(key, "start it with https://", needsHTTPS)
	}
}

func (s *SignIn) check(c *checker) {
	if c.given("redirect_port") && (s.RedirectPort < 1 || s.RedirectPort > 65535) {
		c.invalid("redirect_port", "", "must be from 1 to 65535")
	}
	for key, value := range map[string]string{"authorize_url": s.AuthorizeURL, "token_url": s.TokenURL} {
		if c.given(key) {
			c.httpURL(key, value)
			c.confidentialURL(key, value)
		}
	}
	switch endpoints := c.given("authorize_url"); {
	case endpoints != c.given("token_url"):
		c.missing("both authorize_url and token_url", "for an MCP upstream, both may be left out")
	case !c.given("client_id") && (endpoints || c.given("client_secret")):
		c.missing("client_id", "register a client with the service, with the redirect URI http://127.0.0.1/callback")
	}
	if u, err := url.Parse(s.ClientMetadataURL); c.given("client_metadata_url") && (err != nil || u.Scheme != "https" || len(u.Path) < 2) {
		c.invalid("client_metadata_url", "for example https://example.com/client.json", "must be an HTTPS URL with a path")
	}
}

// checkOAuth checks what an upstream's auth needs of its type and url.
func (u *Upstream) checkOAuth(c *checker) {
	if u.Auth == nil {
		return
	}
	const hint = "only an MCP upstream's endpoints are discovered"
	signIn, oauth := u.Auth.SignIn, u.Auth.OAuth2
	discovers := oauth != nil && !oauth.Has("token_url")
	switch {
	case u.Type == "http" && signIn != nil && !signIn.Has("authorize_url") && !signIn.Has("token_url"):
		c.d.failf(signIn.Pos(), hint, "%s.auth.sign_in needs authorize_url and token_url", c.d.path())
	case u.Type == "http" && discovers:
		c.d.failf(oauth.Pos(), hint, "%s.auth.oauth2 needs token_url", c.d.path())
	case signIn != nil || discovers:
		c.confidentialURL("url", u.URL)
	}
}
