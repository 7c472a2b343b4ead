package backend

import (
	"errors"
	"net/http"
	"net/url"

	"go.uber.org/zap"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// grantor gets the credentials of an upstream that hands them out: by a login, or from a token endpoint.
type grantor struct {
	backend *Backend
	obtain  func(*engine.Runner) (*credentials.Grant, error)
	// expired is nil when a 401 is the only sign.
	expired      *template.Template
	expiredReads template.Reads
	// A grant is kept under its backend's hash and the values that reads names.
	reads template.Reads
}

// perCaller reports whether a grant depends on who calls.
func (g *grantor) perCaller() bool { return g.reads.VariesByCaller() }

func (g *grantor) key(r *engine.Runner) (string, error) {
	if !g.perCaller() {
		return g.backend.Hash, nil
	}
	values, err := protocol.Marshal(r.CallerValues(&g.reads))
	return template.Digest([]byte(g.backend.Hash), values), err
}

// get gives the grant for this call, and its key in the keyring.
func (g *grantor) get(r *engine.Runner) (grant *credentials.Grant, key string, err error) {
	if key, err = g.key(r); err != nil {
		return nil, "", err
	}
	grant, err = r.Keyrings.Of(g.backend.Name).Get(r.Ctx, key, r.Clock.Now(), func() (*credentials.Grant, error) {
		grant, err := g.obtain(r)
		switch {
		case err != nil:
		case g.perCaller():
			grant.Tokens = mask.NewSet(grant.Credentials.Secrets...)
		default:
			r.Masker.Obtained(key, grant.Credentials)
		}
		return grant, err
	})
	if err != nil {
		return nil, "", err
	}
	if g.perCaller() {
		r.Credentials.Add(grant.Credentials.All()...)
		r.Credentials.AddTokens(grant.Tokens)
	}
	if grant.Cookies != nil {
		r.Scope.Set("login", grant.Value)
	}
	return grant, key, nil
}

// withGrant sends a request with a grant, and once more with a new one if the upstream says that it has expired.
// Send may give a reply beside its error. A nil grantor sends once, with no grant.
func (g *grantor) withGrant(r *engine.Runner, send func(*credentials.Grant) (*engine.Reply, error)) (*engine.Reply, error) {
	if g == nil {
		return send(nil)
	}
	if s := g.backend.SignIn; s != nil && r.SignIns != nil {
		return s.send(r, send)
	}
	for first := true; ; first = false {
		grant, key, err := g.get(r)
		if err != nil {
			return nil, err
		}
		got, err := send(grant)
		if !g.refused(r, got, err) {
			return got, err
		}
		ring, now := r.Keyrings.Of(g.backend.Name), r.Clock.Now()
		if !first {
			ring.Hold(key, grant, now)
		}
		if !first || !ring.Drop(key, grant, now) {
			return got, err
		}
	}
}

func (g *grantor) refused(r *engine.Runner, got *engine.Reply, err error) bool {
	if failed, ok := errors.AsType[*upstream.Error](err); ok && got == nil && failed.Status != 0 {
		got = &engine.Reply{Status: failed.Status}
	}
	if got == nil || g.expired == nil {
		return got != nil && got.Status == http.StatusUnauthorized
	}
	fork := r.Fork(r.Ctx)
	defer fork.Release()
	response, err := got.Value(r.Ctx, g.expiredReads.Parts.Field("response"))
	expired := false
	fork.Scope.Set("response", response)
	if err == nil {
		expired, err = g.expired.Holds(fork.Scope)
	}
	if err != nil {
		// The condition describes a refusal, and most replies have another shape.
		r.Logger.Debug("expired does not apply to this reply", zap.String("upstream", g.backend.Name), zap.Error(err))
	}
	return expired && err == nil
}

// applyGrant adds a grant to the headers, and gives the cookies that go with an HTTP upstream's request, or nil.
func (b *Backend) applyGrant(r *engine.Runner, grant *credentials.Grant, out http.Header) upstream.CookieStore {
	if grant.Cookies == nil {
		out["Authorization"] = []string{"Bearer " + grant.Value.(string)}
		return nil
	}
	cookies := grant.Cookies.Of(b.cookieOwner(r))
	r.Credentials.AddJar(cookies)
	r.Credentials.AddTokens(cookies.Tokens()) // the reply may replace them, and echo them too
	if b.Decl.Type == "mcp" {
		address, _ := url.Parse(b.Decl.URL) // checked at load
		cookies.AddTo(out, address)
	}
	return cookies
}

// cookieOwner is equal for two calls only if neither the proxy nor the upstream can tell their callers apart.
func (b *Backend) cookieOwner(r *engine.Runner) string {
	owner, _ := protocol.Marshal(append(r.CallerValues(b.identifyingReads()), r.Caller.ID, r.Owner().Session)) // all of it came as JSON or text
	return template.Digest(owner)
}

// identifyingReads is Reads without the headers that differ by request.
func (b *Backend) identifyingReads() *template.Reads {
	var identifying template.Reads
	for _, path := range b.Reads.Paths {
		if len(path) <= 2 || path[1] != "headers" || !upstream.DiffersByRequest(path[2]) {
			identifying.Note(path)
		}
	}
	return &identifying
}
