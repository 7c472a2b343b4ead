package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"
)

func TestEachCallerHasItsOwnBearerToken(t *testing.T) {
	t.Parallel()
	var seen recorder
	service := serveREST(t, map[string]http.HandlerFunc{"/": func(w http.ResponseWriter, r *http.Request) {
		seen.ServeHTTP(w, r)
		_, _ = io.WriteString(w, "token-of-the-second-caller")
	}})
	p := startProxy(t, setup{Env: []string{"FIRST=token-of-the-first-caller"}, Config: fmt.Sprintf(`
secrets: {first: {env: FIRST}}
auth: {api_keys: {a: key-of-caller-a-0123456789, b: key-of-caller-b-0123456789, c: key-of-caller-c-0123456789}}
upstreams:
  api: {type: http, url: %q, auth: {bearer: {per_caller: {a: "${{ secrets.first }}", b: token-of-the-second-caller}}}}
tools:
  me: {cache: 1m, http: {upstream: api}}`, service)})
	for caller, token := range map[string]string{"a": "token-of-the-first-caller", "b": "token-of-the-second-caller"} {
		wantEqual(t, "the text", p.connectWithKey(t, modern, caller).tool("me", `{}`).output(t).Content[0].Text, "***")
		requests := seen.take()
		wantEqual(t, "the number of requests", len(requests), 1)
		wantEqual(t, "the credential", requests[0].Header.Get("Authorization"), "Bearer "+token)
	}
	wantText(t, string(toJSON(p.connectWithKey(t, modern, "c").tool("me", `{}`).message)), "has no token for upstream api")
	wantEqual(t, "the number of requests", len(seen.take()), 0)
}
