package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"mcpproxy/config"
)

// resourceMetadata reads the document that the challenge named, or else the first at a well-known address.
func (t Target) resourceMetadata(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	resource := ResourceOf(t.URL)
	u, err := url.Parse(resource)
	if err != nil {
		return nil, err
	}
	origin := u.Scheme + "://" + u.Host
	root := origin + "/.well-known/oauth-protected-resource"
	addresses := slices.Compact([]string{root + strings.TrimSuffix(u.EscapedPath(), "/"), root})
	if named != "" {
		if !config.Confidential(named) {
			return nil, fmt.Errorf("%q is plain HTTP beyond loopback", named)
		}
		addresses = []string{named}
	}
	for _, address := range addresses {
		seen := &documentTransport{next: t.Client.Transport}
		client := *t.Client
		client.Transport = seen
		var first error
		// The library wants an exact match, and a server may name itself by its origin.
		for _, name := range slices.Compact([]string{resource, strings.TrimSuffix(resource, "/"), origin, origin + "/"}) {
			meta, err := oauthex.GetProtectedResourceMetadata(ctx, address, name, &client)
			if err == nil {
				return meta, nil
			}
			if first == nil {
				first = err
			}
			if !seen.found {
				break
			}
		}
		if seen.found || named != "" {
			return nil, explainDocument(address, first)
		}
	}
	// A server of revision 2025-03-26 is its own authorization server.
	return &oauthex.ProtectedResourceMetadata{Resource: resource, AuthorizationServers: []string{origin}}, nil
}

// explainDocument puts the address in place of the library's name for its function, and says how to mend a mismatch.
func explainDocument(address string, err error) error {
	err = cmp.Or(errors.Unwrap(err), err)
	if strings.HasPrefix(err.Error(), "got metadata resource") {
		return fmt.Errorf("%s: %w; if the first is this same server, use that as the url", address, err)
	}
	return fmt.Errorf("%s: %w", address, err)
}

// documentTransport tells a document that is wrong from one that is missing, which the library's errors do not.
type documentTransport struct {
	next  http.RoundTripper
	found bool
}

func (t *documentTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	t.found = err == nil && resp.StatusCode == http.StatusOK && strings.Contains(resp.Header.Get("Content-Type"), "json")
	return resp, err
}
