package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/internal/auth"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/policy"
)

// metadataPath is where RFC 9728 has a resource say who issues its tokens.
const metadataPath = "/.well-known/oauth-protected-resource"

// access checks an HTTP request's host, origin and credential, and tells clients how to get a credential.
type access struct {
	live *liveConfig
	log  *zap.Logger
	// unauthorized counts the requests that were refused for their credentials.
	unauthorized atomic.Int64
}

// check gives a request's caller under some settings. It reports false once it has refused the request.
// https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#error-handling
func (a *access) check(out *responder, r *http.Request, now *settings) (routes.Caller, bool) {
	if problem := now.site.check(r); problem != nil {
		out.refuse(http.StatusForbidden, nil, problem)
		return routes.Caller{}, false
	}
	allowCORS(out.w, r)
	if r.Method == http.MethodOptions {
		return routes.Caller{}, true
	}
	caller, err := now.identify(r.Context(), r.Header)
	switch {
	case err == nil:
		return caller, true
	case errors.Is(err, auth.ErrUnavailable):
		a.log.Warn("a token could not be checked", zap.Error(err))
		out.setHeader("Retry-After", "1")
		out.refuse(http.StatusServiceUnavailable, nil, Unidentified(err))
		return caller, false
	case errors.Is(err, auth.ErrMissing):
		a.challenge(out, r, "", a.advertisedScopes())
	default:
		a.challenge(out, r, "invalid_token", a.advertisedScopes())
	}
	a.unauthorized.Add(1)
	a.log.Info("refused a credential", zap.String("from", r.RemoteAddr), zap.Error(err))
	out.refuse(http.StatusUnauthorized, nil, Unidentified(err))
	return caller, false
}

// Unidentified words an error of Identify for the client.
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
func (a *access) challenge(out *responder, r *http.Request, problem string, scopes []string) {
	params := []string{`realm="mcp"`}
	if problem != "" {
		params = append(params, fmt.Sprintf("error=%q", problem))
	}
	if a.live.settings().oidc != nil {
		resource := a.resource(r)
		params = append(params, fmt.Sprintf("resource_metadata=%q", resource.Scheme+"://"+resource.Host+metadataPath+strings.TrimSuffix(resource.EscapedPath(), "/")))
		if len(scopes) > 0 {
			params = append(params, fmt.Sprintf("scope=%q", strings.Join(scopes, " ")))
		}
	}
	out.setHeader("Www-Authenticate", "Bearer "+strings.Join(params, ", "))
}

// resource is the endpoint's URL as this client knows it.
func (a *access) resource(r *http.Request) *url.URL {
	now := a.live.settings()
	if public, err := url.Parse(now.config.Server.PublicURL); err == nil && public.Host != "" {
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

// advertisedScopes are what a client should ask for. It could not learn of them later, since routes that
// it may not call are not listed.
func (a *access) advertisedScopes() []string {
	if oidc := a.live.settings().oidc; oidc != nil && oidc.Scopes != nil {
		return oidc.Scopes
	}
	return a.live.tables.Peek().Scopes.Advertised()
}

func (a *access) serveMetadata(w http.ResponseWriter, r *http.Request) {
	now := a.live.settings()
	if now.oidc == nil || !now.site.allowsHost(r.Host) {
		http.NotFound(w, r)
		return
	}
	metadata := protocol.Object{}.WithText("resource", a.resource(r).String()).With("authorization_servers", protocol.QuoteAll([]string{now.oidc.Issuer})).
		With("bearer_methods_supported", protocol.QuoteAll([]string{"header"}))
	if scopes := a.advertisedScopes(); len(scopes) > 0 {
		metadata = metadata.With("scopes_supported", protocol.QuoteAll(scopes))
	}
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Access-Control-Allow-Headers", "*")
	_, _ = w.Write(metadata.Raw())
}

// errorStatus sets the headers that tell a client how to get past an error, and gives the status that goes with them.
func (a *access) errorStatus(out *responder, r *http.Request, x *exchange, problem *protocol.Error) int {
	switch data, _ := protocol.ParseObject(problem.Data); {
	case problem.Code == protocol.CodeRateLimited && data.Get(policy.RetryAfterKey).Kind() == '0':
		out.setHeader("Retry-After", string(data.Get(policy.RetryAfterKey)))
	case problem.Code == protocol.CodeForbidden && data.Get(policy.ScopesKey) != nil && x.req.Caller.Claims != nil:
		// Some clients ask for just these, and would lose the scopes that they have.
		known := slices.Concat(a.advertisedScopes(), a.live.tables.Peek().Scopes.Granting)
		held := slices.DeleteFunc(slices.Clone(x.req.Caller.Scopes), func(scope string) bool { return !slices.Contains(known, scope) })
		a.challenge(out, r, "insufficient_scope", append(held, protocol.UnquoteAll(data.Get(policy.ScopesKey))...))
		return http.StatusForbidden
	}
	return x.status(problem)
}
