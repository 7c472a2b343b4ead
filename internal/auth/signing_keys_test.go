package auth

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
)

// startIssuer gives an issuer whose key set is what reply says, which is told a good one.
func startIssuer(t *testing.T, reply func(good string) string) *issuer {
	key, err := jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public(), KeyID: "one"}.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, reply(fmt.Sprintf(`{"keys":[%s]}`, key)))
	}))
	t.Cleanup(server.Close)
	return newIssuer(issuerSettings{jwksURL: server.URL})
}

func TestAnEmptyKeySetReplacesNothing(t *testing.T) {
	t.Parallel()
	var fetches atomic.Int64
	i := startIssuer(t, func(good string) string {
		if fetches.Add(1) > 1 {
			return "{}"
		}
		return good
	})
	for _, want := range []error{nil, ErrUnavailable} {
		if _, err := i.refresh(t.Context()); !errors.Is(err, want) || len(i.currentKeys().Key("one")) != 1 {
			t.Errorf("got error %v, want %v; keys: %v", err, want, i.currentKeys().Keys)
		}
	}
}

func TestWaitersForKeysAreBounded(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	i := startIssuer(t, func(good string) string { <-gate; return good })
	outcomes := make(chan error)
	for range maxWaiting + 1 {
		go func() {
			_, err := i.refresh(t.Context())
			outcomes <- err
		}()
	}
	if err := <-outcomes; !errors.Is(err, ErrUnavailable) {
		t.Errorf("the one too many got %v", err)
	}
	close(gate)
	for range maxWaiting {
		if err := <-outcomes; err != nil {
			t.Error(err)
		}
	}
}
