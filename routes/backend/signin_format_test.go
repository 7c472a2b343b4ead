package backend

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"mcpproxy/config"
	"mcpproxy/internal/store"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream/signin"
)

type storedEntry struct {
	Space string
	store.Key
	Value []byte
}

// TestAStoredSignInOpens reads sign-ins as format 1 stored them. If it fails, an upgrade would sign everyone out.
// The file was written by this test, which does so only when it is missing.
func TestAStoredSignInOpens(t *testing.T) {
	const path = "testdata/format1.json"
	at := func(minute int) time.Time { return time.Date(2030, 1, 2, 3, minute, 0, 0, time.UTC) }
	want := &signin.Session{
		ID: "first", Issuer: "https://id.example.com", Resource: "https://example.com/mcp", TokenURL: "https://id.example.com/token", RevocationURL: "https://id.example.com/revoke",
		ClientID: "app", ClientSecret: "secret", AuthStyle: oauth2.AuthStyleInHeader, Scopes: []string{"read"}, WantedScopes: []string{"write"},
		AccessToken: "access", RefreshToken: "refresh", Expires: at(3), RenewAt: at(2), Revoked: true, RetryAt: at(1), Failure: "it failed",
	}
	// The shared sign-in is sealed with the store's own key, and ann's with server.secret_key.
	secretKeys := map[string]string{"": "", "ann": "a-secret-key-of-at-least-32-bytes"}
	memory := store.NewMemory(time.Now)
	spaces := engine.OpenSpaces(memory, &config.Limits{Memory: 1 << 30})
	byName := func(name string) store.Space { return memory.Space(name, store.Bounds{Keys: 16, Bytes: 1 << 20}) }
	vault := func(caller string) signin.Vault {
		env := &engine.Env{Config: &config.Config{}, Spaces: spaces}
		env.Config.Server.SecretKey = secretKeys[caller]
		s := &SignIn{Config: &config.SignIn{}, backend: &Backend{Name: "tracker", Decl: &config.Upstream{URL: "https://example.com/mcp?tenant=north"}}}
		v, err := s.Vault(t.Context(), env)
		must(t, err)
		return v
	}

	var entries []storedEntry
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		for caller := range secretKeys {
			must(t, vault(caller).Put(t.Context(), caller, want))
		}
		for space, group := range map[string]string{"lasting-keys": "", "sign-ins": "tracker"} {
			listed, err := byName(space).List(t.Context(), group, "")
			must(t, err)
			for _, e := range listed {
				entries = append(entries, storedEntry{space, store.Key{Group: group, Name: e.Name}, e.Value})
			}
		}
		data, err = json.MarshalIndent(entries, "", "  ")
		t.Fatalf("wrote %s: %v", path, errors.Join(err, os.WriteFile(path, data, 0o600)))
	}
	must(t, errors.Join(err, json.Unmarshal(data, &entries)))
	for _, e := range entries {
		must(t, byName(e.Space).Set(t.Context(), e.Key, e.Value, 0))
	}
	for caller := range secretKeys {
		if got, err := vault(caller).Get(t.Context(), caller); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("caller %q has %+v with error %v, want %+v", caller, got, err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
