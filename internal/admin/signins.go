package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"mcpproxy/routes"
)

// signInView is a sign-in to an upstream, without its tokens.
type signInView struct {
	// Caller is empty for the sign-in that all callers share.
	Caller     string    `json:"caller,omitzero"`
	Scopes     []string  `json:"scopes,omitempty"`
	Expires    time.Time `json:"expires,omitzero"`
	Renews     bool      `json:"renews"`
	NeedsLogin bool      `json:"needs_login"`
	// Failure says why the last renewal failed, if it did.
	Failure string `json:"failure,omitzero"`
}

func (h *handler) signIns(ctx context.Context, table *routes.Table, upstream string) []signInView {
	signIn, vault, err := table.SignIn(ctx, upstream)
	if err != nil {
		return nil
	}
	sessions, err := vault.All(ctx)
	if err != nil {
		return nil
	}
	views := []signInView{}
	for _, caller := range slices.Sorted(maps.Keys(sessions)) {
		// The others are left from before per_caller was changed.
		if s := sessions[caller]; signIn.Config.PerCaller == (caller != "") {
			views = append(views, signInView{
				Caller: caller, Scopes: s.Scopes, Expires: s.Expires, Renews: s.Renewable(), NeedsLogin: s.Revoked || !s.Renewable() && !s.Usable(""), Failure: h.Masker.Text(s.Failure),
			})
		}
	}
	return views
}
