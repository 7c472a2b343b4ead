package routes

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/upstream/signin"
)

// SignIn gives an upstream's sign_in and its sessions.
func (t *Table) SignIn(ctx context.Context, upstream string) (*backend.SignIn, signin.Vault, error) {
	switch b := t.backends.Find(upstream); {
	case b == nil:
		return nil, signin.Vault{}, fmt.Errorf("the config has no upstream %q; %s", upstream, t.SignInChoices())
	case b.SignIn == nil:
		return nil, signin.Vault{}, fmt.Errorf("upstream %q has no auth.sign_in; to sign in to it with OAuth, give it auth: {sign_in: {}}", upstream)
	default:
		vault, err := b.SignIn.Vault(ctx, t.env)
		return b.SignIn, vault, err
	}
}

// SignInUpstreams names those that have sign_in.
func (p *Plan) SignInUpstreams() (names []string) {
	for _, b := range p.backends.All {
		if b.SignIn != nil {
			names = append(names, b.Name)
		}
	}
	return names
}

// SignInChoices is SignInUpstreams as part of an error.
func (p *Plan) SignInChoices() string {
	return "those with auth.sign_in: " + cmp.Or(strings.Join(p.SignInUpstreams(), ", "), "none")
}

// checkSignInStore warns of a store in which login can keep nothing.
func (c *compiler) checkSignInStore() {
	if names := c.plan.SignInUpstreams(); names != nil && c.Config.Store != nil && c.Config.Store.Memory {
		c.Problems.Warnf(c.Config.At("store"), "use a file or Redis", "store: memory can't keep the sign-in to upstream %q, so login will refuse", names[0])
	}
}

// signInHint gives what to add to the error for an unknown name, if an upstream's lists may lack a sign-in, or "".
func (t *Table) signInHint(kind protocol.Kind, name, callerID string) string {
	b := t.backends.Find(t.mayExpose(name, kind))
	if b == nil || b.SignIn == nil {
		return ""
	}
	if b.SignIn.Config.PerCaller {
		return fmt.Sprintf(". If it is upstream %s's and you are not signed in, run: %s", b.Name, b.SignIn.LoginCommand(callerID))
	}
	if service := t.env.Upstreams.MCP[b.Name]; service == nil || service.Catalog() != nil {
		return ""
	}
	return fmt.Sprintf(". Upstream %s has not given its lists; if nobody is signed in, run: %s", b.Name, b.SignIn.LoginCommand(callerID))
}
