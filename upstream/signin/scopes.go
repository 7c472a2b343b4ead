package signin

import (
	"slices"
)

// scopes gives the config's or else the upstream's, and all that earlier requests needed.
func (f Flow) scopes(server *Server) []string {
	scopes := slices.Clone(f.Config.Scopes)
	if len(scopes) == 0 {
		scopes = slices.Clone(server.Scopes)
	}
	if f.Challenge != nil && f.Challenge.InsufficientScope {
		scopes = union(scopes, f.Challenge.Scopes)
	}
	if f.Earlier != nil && f.Earlier.Issuer == server.Issuer {
		scopes = union(scopes, f.Earlier.Scopes, f.Earlier.WantedScopes)
	}
	if slices.Contains(server.ScopesSupported, "offline_access") {
		scopes = union(scopes, []string{"offline_access"})
	}
	return scopes
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
