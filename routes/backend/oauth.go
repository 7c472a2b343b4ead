package backend

import (
	"errors"
	"net/http"
	"net/url"

	"mcpproxy/config"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// tokenEndpoint is the name, among Specs, of an upstream's OAuth token endpoint.
func tokenEndpoint(upstream string) string { return upstream + ":token" }

// compileOAuth gives the client secret, if it is known at load.
func (b *Backend) compileOAuth(n *template.Names, decl *config.OAuth2) (clientSecret string) {
	g := &grantor{backend: b}
	own := n.Nested()
	own.Reads = &g.reads
	id, secret := own.Compile(decl.ClientID), own.Compile(decl.ClientSecret)
	if v, ok := secret.Constant(); ok {
		clientSecret, _ = optionalText(v) // a constant is JSON
	}
	if decl.Exchange {
		g.reads.Note(engine.SubjectTokenPath())
	}
	g.obtain = func(r *engine.Runner) (*credentials.Grant, error) {
		request := credentials.TokenRequest{Config: decl}
		for part, t := range map[*string]*template.Template{&request.ClientID: id, &request.ClientSecret: secret} {
			v, err := t.Value(r.Scope)
			if err != nil {
				return nil, err
			}
			if *part, err = optionalText(v); err != nil {
				return nil, t.At(err)
			}
		}
		if decl.Exchange {
			if request.Subject = r.SubjectToken(); request.Subject == "" {
				return nil, engine.Failf(http.StatusForbidden, "%s needs the caller's bearer token, to exchange it for one that upstream %s takes; an API key can't be exchanged", r.Name, b.Name)
			}
		}
		r.Credentials.Add(engine.LongEnough(request.Subject, request.ClientSecret, basicToken(url.QueryEscape(request.ClientID), url.QueryEscape(request.ClientSecret)))...)
		grant, err := request.Send(loggingIn(r.Ctx, nil), r.Upstreams.HTTP[tokenEndpoint(b.Name)], r.Clock.Now())
		if failed, ok := errors.AsType[*upstream.Error](err); ok && failed.Cause != nil {
			failed.Cause = r.MaskedError(failed.Cause) // other calls will share it
		}
		if err != nil {
			return nil, &engine.UpstreamError{Name: b.Name, Err: err}
		}
		return grant, nil
	}
	b.grantor = g
	b.Reads.Note(g.reads.Paths...)
	return clientSecret
}
