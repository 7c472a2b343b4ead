package auth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
)

const (
	// maxKeyAge is how long a key that the issuer has withdrawn may still be trusted, while the issuer can be reached.
	maxKeyAge = 5 * time.Minute
	// minFetchInterval keeps made-up tokens from flooding the issuer.
	minFetchInterval = time.Second
	fetchTimeout     = 10 * time.Second
	// maxWaiting bounds the requests that wait for keys, which anyone can send and no other limit counts.
	maxWaiting = 1024
)

// currentKeys gives the keys, or nil if there are none yet. Old ones are fetched again in the background, and serve meanwhile.
func (i *issuer) currentKeys() *keySet {
	keys := i.keys.Load()
	if keys != nil && time.Since(keys.fetched) > maxKeyAge {
		select {
		case i.fetching <- struct{}{}:
			go i.fetch()
		default:
		}
	}
	return keys
}

// refresh gives keys that were fetched after it was called. Callers that wait together share one fetch.
func (i *issuer) refresh(ctx context.Context) (*keySet, error) {
	defer i.waiting.Add(-1)
	if i.waiting.Add(1) > maxWaiting {
		return nil, fmt.Errorf("%w: %d tokens already wait for them", ErrUnavailable, maxWaiting)
	}
	for asked := time.Now(); ; {
		select {
		case i.fetching <- struct{}{}:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
		}
		if i.lastFetch.Before(asked) {
			go i.fetch() // on no caller's goroutine, so that one who leaves fails nobody
			continue
		}
		failure := i.lastFetchErr
		<-i.fetching
		if failure != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, failure)
		}
		return i.keys.Load(), nil
	}
}

// fetch downloads the keys, and releases the lock that its caller took.
func (i *issuer) fetch() {
	defer func() { <-i.fetching }()
	time.Sleep(time.Until(i.lastFetch.Add(minFetchInterval)))
	i.lastFetch = time.Now()
	keys := &keySet{fetched: i.lastFetch}
	if keys.Keys, i.lastFetchErr = i.download(); i.lastFetchErr == nil {
		i.keys.Store(keys)
	}
}

func (i *issuer) download() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	address, err := i.keysURL(ctx)
	if err != nil {
		return nil, err
	}
	var set struct {
		Keys []protocol.Raw `json:"keys"`
	}
	if err := i.getJSON(ctx, address, &set); err != nil {
		return nil, fmt.Errorf("reading its key set: %w", err)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		// A key of a kind that is not known costs none of the others.
		if key := (jose.JSONWebKey{}); key.UnmarshalJSON(raw) == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s answered with no key that can be used", address)
	}
	return keys, nil
}

// keysURL gives the configured address of the keys, or else that in the issuer's metadata, of OpenID Connect or of plain OAuth.
// https://www.rfc-editor.org/rfc/rfc8414#section-3.1
func (i *issuer) keysURL(ctx context.Context) (string, error) {
	if i.jwksURL != "" {
		return i.jwksURL, nil
	}
	base, err := url.Parse(strings.TrimSuffix(i.url, "/"))
	if err != nil {
		return "", err
	}
	origin, path := base.Scheme+"://"+base.Host, base.EscapedPath()
	var failures []string
	for _, address := range []string{origin + path + "/.well-known/openid-configuration", origin + "/.well-known/oauth-authorization-server" + path} {
		var metadata struct {
			Issuer  string `json:"issuer"`
			KeysURL string `json:"jwks_uri"`
		}
		switch err := i.getJSON(ctx, address, &metadata); {
		case err != nil:
			failures = append(failures, err.Error())
		case metadata.Issuer != i.url:
			failures = append(failures, fmt.Sprintf("%s names the issuer %.200q, and not %q", address, metadata.Issuer, i.url))
		case metadata.KeysURL == "":
			failures = append(failures, address+" has no jwks_uri")
		default:
			return metadata.KeysURL, nil
		}
	}
	return "", fmt.Errorf("reading its discovery document: %s", strings.Join(failures, "; "))
}

func (i *issuer) getJSON(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	resp, err := i.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d", address, resp.StatusCode)
	}
	if err := json.UnmarshalRead(http.MaxBytesReader(nil, resp.Body, 1<<20), into); err != nil {
		return fmt.Errorf("%s answered with no JSON object of the right form", address)
	}
	return nil
}
