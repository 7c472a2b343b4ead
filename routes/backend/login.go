package backend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// LoginSteps is the compiled steps of a login.
type LoginSteps struct {
	Program *engine.Program
	// Calls has the upstreams that they call, and Hash changes when what they do does.
	Calls []*Backend
	Hash  string
}

func (b *Backend) compileLogin(c *template.Compiler, steps *LoginSteps) {
	if steps == nil {
		return
	}
	decl := b.Login()
	for _, other := range steps.Calls {
		if other != b && other.Login() != nil {
			c.Hint(decl.Pos(), fmt.Sprintf("its login calls upstream %q, which needs a login itself", other.Name), "call an upstream that has none")
		}
	}
	g := &grantor{backend: b, obtain: func(r *engine.Runner) (*credentials.Grant, error) { return b.logIn(r, steps.Program) }}
	n := c.CallerNames(&g.expiredReads)
	n.Bind("response", template.ResponseShape())
	g.expired = n.Condition(decl.Expired)
	for _, path := range slices.Concat(steps.Program.Reads.Paths, b.Reads.Paths, g.expiredReads.Paths) {
		if template.AboutCaller(path) {
			g.reads.Note(path)
		}
	}
	b.Reads.Note(g.reads.Paths...)
	b.grantor, b.Hash = g, c.Hash(decl.Node, []byte(b.Hash), []byte(steps.Hash))
}

// logIn runs the login's steps, as an invocation of their own.
func (b *Backend) logIn(outer *engine.Runner, program *engine.Program) (*credentials.Grant, error) {
	if scheduler, ok := outer.Clock.(engine.Scheduler); ok {
		defer scheduler.Alone()()
	}
	grant, jar := &credentials.Grant{}, credentials.NewJar()
	if ttl := b.Login().TTL; ttl > 0 {
		grant.Expires = outer.Clock.Now().Add(ttl)
	}
	unwatched := *outer.Request
	unwatched.Watcher = nil
	inv := engine.NewInvocation(outer.Env, &unwatched, &engine.Callee{Kind: protocol.Method, Name: b.Name, Format: loginValue}, outer.Name)
	inv.Credentials.AddJar(jar)
	result, err := engine.Run(loggingIn(outer.Ctx, jar), program, inv)
	if err != nil {
		return nil, b.loginFailure(outer.Ctx, inv, err)
	}
	grant.Value, grant.Cookies, grant.Credentials = result.Value, credentials.NewLoginCookies(jar), jar.Credentials()
	b.noteLoginValue(&grant.Credentials, "token", grant.Value)
	return grant, nil
}

// loginValue gives what a login's steps responded with, or nil if they just ended.
func loginValue(ctx context.Context, ret *engine.Return, _ string) (result engine.Result, err error) {
	result.Value = ret.Value
	if ret.Reply != nil && !ret.Implied {
		result.Value, err = ret.Reply.BodyValue(ctx)
	}
	return result, err
}

// loginFailure keeps the reply to a login, which is about the proxy's credentials, for the log.
func (b *Backend) loginFailure(ctx context.Context, inv *engine.Invocation, err error) error {
	if known, ok := errors.AsType[*engine.Failure](err); ok && known.Deliberate {
		return inv.Explain(ctx, err)
	}
	if ctx.Err() != nil || budget.Refused(err) {
		return err
	}
	failed := &upstream.Error{Code: protocol.CodeBadUpstream, Reason: "was not called: the login failed", Cause: inv.MaskedError(err)}
	if cause, ok := errors.AsType[*upstream.Error](err); ok {
		failed.Code, failed.RetryAfter = cause.Code, cause.RetryAfter
	}
	return &engine.UpstreamError{Name: b.Name, Err: failed}
}

// noteLoginValue notes each text in a login's value, under the name of its field. One that is sent in a header such as
// Authorization is a token, whatever it looks like.
func (b *Backend) noteLoginValue(c *mask.Credentials, name string, v any) {
	switch v := v.(type) {
	case string:
		sent := slices.ContainsFunc(b.loginHeaders, func(h Header) bool {
			return mask.NamesCredential(h.Name) && slices.ContainsFunc(h.value.Reads(), func(path []string) bool { return path[len(path)-1] == name })
		})
		if name == "token" || sent {
			c.Secrets = append(c.Secrets, v)
		} else {
			c.Note(name, v)
		}
	case []any:
		for _, item := range v {
			b.noteLoginValue(c, name, item)
		}
	case map[string]any:
		for field, item := range v {
			b.noteLoginValue(c, field, item)
		}
	}
}

type loginKey struct{}

// LoggingIn reports whether a request to an upstream is one for a token or a login, all of which is secret.
func LoggingIn(ctx context.Context) bool { return ctx.Value(loginKey{}) != nil }

// loggingIn marks a context as one for a login, which fills the jar, or for a token, if that is nil.
func loggingIn(ctx context.Context, jar *credentials.Jar) context.Context {
	return context.WithValue(ctx, loginKey{}, jar)
}

// loginJar gives the jar of the login whose steps are running, or nil.
func loginJar(ctx context.Context) *credentials.Jar {
	jar, _ := ctx.Value(loginKey{}).(*credentials.Jar)
	return jar
}
