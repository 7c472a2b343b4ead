package backend

import (
	"context"
	"net/http"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// CredentialKey is equal for two requests if the upstream gets the same credentials with both. It obtains none.
func (b *Backend) CredentialKey(ctx context.Context, env *engine.Env, req *engine.Request) string {
	if !b.Reads.VariesByCaller() && b.SignIn == nil {
		return ""
	}
	inv, signIn := b.listInvocation(env, req), ""
	if b.SignIn != nil {
		signIn, _ = b.SignIn.SessionID(ctx, inv) // while the store is out of reach, no sign-in can be used
	}
	values, _ := protocol.Marshal(inv.CallerValues(b.identifyingReads())) // all of it came as JSON or text
	return template.Digest(values, []byte(signIn))
}

func (b *Backend) listInvocation(env *engine.Env, req *engine.Request) *engine.Invocation {
	return engine.NewInvocation(env, req, &engine.Callee{Kind: protocol.Method, Name: b.Name}, b.Name)
}

// ReadCatalog is upstream.Lister.ReadCatalog for the client of a request, with that client's credentials.
// They are masked in the error.
func (b *Backend) ReadCatalog(ctx context.Context, env *engine.Env, req *engine.Request, method string, last *upstream.Catalog) (catalog *upstream.Catalog, err error) {
	defer engine.RecoverPanic(&err)
	r := engine.NewRunner(ctx, &engine.Program{Reads: b.Reads}, b.listInvocation(env, req))
	defer r.Release()
	_, err = b.CallMCP(r, func(header, identity http.Header) (_ *engine.Reply, err error) {
		r.NoteExchanged(header)
		call := &upstream.Call{Method: method, Header: header, Identity: identity, Owner: req.Owner(), Client: req.Client}
		catalog, err = env.Upstreams.Listers[b.Name].ReadCatalog(ctx, call, last)
		return nil, err
	})
	if err != nil {
		return nil, r.MaskedError(err)
	}
	return catalog, nil
}
