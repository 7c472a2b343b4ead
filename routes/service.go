package routes

import (
	"fmt"
	"net/http"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// service is an upstream as steps see it.
type service struct {
	name string
	decl *config.Upstream
	// fixed has the headers that are the same for every caller, and headers the rest.
	fixed   http.Header
	headers []header
	// loginHeaders are those that read login, and forwarded the names of the caller's that are passed on.
	loginHeaders []header
	forwarded    []string
	// authorization is set if that header depends on the caller, and grantor if credentials must be obtained.
	authorization *authorization
	grantor       *grantor
	reads         reads
	// guard covers all that it exposes.
	guard *guard
	// hash changes with its settings.
	hash string
}

func (c *compiler) services() {
	for _, e := range c.cfg.Upstreams {
		c.subject = fmt.Sprintf("upstream %q", e.Key)
		s := &service{name: e.Key, decl: e.Value, fixed: http.Header{}, hash: digest([]byte(e.Value.URL), e.Value.OpenAPI.Data)}
		n := c.callerNames(&s.reads)
		n.secrets = true
		n.hide("params", "params can't be read here, since an upstream's headers are the same for every route; set this header in the http step")
		n.auth(s)
		if s.login() != nil {
			n.bind("login", nil)
		}
		for _, h := range n.headers(e.Value.Headers) {
			if auth := s.decl.Auth; h.name == "Authorization" && auth != nil && auth.Login == nil {
				c.hint(h.value.pos, "auth sets the Authorization header too", "remove one of them")
			}
			if v, ok := h.value.constant(); ok {
				c.check(h.value.pos, setHeader(s.fixed, h.name, v))
			} else if h.value.readsName("login") {
				s.loginHeaders = append(s.loginHeaders, h)
			} else {
				h.secret = mask.MayNameCredential(h.name) && !h.value.readsName("request")
				s.headers = append(s.headers, h)
			}
		}
		s.hash = c.version(s.decl.Node.JSON(), s.reads.files, s)
		c.guessSecrets(s)
		c.checkExpose(s)
		c.plan.services = append(c.plan.services, s)
	}
	for _, s := range c.plan.services {
		c.subject = fmt.Sprintf("upstream %q", s.name)
		if s.login() != nil {
			c.login(s, s.login())
		}
	}
	// These come last: a login gets no forwarded headers, so it is not kept for each of their values.
	for _, s := range c.plan.services {
		c.subject = fmt.Sprintf("upstream %q", s.name)
		c.forwardHeaders(s)
	}
}

// keepsCallerState reports whether the upstream keeps something for each caller between calls: a session, a process or cookies.
func (s *service) keepsCallerState() bool {
	return s.decl.Type == "mcp" && !s.decl.Shared || s.login() != nil
}

func (p *Plan) service(name string) *service {
	for _, s := range p.services {
		if s.name == name {
			return s
		}
	}
	return nil
}

// service finds the upstream that a step names. It gives nil after reporting a problem.
func (b *block) service(name, kind string, at node.Pos) *service {
	s := b.plan.service(name)
	if s == nil {
		if name != "" {
			b.unknown(at, "upstream", name, b.cfg.Upstreams.Keys(), "declare it under upstreams")
		}
		return nil
	}
	if s.decl.Type != kind && (s.decl.Type == "http" || s.decl.Type == "mcp") { // any other type has its own error
		b.hint(at, fmt.Sprintf("upstream %q has type %s", name, s.decl.Type), fmt.Sprintf("call it with an %s step", s.decl.Type))
	}
	b.reads.note(s.reads.paths)
	b.body.services = append(b.body.services, s)
	return s
}

// Specs describes the upstreams that the plan needs, for upstream.Pool. Masker learns the tokens that they obtain by themselves.
func (p *Plan) Specs(masker *mask.Masker, keyrings *credentials.Keyrings, mocks Mocks) []upstream.Spec {
	if mocks.All() {
		return nil
	}
	wanted := map[string]bool{}
	for _, route := range p.Routes {
		if route = route.under(mocks); route == nil {
			continue
		}
		for _, t := range route.body.targets {
			wanted[t.upstream] = wanted[t.upstream] || t.kind != protocol.Method && t.kind != protocol.Notification
		}
	}
	specs := make([]upstream.Spec, len(p.services))
	for i, s := range p.services {
		specs[i] = upstream.Spec{
			Name: s.name, Config: s.decl, Header: s.fixed, MaxResponse: int64(p.Config.Server.Limits.ResponseBytes),
			WantCatalog: s.decl.Type == "mcp" && (s.decl.Expose != nil || wanted[s.name]),
			Credentials: s.ownCredentials(p, masker, keyrings),
		}
		if auth := s.decl.Auth; auth != nil && auth.OAuth2 != nil {
			specs = append(specs, upstream.Spec{
				Name: TokenEndpoint(s.name), TokenEndpoint: true, MaxResponse: 1 << 20,
				Config: &config.Upstream{Type: "http", URL: auth.OAuth2.TokenURL, TLS: s.decl.TLS, Timeout: s.decl.Timeout, Retries: s.decl.Retries},
			})
		}
	}
	return specs
}
