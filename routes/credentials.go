package routes

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/mask"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// authorization is an Authorization header that is written in the config.
type authorization struct {
	// user is nil for a bearer token.
	user, secret *template
}

// fromRequest reports whether the credential is one that the caller sends, and so knows.
func (a *authorization) fromRequest() bool { return a.secret.readsName("request") }

// auth compiles all of an upstream's auth but its login, which needs the other upstreams.
func (n *names) auth(s *service) {
	if address, err := url.Parse(s.decl.URL); err == nil && address.User != nil {
		password, _ := address.User.Password()
		n.plan.addSecrets(password, basicToken(address.User.Username(), password))
	}
	decl := s.decl.Auth
	switch {
	case decl == nil:
	case decl.Bearer != nil:
		n.authorization(s, &authorization{secret: n.template(decl.Bearer)})
	case decl.Basic != nil && decl.Basic.Username != nil:
		n.authorization(s, &authorization{user: n.template(decl.Basic.Username), secret: n.template(decl.Basic.Password)})
	case decl.OAuth2 != nil:
		n.oauth(s, decl.OAuth2)
	}
}

func (n *names) authorization(s *service, a *authorization) {
	user, fixedUser := a.user.constant()
	secret, fixedSecret := a.secret.constant()
	if !fixedUser || !fixedSecret {
		s.authorization = a
		return
	}
	secrets, err := a.set(s.fixed, user, secret)
	n.check(s.decl.At("auth"), err)
	n.plan.addSecrets(secrets...)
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
func (a *authorization) authorize(r *run, out http.Header) error {
	user, userErr := a.user.eval(r)
	secret, secretErr := a.secret.eval(r)
	if err := errors.Join(userErr, secretErr); err != nil {
		return err
	}
	secrets, err := a.set(out, user, secret)
	if err != nil {
		return r.unsendable(err)
	}
	r.private.add(long(secrets...)...)
	if !a.fromRequest() {
		r.private.addTokens(mask.NewSet(secrets...))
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

// Credentials gives all that must be masked of a config: its secrets, and the credentials that it holds or implies elsewhere.
func (p *Plan) Credentials() mask.Credentials {
	cfg := p.Config
	secrets := slices.Concat(p.credentials.Secrets, slices.Collect(maps.Values(cfg.Constants.Secrets)), []string{cfg.Admin.Token, cfg.Server.SecretKey})
	if cfg.Auth != nil {
		for _, e := range cfg.Auth.APIKeys {
			secrets = append(secrets, e.Value.Key)
		}
	}
	if cfg.Store != nil {
		secrets = append(secrets, cfg.Store.Address.Password, cfg.Store.Address.SentinelPassword)
	}
	return mask.Credentials{Secrets: secrets, Suspected: p.credentials.Suspected}
}

func (p *Plan) addSecrets(secrets ...string) {
	p.credentials.Secrets = append(p.credentials.Secrets, secrets...)
}

// TokenEndpoint is the name, among a plan's Specs, of an upstream's OAuth token endpoint.
func TokenEndpoint(upstream string) string { return upstream + ":token" }

func (n *names) oauth(s *service, decl *config.OAuth2) {
	g := &grantor{service: s}
	own := n.nested()
	own.reads = &g.reads
	id, secret := own.template(decl.ClientID), own.template(decl.ClientSecret)
	if v, ok := secret.constant(); ok {
		text, _ := optionalText(v) // a constant is JSON
		n.plan.addSecrets(text)
	}
	if _, taken := n.cfg.Upstreams.Get(TokenEndpoint(s.name)); taken {
		n.hint(decl.Pos(), fmt.Sprintf("its token endpoint goes by the name %q, which another upstream has", TokenEndpoint(s.name)), "rename that one")
	}
	if decl.Exchange {
		g.reads.note([][]string{subjectTokenPath()})
	}
	s.reads.files = append(s.reads.files, g.reads.files...)
	g.obtain = func(r *run) (*credentials.Grant, error) {
		request := credentials.TokenRequest{Config: decl}
		for part, t := range map[*string]*template{&request.ClientID: id, &request.ClientSecret: secret} {
			v, err := t.eval(r)
			if err != nil {
				return nil, err
			}
			if *part, err = optionalText(v); err != nil {
				return nil, t.at(err)
			}
		}
		if decl.Exchange {
			if request.Subject = r.subjectToken(); request.Subject == "" {
				return nil, failf(http.StatusForbidden, "%s needs the caller's bearer token, to exchange it for one that upstream %s takes; an API key can't be exchanged", r.params.name, s.name)
			}
		}
		r.private.add(long(request.Subject, request.ClientSecret, basicToken(url.QueryEscape(request.ClientID), url.QueryEscape(request.ClientSecret)))...)
		grant, err := request.Send(loggingIn(r.ctx), r.table.deps.Upstreams.HTTP[TokenEndpoint(s.name)], r.table.deps.Clock.Now())
		if failed, ok := errors.AsType[*upstream.Error](err); ok && failed.Cause != nil {
			failed.Cause = r.masked(failed.Cause) // other calls will share it
		}
		if err != nil {
			return nil, &upstreamError{name: s.name, err: err}
		}
		return grant, nil
	}
	s.grantor = g
	s.reads.note(g.reads.paths)
}

// subjectTokenPath stands, among what is read of a request, for subjectToken. No expression can read it, but what
// is kept for a call depends on it like on any other part.
func subjectTokenPath() []string { return []string{"request", "subject token"} }

// subjectToken gives the token that may be traded for the caller, or "". An API key, which has no claims, is for
// the proxy alone.
func (c *call) subjectToken() string {
	switch settings, caller := c.table.Config.Auth, c.req.Caller; {
	case caller.Token != "" && caller.Claims != nil:
		return caller.Token
	case caller.Token != "" || settings != nil && !settings.None:
		return ""
	}
	return auth.Bearer(c.req.Header)
}
