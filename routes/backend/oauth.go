package backend

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

// tokenEndpoint is the name, among Specs, of an upstream's OAuth token endpoint.
func tokenEndpoint(upstream string) string { return upstream + ":token" }

// discoveredServer keeps the first authorization server that an upstream names, so that the client's secret goes to no later one.
type discoveredServer struct{ server atomic.Pointer[signin.Server] }

// direct points a request at the upstream's authorization server.
func (d *discoveredServer) direct(ctx context.Context, b *Backend, request *credentials.TokenRequest) error {
	request.Client = b.oauthClient(request.Config.TokenURL)
	if d.server.Load() == nil {
		server, err := signin.Target{URL: b.Decl.URL, Header: b.fixed, Client: request.Client}.Discover(ctx, nil)
		if err != nil {
			return err
		}
		d.server.CompareAndSwap(nil, server)
	}
	request.Server = d.server.Load()
	return nil
}

// compileOAuth gives the client secret or private key, if it is known at load.
func (b *Backend) compileOAuth(n *template.Names, decl *config.OAuth2) (clientSecret string) {
	g := &grantor{backend: b}
	own := n.Nested()
	own.Reads = &g.reads
	id, secret := own.Compile(decl.ClientID), own.Compile(decl.ClientSecret)
	if v, ok := secret.Constant(); ok {
		clientSecret, _ = optionalText(v) // a constant is JSON
	}
	key := own.Compile(decl.PrivateKey)
	if v, _ := key.Constant(); v != nil {
		clientSecret, _ = optionalText(v)
		if _, err := credentials.NewSigner(clientSecret); strings.Contains(clientSecret, "-----") { // check may run with a stand-in
			n.Check(decl.At("private_key"), err)
		}
	}
	resource := decl.Resource
	if !decl.Has("resource") && b.Decl.Type == "mcp" {
		resource = signin.ResourceOf(b.Decl.URL)
	}
	var discovered discoveredServer
	if decl.Exchange {
		g.reads.Note(engine.SubjectTokenPath())
	}
	g.obtain = func(r *engine.Runner) (*credentials.Grant, error) {
		request := credentials.TokenRequest{Config: decl, Resource: resource}
		for part, t := range map[*string]*template.Template{&request.ClientID: id, &request.ClientSecret: secret, &request.PrivateKey: key} {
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
		if decl.TokenURL == "" {
			if r.SignIns == nil {
				return standInGrant(), nil
			}
			if err := discovered.direct(r.Ctx, b, &request); err != nil {
				return nil, &engine.UpstreamError{Name: b.Name, Err: upstream.BadReply(0, "was not called: its token endpoint was not discovered", r.MaskedError(err))}
			}
		}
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
