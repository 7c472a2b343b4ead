package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	readerKey, adminKey = "key-of-the-reader", "key-of-the-admin"

	twoKeys = `
auth:
  api_keys:
    reader: {key: ` + readerKey + `, scopes: [read]}
    admin: {key: ` + adminKey + `, scopes: [read, admin]}
`
)

func TestAPIKeys(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: twoKeys + protectedRoutes})
	for header, value := range map[string]string{"Authorization": "bearer " + readerKey, "X-API-Key": readerKey} {
		c := p.dial(t, modern)
		c.Header.Set(header, value)
		c.call("a/who", "").wantResult(t, `{"id":"reader","scopes":["read"]}`)
		c.Header.Set(header, value+"x")
		wantNoText(t, c.refused(401, "a/count", "not known").Header.Get("Www-Authenticate"), "resource_metadata")
	}
	stranger := p.dial(t, legacy)
	stranger.refused(401, "initialize")
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		wantEqual(t, method, stranger.request(method, "").head.Status, http.StatusUnauthorized)
	}
	wantEqual(t, "OPTIONS", stranger.request(http.MethodOptions, "").head.Status, http.StatusNoContent)
	for path, status := range map[string]int{"/healthz": 200, "/readyz": 200, "/.well-known/oauth-protected-resource": 404} {
		wantEqual(t, path, get(t, strings.TrimSuffix(p.URL, "/mcp")+path).Status, status)
	}
	p.as(t, modern, adminKey).call("a/count", "").wantResult(t, `{"n":1}`)
}

func TestScopesFilterLists(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: twoKeys + protectedRoutes + `
prompts:
  plan: {allow: '"admin" in caller.scopes', respond: Plan.}
resources:
  note://private: {allow: caller.id == "admin", respond: Private.}
`})
	eachEra(t, func(t *testing.T, e era) {
		admin, reader := p.as(t, e, adminKey), p.as(t, e, readerKey)
		admin.call("tools/list", "").wantResult(t, `{"tools":[{"name":"look"},{"name":"purge"}]}`)
		admin.call("prompts/list", "").wantResult(t, `{"prompts":[{"name":"plan"}]}`)
		admin.call("resources/read", `{"uri":"note://private"}`).wantResult(t, `{"contents":[{"text":"Private."}]}`)
		reader.call("tools/list", "").wantResult(t, `{"tools":[{"name":"look"}]}`)
		reader.call("prompts/list", "").wantResult(t, `{"prompts":[]}`)
		reader.call("resources/list", "").wantResult(t, `{"resources":[]}`)
		reader.call("resources/read", `{"uri":"note://private"}`).wantError(t, 403)
		// A key can't be traded for a better one, so there is no challenge.
		wantEqual(t, "the status", reader.tool("purge", "{}").wantError(t, 403, "scope admin").Status, http.StatusOK)
	})
}

func TestARemovedKeyLosesItsStreams(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		p := startProxy(t, setup{Config: twoKeys + protectedRoutes})
		admin, reader := p.as(t, e, adminKey), p.as(t, e, readerKey)
		kept, lost := admin.listen(`{"toolsListChanged":true}`), reader.listen(`{"toolsListChanged":true}`)
		// The same reload changes a list, of which the removed key must not hear.
		config := strings.Replace(twoKeys, readerKey, "a-new-key", 1) + protectedRoutes + "  added: {respond: hi}\n"
		p.expectLog(t, "reloaded", func() { p.replace(t, configName, config) })
		lost.wantEnd(t)
		wantEqual(t, "the notice", kept.next(t).Method, "notifications/tools/list_changed")
		reader.refused(401, "a/who")
		p.as(t, e, "a-new-key").call("a/who", "").wantResult(t, `{"id":"reader"}`)
	})
}

