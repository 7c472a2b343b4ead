package routes

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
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
	service           *service
	method            string
	path, query, json *template
	headers           []header
	okStatus          []int
	parse             string
}

func (b *block) http(decl *config.HTTPStep) action {
	n := *b.names
	n.secrets = true
	s := &httpStep{
		service: b.service(decl.Upstream, "http", decl.At("upstream")),
		path:    n.template(decl.Path), query: n.template(decl.Query), json: n.template(decl.JSON),
		headers: n.headers(decl.Headers), okStatus: decl.OKStatus, parse: decl.Parse, method: http.MethodGet,
	}
	if s.json != nil {
		s.method = http.MethodPost
	}
	if s.method = cmp.Or(strings.ToUpper(decl.Method), s.method); !httpguts.ValidHeaderFieldName(s.method) {
		b.errorf(decl.At("method"), "%q is not an HTTP method", decl.Method)
	}
	return s.run
}

func (s *httpStep) run(r *run) (any, error) {
	got, err := s.service.exchange(r, s)
	if err != nil {
		return nil, err
	}
	if err := r.received(got); err != nil {
		return nil, err
	}
	if got.status/100 != 2 && !slices.Contains(s.okStatus, got.status) {
		return nil, s.refusal(r, got)
	}
	return got, nil
}

// read parses a reply.
func (s *httpStep) read(resp *upstream.HTTPResponse) (*reply, error) {
	body, err := resp.Parse(s.parse)
	if err != nil && resp.Status/100 == 2 {
		return nil, &upstreamError{name: s.service.name, err: err}
	}
	if err != nil {
		body, _ = resp.Parse("text") // an error page with the wrong label is still worth reading
	}
	return &reply{status: resp.Status, header: resp.Header, body: body}, nil
}

func (s *httpStep) request(r *run) (req *upstream.HTTPRequest, err error) {
	req = &upstream.HTTPRequest{Method: s.method}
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
	if s.json != nil {
		v, err := s.json.eval(r)
		if err == nil {
			req.Body, err = s.json.json(v)
		}
		if err != nil {
			return nil, err
		}
		if req.Header["Content-Type"] == nil {
			req.Header["Content-Type"] = []string{"application/json"}
		}
	}
	return req, nil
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
