// Package backend is an upstream as steps see it: the headers that it gets, and the tokens and logins that it needs.
package backend

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/mockapi"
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
	// SignIn is nil without auth.sign_in.
	SignIn *SignIn

	// fixed has the headers that are the same for every caller, and headers the rest.
	fixed   http.Header
	headers []Header
	// loginHeaders are those that read login, and forwarded the names of the caller's that are passed on.
	loginHeaders []Header
	forwarded    []string
	// authorization is set if that header depends on the caller, and grantor if credentials must be obtained.
	authorization *authorization
	grantor       *grantor
	// mock gives what stands in for an upstream that has an OpenAPI document.
	mock func() (*mockapi.Service, error)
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
		PerCaller: b.Reads.VariesByCaller(),
	}}
	if b.grantor != nil && !b.grantor.perCaller() {
		specs[0].Credentials = func(set *upstream.Set) upstream.Credentials {
			own := env
			own.Upstreams = set
			return ownCredentials{b, &own}
		}
	}
	if auth := b.Decl.Auth; auth != nil && auth.OAuth2 != nil && auth.OAuth2.TokenURL != "" {
		specs = append(specs, upstream.Spec{
			Name: tokenEndpoint(b.Name), TokenEndpoint: true, MaxResponse: 1 << 20,
			Config: &config.Upstream{Type: "http", URL: auth.OAuth2.TokenURL, TLS: b.Decl.TLS, Timeout: b.Decl.Timeout, Retries: b.Decl.Retries},
		})
	}
	return specs
}

// Set is the upstreams of one config.
type Set struct {
	All []*Backend
	// Credentials are those that are written outside the secrets section.
	Credentials mask.Credentials
}

// Find gives the upstream of this name, or nil.
func (s *Set) Find(name string) *Backend {
	if i := slices.IndexFunc(s.All, func(b *Backend) bool { return b.Name == name }); i >= 0 {
		return s.All[i]
	}
	return nil
}

// Compile fills the set. The steps of a login call the set's own upstreams, so it has those before it asks for them.
func (s *Set) Compile(c *template.Compiler, upstreams config.Map[*config.Upstream], loginSteps func(upstream string, decl *config.Login) *LoginSteps) {
	for _, e := range upstreams {
		c.Enter(e.Value.Pack)
		c.About("upstream", e.Key)
		s.All = append(s.All, s.compile(c, e.Key, e.Value))
		if auth := e.Value.Auth; auth != nil && auth.OAuth2 != nil && slices.Contains(upstreams.Keys(), tokenEndpoint(e.Key)) {
			c.Hint(auth.OAuth2.Pos(), fmt.Sprintf("its token endpoint goes by the name %q, which another upstream has", tokenEndpoint(e.Key)), "rename that one")
		}
	}
	for _, b := range s.All {
		c.Enter(b.Decl.Pack)
		c.About("upstream", b.Name)
		if b.Login() != nil {
			b.compileLogin(c, loginSteps(b.Name, b.Login()))
		}
	}
	// These come last: a login gets no forwarded headers, so it is not kept for each of their values.
	for _, b := range s.All {
		c.Enter(b.Decl.Pack)
		c.About("upstream", b.Name)
		b.compileForwarded(c)
	}
}

func (s *Set) compile(c *template.Compiler, name string, decl *config.Upstream) *Backend {
	b := &Backend{Name: name, Decl: decl, fixed: http.Header{}}
	b.mock = sync.OnceValues(func() (*mockapi.Service, error) { return mockapi.New(name, decl) })
	n := c.CallerNames(&b.Reads)
	n.Secrets = true
	n.Hide("params", "params can't be read here, since an upstream's headers are the same for every route; set this header in the http step")
	s.Credentials.Secrets = append(s.Credentials.Secrets, b.compileAuth(n)...)
	if b.Login() != nil {
		n.Bind("login", nil)
	}
	for _, h := range CompileHeaders(n, decl.Headers) {
		if h.Name == "Authorization" && decl.Auth != nil && decl.Auth.Login == nil {
			c.Hint(h.value.Pos, "auth sets the Authorization header too", "remove one of them")
		}
		switch v, constant := h.value.Constant(); {
		case constant:
			c.Check(h.value.Pos, setHeader(b.fixed, h.Name, v))
		case h.value.ReadsName("login"):
			b.loginHeaders = append(b.loginHeaders, h)
		default:
			h.secret = mask.MayNameCredential(h.Name) && !h.value.ReadsName("request")
			b.headers = append(b.headers, h)
		}
	}
	b.Hash = c.Hash(decl.Node, []byte(decl.URL), decl.OpenAPI.Data)
	s.guessSecrets(b)
	return b
}
