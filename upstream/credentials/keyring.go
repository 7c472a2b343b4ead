// Package credentials obtains and keeps what the proxy signs in to upstreams with: OAuth tokens, logins and their cookies.
package credentials

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpproxy/internal/flight"
	"mcpproxy/internal/mask"
)

const (
	maxGrants = 4096
	// loginPause is how long no new grant is sought, after seeking one failed or did not help.
	loginPause = 3 * time.Second
)

// Grant is what a login or a token endpoint gave. It is never changed, though its cookies are.
type Grant struct {
	// Value is the login's answer, or the access token.
	Value any
	// SignIn is the id of the sign-in that the token is from, or empty.
	SignIn string
	// Cookies is nil for a token.
	Cookies *LoginCookies
	// Credentials is what must be masked of it. Tokens has its Secrets if it is one caller's, and is otherwise nil.
	Credentials mask.Credentials
	Tokens      *mask.Set
	// Expires is zero for a grant that is good until the upstream refuses it.
	Expires time.Time
}

// Keyring keeps one upstream's grants, and forgets the least recently used when it is full.
type Keyring struct {
	obtaining flight.Group[string, *Grant]

	mu      sync.Mutex // guards the map and its entries
	entries map[string]*keptGrant
}

// keptGrant is a grant, or the failure to get one.
type keptGrant struct {
	grant *Grant
	err   error
	used  time.Time
	// keepUntil is when err may be forgotten, or the grant dropped.
	keepUntil time.Time
}

// Keyrings has a keyring for each upstream. The zero value works.
type Keyrings struct{ byName sync.Map }

// Of gives an upstream's keyring.
func (k *Keyrings) Of(upstream string) *Keyring {
	ring, ok := k.byName.Load(upstream)
	if !ok {
		ring, _ = k.byName.LoadOrStore(upstream, &Keyring{entries: map[string]*keptGrant{}})
	}
	return ring.(*Keyring)
}

// Keep forgets the grants of all upstreams but these.
func (k *Keyrings) Keep(upstreams []string) {
	for name := range k.byName.Range {
		if !slices.Contains(upstreams, name.(string)) {
			k.byName.Delete(name)
		}
	}
}

// Get gives the grant under key. If there is none, one caller runs obtain, and those who come meanwhile share the outcome,
// as do those who come just after a failure.
func (k *Keyring) Get(ctx context.Context, key string, now time.Time, obtain func() (*Grant, error)) (*Grant, error) {
	if e := k.usable(key, now); e != nil {
		return e.grant, e.err
	}
	return k.obtaining.Do(ctx, key, func() (*Grant, bool, error) {
		if e := k.usable(key, now); e != nil {
			return e.grant, true, e.err
		}
		start := time.Now()
		grant, err := obtain()
		if err != nil && ctx.Err() != nil {
			return nil, false, err
		}
		e := &keptGrant{grant: grant, err: err, used: now}
		if err != nil {
			e.keepUntil = now.Add(time.Since(start) + loginPause)
		}
		k.put(key, e)
		return grant, true, err
	})
}

// usable gives the entry under a key, or nil if there is none or it has run out.
func (k *Keyring) usable(key string, now time.Time) *keptGrant {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := k.entries[key]
	if e == nil || e.err != nil && !now.Before(e.keepUntil) || e.grant != nil && !e.grant.Expires.IsZero() && !now.Before(e.grant.Expires) {
		return nil
	}
	e.used = now
	return e
}

func (k *Keyring) put(key string, e *keptGrant) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.entries[key] == nil && len(k.entries) >= maxGrants {
		deleteOldest(k.entries, func(e *keptGrant) time.Time { return e.used })
	}
	k.entries[key] = e
}

// deleteOldest deletes the entry that was used longest ago. There must be one.
func deleteOldest[V any](entries map[string]V, used func(V) time.Time) {
	delete(entries, slices.MinFunc(slices.Collect(maps.Keys(entries)), func(a, b string) int {
		return used(entries[a]).Compare(used(entries[b]))
	}))
}

// Drop forgets a grant that the upstream refused, unless Hold keeps it. It reports whether Get will give another.
func (k *Keyring) Drop(key string, refused *Grant, now time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e := k.entries[key]; e != nil && e.grant == refused {
		if now.Before(e.keepUntil) {
			return false
		}
		delete(k.entries, key)
	}
	return true
}

// Hold keeps a grant for a while. It is for one that was refused though it was new, so that its age is not the cause.
func (k *Keyring) Hold(key string, grant *Grant, now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e := k.entries[key]; e != nil && e.grant == grant {
		e.keepUntil = now.Add(loginPause)
	}
}
