package backend

import (
	"context"
	"errors"
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream/credentials"
)

// CallMCP has send make a call with the upstream's headers, and again if its grant has expired. With a grant, identity
// is the part of the headers that stays the same when that is renewed.
func (b *Backend) CallMCP(r *engine.Runner, send func(header, identity http.Header) (*engine.Reply, error)) (*engine.Reply, error) {
	attempt := func(grant *credentials.Grant) (*engine.Reply, error) {
		header, identity, err := b.mcpHeaders(r, grant)
		if err != nil {
			return nil, err
		}
		return send(header, identity)
	}
	if b.grantor == nil {
		return attempt(nil)
	}
	return b.grantor.try(r, attempt)
}

// mcpHeaders gives a call's headers and identity, or nil for none.
func (b *Backend) mcpHeaders(r *engine.Runner, grant *credentials.Grant) (header, identity http.Header, err error) {
	if len(b.fixed)+len(b.headers)+len(b.forwarded) == 0 && b.Decl.Auth == nil {
		return nil, nil, nil
	}
	if header, err = b.Header(r, nil); err != nil || grant == nil {
		return header, nil, err
	}
	identity = header.Clone()
	for _, h := range b.loginHeaders {
		identity.Del(h.Name)
	}
	var owner string
	if g := b.grantor; g.personal() {
		owner = r.Caller.ID
		if owner == "" || g.reads.Request || g.reads.Client {
			owner, err = g.key(r)
		}
	}
	identity[":owner"] = []string{owner} // no real header has such a name
	b.present(r, grant, header)
	return header, identity, err
}

// ownCredentials is the upstream.Credentials of the requests that an MCP upstream gets on behalf of no caller.
type ownCredentials struct {
	backend *Backend
	env     *engine.Env
}

func (o ownCredentials) runner(ctx context.Context) *engine.Runner {
	name := o.backend.Name
	inv := &engine.Invocation{Env: o.env, Callee: engine.Callee{Kind: protocol.Method, Name: name}, Name: name}
	return engine.NewRunner(ctx, &engine.Program{Reads: o.backend.Reads}, inv)
}

func (o ownCredentials) Header(ctx context.Context) (header http.Header, failed func(error), err error) {
	defer engine.RecoverPanic(&err)
	bounded, cancel := context.WithTimeout(ctx, engine.DefaultTimeout)
	defer cancel()
	b, r := o.backend, o.runner(bounded)
	defer r.Release()
	grant, key, err := b.grantor.get(r)
	if err != nil {
		return nil, nil, err
	}
	header = b.fixed.Clone()
	// With a login, nothing here depends on a caller, or the grant would.
	if grant.Cookies != nil {
		err = errors.Join(SetHeaders(r, header, b.headers), SetHeaders(r, header, b.loginHeaders))
	}
	b.present(r, grant, header)
	return header, func(err error) {
		r := o.runner(ctx)
		defer r.Release()
		if b.grantor.refused(r, nil, err) {
			b.grantor.ring(r).Drop(key, grant, r.Clock.Now())
		}
	}, err
}
