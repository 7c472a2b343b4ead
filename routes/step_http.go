package routes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/rest"
)

// errorBodyBytes is how much of an upstream's error body goes to the caller or the log.
const errorBodyBytes = 2048

// httpStep is a compiled http step.
type httpStep struct {
	decl                      *config.HTTPStep
	service                   *service
	method                    string
	path, url, query, cookies *template
	headers                   []header
	// body is nil for none.
	body bodyWriter
	// operation is set if an OpenAPI operation gives the method, path and body.
	operation *operationCall
	// once means that it says "idempotent: false".
	once bool
	// documented is nil unless it calls an OpenAPI operation.
	documented func() *documented
	// withheld has the paths of other operations, which are not exposed and which its values could spell.
	withheld []operationPath
}

func (b *block) http(decl *config.HTTPStep) action { return b.httpStep(decl).run }

func (b *block) httpStep(decl *config.HTTPStep) *httpStep {
	service := b.service(decl.Upstream, "http", decl.At("upstream"))
	n := b.calling(service)
	n.secrets = true
	s := &httpStep{
		decl: decl, service: service, withheld: b.withheld, method: http.MethodGet, body: n.requestBody(decl), headers: n.headers(decl.Headers),
		path: n.template(decl.Path), url: n.template(decl.URL), query: n.template(decl.Query), cookies: n.template(decl.Cookies),
	}
	if s.body != nil {
		s.method = http.MethodPost
	}
	if s.method = cmp.Or(strings.ToUpper(decl.Method), s.method); !httpguts.ValidHeaderFieldName(s.method) {
		b.errorf(decl.At("method"), "%q is not an HTTP method", decl.Method)
	}
	if decl.Operation != "" {
		if s.operation = b.operation(decl, n); s.operation != nil {
			s.method = s.operation.step.method
		}
	}
	if op := b.operationOf(decl); op != nil {
		s.documented = document(op)
	} else {
		b.body.undocumented = true
	}
	if decl.Path != nil {
		b.checkPath(decl.Path)
	}
	b.noteSpelledOut(s)
	n.guessStepSecrets(decl)
	s.once = decl.Has("idempotent") && !decl.Idempotent
	b.body.writes = b.body.writes || s.once || !decl.Idempotent && !upstream.Reads(s.method)
	b.body.links = b.body.links || decl.URL != nil
	return s
}

// noteSpelledOut notes the operations that a step may call by its method and address, if its upstream exposes any.
func (b *block) noteSpelledOut(s *httpStep) {
	address := cmp.Or(s.path, s.url)
	if address == nil || s.service == nil || s.service.decl.API == nil || s.service.decl.Expose == nil || b.exposing != nil {
		return
	}
	path := address.Outline("*", "/**/", s.url != nil)
	if s.url != nil {
		path = pathOfLink(path, s.service.decl.URL)
	}
	called := segmentsOf(path)
	if !slices.Equal(called, []string{"**"}) {
		for _, op := range spelledOut(s.service.decl.API, s.method, called) {
			b.body.spelledOut = append(b.body.spelledOut, target{s.service.name, protocol.Tool, op.Name})
		}
	} else if !upstream.Reads(s.method) {
		b.body.blindWrites = append(b.body.blindWrites, s)
	}
}

// checkPath reports text that would be escaped into the path, where its author surely meant something else.
func (b *block) checkPath(path *node.Node) {
	literal := expression.ReplaceAllString(path.Text, "")
	switch {
	case strings.HasPrefix(literal, "http://") || strings.HasPrefix(literal, "https://"):
		b.hint(path.Pos, "path is added to the upstream's url, so it can't be a whole URL", "write only the part after the url; or, for a link that the upstream gave, use url")
	case strings.Contains(literal, "?"):
		b.hint(path.Pos, "path can't hold a query", "write it under query, as in query: {page: 2}")
	case strings.Contains(literal, "{") && !strings.Contains(path.Text, "${{"):
		b.hint(path.Pos, "path has a {placeholder}, which would be sent as it is", "write values as ${{ params.id }}")
	}
}

var expression = regexp.MustCompile(`(?s)\$\{\{.*?\}\}`)

func (s *httpStep) run(r *run) (_ any, err error) {
	var got *reply
	if r.route.body.rehearsed {
		got, err = s.documented().reply(r.dice())
	} else {
		got, err = s.service.exchange(r, s)
	}
	if err != nil {
		return nil, err
	}
	if r.route.body.links {
		pages := make(map[string]page, len(r.pages)+1)
		maps.Copy(pages, r.pages)
		pages[s.service.name], r.pages = got.page, pages
	}
	if err := r.received(got); err != nil {
		return nil, err
	}
	if got.status/100 != 2 && !slices.Contains(s.decl.OKStatus, got.status) {
		return nil, s.refusal(r, got)
	}
	return got, nil
}

// read parses a reply.
func (s *httpStep) read(resp *upstream.HTTPResponse) (*reply, error) {
	body, err := rest.Parse(resp, s.decl.Parse, s.decl.AsList...)
	if err != nil && resp.Status/100 == 2 {
		return nil, &upstreamError{name: s.service.name, err: err}
	}
	if err != nil || resp.Status/100 == 4 && s.decl.Parse == "" && body.Kind == upstream.Bytes && (body.MediaType == "" || utf8.Valid(body.Data)) {
		body, _ = rest.Parse(resp, "text") // an error page with the wrong label is still worth reading
	}
	return &reply{status: resp.Status, header: resp.Header, body: body}, nil
}

