package backend

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

// maxSignedSends bounds the sends of one request. The second token may have been replaced while the request waited.
const maxSignedSends = 3

// signedRequest is one request to the upstream, with its retries.
type signedRequest struct {
	*SignIn
	r     *engine.Runner
	vault signin.Vault
	need  signin.Need
	// session is the one last read, and challenge the upstream's last refusal. Either may be nil.
	session   *signin.Session
	challenge *upstream.Challenge
}

func (s *SignIn) begin(r *engine.Runner, forCatalog bool) (q *signedRequest, err error) {
	q = &signedRequest{SignIn: s, r: r}
	q.need = signin.Need{Upstream: s.backend.Name, ForCatalog: forCatalog, Repeatable: !r.InTask() && !r.HadEffect && !r.Unrepeatable.Load() && !r.ChangedState.Load()}
	caller, ok := s.owner(r.Invocation)
	if !ok {
		q.reportNeed()
		return nil, engine.Failf(http.StatusForbidden, "upstream %s needs a sign-in for each caller, and this caller has no id", s.backend.Name)
	}
	q.need.Caller = caller
	q.vault, err = s.Vault(r.Ctx, r.Env)
	env := r.Env
	q.vault.OnRenewalFailure = func(caller string, session *signin.Session) { s.logRenewalFailure(env, caller, session) }
	return q, err
}

func (s *SignIn) logRenewalFailure(env *engine.Env, caller string, session *signin.Session) {
	fields := []zap.Field{zap.String("upstream", s.backend.Name), zap.String("error", session.Failure)}
	if caller != "" {
		fields = append(fields, zap.String("caller", caller))
	}
	if session.Revoked {
		env.Logger.Warn("a sign-in has ended", append(fields, zap.String("run", s.LoginCommand(caller, env.SignIns.ConfigFiles...)))...)
	} else {
		env.Logger.Warn("a sign-in's token could not be renewed", fields...)
	}
}

// grant gives a token other than the one refused, which may be empty.
func (q *signedRequest) grant(refused string) (_ *credentials.Grant, err error) {
	if q.session, err = q.vault.Fresh(q.r.Ctx, q.need.Caller, refused, q.client); err != nil {
		return nil, err
	}
	switch s := q.session; {
	case s == nil:
		return nil, q.needsLogin("needs a sign-in")
	case s.Usable(refused):
	case s.Revoked:
		return nil, q.needsLogin("needs a new sign-in, since its refresh token was refused")
	case !s.Renewable():
		return nil, q.needsLogin("needs a new sign-in, since its token is no longer good")
	case s.Failure != "":
		return nil, &engine.UpstreamError{Name: q.backend.Name, Err: upstream.Unavailable("was not called: its token could not be renewed", errors.New(s.Failure))}
	default:
		return nil, q.needsLogin("refuses the tokens of its sign-in")
	}
	token := q.session.AccessToken
	if q.Config.PerCaller {
		q.r.Credentials.Add(engine.LongEnough(token)...)
		q.r.Credentials.AddTokens(mask.NewSet(token))
	} else if known := q.masked.Load(); known == nil || *known != token {
		q.r.Masker.Obtained(q.backend.Hash, mask.Credentials{Secrets: []string{token}})
		q.masked.Store(&token)
	}
	return &credentials.Grant{Value: token, SignIn: q.session.ID}, nil
}

// reportNeed tells a process that signs in by itself that this request needs a sign-in.
func (q *signedRequest) reportNeed() {
	if hear := q.r.SignIns.OnNeed; hear != nil {
		q.need.Flow = q.Flow(q.session)
		q.need.Flow.Challenge = q.challenge
		hear(q.need)
	}
}

// needsLogin gives the error that says what to run.
func (q *signedRequest) needsLogin(problem string) error {
	q.reportNeed()
	// Only an operator is shown the config's paths: at the terminal, or in the log of the proxy's own request.
	var files []string
	if q.r.SignIns.OnNeed != nil || q.need.ForCatalog {
		files = q.r.SignIns.ConfigFiles
	}
	failed := &upstream.Error{Code: protocol.CodeBadUpstream, Reason: problem + "; run: " + q.LoginCommand(q.need.Caller, files...), Unsent: true}
	if s := q.session; q.need.ForCatalog && s != nil && s.Failure != "" {
		failed.Cause = errors.New(s.Failure)
	}
	return &engine.UpstreamError{Name: q.backend.Name, Err: failed}
}

// afterRefusal gives the grant to try next, or says why there is none.
func (q *signedRequest) afterRefusal(refused *credentials.Grant, last bool) (*credentials.Grant, error) {
	ctx, token := q.r.Ctx, refused.Value.(string)
	switch {
	case q.challenge.InsufficientScope:
		if err := q.vault.Want(ctx, q.need.Caller, q.challenge.Scopes); err != nil {
			return nil, err
		}
		return nil, q.needsLogin(fmt.Sprintf("needs a sign-in with the scopes %.200q", strings.Join(q.challenge.Scopes, " ")))
	case last:
		if err := q.vault.Pause(ctx, q.need.Caller, token); err != nil {
			return nil, err
		}
		return nil, q.needsLogin("refuses the tokens of its sign-in")
	}
	return q.grant(token)
}

// send is grantor.withGrant for a sign-in.
func (s *SignIn) send(r *engine.Runner, send func(*credentials.Grant) (*engine.Reply, error)) (*engine.Reply, error) {
	q, err := s.begin(r, false)
	if err != nil {
		return nil, err
	}
	grant, err := q.grant("")
	for sends := 1; err == nil; sends++ {
		got, failure := send(grant)
		if q.challenge = upstream.ChallengeIn(failure); got != nil {
			q.challenge = upstream.ChallengeOf(got.Status, got.Header["Www-Authenticate"])
		}
		if q.challenge == nil {
			return got, failure
		}
		grant, err = q.afterRefusal(grant, sends == maxSignedSends)
	}
	return nil, err
}

// ownHeader is upstream.Credentials.Header for a sign-in. Runner gives one for each use.
func (s *SignIn) ownHeader(ctx context.Context, runner func(context.Context) *engine.Runner) (http.Header, func(error), error) {
	r := runner(ctx)
	defer r.Release()
	q, err := s.begin(r, true)
	if err != nil {
		return nil, nil, err
	}
	grant, err := q.grant("")
	if err != nil {
		return nil, nil, err
	}
	header := s.backend.fixed.Clone()
	s.backend.applyGrant(r, grant, header)
	return header, func(err error) {
		if challenge := upstream.ChallengeIn(err); challenge != nil {
			later := *q
			later.r, later.challenge = runner(ctx), challenge
			defer later.r.Release()
			_, _ = later.afterRefusal(grant, false) // the next request reads the outcome from the store
		}
	}, nil
}
