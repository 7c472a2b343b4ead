package signin

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestRedirectPageAndInterrupt(t *testing.T) {
	l, err := listenForRedirect(0)
	if err != nil {
		t.Fatal(err)
	}
	defer l.close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.wait(ctx); err == nil || err.Error() != "it was interrupted" {
		t.Errorf("an interrupt gave %v", err)
	}
	for query, want := range map[string]string{"?code=a": "finishes signing in", "?error=access_denied": "is not signed in"} {
		resp, err := http.Get(l.url + query)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(resp.Body) // a short one lacks the text
		_ = resp.Body.Close()
		if !strings.Contains(string(page), want) {
			t.Errorf("%s gave %q", query, page)
		}
	}
}
