// Package backend is an upstream as steps see it: the headers that it gets, and the tokens and logins that it needs.
package backend

import (
	"net/http"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// Backend is one upstream.
type Backend struct {
	Name string
	Decl *config.Upstream
	// Reads is what its headers and credentials read of a call, and so what each route that calls it reads.
	Reads template.Reads
	// Hash changes with its settings.
	Hash string

	// fixed has the headers that are the same for every caller, and headers the rest.
	fixed   http.Header
	headers []Header
	// loginHeaders are those that read login, and forwarded the names of the caller's that are passed on.
	loginHeaders []Header
	forwarded    []string
	// authorization is set if that header depends on the caller, and grantor if credentials must be obtained.
	authorization *authorization
	grantor       *grantor
}

// Target is one thing that an upstream serves. An OpenAPI operation counts as a tool.
type Target struct {
	Upstream string
	Kind     protocol.Kind
	// Name is empty for an exposed method or notification, which goes by the name that the client used.
	Name string
}

// Target names one of its things.
func (b *Backend) Target(kind protocol.Kind, name string) Target { return Target{b.Name, kind, name} }

// Login gives its login, or nil.
func (b *Backend) Login() *config.Login {
	if b.Decl.Auth == nil {
		return nil
	}
	return b.Decl.Auth.Login
}

// KeepsCallerState reports whether the upstream keeps something for each caller between calls: a session, a process or cookies.
func (b *Backend) KeepsCallerState() bool {
	return b.Decl.Type == "mcp" && !b.Decl.Shared || b.Login() != nil
}

// Specs describes it, and its token endpoint if it has one, for a pool of connections. The env serves the requests
// that it gets on behalf of no caller, and needs no Upstreams.
func (b *Backend) Specs(env engine.Env, wantCatalog bool) []upstream.Spec {
	specs := []upstream.Spec{{
		Name: b.Name, Config: b.Decl, Header: b.fixed, MaxResponse: int64(env.Config.Server.Limits.ResponseBytes), WantCatalog: wantCatalog,
	}}
	if b.grantor != nil && !b.grantor.personal() {
		specs[0].Credentials = func(set *upstream.Set) upstream.Credentials {
			own := env
			own.Upstreams = set
			return ownCredentials{b, &own}
		}
	}
	if auth := b.Decl.Auth; auth != nil && auth.OAuth2 != nil {
		specs = append(specs, upstream.Spec{
			Name: tokenEndpoint(b.Name), TokenEndpoint: true, MaxResponse: 1 << 20,
			Config: &config.Upstream{Type: "http", URL: auth.OAuth2.TokenURL, TLS: b.Decl.TLS, Timeout: b.Decl.Timeout, Retries: b.Decl.Retries},
		})
	}
	return specs
}
