package routes

import (
	"context"
	"fmt"

	"mcpproxy/internal/protocol"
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

// signInHint gives what to add to the error for an unknown name, if an upstream's lists may lack a sign-in, or "".
func (t *Table) signInHint(kind protocol.Kind, name string) string {
	b := t.backends.Find(t.mayExpose(name, kind))
	if b == nil || b.SignIn == nil {
		return ""
	}
	if b.SignIn.Config.PerCaller {
		return fmt.Sprintf(". If it is upstream %s's and you are not signed in, run: mcpproxy login %[1]s --caller ID", b.Name)
	}
	if service := t.env.Upstreams.MCP[b.Name]; service == nil || service.Catalog() != nil {
		return ""
	}
	return fmt.Sprintf(". Upstream %s has not given its lists; if nobody is signed in, run: mcpproxy login %[1]s", b.Name)
}
