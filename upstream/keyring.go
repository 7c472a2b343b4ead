package upstream

import (
	"context"
	"net/http"
	"sync"
	"time"

	"mcpproxy/internal/mask"
)

const (
	maxGrants = 4096
	// loginPause is how long no new grant is sought, after seeking one failed or did not help.
	loginPause = 3 * time.Second
)

// Credentials supplies the headers of a service's own requests, where they come from a login or a token endpoint.
type Credentials interface {
	// Header gives all the headers that depend on no caller. Failed is to be told how a request with them failed.
	Header(ctx context.Context) (header http.Header, failed func(error), err error)
}

// Grant is what a login or a token endpoint gave. It is never changed, though its cookies are.
type Grant struct {
	// Value is the login's answer, or the access token.
	Value any
	// Cookies is nil for a token.
	Cookies *LoginCookies
	// Credentials is what must be masked of it. Tokens has its Secrets if it is one caller's, and is otherwise nil.
	Credentials mask.Credentials
	Tokens      *mask.Set
	// Expires is zero for a grant that is good until the upstream refuses it.
	Expires time.Time
}

// Keyring keeps one upstream's grants, and forgets the least recently used when it is full. The zero value works.
type Keyring struct {
	// mu guards the map and its slots' fields.
	mu    sync.Mutex
	slots map[string]*slot
}

type slot struct {
	// ready is closed when grant or err is set. Both stay nil if the caller who was obtaining it left.
	ready chan struct{}
	grant *Grant
	err   error
	used  time.Time
	// held is when err may be forgotten, or the grant dropped.
	held time.Time
}

// Keyring gives an upstream's keyring, which lasts as long as its service does.
func (s *Set) Keyring(name string) *Keyring {
	ring, ok := s.keyrings.Load(name)
	if !ok {
		ring, _ = s.keyrings.LoadOrStore(name, new(Keyring))
	}
	return ring.(*Keyring)
}

// Get gives the grant under key. If there is none, one caller runs obtain, and those who come meanwhile share the outcome,
// as do those who come just after a failure.
func (k *Keyring) Get(ctx context.Context, key string, now time.Time, obtain func() (*Grant, error)) (*Grant, error) {
	for {
		s, mine := k.claim(key, now)
		if mine {
			return k.fill(ctx, key, s, now, obtain)
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if s.grant != nil || s.err != nil {
			return s.grant, s.err
		}
	}
}

func (k *Keyring) claim(key string, now time.Time) (s *slot, mine bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s = k.slots[key]
	if mine = s == nil || s.err != nil && !now.Before(s.held) || s.grant != nil && !s.grant.Expires.IsZero() && !now.Before(s.grant.Expires); mine {
		if k.slots == nil {
			k.slots = map[string]*slot{}
		}
		if s == nil && len(k.slots) >= maxGrants {
			deleteOldest(k.slots, func(s *slot) time.Time { return s.used })
		}
		s = &slot{ready: make(chan struct{})}
		k.slots[key] = s
	}
	s.used = now
	return s, mine
}

// deleteOldest deletes the entry that was used longest ago.
func deleteOldest[V any](entries map[string]V, used func(V) time.Time) {
	var oldest string
	var oldestUse time.Time
	first := true
	for key, v := range entries {
		if first || used(v).Before(oldestUse) {
			oldest, oldestUse, first = key, used(v), false
		}
	}
	delete(entries, oldest)
}

func (k *Keyring) fill(ctx context.Context, key string, s *slot, now time.Time, obtain func() (*Grant, error)) (grant *Grant, err error) {
	start := time.Now()
	// Deferred, so that a panic leaves nobody waiting.
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if s.grant = grant; ctx.Err() == nil {
			s.err = err
		}
		if s.err != nil {
			s.held = now.Add(time.Since(start) + loginPause)
		}
		if grant == nil && s.err == nil && k.slots[key] == s {
			delete(k.slots, key)
		}
		close(s.ready)
	}()
	return obtain()
}

// Drop forgets a grant that the upstream refused, unless it is held. It reports whether Get will give another.
func (k *Keyring) Drop(key string, refused *Grant, now time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.slots[key]; s != nil && s.grant == refused {
		if now.Before(s.held) {
			return false
		}
		delete(k.slots, key)
	}
	return true
}

// Hold keeps a grant for a while. It is for one that was refused though it was new, so that its age is not the cause.
func (k *Keyring) Hold(key string, grant *Grant, now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := k.slots[key]; s != nil && s.grant == grant {
		s.held = now.Add(loginPause)
	}
}
