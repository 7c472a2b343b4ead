package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"mcpproxy/internal/server"
	"mcpproxy/routes"
)

func TestAccess(t *testing.T) {
	r := start(t, shop+withKeys+"\nserver: {allowed_origins: ['https://app.example']}")
	for name, row := range map[string]struct {
		header []string
		status int
		want   string
	}{
		"a key":                       {[]string{"X-Api-Key", aliceKey}, 200, `"id":"alice"`},
		"a bearer":                    {[]string{"Authorization", "Bearer " + bobKey}, 200, `"id":"bob"`},
		"the key comes first":         {[]string{"X-Api-Key", aliceKey, "Authorization", "Bearer " + bobKey}, 200, `"id":"alice"`},
		"a key meant for an upstream": {[]string{"X-Api-Key", "other", "Authorization", "Bearer " + bobKey}, 200, `"id":"bob"`},
		"no credential":               {nil, 401, "no credential"},
		"an unknown key":              {[]string{"X-Api-Key", "other"}, 401, "not known"},
		"an unknown host":             {[]string{"X-Api-Key", aliceKey, "Host", "other.example"}, 403, "allowed_hosts"},
		"an unknown origin":           {[]string{"X-Api-Key", aliceKey, "Origin", "https://other.example"}, 403, "allowed_origins"},
		"an allowed origin":           {[]string{"X-Api-Key", aliceKey, "Origin", "https://app.example"}, 200, `"id":"alice"`},
	} {
		t.Log(name)
		got := r.post(request(1, "acme/whoami", "{}"), row.header...).wantStatus(row.status).want(row.want)
		if challenge := got.header.Get("Www-Authenticate"); (challenge != "") != (row.status == 401) {
			t.Errorf("%s: the challenge is %q", name, challenge)
		}
	}
	r.send(http.MethodOptions, nil, "Origin", "https://app.example").wantStatus(http.StatusNoContent)
	if got := r.Stats().Unauthorized; got != 2 {
		t.Errorf("%d requests were counted as unauthorized, want 2", got)
	}
}

// readHook runs before each read.
type readHook struct {
	io.Reader
	before func()
}

func (r readHook) Read(p []byte) (int, error) {
	r.before()
	return r.Reader.Read(p)
}

func TestAReloadWhileTheBodyIsReadAppliesToTheRequest(t *testing.T) {
	r := start(t, shop)
	body := readHook{strings.NewReader(request(1, "acme/whoami", "{}")), sync.OnceFunc(func() { r.Swap(r.table(shop+withKeys), func() {}) })}
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "http://localhost"+server.Endpoint, body))
	if w.Code != http.StatusUnauthorized {
		t.Errorf("got %d %s, want 401", w.Code, w.Body)
	}
}

func TestATableIsNeverServedUnderAnotherConfigsCredentials(t *testing.T) {
	r := start(t, shop)
	open, locked := r.table(shop), r.table(shop+withKeys)
	var swaps sync.WaitGroup
	defer swaps.Wait()
	swaps.Go(func() {
		for i := range 20_000 {
			r.Swap([]*routes.Table{open, locked}[i%2], func() {})
		}
	})
	for range 50_000 {
		if _, table, err := r.Identify(t.Context(), http.Header{}); err == nil {
			table.Release()
			if table.Table == locked {
				t.Fatal("a caller with no key got the table that needs one")
			}
		}
	}
}

func TestRetiringATableHoldsNoRequestUp(t *testing.T) {
	r := start(t, shop)
	r.Swap(r.table(shop), func() { r.post(request(1, "acme/whoami", "{}")).want(`"result"`) })
	r.Swap(r.table(shop), func() {})
}

func TestAChallengeOutlastsAReloadThatDropsTheIssuer(t *testing.T) {
	r := start(t, shop)
	tables := []*routes.Table{r.table(shop + withKeys), r.table(shop + "auth: {oidc: {issuer: '" + r.web.URL + "', audience: shop}}")}
	r.Swap(tables[0], func() {})
	var swaps sync.WaitGroup
	defer swaps.Wait()
	swaps.Go(func() {
		for i := range 20_000 {
			r.Swap(tables[i%2], func() {})
		}
	})
	for range 5_000 {
		w := httptest.NewRecorder()
		r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost"+server.Endpoint, nil))
		if w.Code != http.StatusUnauthorized {
			t.Fatalf("got %d %s, want 401", w.Code, w.Body)
		}
	}
}
