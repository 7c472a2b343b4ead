package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/rest"
)

// HTTPCall is a step's part in an exchange with an HTTP upstream.
type HTTPCall interface {
	// Request builds the request. It may be asked again, after a new login.
	Request(*engine.Runner) (*upstream.HTTPRequest, error)
	// FollowsRedirect reports whether one with this status is to be followed.
	FollowsRedirect(status int, header http.Header) bool
	// Read parses the reply.
	Read(context.Context, *upstream.HTTPResponse) (*engine.Reply, error)
}

// CallHTTP sends a step's request and reads the reply.
func (b *Backend) CallHTTP(r *engine.Runner, step HTTPCall) (*engine.Reply, error) {
	if b.grantor == nil || loginJar(r.Ctx) != nil && b.Login() != nil {
		req, err := step.Request(r)
		if err != nil {
			return nil, err
		}
		return b.send(r, step, req)
	}
	// spent means that a request which can't be repeated was redirected, and so may have had its effect.
	spent := false
	return b.grantor.withGrant(r, func(grant *credentials.Grant) (*engine.Reply, error) {
		if spent {
			return nil, &engine.UpstreamError{Name: b.Name, Err: &upstream.Error{Code: protocol.CodeBadUpstream,
				Reason: "redirected the request and then refused the proxy's credentials; it may have been carried out, so it was not sent again"}}
		}
		req, err := step.Request(r) // anew each time, since it may read login
		if err != nil {
			return nil, err
		}
		req.Jar = b.applyGrant(r, grant, req.Header)
		req.FollowRedirect = func(status int, header http.Header) bool {
			follows := step.FollowsRedirect(status, header) && !b.grantor.refused(r, &engine.Reply{Status: status, Header: header}, nil)
			spent = spent || follows && !req.Repeatable()
			return follows
		}
		return b.send(r, step, req)
	})
}

// send may give a reply beside its error: a login page in place of the expected reply may be how the upstream
// says that the login has expired.
func (b *Backend) send(r *engine.Runner, step HTTPCall, req *upstream.HTTPRequest) (*engine.Reply, error) {
	if jar := loginJar(r.Ctx); jar != nil && req.Jar == nil {
		req.Jar = jar
	}
	if err := b.beforeWrite(r, req); err != nil {
		return nil, err
	}
	r.NoteExchanged(req.Header)
	resp, err := r.Upstreams.HTTP[b.Name].Do(r.Ctx, req)
	if !req.Repeatable() && !upstream.Unsent(err) {
		r.Unrepeatable.Store(true)
	}
	if resp != nil {
		r.NoteExchanged(resp.Header)
	}
	if err != nil {
		return nil, &engine.UpstreamError{Name: b.Name, Err: err}
	}
	return readReply(r, step, req, resp)
}

func readReply(r *engine.Runner, step HTTPCall, req *upstream.HTTPRequest, resp *upstream.HTTPResponse) (*engine.Reply, error) {
	got, err := step.Read(r.Ctx, resp)
	if budget.Refused(err) {
		return nil, err
	}
	if err != nil {
		text, _ := rest.Parse(r.Ctx, resp, "text")
		got = &engine.Reply{Status: resp.Status, Header: resp.Header, Body: text}
	}
	if r.Program.UsesLinks {
		got.Page = engine.Page{URL: urlText(resp.URL), Base: urlText(req.Page), Link: req.Link}
	}
	return got, err
}

// beforeWrite tells a task of a request that may change something.
func (b *Backend) beforeWrite(r *engine.Runner, req *upstream.HTTPRequest) error {
	switch {
	case !r.InTask():
	case !req.Repeatable():
		return r.BeforeWrite(fmt.Sprintf("a %s to upstream %s", req.Method, b.Name))
	case !upstream.Reads(req.Method):
		return r.BeforeWrite("")
	}
	return nil
}

func urlText(address *url.URL) string { return cmp.Or(address, &url.URL{}).String() }

// CallMCP has send make a call with the upstream's headers, and again if its grant has expired. With a grant, identity
// is the part of the headers that stays the same when that is renewed.
func (b *Backend) CallMCP(r *engine.Runner, send func(header, identity http.Header) (*engine.Reply, error)) (*engine.Reply, error) {
	if len(b.fixed)+len(b.headers)+len(b.forwarded) == 0 && b.Decl.Auth == nil {
		return send(nil, nil)
	}
	return b.grantor.withGrant(r, func(grant *credentials.Grant) (*engine.Reply, error) {
		header, identity, err := b.mcpHeaders(r, grant)
		if err != nil {
			return nil, err
		}
		return send(header, identity)
	})
}

// mcpHeaders gives a call's headers, and its identity or nil.
func (b *Backend) mcpHeaders(r *engine.Runner, grant *credentials.Grant) (header, identity http.Header, err error) {
	if header, err = b.Header(r, nil); err != nil || grant == nil {
		return header, nil, err
	}
	identity = header.Clone()
	for _, h := range b.loginHeaders {
		identity.Del(h.Name)
	}
	var owner string
	if g := b.grantor; g.perCaller() {
		owner = r.Caller.ID
		if owner == "" || g.reads.Request || g.reads.Client {
			owner, err = g.key(r)
		}
	}
	identity[":owner"] = []string{owner, grant.SignIn} // no real header has such a name
	b.applyGrant(r, grant, header)
	return header, identity, err
}

// ownCredentials is the upstream.Credentials of the requests that an MCP upstream gets on behalf of no caller.
type ownCredentials struct {
	backend *Backend
	env     *engine.Env
}

func (o ownCredentials) runner(ctx context.Context) *engine.Runner {
	name := o.backend.Name
	inv := engine.NewInvocation(o.env, &engine.Request{}, &engine.Callee{Kind: protocol.Method, Name: name}, name)
	return engine.NewRunner(ctx, &engine.Program{Reads: o.backend.Reads}, inv)
}

func (o ownCredentials) Header(ctx context.Context) (header http.Header, failed func(error), err error) {
	defer engine.RecoverPanic(&err)
	if s := o.backend.SignIn; s != nil && o.env.SignIns != nil {
		return s.ownHeader(ctx, o.runner)
	}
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
	b.applyGrant(r, grant, header)
	return header, func(err error) {
		r := o.runner(ctx)
		defer r.Release()
		if b.grantor.refused(r, nil, err) {
			r.Keyrings.Of(b.Name).Drop(key, grant, r.Clock.Now())
		}
	}, err
}
