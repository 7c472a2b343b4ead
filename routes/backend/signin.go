package backend

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"

	"mcpproxy/config"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/signin"
)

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
	return signin.Vault{
		Space: env.Spaces.SignIns, Cipher: sealer, Upstream: b.Name, URL: b.Decl.URL, ClientID: s.Config.ClientID, ClientSecret: s.Config.ClientSecret,
	}, err
}

// LoginCommand gives what to type to sign a caller in.
func (s *SignIn) LoginCommand(callerID string, configFiles ...string) string {
	if !s.Config.PerCaller {
		return signin.LoginCommand(s.backend.Name, "", configFiles...)
	}
	return signin.LoginCommand(s.backend.Name, cmp.Or(callerID, "ID"), configFiles...)
}

// SessionID names the sign-in that an invocation would use, or gives "" for none.
func (s *SignIn) SessionID(ctx context.Context, inv *engine.Invocation) (string, error) {
	if inv.SignIns == nil {
		return "", nil
	}
	caller, ok := s.owner(inv)
	vault, err := s.Vault(ctx, inv.Env)
	if err != nil || !ok {
		return "", err
	}
	session, err := vault.Get(ctx, caller)
	return cmp.Or(session, &signin.Session{}).ID, err
}

// owner gives the name in the vault of an invocation's session, and false if it can have none.
func (s *SignIn) owner(inv *engine.Invocation) (caller string, ok bool) {
	if !s.Config.PerCaller {
		return "", true
	}
	// What the store has under no id is the shared sign-in, from before per_caller was set.
	_, own := inv.SignIns.Own[s.backend.Name]
	return inv.Caller.ID, inv.Caller.ID != "" || own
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
