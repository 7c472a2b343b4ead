package backend

import (
	"fmt"
	"net/http"
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/routes/template"
)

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
		c.About("upstream", e.Key)
		s.All = append(s.All, s.compile(c, e.Key, e.Value))
		if auth := e.Value.Auth; auth != nil && auth.OAuth2 != nil && slices.Contains(upstreams.Keys(), tokenEndpoint(e.Key)) {
			c.Hint(auth.OAuth2.Pos(), fmt.Sprintf("its token endpoint goes by the name %q, which another upstream has", tokenEndpoint(e.Key)), "rename that one")
		}
	}
	for _, b := range s.All {
		c.About("upstream", b.Name)
		if b.Login() != nil {
			b.compileLogin(c, loginSteps(b.Name, b.Login()))
		}
	}
	// These come last: a login gets no forwarded headers, so it is not kept for each of their values.
	for _, b := range s.All {
		c.About("upstream", b.Name)
		b.compileForwarded(c)
	}
}

func (s *Set) compile(c *template.Compiler, name string, decl *config.Upstream) *Backend {
	b := &Backend{Name: name, Decl: decl, fixed: http.Header{}}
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
