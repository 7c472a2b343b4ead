package signin

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"time"

	"mcpproxy/internal/store"
)

// Process is one process's part in signing in. The zero value uses the store's sessions, as a server does.
type Process struct {
	// Own has, by upstream, the vaults that take the place of the store's.
	Own map[string]Vault
	// OnNeed, unless nil, hears of each request that failed for want of a sign-in.
	OnNeed func(Need)
	// ConfigFiles are those that login must be given with -c. It is empty for the default one.
	ConfigFiles []string
}

// Need is a request that failed for want of a sign-in.
type Need struct {
	Upstream string
	// Flow lacks only Open and Port.
	Flow Flow
	// Caller is the name of the session in its vault.
	Caller string
	// ForCatalog means that the request was the proxy's own. Otherwise Repeatable says whether its call can start again.
	ForCatalog, Repeatable bool
}

// Keep puts a session in a vault of this process alone. No request may be under way.
func (p *Process) Keep(ctx context.Context, need Need, s *Session) error {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	vault := Vault{Space: store.NewMemory(time.Now).Space("sign-ins", store.Bounds{Keys: 16, Bytes: 16 << 20}), Upstream: need.Upstream, URL: need.Flow.URL}
	if vault.Cipher, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return err
	}
	if p.Own == nil {
		p.Own = map[string]Vault{}
	}
	p.Own[need.Upstream] = vault
	return vault.Put(ctx, need.Caller, s)
}
