package signin

import (
	"context"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"mcpproxy/internal/store"
	"mcpproxy/upstream/internal/wait"
)

const (
	// changeTimeout bounds a change to a session. Its lock lasts longer, and so ends only if its holder has died.
	changeTimeout = 20 * time.Second
	lockTTL       = changeTimeout + 5*time.Second
	lockPoll      = 10 * time.Millisecond

	sessionPrefix, lockPrefix = "session:", "lock:"
)

// Vault keeps one upstream's sessions in the store, by caller. The empty caller stands for all.
type Vault struct {
	Space  store.Space
	Cipher cipher.AEAD
	// Upstream and URL are sealed in with each session, so that it can't be opened for another.
	Upstream, URL string
	// ClientID and ClientSecret are the config's, or empty. That secret replaces the one that a session was made with.
	ClientID, ClientSecret string
	// OnRenewalFailure, unless nil, hears of each renewal by this process that fails.
	OnRenewalFailure func(caller string, s *Session)
}

func (v Vault) key(prefix, caller string) store.Key {
	return store.Key{Group: v.Upstream, Name: prefix + caller}
}

func (v Vault) owner(caller string) []byte {
	return fmt.Appendf(nil, "sign-in %q %q %q", v.Upstream, v.URL, caller)
}

// open gives nil for what was sealed for another URL or with another key.
func (v Vault) open(caller string, sealed []byte) *Session {
	s := &Session{}
	if plain, err := v.Cipher.Open(nil, nil, sealed, v.owner(caller)); err != nil || json.Unmarshal(plain, s) != nil {
		return nil
	}
	s.useSecret(v.ClientID, v.ClientSecret)
	return s
}

// Get gives a caller's session, or nil.
func (v Vault) Get(ctx context.Context, caller string) (*Session, error) {
	sealed, err := v.Space.Get(ctx, v.key(sessionPrefix, caller))
	return v.open(caller, sealed), err
}

// All gives each caller's session.
func (v Vault) All(ctx context.Context) (map[string]*Session, error) {
	entries, err := v.Space.List(ctx, v.Upstream, sessionPrefix)
	all := map[string]*Session{}
	for _, e := range entries {
		caller := strings.TrimPrefix(e.Name, sessionPrefix)
		if s := v.open(caller, e.Value); s != nil {
			all[caller] = s
		}
	}
	return all, err
}

// Put replaces a caller's session.
func (v Vault) Put(ctx context.Context, caller string, s *Session) error {
	_, err := v.change(ctx, caller, func(*Session) bool { return true }, func(context.Context, *Session) *Session { return s })
	return err
}

// Remove forgets a caller's session, and gives it or nil. It waits for a renewal, so the tokens are the latest.
func (v Vault) Remove(ctx context.Context, caller string) (removed *Session, err error) {
	_, err = v.change(ctx, caller, func(*Session) bool { return true }, func(_ context.Context, s *Session) *Session {
		removed = s
		return nil
	})
	return removed, err
}

// Fresh is Get, but first renews a token that is about to expire or is the one refused. One process does so for all.
func (v Vault) Fresh(ctx context.Context, caller, refused string, client *http.Client) (*Session, error) {
	due := func(s *Session) bool { return s != nil && s.needsRenewal(refused) }
	return v.change(ctx, caller, due, func(ctx context.Context, s *Session) *Session {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout) // the rest of the time is for saving it
		defer cancel()
		s.renew(ctx, client)
		if s.Failure != "" && v.OnRenewalFailure != nil {
			v.OnRenewalFailure(caller, s)
		}
		return s
	})
}

// Pause stops renewals for a while. It is for a token that was refused though it was new.
func (v Vault) Pause(ctx context.Context, caller, refused string) error {
	due := func(s *Session) bool { return s != nil && s.AccessToken == refused && time.Now().After(s.RetryAt) }
	_, err := v.change(ctx, caller, due, func(_ context.Context, s *Session) *Session {
		s.RetryAt = time.Now().Add(retryPause)
		return s
	})
	return err
}

// maxWantedScopes bounds what an upstream can add to a session.
const maxWantedScopes = 100

// Want notes scopes for the next sign-in to ask for.
func (v Vault) Want(ctx context.Context, caller string, scopes []string) error {
	due := func(s *Session) bool {
		if s == nil {
			return false
		}
		n := len(union(s.WantedScopes, scopes))
		return n > len(s.WantedScopes) && n <= maxWantedScopes
	}
	_, err := v.change(ctx, caller, due, func(_ context.Context, s *Session) *Session {
		s.WantedScopes = union(s.WantedScopes, scopes)
		return s
	})
	return err
}

// change edits a session under its lock, unless that is not due, or no longer is. It gives the session as it then is.
func (v Vault) change(ctx context.Context, caller string, due func(*Session) bool, edit func(context.Context, *Session) *Session) (*Session, error) {
	lock := v.key(lockPrefix, caller)
	// A rotated refresh token would be lost if the change ended with the call that began it.
	detached := context.WithoutCancel(ctx)
	for locked := false; !locked; {
		s, err := v.Get(ctx, caller)
		if err != nil || !due(s) {
			return s, err
		}
		if locked, err = v.Space.Swap(detached, lock, nil, []byte("held"), lockTTL); err != nil {
			return nil, err
		}
		if !locked && !wait.Sleep(ctx, lockPoll) {
			return nil, ctx.Err()
		}
	}
	defer func() { _ = v.Space.Delete(detached, lock) }() // or else it expires
	ctx, cancel := context.WithTimeout(detached, changeTimeout)
	defer cancel()
	s, err := v.Get(ctx, caller)
	if err != nil || !due(s) {
		return s, err
	}
	s = edit(ctx, s)
	return s, v.save(ctx, caller, s)
}

// save tries until ctx ends, since the session may hold the only copy of a refresh token.
func (v Vault) save(ctx context.Context, caller string, s *Session) error {
	key := v.key(sessionPrefix, caller)
	if s == nil {
		return v.Space.Delete(ctx, key)
	}
	plain, err := json.Marshal(s)
	if err != nil {
		return err
	}
	for {
		err := v.Space.Set(ctx, key, v.Cipher.Seal(nil, nil, plain, v.owner(caller)), 0)
		if err == nil || errors.Is(err, store.ErrFull) || !wait.Sleep(ctx, 10*lockPoll) {
			return err
		}
	}
}
