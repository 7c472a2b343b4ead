package engine

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

// The store has one of these marks for each seal that a client holds. A seal is good only while it is marked open, so
// a store that loses its data can't bring a used one back.
const sealOpen, sealUsed = "open", "used"

// ErrChanged is the failure for a state that is not this call's.
func (inv *Invocation) ErrChanged() *Failure {
	if inv.Task != "" {
		return Failf(protocol.CodeInternal, "The task can't go on, since the steps of %.200s, or of what it calls, have changed in the config", inv.Name)
	}
	return badState("it was altered, or belongs to another caller, other arguments or an earlier version of this route")
}

func badState(problem string) *Failure {
	return &Failure{Public: protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: requestState: %s; make the call again without it", problem)}
}

// Sealer gives the cipher for server.secret_key, or else for a random key that replicas share through the store.
func (env *Env) Sealer(ctx context.Context) (cipher.AEAD, error) {
	return env.sealer(ctx, env.Spaces.Keys)
}

// LastingSealer is Sealer for what is kept in the store, and must open after a restart.
func (env *Env) LastingSealer(ctx context.Context) (cipher.AEAD, error) {
	return env.sealer(ctx, env.Spaces.LastingKeys)
}

func (env *Env) sealer(ctx context.Context, keys store.Space) (_ cipher.AEAD, err error) {
	secret := []byte(env.Config.Server.SecretKey)
	for name := (store.Key{Name: "seal"}); len(secret) == 0; {
		if secret, err = keys.Get(ctx, name); err == nil && secret == nil {
			_, err = keys.Swap(ctx, name, nil, []byte(rand.Text()+rand.Text()), 0)
		}
		if err != nil {
			return nil, err
		}
	}
	key := sha256.Sum256(secret)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Pending seals a suspension's state, for the client to bring back with its answers.
func (inv *Invocation) Pending(ctx context.Context, s *Suspension) (Result, error) {
	sealed, err := inv.seal(ctx, &s.State)
	if err != nil {
		s.abandon()
		return Result{}, err
	}
	return Result{Pending: &protocol.Pending{Questions: s.Questions, State: sealed, Abandon: s.Abandon}}, nil
}

// seal encrypts a state, which only the same caller can open, with the same params and sandbox.
func (inv *Invocation) seal(ctx context.Context, state *State) (string, error) {
	state.Expires = inv.Clock.Now().Add(inv.Config.Server.Limits.AskWait)
	plain, err := json.Marshal(state)
	if err != nil {
		return "", err
	}
	aead, err := inv.Sealer(ctx)
	if err == nil && !inv.Conversing {
		err = inv.Spaces.Seals.Set(ctx, store.Key{Name: state.ID, Owner: inv.Caller.ID}, []byte(sealOpen), inv.markLifetime(state))
	}
	if errors.Is(err, store.ErrFull) {
		return "", Failf(protocol.CodeUnavailable, "%s; try again shortly", store.ExplainFull(err, "recent questions", ""))
	} else if err != nil {
		return "", inv.StoreFailed(err)
	}
	identity, err := inv.sealIdentity(ctx)
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, identity)), err
}

// sealIdentity has the sandbox that the request names even for a live route, since that may have called a mock which asked.
func (inv *Invocation) sealIdentity(ctx context.Context) ([]byte, error) {
	identity, err := inv.Identity(ctx)
	return append(identity, inv.SandboxName...), err
}

// Unseal gives the state that a client has brought back.
func (inv *Invocation) Unseal(ctx context.Context, text string) (*State, error) {
	aead, err := inv.Sealer(ctx)
	if err != nil {
		return nil, inv.StoreFailed(err)
	}
	identity, err := inv.sealIdentity(ctx)
	if err != nil {
		return nil, err
	}
	var state State
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err == nil {
		sealed, err = aead.Open(nil, nil, sealed, identity)
	}
	switch {
	case err != nil || json.Unmarshal(sealed, &state) != nil:
		return nil, inv.ErrChanged()
	case !inv.Clock.Now().Before(state.Expires) && !inv.Conversing:
		return nil, badState("it has expired")
	}
	return &state, nil
}

// markLifetime is how long the store keeps a seal's mark, with a margin for replicas whose clocks differ.
func (inv *Invocation) markLifetime(state *State) time.Duration {
	return state.Expires.Sub(inv.Clock.Now()) + time.Minute
}

// Spend uses a state up. A step calls it once it has accepted its answers, and before it does anything with them.
func (r *Runner) Spend(state *State) error {
	if state.ID == "" || r.Conversing {
		return nil
	}
	key := store.Key{Name: state.ID}
	first, err := r.Spaces.Seals.Swap(r.Ctx, key, []byte(sealOpen), []byte(sealUsed), r.markLifetime(state))
	if err != nil {
		return r.StoreFailed(err)
	}
	if first {
		return nil
	}
	if mark, _ := r.Spaces.Seals.Get(r.Ctx, key); mark != nil { // either way it is refused
		return badState("it has been used already")
	}
	return badState("the server's store has no record of it, as after a restart, or among replicas with no shared store")
}
