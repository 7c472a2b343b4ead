package routes

import (
	"context"
	"fmt"

	"mcpproxy/routes/backend"
	"mcpproxy/upstream/signin"
)

// SignIn gives an upstream's sign_in and its sessions.
func (t *Table) SignIn(ctx context.Context, upstream string) (*backend.SignIn, signin.Vault, error) {
	switch b := t.backends.Find(upstream); {
	case b == nil:
		return nil, signin.Vault{}, fmt.Errorf("the config has no upstream %q", upstream)
	case b.SignIn == nil:
		return nil, signin.Vault{}, fmt.Errorf("upstream %q has no auth.sign_in", upstream)
	default:
		vault, err := b.SignIn.Vault(ctx, t.env)
		return b.SignIn, vault, err
	}
}
