package routes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/expr"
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
	reads   reads
	// hash changes with its settings.
	hash string
}

type header struct {
	name  string
	value *template
}

func (c *compiler) services() {
	for _, e := range c.cfg.Upstreams {
		c.subject = fmt.Sprintf("upstream %q", e.Key)
		s := &service{name: e.Key, decl: e.Value, fixed: http.Header{}, hash: digest(e.Value.Node.JSON(), []byte(e.Value.URL), e.Value.OpenAPI.Data)}
		n := c.callerNames(&s.reads)
		n.secrets = true
		n.hide("params", "params can't be read here, since an upstream's headers are the same for every route; set this header in the http step")
		for _, h := range n.headers(e.Value.Headers) {
			if v, ok := h.value.constant(); ok {
				c.check(h.value.pos, setHeader(s.fixed, h.name, v))
			} else {
				s.headers = append(s.headers, h)
			}
		}
		c.checkExpose(s)
		c.plan.services = append(c.plan.services, s)
	}
}

func (n *names) headers(decl config.Map[*config.Node]) []header {
	var headers []header
	for _, e := range decl {
		if !httpguts.ValidHeaderFieldName(e.Key) {
			n.errorf(e.Pos, "%q is not a valid header name", e.Key)
		}
		headers = append(headers, header{http.CanonicalHeaderKey(e.Key), n.template(e.Value)})
	}
	return headers
}

// service finds the upstream that a step names. It gives nil after reporting a problem.
func (b *block) service(name, kind string, at config.Pos) *service {
	i := slices.IndexFunc(b.plan.services, func(s *service) bool { return s.name == name })
	if i < 0 {
		if name != "" {
			b.unknown(at, "upstream", name, b.cfg.Upstreams.Keys(), "declare it under upstreams")
		}
		return nil
	}
	s := b.plan.services[i]
	if s.decl.Type != kind && s.decl.Type != "" {
		b.hint(at, fmt.Sprintf("upstream %q has type %s", name, s.decl.Type), fmt.Sprintf("call it with an %s step", s.decl.Type))
	}
	b.reads.note(s.reads.paths)
	b.body.services = append(b.body.services, s)
	return s
}

// header gives the upstream's headers for this call, with those of a step on top.
func (s *service) header(r *run, more []header) (http.Header, error) {
	out := make(http.Header, len(s.fixed)+4)
	for name, values := range s.fixed {
		out[name] = slices.Clip(values)
	}
	for _, list := range [][]header{s.headers, more} {
		for _, h := range list {
			v, err := h.value.eval(r)
			if err != nil {
				return nil, err
			}
			if err := setHeader(out, h.name, v); err != nil {
				return nil, failf(protocol.CodeInvalidParams, "Invalid params for %s: %v", r.params.name, err)
			}
		}
	}
	return out, nil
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

// Specs describes the upstreams that the plan needs, for upstream.Pool.
func (p *Plan) Specs() []upstream.Spec {
	wanted := map[string]bool{}
	for _, route := range p.Routes {
		for _, t := range route.body.targets {
			wanted[t.upstream] = wanted[t.upstream] || t.kind != Method && t.kind != Notification
		}
	}
	specs := make([]upstream.Spec, len(p.services))
	for i, s := range p.services {
		specs[i] = upstream.Spec{
			Name: s.name, Config: s.decl, Header: s.fixed, MaxResponse: int64(p.Config.Server.Limits.ResponseBytes),
			WantCatalog: s.decl.Type == "mcp" && (s.decl.Expose != nil || wanted[s.name]),
		}
	}
	return specs
}

// exchange sends a step's request and reads the reply.
func (s *service) exchange(r *run, step *httpStep) (*reply, error) {
	req, err := step.request(r)
	if err != nil {
		return nil, err
	}
	resp, err := r.table.deps.Upstreams.HTTP[s.name].Do(r.ctx, req)
	if err != nil {
		return nil, &upstreamError{name: s.name, err: err}
	}
	return step.read(resp)
}
