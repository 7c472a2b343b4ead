package routes

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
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
	// documented is nil unless it calls an OpenAPI operation.
	documented func() *documented
}

func (b *block) http(decl *config.HTTPStep) action { return b.httpStep(decl).run }

func (b *block) httpStep(decl *config.HTTPStep) *httpStep {
	service := b.service(decl.Upstream, "http", decl.At("upstream"))
	n := b.calling(service)
	n.secrets = true
	s := &httpStep{
		decl: decl, service: service, method: http.MethodGet, body: n.requestBody(decl), headers: n.headers(decl.Headers),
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
	reads := decl.Idempotent || slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, "QUERY"}, s.method)
	b.body.writes = b.body.writes || !reads
	return s
}

// checkPath reports text that would be escaped into the path, where its author surely meant something else.
func (b *block) checkPath(path *config.Node) {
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
	body, err := resp.Parse(s.decl.Parse, s.decl.AsList...)
	if err != nil && resp.Status/100 == 2 {
		return nil, &upstreamError{name: s.service.name, err: err}
	}
	if err != nil {
		body, _ = resp.Parse("text") // an error page with the wrong label is still worth reading
	}
	return &reply{status: resp.Status, header: resp.Header, body: body}, nil
}

func (s *httpStep) request(r *run) (req *upstream.HTTPRequest, err error) {
	if s.operation != nil {
		return s.operation.request(r, s)
	}
	req = &upstream.HTTPRequest{Method: s.method, Idempotent: s.decl.Idempotent}
	if req.Header, err = s.service.header(r, s.headers); err != nil {
		return nil, err
	}
	if s.path != nil {
		if req.Path, err = s.path.URLPath(r.scope); err != nil {
			return nil, s.path.at(err)
		}
	}
	if req.Query, err = encodeForm(r, s.query); err != nil {
		return nil, err
	}
	if s.url != nil {
		if req.Link, err = s.url.Text(r.scope); err != nil || req.Link == "" {
			return nil, s.url.at(cmp.Or(err, errors.New("the url is empty")))
		}
	}
	if s.body != nil {
		var mediaType string
		if req.Body, mediaType, err = s.body(r); err != nil {
			return nil, err
		}
		// A multipart body's type holds its boundary, so no header of the config can stand in for it.
		if mediaType != "" && (req.Header["Content-Type"] == nil || s.decl.Multipart != nil) {
			req.Header["Content-Type"] = []string{mediaType}
		}
	}
	return req, s.addCookies(r, req.Header)
}

func (s *httpStep) addCookies(r *run, header http.Header) error {
	cookies, err := s.cookies.pairs(r, func(text string) string { return text })
	for _, m := range cookies {
		cookie := &http.Cookie{Name: m.Name, Value: m.Value}
		if cookie.Valid() != nil {
			return r.unsendable(fmt.Errorf(`the cookie %s can hold only printable ASCII, and no quote, ";" or backslash`, m.Name))
		}
		// net/http would quote a value with a comma too, and a server that splits a list would keep the quotes.
		pair := m.Name + "=" + m.Value
		if strings.Contains(m.Value, " ") {
			pair = cookie.String()
		}
		header.Set("Cookie", strings.TrimPrefix(header.Get("Cookie")+"; "+pair, "; "))
	}
	return err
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
	body := r.table.deps.Masker.Bytes(got.body.Data)
	text := strings.TrimSpace(strings.ToValidUTF8(string(body[:min(len(body), errorBodyBytes)]), ""))
	if len(body) > errorBodyBytes {
		text += "…"
	}
	if got.status/100 != 4 || got.status == http.StatusUnauthorized {
		failed.Cause = errors.New(text)
		return refused
	}
	failed.Reason += ": " + text
	if refused.body = text; got.body.Kind == upstream.JSON && protocol.Raw(text).IsValid() {
		refused.body = protocol.Raw(text)
	}
	return refused
}