func TestAuthCanBeAddedLive(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: protectedRoutes})
	c := p.connect(t, modern)
	s := c.listen(`{"toolsListChanged":true}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, twoKeys+protectedRoutes) })
	s.wantEnd(t)
	c.refused(401, "a/who")
}

func TestCallersShareNothing(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: twoKeys + askingConfig + `
methods:
  a/count: {steps: [{state: {incr: runs}, as: n}], respond: {n: "${{ n }}"}}
  a/cached: {cache: 1h, respond: {id: "${{ uuid() }}"}}
`})
	owner, other := p.as(t, legacy, readerKey), p.as(t, legacy, adminKey)
	owner.call("a/count", "").wantResult(t, `{"n":1}`)
	other.call("a/count", "").wantResult(t, `{"n":1}`)
	first := string(owner.call("a/cached", "").Result)
	wantEqual(t, "the cached result", string(owner.call("a/cached", "").Result), first)
	wantNoText(t, string(other.call("a/cached", "").wantResult(t, `{}`).Result), first)

	other.Header.Set("Mcp-Session-Id", owner.Header.Get("Mcp-Session-Id"))
	wantEqual(t, "POST", other.start("a/count", "").reply(t).Status, http.StatusNotFound)
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		wantEqual(t, method, other.request(method, "").head.Status, http.StatusNotFound)
	}
	owner.call("a/count", "").wantResult(t, `{"n":2}`)

	owner, other = p.as(t, modern, readerKey), p.as(t, modern, adminKey)
	owner.Capabilities, other.Capabilities = canAnswerAll, canAnswerAll
	var pending struct{ RequestState string }
	must(t, json.Unmarshal(owner.tool("order", "{}").Result, &pending))
	retry := fmt.Sprintf(`{"name":"order","arguments":{},"requestState":%q,"inputResponses":{"amount":%s}}`, pending.RequestState, acceptTwo)
	other.call("tools/call", retry).wantError(t, -32602, "another caller")
	owner.call("tools/call", retry).wantResult(t, `{"structuredContent":{"amount":{"n":2}}}`)
}

func TestTheCallersTokenStaysHere(t *testing.T) {
	t.Parallel()
	var seen processLog
	rest := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		_, _ = seen.Write(dump)
	}))
	t.Cleanup(rest.Close)
	behind := startProxy(t, setup{Config: `methods: {a/headers: {respond: "${{ request }}"}}`})
	i := startIssuer(t)
	p := startProxy(t, setup{Config: twoKeys + "  oidc: " + i.config() + `
upstreams:
  rest: {type: http, url: "` + rest.URL + `", forward_headers: [Authorization, X-API-Key]}
  behind: {type: mcp, url: "` + behind.URL + `", forward_headers: [Authorization, X-API-Key], expose: all}
methods:
  a/rest:
    http: {upstream: rest, path: /, json: {request: "${{ request }}", caller: "${{ caller }}"}}
    respond: {}
`})
	token := i.token(nil)
	for _, headers := range []http.Header{
		{"Authorization": {"Bearer " + token}, "X-Api-Key": {"for-the-upstream"}},
		{"Authorization": {"Bearer " + readerKey}, "X-Api-Key": {"for-the-upstream"}},
		{"Authorization": {"Bearer for-the-upstream"}, "X-Api-Key": {readerKey}},
	} {
		c := p.dial(t, modern)
		c.Header = headers
		before := len(seen.String())
		c.call("a/rest", "").wantResult(t, `{}`)
		for _, got := range []string{seen.String()[before:], string(c.call("a/headers", "").Result)} {
			wantText(t, got, "for-the-upstream")
			wantNoText(t, got, token, readerKey)
		}
	}
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	var runs atomic.Int64
	rest := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	t.Cleanup(rest.Close)
	config := twoKeys + `
upstreams: {rest: {type: http, url: "` + rest.URL + `"}}
methods:
  a/rare: {as_tool: rare, rate_limit: {requests: 2, per: 1h}, http: {upstream: rest, path: /}, respond: {}}
  a/brief: {rate_limit: {requests: 1, per: 50ms}, respond: {}}
notifications:
  a/note: {rate_limit: {requests: 1, per: 1h}, steps: [{state: {incr: notes}}]}
`
	p := startProxy(t, setup{Config: config})
	c := p.as(t, modern, readerKey)
	c.call("a/rare", "").wantResult(t, `{}`)
	c.tool("rare", "{}").wantResult(t, `{"structuredContent":{}}`)
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, config+"data: {n: 1}") })
	for _, r := range []reply{c.call("a/rare", ""), c.tool("rare", "{}"), p.as(t, legacy, readerKey).call("a/rare", "")} {
		wait := r.wantError(t, 429, "2 calls in 1h").Header.Get("Retry-After")
		if seconds, _ := strconv.Atoi(wait); seconds < 3000 || seconds > 3600 {
			t.Errorf("Retry-After is %q, want most of an hour", wait)
		}
		wantExactJSON(t, r.Error.Data, `{"retryAfter":`+wait+`}`)
	}
	wantEqual(t, "the calls that ran", runs.Load(), 2)
	p.as(t, modern, adminKey).call("a/rare", "").wantResult(t, `{}`)

	c.call("a/brief", "").wantResult(t, `{}`)
	waitUntil(t, "the next window", func() bool { return c.call("a/brief", "").Error == nil })

	c.notify("a/note", "")
	if r := c.send(c.encode("", "a/note", "")).reply(t); r.Status != http.StatusTooManyRequests || r.Header.Get("Retry-After") == "" {
		t.Errorf("a notification over its limit got %d with headers %v", r.Status, r.Header)
	}
}

func TestLocalUseNeedsNoCredential(t *testing.T) {
	t.Parallel()
	s := setup{Config: twoKeys + protectedRoutes}
	wantText(t, runCLI(t, s, "call", "purge").wantExit(t, 1).Stderr, "admin")
	s.Args = []string{"--scopes", "read,admin"}
	wantText(t, runCLI(t, s, "call", "purge").wantExit(t, 0).Stdout, "purged")

	s.Args = []string{"--scopes", "read"}
	eachEra(t, func(t *testing.T, e era) {
		p, c := startStdio(t, s, e)
		c.call("tools/list", "").wantResult(t, `{"tools":[{"name":"look"}]}`)
		c.tool("purge", "{}").wantError(t, 403)
		notices := c.listen(`{"toolsListChanged":true}`)
		p.replace(t, configName, s.Config+"  added: {respond: hi}\n")
		wantEqual(t, "the notice", notices.next(t).Method, "notifications/tools/list_changed")
	})
}