// follows reports whether a redirect is not itself an answer that the step accepts.
func (s *httpStep) follows(status int, _ http.Header) bool {
	return !slices.Contains(s.decl.OKStatus, status)
}

func (s *httpStep) request(r *run) (req *upstream.HTTPRequest, err error) {
	var mediaType string
	if s.operation != nil {
		req, mediaType, err = s.operation.request(r, s)
	} else {
		req, mediaType, err = s.build(r)
	}
	if err != nil {
		return nil, err
	}
	req.Idempotent, req.Once = s.decl.Idempotent, s.once
	if r.loginJar != nil {
		req.Jar = r.loginJar
	}
	if s.decl.OKStatus != nil {
		req.Follows = s.follows
	}
	if err := r.labelBody(req, mediaType); err != nil {
		return nil, err
	}
	cookies, err := s.cookies.pairs(r, asIs)
	if err != nil {
		return nil, err
	}
	return req, s.service.setCookies(r, req.Header, cookies)
}

// build gives the request less its cookies, and the media type that its body has unless a header names another.
func (s *httpStep) build(r *run) (req *upstream.HTTPRequest, mediaType string, err error) {
	req = &upstream.HTTPRequest{Method: s.method, BasePath: s.decl.BasePath}
	if req.Header, err = s.service.header(r, s.headers); err != nil {
		return nil, "", err
	}
	if s.path != nil {
		if req.Path, err = s.path.URLPath(r.scope, s.service.decl.EncodedSlashes); err != nil {
			return nil, "", s.addressError(r, s.path, err)
		}
		for _, other := range s.withheld {
			if other.pattern.fits(req.Path) {
				return nil, "", r.unsendable(fmt.Errorf("the path %s is that of another operation, %s, which is not exposed", req.Path, other.name))
			}
		}
	}
	if req.Query, err = encodeForm(r, s.query); err != nil {
		return nil, "", err
	}
	if s.url != nil {
		if req.Link, err = s.url.Link(r.scope, s.service.decl.EncodedSlashes); err != nil || req.Link == "" {
			return nil, "", s.addressError(r, s.url, cmp.Or(err, errors.New("the url is empty")))
		}
		req.Page = r.pages[s.service.name].baseOf(req.Link)
	}
	if s.body != nil {
		req.Body, mediaType, err = s.body(r)
	}
	return req, mediaType, err
}

// addressError words an error of the step's path or url.
func (s *httpStep) addressError(r *run, address *template, err error) error {
	if unsafe, ok := errors.AsType[*expr.UnsafeValueError](err); ok && unsafe.Slash {
		separators := "use segments()"
		if address == s.url {
			separators = "build the whole link in one expression"
		}
		return r.unsendable(fmt.Errorf("%w. If those are separators, the config must %s; if upstream %s takes %%2F as part of a name, it needs encoded_slashes: true",
			unsafe, separators, s.service.name))
	}
	return address.at(err)
}

// refusal is the error for a status that the step does not accept. A 4xx body tells the caller what to fix;
// a 401 or 5xx body is about the proxy or the service, and goes to the log.
func (s *httpStep) refusal(r *run, got *reply) error {
	failed := &upstream.Error{Code: protocol.CodeBadUpstream, Status: got.status, Reason: fmt.Sprintf("answered %d", got.status)}
	refused := &upstreamError{name: s.service.name, err: failed}
	if got.body.Kind == upstream.Empty || got.body.Kind == upstream.Bytes {
		return refused
	}
	// Masking comes first, or the cut could leave half a secret.
	body := r.masker().Bytes(got.body.Data)
	text := strings.TrimSpace(strings.ToValidUTF8(string(body[:min(len(body), errorBodyBytes)]), ""))
	if len(body) > errorBodyBytes {
		text += "…"
	}
	if got.status/100 != 4 || got.status == http.StatusUnauthorized {
		failed.Cause = errors.New(text)
		return refused
	}
	failed.Reason += ": " + text
	refused.body = text
	if got.body.Kind == upstream.JSON && protocol.Raw(text).IsValid() {
		refused.body = protocol.Raw(text)
	}
	return refused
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
	return s.grantor.try(r, func(grant *credentials.Grant) (*reply, error) {
		if spent {
			return nil, &upstreamError{name: s.name, err: &upstream.Error{Code: protocol.CodeBadUpstream,
				Reason: "redirected the request and then refused the proxy's credentials; it may have been carried out, so it was not sent again"}}
		}
		req, err := step.request(r) // anew each time, since it may read login
		if err != nil {
			return nil, err
		}
		if cookies := s.present(r.call, grant, req.Header); cookies != nil {
			req.Jar = cookies
		}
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
	r.noteExchanged(req.Header)
	resp, err := r.table.deps.Upstreams.HTTP[s.name].Do(r.ctx, req)
	if resp != nil {
		r.noteExchanged(resp.Header)
	}
	if err != nil {
		return nil, &upstreamError{name: s.name, err: err}
	}
	got, err := step.read(resp)
	if err != nil {
		text, _ := rest.Parse(resp, "text")
		got = &reply{status: resp.Status, header: resp.Header, body: text}
	}
	got.page = page{url: resp.URL, base: req.Page, link: req.Link}
	return got, err
}
