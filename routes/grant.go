package routes

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// grantor gets the credentials of an upstream that hands them out: by a login, or from a token endpoint.
type grantor struct {
	service *service
	obtain  func(*run) (*credentials.Grant, error)
	// expired is nil when a 401 is the only sign.
	expired *template
	// A grant is kept under its service's hash and the values that reads names.
	reads reads
}

// personal reports whether a grant depends on who calls.
func (g *grantor) personal() bool { return g.reads.request || g.reads.client || g.reads.caller }

func (g *grantor) key(r *run) (string, error) {
	if !g.personal() {
		return g.service.hash, nil
	}
	values, err := protocol.Marshal(r.seen(&g.reads))
	return digest([]byte(g.service.hash), values), err
}

// get gives the grant for this call, and its key in the keyring.
func (g *grantor) get(r *run) (grant *credentials.Grant, key string, err error) {
	if key, err = g.key(r); err != nil {
		return nil, "", err
	}
	grant, err = g.ring(r).Get(r.ctx, key, r.table.deps.Clock.Now(), func() (*credentials.Grant, error) {
		grant, err := g.obtain(r)
		switch {
		case err != nil:
		case g.personal():
			grant.Tokens = mask.NewSet(grant.Credentials.Secrets...)
		default:
			r.table.deps.Masker.Obtained(key, grant.Credentials)
		}
		return grant, err
	})
	if err != nil {
		return nil, "", err
	}
	if g.personal() {
		r.private.add(grant.Credentials.All()...)
		r.private.addTokens(grant.Tokens)
	}
	if grant.Cookies != nil {
		r.scope.Set("login", grant.Value)
	}
	return grant, key, nil
}

func (g *grantor) ring(r *run) *credentials.Keyring {
	return r.table.deps.Keyrings.Of(g.service.name)
}

// try sends a request with a grant, and once more with a new one if the upstream says that it has expired.
// Send may give a reply beside its error.
func (g *grantor) try(r *run, send func(*credentials.Grant) (*reply, error)) (*reply, error) {
	for first := true; ; first = false {
		grant, key, err := g.get(r)
		if err != nil {
			return nil, err
		}
		got, err := send(grant)
		if !g.refused(r, got, err) {
			return got, err
		}
		now := r.table.deps.Clock.Now()
		if !first {
			g.ring(r).Hold(key, grant, now)
		}
		if !first || !g.ring(r).Drop(key, grant, now) {
			return got, err
		}
	}
}

func (g *grantor) refused(r *run, got *reply, err error) bool {
	if failed, ok := errors.AsType[*upstream.Error](err); ok && got == nil && failed.Status != 0 {
		got = &reply{status: failed.Status}
	}
	if got == nil || g.expired == nil {
		return got != nil && got.status == http.StatusUnauthorized
	}
	judge := r.fork(r.ctx)
	defer judge.scope.Release()
	response, err := got.value(g.reads.responseBody, g.reads.responseHeaders)
	expired := false
	judge.scope.Set("response", response)
	if err == nil {
		expired, err = g.expired.test(judge)
	}
	if err != nil {
		// The condition describes a refusal, and most replies have another shape.
		r.table.deps.Logger.Debug("expired does not apply to this reply", zap.String("upstream", g.service.name), zap.Error(err))
	}
	return expired && err == nil
}

// present adds a grant to the headers, and gives the cookies that go with an HTTP upstream's request, or nil.
func (s *service) present(c *call, grant *credentials.Grant, out http.Header) upstream.CookieStore {
	if grant.Cookies == nil {
		out["Authorization"] = []string{"Bearer " + grant.Value.(string)}
		return nil
	}
	cookies := grant.Cookies.Of(s.cookieOwner(c))
	c.private.addCookies(cookies)
	c.private.addTokens(cookies.Tokens()) // the reply may replace them, and echo them too
	if s.decl.Type == "mcp" {
		address, _ := url.Parse(s.decl.URL) // checked at load
		cookies.AddTo(out, address)
	}
	return cookies
}

// cookieOwner is equal for two calls only if neither the proxy nor the upstream can tell their callers apart.
func (s *service) cookieOwner(c *call) string {
	var identifying reads
	identifying.note(slices.DeleteFunc(slices.Clone(s.reads.paths), func(path []string) bool {
		return len(path) > 2 && path[1] == "headers" && upstream.DiffersByRequest(path[2])
	}))
	owner, _ := protocol.Marshal(append(c.seen(&identifying), c.req.Caller.ID, c.req.Owner().Session)) // all of it came as JSON or text
	return digest(owner)
}

// ownCredentials is the upstream.Credentials of the requests that an MCP upstream gets on behalf of no caller.
type ownCredentials struct {
	service *service
	table   *Table
}

func (s *service) ownCredentials(p *Plan, masker *mask.Masker, keyrings *credentials.Keyrings) func(*upstream.Set) upstream.Credentials {
	if s.grantor == nil || s.grantor.personal() {
		return nil
	}
	return func(set *upstream.Set) upstream.Credentials {
		return ownCredentials{s, &Table{Plan: p, deps: Deps{Upstreams: set, Keyrings: keyrings, Clock: RealClock{}, Logger: zap.NewNop(), Masker: masker}}}
	}
}

func (o ownCredentials) run(ctx context.Context) *run {
	route := &Route{Kind: protocol.Method, Name: o.service.name, timeout: defaultTimeout, body: &body{reads: o.service.reads}}
	r := &run{call: &call{table: o.table, route: route, req: &Request{}, params: input{name: route.Name}}, ctx: ctx, scope: expr.NewScope(ctx)}
	r.bindRequest(&r.route.body.reads)
	return r
}

func (o ownCredentials) Header(ctx context.Context) (header http.Header, failed func(error), err error) {
	defer recovered(&err)
	bounded, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	s, r := o.service, o.run(bounded)
	defer r.scope.Release()
	grant, key, err := s.grantor.get(r)
	if err != nil {
		return nil, nil, err
	}
	header = s.fixed.Clone()
	// With a login, nothing here depends on a caller, or the grant would.
	if grant.Cookies != nil {
		err = errors.Join(r.setHeaders(header, s.headers), r.setHeaders(header, s.loginHeaders))
	}
	s.present(r.call, grant, header)
	return header, func(err error) {
		r := o.run(ctx)
		defer r.scope.Release()
		if s.grantor.refused(r, nil, err) {
			s.grantor.ring(r).Drop(key, grant, r.table.deps.Clock.Now())
		}
	}, err
}

// identity gives what stays the same in a call's headers when its grant is renewed. The header lacks the grant so far.
func (g *grantor) identity(r *run, header http.Header) (_ http.Header, err error) {
	lasting := header.Clone()
	for _, h := range g.service.loginHeaders {
		lasting.Del(h.name)
	}
	var owner string
	if g.personal() {
		if owner = r.req.Caller.ID; owner == "" || g.reads.request || g.reads.client {
			owner, err = g.key(r)
		}
	}
	lasting[":owner"] = []string{owner} // no real header has such a name
	return lasting, err
}
