package httpstep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpproxy/expr"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/rest"
)

// errorBodyBytes is how much of an upstream's error body goes to the caller or the log.
const errorBodyBytes = 2048

func (s *step) run(r *engine.Runner) (_ any, err error) {
	var got *engine.Reply
	if r.Callee.Mocked {
		got, err = s.backend.CallMock(r, s, s.documented)
	} else {
		got, err = s.backend.CallHTTP(r, s)
	}
	if err != nil {
		return nil, err
	}
	if r.Program.UsesLinks {
		pages := make(map[string]engine.Page, len(r.Pages)+1)
		maps.Copy(pages, r.Pages)
		pages[s.backend.Name], r.Pages = got.Page, pages
	}
	if err := r.Received(got); err != nil {
		return nil, err
	}
	if got.Status/100 != 2 && !slices.Contains(s.decl.OKStatus, got.Status) {
		return nil, s.refusal(r, got)
	}
	if r.Program.PassesReply {
		got.Notes = s.notes(r, got)
	}
	return got, nil
}

// Read parses a reply.
func (s *step) Read(ctx context.Context, resp *upstream.HTTPResponse) (*engine.Reply, error) {
	body, err := rest.Parse(ctx, resp, s.decl.Parse, s.decl.AsList...)
	if budget.Refused(err) || err != nil && resp.Status/100 == 2 {
		return nil, &engine.UpstreamError{Name: s.backend.Name, Err: err}
	}
	if err != nil || resp.Status/100 == 4 && s.decl.Parse == "" && body.Kind == upstream.Bytes && (body.MediaType == "" || utf8.Valid(body.Data)) {
		body, _ = rest.Parse(ctx, resp, "text") // an error page with the wrong label is still worth reading
	}
	return &engine.Reply{Status: resp.Status, Header: resp.Header, Body: body, URL: resp.URL, EarlierTry: resp.EarlierTry}, nil
}

// FollowsRedirect reports whether a redirect is not itself a reply that the step accepts.
func (s *step) FollowsRedirect(status int, _ http.Header) bool {
	return !slices.Contains(s.decl.OKStatus, status)
}

// Request builds the whole request.
func (s *step) Request(r *engine.Runner) (req *upstream.HTTPRequest, err error) {
	var mediaType string
	if s.operation != nil {
		req, mediaType, err = s.operation.request(r, s)
	} else {
		req, mediaType, err = s.build(r)
	}
	if err != nil {
		return nil, err
	}
	req.Idempotent, req.NeverRepeat = s.decl.Idempotent, s.once
	if s.decl.OKStatus != nil {
		req.FollowRedirect = s.FollowsRedirect
	}
	if err := labelBody(r, req, mediaType); err != nil {
		return nil, err
	}
	cookies, err := pairsOf(r, s.cookies, asIs)
	if err != nil {
		return nil, err
	}
	return req, s.setCookies(r, req.Header, cookies)
}

// build gives the request less its cookies, and the media type that its body has unless a header names another.
func (s *step) build(r *engine.Runner) (req *upstream.HTTPRequest, mediaType string, err error) {
	req = &upstream.HTTPRequest{Method: s.method, BasePath: s.decl.BasePath}
	if req.Header, err = s.backend.Header(r, s.headers); err != nil {
		return nil, "", err
	}
	if s.path != nil {
		if req.Path, err = s.path.URLPath(r.Scope, s.backend.Decl.EncodedSlashes); err != nil {
			return nil, "", s.addressError(r, s.path, err)
		}
		for _, other := range s.withheld {
			if other.Path.Fits(req.Path) {
				return nil, "", r.InvalidParams(fmt.Errorf("the path %s is that of another operation, %s, which is not exposed", req.Path, other.Name))
			}
		}
	}
	if req.Query, err = encodeQuery(r, s.query); err != nil {
		return nil, "", err
	}
	if s.url != nil {
		if req.Link, err = s.url.Link(r.Scope, s.backend.Decl.EncodedSlashes); err != nil || req.Link == "" {
			return nil, "", s.addressError(r, s.url, cmp.Or(err, errors.New("the url is empty")))
		}
		req.Page = r.Pages[s.backend.Name].BaseOf(req.Link)
	}
	if s.body != nil {
		req.Body, mediaType, err = s.body(r)
	}
	return req, mediaType, err
}

// addressError words an error of the step's path or url.
func (s *step) addressError(r *engine.Runner, address *template.Template, err error) error {
	if unsafe, ok := errors.AsType[*expr.UnsafeValueError](err); ok && unsafe.Slash {
		separators := "use segments()"
		if address == s.url {
			separators = "build the whole link in one expression"
		}
		return r.InvalidParams(fmt.Errorf("%w. If those are separators, the config must %s; if upstream %s takes %%2F as part of a name, it needs encoded_slashes: true",
			unsafe, separators, s.backend.Name))
	}
	return address.At(err)
}

// refusal is the error for a status that the step does not accept. A 4xx body tells the caller what to fix;
// a 401 or 5xx body is about the proxy or the service, and goes to the log.
func (s *step) refusal(r *engine.Runner, got *engine.Reply) error {
	failed := upstream.Refusal(got.Status, got.Header, fmt.Sprintf("answered %d", got.Status))
	if got.EarlierTry {
		failed.Reason += upstream.EarlierTryNote
	}
	refused := &engine.UpstreamError{Name: s.backend.Name, Err: failed}
	if got.Body.Kind == upstream.Empty || got.Body.Kind == upstream.Bytes {
		return refused
	}
	// Masking comes first, or the cut could leave half a secret.
	text := strings.TrimSpace(strings.ToValidUTF8(protocol.Shorten(string(r.ErrorMasker().Bytes(got.Body.Data)), errorBodyBytes), ""))
	if got.Status/100 != 4 || got.Status == http.StatusUnauthorized {
		failed.Cause = errors.New(text)
		return refused
	}
	failed.Reason += ": " + text
	refused.Body = text
	if got.Body.Kind == upstream.JSON && protocol.Raw(text).IsValid() {
		refused.Body = protocol.Raw(text)
	}
	return refused
}
