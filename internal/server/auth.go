package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/internal/auth"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

// metadataPath is where RFC 9728 has a resource say who issues its tokens.
const metadataPath = "/.well-known/oauth-protected-resource"

// Identify gives the caller whose credential is in a request's headers, with the table whose config accepted it.
// Unless there is an error, the table must be released.
func (s *Server) Identify(ctx context.Context, header http.Header) (routes.Caller, *routes.Lease, error) {
	table, now := s.acquire()
	caller, err := now.identify(ctx, header)
	if err != nil {
		table.Release()
		return routes.Caller{}, nil, err
	}
	return caller, table, nil
}

// Unidentified words an error of Identify for the client.
func Unidentified(err error) *protocol.Error {
	if errors.Is(err, auth.ErrUnavailable) {
		return protocol.Errorf(protocol.CodeUnavailable, "The token can't be checked now; try again shortly")
	}
	return protocol.Errorf(protocol.CodeUnauthorized, "Unauthorized: %v", err)
}

// identify gives the anonymous caller if there is no auth.
func (now *settings) identify(ctx context.Context, header http.Header) (routes.Caller, error) {
	checker := now.auth
	if checker == nil {
		return routes.Caller{}, nil
	}
	credential := auth.Credential(header)
	identity, err := checker.Check(ctx, credential)
	// X-API-Key may be meant for an upstream, beside a token that is meant for the proxy.
	if bearer := auth.Bearer(header); err != nil && bearer != "" && bearer != credential {
		credential = bearer
		identity, err = checker.Check(ctx, credential)
	}
	if err != nil {
		return routes.Caller{}, err
	}
	return routes.Caller{ID: identity.ID, Scopes: identity.Scopes, Claims: identity.Claims, Token: credential, Expires: identity.Expires}, nil
}

// hold takes the table for a request whose body has been read. A reload may have come meanwhile, and then the request
// must pass the new config's checks too. It reports false once it has refused the request.
func (s *Server) hold(out *responder, r *http.Request, x *exchange) bool {
	table, now := s.acquire()
	x.table = table
	return now == x.admittedBy || s.letIn(out, r, x, now)
}

// letIn checks a request's site and credential. It reports false once it has refused the request.
func (s *Server) letIn(out *responder, r *http.Request, x *exchange, now *settings) bool {
	if problem := now.guard.check(r); problem != nil {
		out.refuse(http.StatusForbidden, nil, problem)
		return false
	}
	allowCORS(out.w, r)
	x.admittedBy = now
	return r.Method == http.MethodOptions || s.authenticate(out, r, x)
}

// authenticate reports false once it has refused the request.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#error-handling
func (s *Server) authenticate(out *responder, r *http.Request, x *exchange) bool {
	var err error
	switch x.req.Caller, err = x.admittedBy.identify(r.Context(), r.Header); {
	case err == nil:
		return true
	case errors.Is(err, auth.ErrUnavailable):
		s.Logger.Warn("a token could not be checked", zap.Error(err))
		out.setHeader("Retry-After", "1")
		out.refuse(http.StatusServiceUnavailable, nil, Unidentified(err))
		return false
	case errors.Is(err, auth.ErrMissing):
		s.challenge(out, r, "", s.advertisedScopes())
	default:
		s.challenge(out, r, "invalid_token", s.advertisedScopes())
	}
	s.unauthorized.Add(1)
	s.Logger.Info("refused a credential", zap.String("from", r.RemoteAddr), zap.Error(err))
	out.refuse(http.StatusUnauthorized, nil, Unidentified(err))
	return false
}

func (s *Server) challenge(out *responder, r *http.Request, problem string, scopes []string) {
	params := []string{`realm="mcp"`}
	if problem != "" {
		params = append(params, fmt.Sprintf("error=%q", problem))
	}
	if s.settings.Load().oidc != nil {
		resource := s.resource(r)
		params = append(params, fmt.Sprintf("resource_metadata=%q", resource.Scheme+"://"+resource.Host+metadataPath+strings.TrimSuffix(resource.EscapedPath(), "/")))
		if len(scopes) > 0 {
			params = append(params, fmt.Sprintf("scope=%q", strings.Join(scopes, " ")))
		}
	}
	out.setHeader("Www-Authenticate", "Bearer "+strings.Join(params, ", "))
}

// resource is the endpoint's URL as this client knows it.
func (s *Server) resource(r *http.Request) *url.URL {
	now := s.settings.Load()
	if public, err := url.Parse(now.publicURL); err == nil && public.Host != "" {
		return public
	}
	if audience, err := url.Parse(now.oidc.Audience); err == nil && audience.Host == r.Host {
		return audience
	}
	if r.TLS != nil {
		return &url.URL{Scheme: "https", Host: r.Host, Path: Endpoint}
	}
	return &url.URL{Scheme: "http", Host: r.Host, Path: Endpoint}
}

// advertisedScopes are what a client should ask for. What allow hides is not listed, so it could not learn of them later.
func (s *Server) advertisedScopes() []string {
	if oidc := s.settings.Load().oidc; oidc != nil && oidc.Scopes != nil {
		return oidc.Scopes
	}
	return s.Tables.Peek().Scopes.Advertised()
}

func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	now := s.settings.Load()
	if now.oidc == nil || !now.guard.allowsHost(r.Host) {
		http.NotFound(w, r)
		return
	}
	metadata := protocol.Object{}.WithText("resource", s.resource(r).String()).With("authorization_servers", quoteAll([]string{now.oidc.Issuer})).
		With("bearer_methods_supported", quoteAll([]string{"header"}))
	if scopes := s.advertisedScopes(); len(scopes) > 0 {
		metadata = metadata.With("scopes_supported", quoteAll(scopes))
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Allow-Headers", "*")
	_, _ = w.Write(metadata.Raw())
}

// advise sets the headers that tell a client how to get past an error, and gives the status that goes with them.
func (s *Server) advise(out *responder, r *http.Request, x *exchange, problem *protocol.Error) int {
	switch data, _ := protocol.ParseObject(problem.Data); {
	case problem.Code == protocol.CodeRateLimited && data.Get(routes.RetryAfterKey).Kind() == '0':
		out.setHeader("Retry-After", string(data.Get(routes.RetryAfterKey)))
	case problem.Code == protocol.CodeForbidden && data.Get(routes.ScopesKey) != nil && x.req.Caller.Claims != nil:
		// Some clients ask for just these, and would lose the scopes that they have.
		known := slices.Concat(s.advertisedScopes(), s.Tables.Peek().Scopes.Granting)
		held := slices.DeleteFunc(slices.Clone(x.req.Caller.Scopes), func(scope string) bool { return !slices.Contains(known, scope) })
		s.challenge(out, r, "insufficient_scope", append(held, unquoteAll(data.Get(routes.ScopesKey))...))
		return http.StatusForbidden
	}
	return x.status(problem)
}

// stillValid reports whether a stream's caller is still who it was, after a reload.
func (s *Server) stillValid(ctx context.Context, caller routes.Caller) bool {
	checker := s.settings.Load().auth
	if checker == nil {
		return caller.ID == ""
	}
	identity, err := checker.Check(ctx, caller.Token)
	return errors.Is(err, auth.ErrUnavailable) || err == nil && identity.ID == caller.ID && slices.Equal(identity.Scopes, caller.Scopes)
}
