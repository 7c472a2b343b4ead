package backend

import (
	"cmp"
	"net/http"
	"net/url"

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
	// Follows reports whether a redirect with this status is to be followed.
	Follows(status int, header http.Header) bool
	// Read parses the reply.
	Read(*upstream.HTTPResponse) (*engine.Reply, error)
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
	return b.grantor.try(r, func(grant *credentials.Grant) (*engine.Reply, error) {
		if spent {
			return nil, &engine.UpstreamError{Name: b.Name, Err: &upstream.Error{Code: protocol.CodeBadUpstream,
				Reason: "redirected the request and then refused the proxy's credentials; it may have been carried out, so it was not sent again"}}
		}
		req, err := step.Request(r) // anew each time, since it may read login
		if err != nil {
			return nil, err
		}
		if cookies := b.present(r, grant, req.Header); cookies != nil {
			req.Jar = cookies
		}
		req.FollowRedirect = func(status int, header http.Header) bool {
			follows := step.Follows(status, header) && !b.grantor.refused(r, &engine.Reply{Status: status, Header: header}, nil)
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
	r.NoteExchanged(req.Header)
	resp, err := r.Upstreams.HTTP[b.Name].Do(r.Ctx, req)
	if resp != nil {
		r.NoteExchanged(resp.Header)
	}
	if err != nil {
		return nil, &engine.UpstreamError{Name: b.Name, Err: err}
	}
	got, err := step.Read(resp)
	if err != nil {
		text, _ := rest.Parse(resp, "text")
		got = &engine.Reply{Status: resp.Status, Header: resp.Header, Body: text}
	}
	if r.Program.FollowsLinks {
		got.Page = engine.Page{URL: urlText(resp.URL), Base: urlText(req.Page), Link: req.Link}
	}
	return got, err
}

func urlText(address *url.URL) string { return cmp.Or(address, &url.URL{}).String() }
