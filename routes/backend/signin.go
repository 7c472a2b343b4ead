package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

// maxSignedSends bounds the sends of one request. The second token may have been replaced while the request waited.
const maxSignedSends = 3

// SignIn gives an upstream the tokens of a person's sign-in. It reads the store for each request, so that a login or
// a logout holds at once in every process.
type SignIn struct {
	backend *Backend
	Config  *config.SignIn
	client  *http.Client
	// masked is the latest shared token that the log's masker was told of.
	masked atomic.Pointer[string]
}

func (b *Backend) compileSignIn(decl *config.SignIn) {
	b.SignIn = &SignIn{backend: b, Config: decl, client: b.oauthClient(decl.TokenURL)}
	// The grantor says whom a token belongs to, and stands in where there is no signing in.
	b.grantor = &grantor{backend: b, obtain: func(*engine.Runner) (*credentials.Grant, error) { return standInGrant(), nil }}
	if decl.PerCaller {
		b.grantor.reads.Note([]string{"caller", "id"})
		b.Reads.Note(b.grantor.reads.Paths...)
	}
}

// oauthClient reaches the authorization server. The token URL is the config's, or empty if it is discovered.
func (b *Backend) oauthClient(tokenURL string) *http.Client {
	opts := signin.ClientOptions{TLS: b.Decl.TLS}
	if tokenURL == "" {
		opts.DiscoveredFrom = b.Decl.URL
	}
	client, _ := signin.NewClient(opts) // the load checks the files
	return client
}

// standInGrant is for dry runs and config tests, which reach no authorization server.
func standInGrant() *credentials.Grant { return &credentials.Grant{Value: "stand-in-token"} }

// Vault gives the upstream's sessions.
func (s *SignIn) Vault(ctx context.Context, env *engine.Env) (signin.Vault, error) {
	b := s.backend
	if env.SignIns != nil {
		if own, ok := env.SignIns.Own[b.Name]; ok {
			return own, nil
		}
	}
	sealer, err := env.LastingSealer(ctx)
	return signin.Vault{Space: env.Spaces.SignIns, Cipher: sealer, Upstream: b.Name, URL: b.Decl.URL}, err
}

// Flow describes a sign-in in place of an earlier one, which may be nil.
func (s *SignIn) Flow(earlier *signin.Session) signin.Flow {
	b := s.backend
	return signin.Flow{Target: signin.Target{URL: b.Decl.URL, Header: b.fixed, Client: s.client}, Config: s.Config, IsMCP: b.Decl.Type == "mcp", Earlier: earlier}
}

// Revoke has the authorization server end a sign-in.
func (s *SignIn) Revoke(ctx context.Context, session *signin.Session) error {
	return session.Revoke(ctx, s.client)
}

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
	if s.Config.PerCaller {
		q.need.Caller = r.Caller.ID
		// What the store has under no id is the shared sign-in, from before per_caller was set.
		if _, own := r.SignIns.Own[s.backend.Name]; r.Caller.ID == "" && !own {
			q.reportNeed()
			return nil, engine.Failf(http.StatusForbidden, "upstream %s needs a sign-in for each caller, and this caller has no id", s.backend.Name)
		}
	}
	q.vault, err = s.Vault(r.Ctx, r.Env)
	return q, err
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
	return &credentials.Grant{Value: token}, nil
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
	command := "mcpproxy login " + shellWord(q.backend.Name)
	if q.Config.PerCaller {
		command += " --caller " + shellWord(cmp.Or(q.need.Caller, "ID"))
	}
	return &engine.UpstreamError{Name: q.backend.Name, Err: &upstream.Error{Code: protocol.CodeBadUpstream, Reason: problem + "; run: " + command, Unsent: true}}
}

var plainWord = regexp.MustCompile(`^[\w@.:/-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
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
