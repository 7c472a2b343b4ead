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
	"mcpproxy/routes/policy"
)

// metadataPath is where RFC 9728 has a resource say who issues its tokens.
const metadataPath = "/.well-known/oauth-protected-resource"

// checkAccess checks a request's host, origin and credential under some settings, and notes its caller.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#error-handling
func (h *httpRequest) checkAccess(now *settings) bool {
	s, r := h.server, h.r
	if problem := now.site.check(r); problem != nil {
		h.refuse(http.StatusForbidden, problem)
		return false
	}
	allowCORS(h.out.w, r)
	if r.Method == http.MethodOptions {
		return true
	}
	var err error
	h.req.Caller, err = now.identify(r.Context(), r.Header)
	switch {
	case err == nil:
		return true
	case errors.Is(err, auth.ErrUnavailable):
		s.log.Warn("a token could not be checked", zap.Error(err))
		h.out.setHeader("Retry-After", "1")
		h.refuse(http.StatusServiceUnavailable, Unidentified(err))
		return false
	case errors.Is(err, auth.ErrMissing):
		h.challenge("", s.live.advertisedScopes())
	default:
		h.challenge("invalid_token", s.live.advertisedScopes())
	}
	s.unauthorized.Add(1)
	s.log.Info("refused a credential", zap.String("from", r.RemoteAddr), zap.Error(err))
	h.refuse(http.StatusUnauthorized, Unidentified(err))
	return false
}

// Unidentified formats an error of Identify for the client.
func Unidentified(err error) *protocol.Error {
	if errors.Is(err, auth.ErrUnavailable) {
		return protocol.Errorf(protocol.CodeUnavailable, "The token can't be checked now; try again shortly")
	}
	return protocol.Errorf(protocol.CodeUnauthorized, "Unauthorized: %v", err)
}

// identify gives the anonymous caller if there is no auth.
func (s *settings) identify(ctx context.Context, header http.Header) (routes.Caller, error) {
	if s.auth == nil {
		return routes.Caller{}, nil
	}
	identity, credential, err := s.auth.CheckRequest(ctx, header)
	if err != nil {
		return routes.Caller{}, err
	}
	return routes.Caller{ID: identity.ID, Scopes: identity.Scopes, Claims: identity.Claims, Token: credential, Expires: identity.Expires}, nil
}

// stillAccepts reports whether a caller who was identified before a reload has the same id and scopes after it.
func (s *settings) stillAccepts(ctx context.Context, caller routes.Caller) bool {
	if s.auth == nil {
		return caller.ID == ""
	}
	identity, err := s.auth.Check(ctx, caller.Token)
	return errors.Is(err, auth.ErrUnavailable) || err == nil && identity.ID == caller.ID && slices.Equal(identity.Scopes, caller.Scopes)
}

// challenge sets the WWW-Authenticate header.
func (h *httpRequest) challenge(problem string, scopes []string) {
	params := []string{`realm="mcp"`}
	if problem != "" {
		params = append(params, fmt.Sprintf("error=%q", problem))
	}
	if now := h.server.live.settings(); now.oidc != nil {
		resource := now.resource(h.r)
		params = append(params, fmt.Sprintf("resource_metadata=%q", resource.Scheme+"://"+resource.Host+metadataPath+strings.TrimSuffix(resource.EscapedPath(), "/")))
		if len(scopes) > 0 {
			params = append(params, fmt.Sprintf("scope=%q", strings.Join(scopes, " ")))
		}
	}
	h.out.setHeader("Www-Authenticate", "Bearer "+strings.Join(params, ", "))
}

// resource is the endpoint's URL as this client knows it. The settings must accept tokens.
func (s *settings) resource(r *http.Request) *url.URL {
	if public, err := url.Parse(s.config.Server.PublicURL); err == nil && public.Host != "" {
		return public
	}
	if audience, err := url.Parse(s.oidc.Audience); err == nil && audience.Host == r.Host {
		return audience
	}
	if r.TLS != nil {
		return &url.URL{Scheme: "https", Host: r.Host, Path: Endpoint}
	}
	return &url.URL{Scheme: "http", Host: r.Host, Path: Endpoint}
}

// advertisedScopes are what a client should ask for. It could not learn of them later, since routes that
// it may not call are not listed.
func (l *liveConfig) advertisedScopes() []string {
	if oidc := l.settings().oidc; oidc != nil && oidc.Scopes != nil {
		return oidc.Scopes
	}
	return l.tables.Peek().Scopes.Advertised()
}

func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	now := s.live.settings()
	if now.oidc == nil || !now.site.allowsHost(r.Host) {
		http.NotFound(w, r)
		return
	}
	metadata := protocol.Object{}.WithText("resource", now.resource(r).String()).With("authorization_servers", protocol.QuoteAll([]string{now.oidc.Issuer})).
		With("bearer_methods_supported", protocol.QuoteAll([]string{"header"}))
	if scopes := s.live.advertisedScopes(); len(scopes) > 0 {
		metadata = metadata.With("scopes_supported", protocol.QuoteAll(scopes))
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Allow-Headers", "*")
	_, _ = w.Write(metadata.Raw())
}

// errorStatus gives the HTTP status of an error in answer to a request that was well formed, and sets the headers that
// tell a client how to get past it.
func (h *httpRequest) errorStatus(problem *protocol.Error) int {
	live, caller := h.server.live, &h.req.Caller
	switch data, _ := protocol.ParseObject(problem.Data); {
	case problem.Code == protocol.CodeRateLimited || problem.Code == protocol.CodeUnavailable:
		h.out.setRetryAfter(problem)
	case problem.Code == protocol.CodeForbidden && data.Get(policy.ScopesKey) != nil && caller.Claims != nil:
		// Some clients ask for just these, and would lose the scopes that they have.
		known := slices.Concat(live.advertisedScopes(), live.tables.Peek().Scopes.Granting)
		held := slices.DeleteFunc(slices.Clone(caller.Scopes), func(scope string) bool { return !slices.Contains(known, scope) })
		h.challenge("insufficient_scope", append(held, protocol.UnquoteAll(data.Get(policy.ScopesKey))...))
		return http.StatusForbidden
	case !h.revision.Modern():
	case problem.Code == protocol.CodeMethodNotFound:
		return http.StatusNotFound
	case problem.Code == protocol.CodeHeaderMismatch, problem.Code == protocol.CodeMissingCapability, problem.Code == protocol.CodeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
