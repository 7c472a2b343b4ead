package routes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

func (s *service) login() *config.Login {
	if s == nil || s.decl.Auth == nil {
		return nil
	}
	return s.decl.Auth.Login
}

// calling gives the names for the request of a step that calls s.
func (b *block) calling(s *service) *names {
	n := b.nested()
	if s.login() != nil && b.hidden["login"] == "" {
		n.bind("login", nil)
	}
	return n
}

func (c *compiler) login(s *service, decl *config.Login) {
	route := &Route{Kind: protocol.Method, Name: s.name, Decl: &config.Route{}, timeout: defaultTimeout, body: &body{}}
	b := &block{names: c.callerNames(&route.body.reads), route: route, body: route.body}
	b.secrets = true
	b.hide("login", "login is what these steps respond with, so they can't read it")
	b.hide("params", "params can't be read here, since a login serves every route")
	b.hide("response", "there is no response yet: no http step comes before this")
	if !c.checkLoginSteps(decl.Steps) {
		return
	}
	route.body.steps = b.steps(decl.Steps)
	for _, finish := range b.finally {
		finish()
	}
	for _, other := range route.body.services {
		if other != s && other.login() != nil {
			c.hint(decl.Pos(), fmt.Sprintf("its login calls upstream %q, which needs a login itself", other.name), "call an upstream that has none")
		}
	}

	s.hash = c.version(route.body.operations, route.body.reads.files, append(route.body.services, s)...)
	g := &grantor{service: s}
	g.reads.note(slices.Concat(route.body.reads.paths, s.reads.paths))
	g.reads.responseBody, g.reads.responseHeaders = false, false // from here on, these say what expired reads
	n := c.callerNames(&g.reads)
	n.bind("response", responseShape())
	g.expired = n.condition(decl.Expired)
	g.obtain = func(r *run) (*credentials.Grant, error) { return s.logIn(r, route) }
	s.grantor = g
	s.reads.note(slices.DeleteFunc(slices.Clone(g.reads.paths), func(path []string) bool {
		return !slices.Contains([]string{"request", "client", "caller"}, path[0])
	}))
}

// loginActions are the steps that need neither a caller nor a store, which a login does not have.
func loginActions() []string {
	return []string{"http", "let", "sleep", "each", "repeat", "parallel", "fail", "respond"}
}

func (c *compiler) checkLoginSteps(steps []*config.Step) bool {
	ok := true
	for _, s := range steps {
		switch {
		case s == nil:
		case !slices.Contains(loginActions(), describeStep(s, 0).Action):
			c.hint(s.Pos(), "a login can't have this step", "use one of "+strings.Join(loginActions(), ", "))
			ok = false
		case s.Each != nil:
			ok = c.checkLoginSteps(s.Each.Steps) && ok
		case s.Repeat != nil:
			ok = c.checkLoginSteps(s.Repeat.Steps) && ok
		default:
			ok = c.checkLoginSteps(s.Parallel) && ok
		}
	}
	return ok
}

// logIn runs the login's steps, in a scope of their own.
func (s *service) logIn(outer *run, route *Route) (*credentials.Grant, error) {
	deps := &outer.table.deps
	if scheduler, ok := deps.Clock.(Scheduler); ok {
		defer scheduler.Alone()()
	}
	grant, jar := &credentials.Grant{}, credentials.NewJar()
	if ttl := s.login().TTL; ttl > 0 {
		grant.Expires = deps.Clock.Now().Add(ttl)
	}
	c := &call{table: outer.table, route: route, req: outer.req, params: input{name: outer.params.name}, loginJar: jar}
	r := &run{call: c, ctx: loggingIn(outer.ctx), scope: expr.NewScope(outer.ctx)}
	defer r.scope.Release()
	r.bindRequest(&r.route.body.reads)
	err := route.body.run(r, nil)
	if given, ok := err.(*answer); ok { //nolint:errorlint // an answer is never wrapped
		grant.Value, err = given.value, nil
		if given.reply != nil && !given.implied {
			grant.Value, err = given.reply.bodyValue()
		}
	}
	if err != nil {
		return nil, s.loginFailure(r, err)
	}
	grant.Cookies, grant.Credentials = credentials.NewLoginCookies(jar), jar.Credentials()
	s.noteLoginValue(&grant.Credentials, "token", grant.Value)
	return grant, nil
}

// loginFailure keeps the reply to a login, which is about the proxy's credentials, for the log.
func (s *service) loginFailure(r *run, err error) error {
	if known, ok := errors.AsType[*failure](err); ok && known.deliberate {
		return r.explain(r.ctx, err)
	} else if r.ctx.Err() != nil {
		return err
	}
	failed := &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "was not called: the login failed", Cause: r.masked(err)}
	if cause, ok := errors.AsType[*upstream.Error](err); ok {
		failed.Code = cause.Code
	}
	return &upstreamError{name: s.name, err: failed}
}

// noteLoginValue notes each text in a login's value, under the name of its field. One that is sent in a header such as
// Authorization is a token, whatever it looks like.
func (s *service) noteLoginValue(c *mask.Credentials, name string, v any) {
	switch v := v.(type) {
	case string:
		sent := slices.ContainsFunc(s.loginHeaders, func(h header) bool {
			return mask.NamesCredential(h.name) && slices.ContainsFunc(h.value.Reads(), func(path []string) bool { return path[len(path)-1] == name })
		})
		if name == "token" || sent {
			c.Secrets = append(c.Secrets, v)
		} else {
			c.Note(name, v)
		}
	case []any:
		for _, item := range v {
			s.noteLoginValue(c, name, item)
		}
	case map[string]any:
		for field, item := range v {
			s.noteLoginValue(c, field, item)
		}
	}
}

type loginKey struct{}

// LoggingIn reports whether a request to an upstream is one for a token or a login, all of which is secret.
func LoggingIn(ctx context.Context) bool { return ctx.Value(loginKey{}) != nil }

func loggingIn(ctx context.Context) context.Context { return context.WithValue(ctx, loginKey{}, true) }
