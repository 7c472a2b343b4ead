package routes

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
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

type header struct {
	name  string
	value *template
	// private means that its value may be a credential.
	private bool
}

func (c *compiler) services() {
	for _, e := range c.cfg.Upstreams {
		c.subject = fmt.Sprintf("upstream %q", e.Key)
		s := &service{name: e.Key, decl: e.Value, fixed: http.Header{}, hash: digest([]byte(e.Value.URL), e.Value.OpenAPI.Data)}
		n := c.callerNames(&s.reads)
		n.secrets = true
		n.hide("params", "params can't be read here, since an upstream's headers are the same for every route; set this header in the http step")
		if n.auth(s); s.login() != nil {
			n.bind("login", nil)
		}
		for _, h := range n.headers(e.Value.Headers) {
			if auth := s.decl.Auth; h.name == "Authorization" && auth != nil && auth.Login == nil {
				c.hint(h.value.pos, "auth sets the Authorization header too", "remove one of them")
			}
			if v, ok := h.value.constant(); ok {
				c.check(h.value.pos, setHeader(s.fixed, h.name, v))
			} else if slices.ContainsFunc(h.value.Reads(), func(path []string) bool { return path[0] == "login" }) {
				s.loginHeaders = append(s.loginHeaders, h)
			} else {
				s.headers = append(s.headers, h)
			}
		}
		s.hash = c.version(s.decl.Node.JSON(), s.reads.files, s)
		c.guessSecrets(s)
		c.checkExpose(s)
		c.plan.services = append(c.plan.services, s)
	}
	for _, s := range c.plan.services {
		if c.subject = fmt.Sprintf("upstream %q", s.name); s.login() != nil {
			c.login(s, s.login())
		}
	}
	// These come last: a login gets no forwarded headers, so it is not kept for each of their values.
	for _, s := range c.plan.services {
		c.subject = fmt.Sprintf("upstream %q", s.name)
		c.forwardHeaders(s)
	}
}

func (n *names) headers(decl config.Map[*config.Node]) []header {
	var headers []header
	for _, e := range decl {
		if !httpguts.ValidHeaderFieldName(e.Key) {
			n.errorf(e.Pos, "%q is not a valid header name", e.Key)
		}
		h := header{name: http.CanonicalHeaderKey(e.Key), value: n.template(e.Value)}
		h.private = credentialName.MatchString(h.name) || h.value != nil && slices.ContainsFunc(h.value.Reads(), func(path []string) bool {
			return path[0] == "request" || path[0] == "caller"
		})
		headers = append(headers, h)
	}
	return headers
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
func (b *block) service(name, kind string, at config.Pos) *service {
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

// header gives the upstream's headers for this call, with those of a step on top.
func (s *service) header(r *run, more []header) (http.Header, error) {
	out := make(http.Header, len(s.fixed)+4)
	if r.loginJar == nil {
		s.forward(out, r.call)
	}
	for name, values := range s.fixed {
		out[name] = slices.Clip(values)
	}
	err := r.setHeaders(out, s.headers)
	if err == nil && r.loginJar == nil {
		err = r.setHeaders(out, s.loginHeaders)
	}
	if err == nil && s.authorization != nil {
		err = s.authorization.authorize(r, out)
	}
	if err == nil {
		err = r.setHeaders(out, more)
	}
	return out, err
}

func (s *service) hasHeaders() bool {
	return len(s.fixed)+len(s.headers)+len(s.forwarded) > 0 || s.decl.Auth != nil
}

func (r *run) setHeaders(out http.Header, headers []header) error {
	for _, h := range headers {
		v, err := h.value.eval(r)
		if err != nil {
			return err
		}
		if err := setHeader(out, h.name, v); err != nil {
			return r.unsendable(err)
		}
		if h.private {
			r.private.addHeader(out, h.name)
		}
	}
	return nil
}

// setHeader leaves nil out, and refuses a value that would not arrive as it is.
func setHeader(out http.Header, name string, v any) error {
	if v == nil {
		return nil
	}
	text, err := expr.Text(v)
	if err != nil {
		return err
	}
	if !httpguts.ValidHeaderFieldValue(text) || text != strings.Trim(text, " \t") {
		return fmt.Errorf("the header %s can't hold a line break, a control character or space at either end", name)
	}
	out[name] = []string{text}
	return nil
}

// Specs describes the upstreams that the plan needs, for upstream.Pool. Masker learns the tokens that they obtain by themselves.
func (p *Plan) Specs(masker *mask.Masker, mocks Mocks) []upstream.Spec {
	if mocks.All() {
		return nil
	}
	wanted := map[string]bool{}
	for _, route := range p.Routes {
		if route = route.under(mocks); route == nil {
			continue
		}
		for _, t := range route.body.targets {
			wanted[t.upstream] = wanted[t.upstream] || t.kind != Method && t.kind != Notification
		}
	}
	specs := make([]upstream.Spec, len(p.services))
	for i, s := range p.services {
		specs[i] = upstream.Spec{
			Name: s.name, Config: s.decl, Header: s.fixed, MaxResponse: int64(p.Config.Server.Limits.ResponseBytes),
			WantCatalog: s.decl.Type == "mcp" && (s.decl.Expose != nil || wanted[s.name]),
			Credentials: s.ownCredentials(p, masker),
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

// exchange sends a step's request and reads the reply.
func (s *service) exchange(r *run, step *httpStep) (*reply, error) {
	if s.grantor == nil || r.loginJar != nil && s.login() != nil {
		req, err := step.request(r)
		if err != nil {
			return nil, err
		}
		return s.send(r, step, req)
	}
	// spent means that a request which can't be repeated was redirected, and so may have had its effect.
	spent := false
	return s.grantor.try(r, func(grant *upstream.Grant) (*reply, error) {
		if spent {
			return nil, &upstreamError{name: s.name, err: &upstream.Error{Code: protocol.CodeBadUpstream,
				Reason: "redirected the request and then refused the proxy's credentials; it may have been carried out, so it was not sent again"}}
		}
		req, err := step.request(r) // anew each time, since it may read login
		if err != nil {
			return nil, err
		}
		s.present(grant, req.Header)
		req.Jar = cmp.Or(grant.Jar, req.Jar)
		req.Follows = func(status int, header http.Header) bool {
			follows := step.follows(status, header) && !s.grantor.refused(r, &reply{status: status, header: header}, nil)
			spent = spent || follows && !req.Repeatable()
			return follows
		}
		return s.send(r, step, req)
	})
}

// send may give a reply beside its error: a login page in place of the expected reply may be how the upstream
// says that the login has expired.
func (s *service) send(r *run, step *httpStep, req *upstream.HTTPRequest) (*reply, error) {
	resp, err := r.table.deps.Upstreams.HTTP[s.name].Do(r.ctx, req)
	if err != nil {
		return nil, &upstreamError{name: s.name, err: err}
	}
	got, err := step.read(resp)
	if err != nil {
		text, _ := resp.Parse("text")
		got = &reply{status: resp.Status, header: resp.Header, body: text}
	}
	got.page = page{url: resp.URL, base: req.Page, link: req.Link}
	return got, err
}
