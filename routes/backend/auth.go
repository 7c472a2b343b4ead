package backend

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

// authorization is an Authorization header that is written in the config.
type authorization struct {
	// user is nil for a bearer token.
	user, secret *template.Template
	// perCaller means that secret gives a map of tokens, by the id of their caller.
	perCaller bool
}

// compileAuth compiles all of an upstream's auth but its login, and gives the secrets that are written in it.
func (b *Backend) compileAuth(n *template.Names) (secrets []string) {
	if address, err := url.Parse(b.Decl.URL); err == nil && address.User != nil {
		password, _ := address.User.Password()
		secrets = []string{password, basicToken(address.User.Username(), password)}
	}
	var a authorization
	switch decl := b.Decl.Auth; {
	case decl == nil:
		return secrets
	case decl.Bearer != nil && decl.Bearer.Kind == node.Object:
		return append(secrets, b.compilePerCaller(n, decl.Bearer)...)
	case decl.Bearer != nil:
		a.secret = n.Compile(decl.Bearer)
	case decl.Basic != nil && decl.Basic.Username != nil:
		a.user, a.secret = n.Compile(decl.Basic.Username), n.Compile(decl.Basic.Password)
	case decl.SignIn != nil:
		b.compileSignIn(decl.SignIn)
		return append(secrets, decl.SignIn.ClientSecret)
	case decl.OAuth2 != nil:
		return append(secrets, b.compileOAuth(n, decl.OAuth2))
	}
	user, fixedUser := a.user.Constant()
	secret, fixedSecret := a.secret.Constant()
	if !fixedUser || !fixedSecret {
		b.authorization = &a
		return secrets
	}
	more, err := a.set(b.fixed, user, secret)
	n.Check(b.Decl.At("auth"), err)
	return append(secrets, more...)
}

// set adds the header, unless the token or user is nil, and gives what must be masked.
func (a *authorization) set(out http.Header, userValue, secretValue any) ([]string, error) {
	user, userErr := optionalText(userValue)
	secret, secretErr := optionalText(secretValue)
	switch err := errors.Join(userErr, secretErr); {
	case err != nil:
		return nil, err
	case a.user == nil && secret != "":
		return []string{secret}, setHeader(out, "Authorization", "Bearer "+secret)
	case userValue == nil:
		return nil, nil
	case strings.Contains(user, ":"):
		return nil, errors.New("the user name of basic authentication can't hold a colon")
	}
	token := basicToken(user, secret)
	return []string{secret, token}, setHeader(out, "Authorization", "Basic "+token)
}

// authorize adds the header of a caller's own credential.
func (a *authorization) authorize(r *engine.Runner, upstream string, out http.Header) (err error) {
	user, userErr := a.user.Value(r.Scope)
	secret, secretErr := a.secret.Value(r.Scope)
	if err := errors.Join(userErr, secretErr); err != nil {
		return err
	}
	if a.perCaller {
		if secret, err = a.callerToken(r, upstream, secret); err != nil {
			return err
		}
	}
	secrets, err := a.set(out, user, secret)
	if err != nil {
		return r.InvalidParams(err)
	}
	r.Credentials.Add(engine.LongEnough(secrets...)...)
	if !a.secret.ReadsName("request") { // or else the caller sent it, and knows it
		r.Credentials.AddTokens(mask.NewSet(secrets...))
	}
	return nil
}

func optionalText(v any) (string, error) {
	if v == nil {
		return "", nil
	}
	return expr.Text(v)
}

func basicToken(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// tokenEndpoint is the name, among Specs, of an upstream's OAuth token endpoint.
func tokenEndpoint(upstream string) string { return upstream + ":token" }

// discoveredServer keeps the first authorization server that an upstream names, so that the client's secret goes to no later one.
type discoveredServer struct{ server atomic.Pointer[signin.Server] }

// direct points a request at the upstream's authorization server.
func (d *discoveredServer) direct(ctx context.Context, b *Backend, request *credentials.TokenRequest) error {
	request.Client = b.oauthClient()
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
