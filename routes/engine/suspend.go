package engine

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

// State is all that a suspended run needs in order to go on. What is not in it is lost.
type State struct {
	// ID makes it good for one use.
	ID      string
	Expires time.Time
	// Path leads to the step that is suspended: its index among the program's steps, then among those inside that one, and so on.
	Path []int
	// Names has the names that later steps read.
	Names protocol.Raw
	// Last and Pages are the runner's. Last is kept only if it may become the result.
	Last  *Reply          `json:",omitzero"`
	Pages map[string]Page `json:",omitzero"`
	// Tokens are those obtained so far, which the names and the reply may hold.
	Tokens []string `json:",omitzero"`
	// Collected is the invocation's, and Progress the latest value that it reported, if any.
	Collected int64    `json:",omitzero"`
	Progress  *float64 `json:",omitzero"`

	// Own is the suspended step's own data.
	Own protocol.Raw `json:",omitzero"`
	// Upstream is the state of an upstream that asked, and Replica the one that holds that call open, if any does.
	Upstream, Replica string `json:",omitzero"`
}

// Suspension ends one round of a run with questions for the client.
type Suspension struct {
	State     State
	Questions protocol.Object
	// Abandon, unless nil, is to be called if the run will not be resumed.
	Abandon func()
}

func (*Suspension) Error() string { return "the route waits for answers" }

// Suspend completes a step's suspension with the state of the run, and gives it as the step's error.
// Keep has the names that will be read when the run goes on.
func (r *Runner) Suspend(s *Suspension, keep []string) (err error) {
	state := &s.State
	state.ID, state.Pages, state.Collected = rand.Text(), r.Pages, r.Collected.Load()
	for _, tokens := range r.Credentials.appendTokens(nil) {
		state.Tokens = append(state.Tokens, tokens.Secrets()...)
	}
	// A retry is a new request, whose progress starts afresh.
	if r.Conversing {
		state.Progress = r.progress
	}
	names := map[string]any{}
	for _, name := range keep {
		names[name] = tagBytes(r.Scope.Get(name), state.ID)
	}
	if state.Names, err = protocol.Marshal(names); err != nil {
		s.abandon()
		return err
	}
	return s
}

func (s *Suspension) abandon() {
	if s.Abandon != nil {
		s.Abandon()
	}
}

// pending seals a suspension's state, for the client to bring back with its answers.
func (r *Runner) pending(s *Suspension) (Result, error) {
	sealed, err := r.seal(r.Ctx, &s.State)
	if err != nil {
		s.abandon()
		return Result{}, err
	}
	return Result{Pending: &protocol.Pending{Questions: s.Questions, State: sealed, Abandon: s.Abandon}}, nil
}

// restore undoes Suspend.
func (r *Runner) restore(state *State) error {
	r.Last, r.Pages, r.progress = state.Last, state.Pages, state.Progress
	r.Credentials.AddTokens(mask.NewSet(state.Tokens...))
	r.Collected.Store(state.Collected)
	v, err := protocol.Decode(state.Names)
	names, _ := untagBytes(v, state.ID).(map[string]any)
	for name, v := range names {
		r.Scope.Set(name, v)
	}
	return err
}

// tagBytes wraps bytes in an object, since JSON would bring them back as text. No value can know the random tag.
func tagBytes(v any, tag string) any {
	return protocol.MapLeaves(v, func(leaf any) any {
		if data, ok := leaf.([]byte); ok {
			return map[string]any{tag: data}
		}
		return leaf
	})
}

// untagBytes undoes tagBytes, in place.
func untagBytes(v any, tag string) any {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			v[i] = untagBytes(item, tag)
		}
	case map[string]any:
		if text, ok := v[tag].(string); ok {
			data, _ := base64.StdEncoding.DecodeString(text) // it was sealed as written
			return data
		}
		for key, item := range v {
			v[key] = untagBytes(item, tag)
		}
	}
	return v
}

const maxSealedBytes = 64 << 10

// The store has one of these marks for each seal that a client holds. A seal is good only while it is marked open, so
// a store that loses its data can't bring a used one back.
const sealOpen, sealUsed = "open", "used"

const notThisCalls = "it was altered, or belongs to another caller, other arguments or an earlier version of this route"

func badState(problem string) *Failure {
	return &Failure{Public: protocol.Errorf(protocol.CodeInvalidParams, "Invalid params: requestState: %s; make the call again without it", problem)}
}

// Sealer gives the cipher for server.secret_key, or else for a random key that replicas share through the store.
func (env *Env) Sealer(ctx context.Context) (_ cipher.AEAD, err error) {
	secret := []byte(env.Config.Server.SecretKey)
	for name := (store.Key{Name: "seal"}); len(secret) == 0; {
		if secret, err = env.Spaces.Keys.Get(ctx, name); err == nil && secret == nil {
			_, err = env.Spaces.Keys.Swap(ctx, name, nil, []byte(rand.Text()+rand.Text()), 0)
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

// seal encrypts a state, which only the same caller can open, with the same params.
func (inv *Invocation) seal(ctx context.Context, state *State) (string, error) {
	size := len(state.Names) + len(state.Own)
	if state.Last != nil {
		size += state.Last.Size() + state.Last.Meta.Size()
	}
	if size > maxSealedBytes {
		return "", fmt.Errorf("the values that are needed after an ask take %d bytes, and may take %d; keep only the parts that matter with let", size, maxSealedBytes)
	}
	state.Expires = inv.Clock.Now().Add(inv.Config.Server.Limits.AskWait)
	plain, err := json.Marshal(state)
	if err != nil {
		return "", err
	}
	aead, err := inv.Sealer(ctx)
	if err == nil && !inv.Conversing {
		err = inv.Spaces.Seals.Set(ctx, store.Key{Name: state.ID}, []byte(sealOpen), inv.markLifetime(state))
	}
	if errors.Is(err, store.ErrFull) {
		return "", &Failure{Public: protocol.Errorf(protocol.CodeUnavailable, "The server has too many questions to remember; try again shortly")}
	} else if err != nil {
		return "", inv.StoreFailed(err)
	}
	identity, err := inv.Identity()
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, identity)), err
}

// Unseal gives the state that a client has brought back.
func (inv *Invocation) Unseal(ctx context.Context, text string) (*State, error) {
	aead, err := inv.Sealer(ctx)
	if err != nil {
		return nil, inv.StoreFailed(err)
	}
	identity, err := inv.Identity()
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
		return nil, badState(notThisCalls)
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
