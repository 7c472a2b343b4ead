package upstream

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Challenge is what an upstream's WWW-Authenticate header asks for.
type Challenge struct {
	MetadataURL string
	Scopes      []string
	// InsufficientScope means that the token is good, but not for this request.
	InsufficientScope bool
}

// ChallengeOf gives the challenge of a reply that asks for other credentials, and nil for any other.
func ChallengeOf(status int, authenticate []string) *Challenge {
	if status != http.StatusUnauthorized && status != http.StatusForbidden {
		return nil
	}
	c := &Challenge{}
	all, _ := oauthex.ParseWWWAuthenticate(authenticate) // a 401 is a challenge even without one
	if i := slices.IndexFunc(all, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		params := all[i].Params
		c.MetadataURL, c.Scopes = params["resource_metadata"], strings.Fields(params["scope"])
		c.InsufficientScope = params["error"] == "insufficient_scope"
	}
	if status == http.StatusForbidden && !c.InsufficientScope {
		return nil
	}
	return c
}

// ChallengeIn is ChallengeOf for the outcome of an MCP request.
func ChallengeIn(err error) *Challenge {
	if failed, ok := errors.AsType[*Error](err); ok {
		return ChallengeOf(failed.Status, failed.Authenticate)
	}
	return nil
}
