package auth

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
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
	ctx, cancel := context.WithTimeout(oidc.ClientContext(context.Background(), i.client), fetchTimeout)
	defer cancel()
	found := struct {
		URL string `json:"jwks_uri"`
	}{i.jwksURL}
	if found.URL == "" {
		provider, err := oidc.NewProvider(ctx, i.url)
		if err == nil {
			err = provider.Claims(&found)
		}
		if err != nil {
			return nil, fmt.Errorf("reading its discovery document: %.300s", err.Error())
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, found.URL, nil)
	if err != nil {
		return nil, err
	}
	resp, err := i.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var set struct {
		Keys []protocol.Raw `json:"keys"`
	}
	if err := json.UnmarshalRead(http.MaxBytesReader(nil, resp.Body, 1<<20), &set); err != nil || resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d, and no key set", found.URL, resp.StatusCode)
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		// A key of a kind that is not known costs none of the others.
		if key := (jose.JSONWebKey{}); key.UnmarshalJSON(raw) == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s answered with no key that can be used", found.URL)
	}
	return keys, nil
}
