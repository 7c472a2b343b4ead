package postman

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// authenticate adds a request's credentials. It comes first, since they replace a header or query parameter of the same name.
func (t *tool) authenticate(a *auth) {
	credential := func(name, setting string) string {
		return t.authTemplate(t.credentials.hide(name, a.settings.value(setting), inAuth))
	}
	switch a.kind {
	case "noauth":
	case "bearer":
		t.setAuth("bearer", protocol.Quote(credential("token", "token")))
	case "basic":
		basic := protocol.Object{}.WithText("username", credential("username", "username"))
		// Some services take a key as the user name, with no password.
		if a.settings.value("password") != "" || a.settings.value("username") == "" {
			basic = basic.WithText("password", credential("password", "password"))
		}
		t.setAuth("basic", basic.Raw())
	case "apikey":
		name := t.variables.expand(a.settings.value("key"), always)
		switch {
		case name == "" || !t.isFixedName(name):
			t.note("API keys with no name are left out", t.name)
		case a.settings.value("in") == "query":
			t.query = t.query.WithText(name, credential(name, "value"))
		default:
			t.setHeader(name, credential(name, "value"))
		}
	case "oauth2":
		t.oauth2(a.settings, credential)
	default:
		t.rememberCredentials(a.settings)
		t.note("auth of type "+importers.CleanName(a.kind)+" is left out, so these are sent without it", t.name)
	}
}

func (t *tool) oauth2(settings pairs, credential func(name, setting string) string) {
	t.rememberCredentials(settings)
	tokenURL := t.credentials.hideInText(t.variables.expand(settings.value("accessTokenUrl"), always))
	address, err := url.Parse(tokenURL)
	isKnown := err == nil && importers.IsHTTP(address) && address.User == nil && !strings.ContainsAny(tokenURL, "{#")
	prefix, hasPrefix := settings.find("headerPrefix")
	switch {
	case settings.value("addTokenTo") == "queryParams":
		t.query = t.query.WithText("access_token", credential("access_token", "accessToken"))
	case settings.value("grant_type") == "client_credentials" && isKnown:
		client := protocol.Object{}.WithText("token_url", tokenURL).
			WithText("client_id", credential("client_id", "clientId")).WithText("client_secret", credential("client_secret", "clientSecret"))
		if scopes := strings.Fields(importers.Literal(t.credentials.redact(t.variables.expand(settings.value("scope"), always)))); len(scopes) > 0 {
			client = client.With("scopes", protocol.QuoteAll(scopes))
		}
		t.setAuth("oauth2", client.Raw())
		return
	case hasPrefix && strings.TrimSpace(string(prefix.Value)) != "Bearer":
		t.setHeader("Authorization", strings.TrimSpace(t.authTemplate(t.credentials.hideInText(t.variables.expand(strings.TrimSpace(string(prefix.Value)), always)))+" "+credential("access_token", "accessToken")))
	default:
		t.setAuth("bearer", protocol.Quote(credential("access_token", "accessToken")))
	}
	if cmp.Or(settings.value("accessTokenUrl"), settings.value("authUrl")) != "" {
		t.note("OAuth sign-in is left out, so the access token is a secret to supply", t.name)
	}
}

// rememberCredentials records the credentials of an auth, so that they are hidden wherever else the file has them.
func (t *tool) rememberCredentials(settings pairs) {
	for _, p := range settings {
		if name := p.name(); slices.Contains([]string{"password", "secretKey", "authKey", "consumerSecret", "tokenSecret", "privateKey", "secret"}, name) && p.Value != "" {
			t.credentials.hide(name, string(p.Value), inAuth)
		}
	}
}

// authTemplate converts a value of an auth. An upstream can't read params, so each variable in it becomes a secret.
func (t *tool) authTemplate(text string) string {
	return mapParts(strings.TrimSpace(strings.Map(spaceForControl, text)), importers.Literal, func(name string) string {
		t.credentials.markVariable(name)
		return importers.Expression(t.variable(name, place{}))
	})
}

func (t *tool) setAuth(kind string, value protocol.Raw) {
	t.auth = protocol.Object{}.With(kind, value)
}
