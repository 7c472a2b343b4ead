package admin_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/routes"
)

func TestRoutesAndHealth(t *testing.T) {
	p := start(t, orders)
	p.api("GET /api/routes", "").want(200, `"kind":"method","name":"shop/getOrder"`, `"id":{"type":"integer"}`, `"upstreams":["shop"]`, `"kind":"resource"`)
	p.api("GET /api/upstreams", "").want(200, `"name":"shop"`, `"state":"unused"`)
	p.call("shop/getOrder", `{"id":1}`)
	p.api("GET /api/upstreams", "").want(200, `"state":"up"`)
}

func TestReloadReportsProblemsWithTheirLines(t *testing.T) {
	p := start(t, "methods: {a/b: {respond: 1}}")
	first := p.ReloadStatus()
	p.save("methods:\n  a/b: {respnod: 2}\n")
	p.api("POST /api/reload", "").want(422, `"ok":false`, `"line":2,"column":9`, "respond", `a/b: {respnod: 2}`)
	if now := p.ReloadStatus(); !now.LastSuccess.Equal(first.LastSuccess) || now.Failures == 0 {
		t.Errorf("after a failure: %+v", now)
	}
	p.call("a/b", "{}").want(200, `"result":1`)
	p.save("methods: {a/b: {respond: 3}}\nlog: {format: text}")
	p.api("POST /api/reload", "").want(200, `"ok":true`, `"problems":[]`, `"need_restart":["log.format"]`)
	p.call("a/b", "{}").want(200, `"result":3`)
}

func TestStateIsReset(t *testing.T) {
	p := start(t, `
state: {n: 10}
methods:
  a/live: &count {steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
  a/mock: *count
`, "a/mock")
	counts := func(live, mock string) {
		t.Helper()
		p.call("a/live", "{}").want(200, `"n":`+live)
		p.call("a/mock", "{}").want(200, `"n":`+mock)
	}
	counts("11", "11")
	p.api("DELETE /api/state?only=mock", "").want(204)
	counts("12", "11")
	p.api("DELETE /api/state?only=live", "").want(204)
	p.api("DELETE /api/state?only=mocks", "").want(400)
	counts("11", "12")
	p.api("DELETE /api/state", "").want(204)
	counts("11", "11")
}

func TestTokenIsNeededAndReloads(t *testing.T) {
	p := start(t, "admin: {token: "+adminToken+"}")
	for _, request := range []string{"GET /api/calls", "DELETE /api/state", "POST /api/try", "POST /api/reload"} {
		p.api(request, "").want(401)
		p.api(request, "", "Authorization", "Bearer "+adminToken[1:]).want(401)
	}
	p.api("GET /", "").want(200, "Sign in")
	p.api("GET /metrics", "").want(200)
	p.save("admin: {token: new-" + adminToken + "}")
	p.api("POST /api/reload", "", "Authorization", "Bearer "+adminToken) // refused only if the watcher came first
	p.api("GET /api/status", "", "Authorization", "Bearer "+adminToken).want(401)
	p.api("GET /api/status", "", "Authorization", "Bearer new-"+adminToken).want(200)
}

func TestOtherSitesAreRefused(t *testing.T) {
	p := start(t, `server: {allowed_hosts: ["*", ops.example], allowed_origins: ["https://app.example"]}`)
	for _, path := range []string{"/", "/api/calls", "/metrics"} {
		p.api("GET "+path, "", "Host", "rebound.example").want(403, "Host")
		p.api("GET "+path, "", "Origin", "https://other.example").want(403, "Origin")
		p.api("GET "+path, "", "Host", "ops.example").want(200)
	}
	p.api("POST /api/reload", "", "Origin", "https://app.example").want(403)
	p.api("POST /api/reload", "", "Origin", "http://localhost:3000").want(403)
	p.api("DELETE /api/state", "", "Sec-Fetch-Site", "same-site").want(403)
	p.api("GET /api/state", "").want(405)
	p.api("POST /api/reload", "", "Origin", p.admin).want(200)
	if policy := p.open("GET", p.admin, "").Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") { //nolint:bodyclose // closed when the test ends
		t.Errorf("the console's policy is %q", policy)
	}
}

// The handler is told that it is beyond loopback, and is served on loopback.
func TestBeyondLoopbackOnlyMetricsAreServedUntilThereIsAToken(t *testing.T) {
	p := start(t, "{}")
	var tables routes.Current
	follow := func() {
		lease := p.Table()
		defer lease.Release()
		tables.Swap(lease.Table, func() {})
	}
	follow()
	masker := new(mask.Masker)
	metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	wide := httptest.NewServer(admin.New(admin.Options{Listen: "0.0.0.0:9090", Metrics: metrics, Tables: &tables, Masker: masker, Journal: admin.NewJournal(&tables, masker)}))
	defer wide.Close()
	p.send("GET", wide.URL+"/metrics", "", "Host", "proxy.cluster.example").want(200)
	p.send("GET", wide.URL+"/", "").want(403, "admin.token")
	p.send("GET", wide.URL+"/api/calls", "").want(403, "admin.token")

	p.save("admin: {token: " + adminToken + "}")
	p.api("POST /api/reload", "")
	follow()
	p.send("GET", wide.URL+"/api/calls", "").want(401)
	p.send("DELETE", wide.URL+"/api/calls", "", "Host", "192.0.2.1:9090", "Origin", "http://192.0.2.1:9090", "Authorization", "Bearer "+adminToken).want(204)
	p.send("GET", wide.URL+"/api/calls", "", "Host", "rebound.example", "Authorization", "Bearer "+adminToken).want(403)
}

func TestTryAuthenticatesAndObeysAllow(t *testing.T) {
	p := start(t, `
admin: {token: `+adminToken+`}
server: {limits: {depth: 8, message_bytes: 1KiB}}
auth: {api_keys: {reader: key-of-the-reader-0123, boss: {key: key-of-the-boss-012345, scopes: [write]}}}
tools:
  wipe: {allow: '"write" in caller.scopes', respond: {by: "${{ caller.id }}", headers: "${{ request.headers }}"}}
`)
	try := func(rest string) response {
		return p.api("POST /api/try", `{"name":"wipe"`+rest+`}`, "Authorization", "Bearer "+adminToken, "X-Outer", "1")
	}
	try(``).want(200, `{"error":`, "Unauthorized")
	try(`,"credential":"`+adminToken+`"`).want(200, "Unauthorized")
	try(`,"credential":"key-of-the-reader-0123"`).want(200, `"code":403`)
	try(`,"credential":"key-of-the-boss-012345","headers":{"X-Team":"ops"}`).want(200, `"by":"boss"`, `"x-team":"ops"`).without("x-outer")
	p.api("GET /api/calls?brief=true", "", "Authorization", "Bearer "+adminToken).want(200, `"count":2`, `"caller":"boss"`, `"caller":"reader"`)
	try(`,"parms":{}`).want(400, "parms")
	try(`,"params":[]`).want(400, "object")
	try(`,"kind":"tools"`).want(400, "kind")
	try(`,"params":{"a":[[[[[[[[[]]]]]]]]]}`).want(400, "depth")
	try(`,"params":{"a":"`+strings.Repeat("x", 2000)+`"}`).want(413, "message_bytes")
}

const restock = `
  restock:
    description: Order more of an item, after asking how many.
    steps:
      - notify: {method: notifications/progress, params: {progress: 1, total: 2}}
      - ask: {order: {method: elicitation/create, params: {message: "How many?", requestedSchema: {type: object, properties: {count: {type: integer}}}}}}
    respond: Ordered ${{ order.content.count }}.
`

func TestTryStreamsNotificationsAndTakesAnswers(t *testing.T) {
	p := start(t, "tools:"+restock)
	lines := bufio.NewReader(p.open("POST", p.admin+"/api/try", `{"name":"restock"}`).Body) //nolint:bodyclose // closed when the test ends
	next := func() response {
		line, err := lines.ReadString('\n')
		must(t, err)
		return response{t: t, body: line}
	}
	next().want(0, `{"notification":{"method":"notifications/progress"`)
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(next().want(0, `{"question":{"id":"`, "How many?").body)[1]
	p.api("POST /api/answers/"+id, `{"action":"accept","content":{"count":3}}`).want(204)
	next().want(0, `{"result":`, "Ordered 3.")
	p.api("POST /api/answers/"+id, `{"action":"decline"}`).want(404)
	p.api("GET /api/calls?outcome=input_required", "").want(200, `"count":1`, `"action":"ask"`, `"outcome":"input_required"`)
}

func TestResetSparesTheStateThatIsNotServed(t *testing.T) {
	for want, mocks := range map[string][]string{`"state":["mock"]`: {"*"}, `"state":["live"]`: nil} {
		p := start(t, "methods: {a/b: {respond: 1}}", mocks...)
		p.api("DELETE /api/state", "").want(204)
		p.awaitLog(want)
	}
}

func TestRefusalsAreJSONInPlainWords(t *testing.T) {
	p := start(t, "{}")
	p.api("GET /api/call", "").want(404, `{"error":"No such path`)
	p.api("GET /status", "").want(404, `{"error":"No such path`)
	p.api("PUT /api/calls", "").want(405, `{"error":"This path takes GET or DELETE"}`)
	p.api("POST /metrics", "").want(405, `{"error":"This path takes GET"}`)
	p.api("GET /api/calls?limit=-1", "").want(400, "limit: expected a whole number")
	p.api("GET /api/calls?after=x", "").want(400, "after: expected a whole number")
	p.api("GET /api/calls?brief=yes", "").want(400, "brief: expected true or false")
	p.api("POST /api/try", `{"nmae":"a"}`).want(400, `unknown key \"nmae\"; there are name`) //nolint:misspell // the mistake is the input
	p.api("POST /api/try", `{"name":1}`).want(400, "name must be a string")
	p.api("POST /api/try", `{"name":"a","headers":[]}`).want(400, "headers must be an object")
}

func TestStalledBodiesHoldNoTry(t *testing.T) {
	p := start(t, "methods: {a/b: {respond: 1}}")
	for range 16 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.admin, "http://"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, "POST /api/try HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
		must(t, err)
		_, err = conn.Read(make([]byte, 100)) // the handler is now reading the body
		must(t, err)
	}
	p.api("POST /api/try", `{"name":"a/b"}`).want(200, `"result":1`)
}

func TestTryOverStdioHasTheScopesOfItsClient(t *testing.T) {
	p := &proxy{t: t, path: filepath.Join(t.TempDir(), "mcpproxy.yaml"), client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	p.save(`{admin: {listen: "127.0.0.1:0"}, methods: {a/b: {allow: '"write" in caller.scopes', respond: 1}}}`)
	local, err := app.Start(t.Context(), app.Options{Source: app.Source{Files: []string{p.path}}, Local: true, Log: p})
	must(t, err)
	defer local.Close()
	in, client := io.Pipe()
	ended := make(chan error)
	go func() {
		ended <- local.ServeStdio(t.Context(), in, io.Discard, routes.Caller{Scopes: []string{"write"}})
	}()
	defer func() { must(t, errors.Join(client.Close(), <-ended)) }()
	p.admin = p.adminURL()
	p.api("POST /api/try", `{"name":"a/b"}`).want(200, `"result":1`)
}

func TestRemovingAuthIsAWarning(t *testing.T) {
	p := start(t, "auth: {api_keys: {ci: key-of-the-reader-0123}}")
	p.save("{}")
	p.api("POST /api/reload", "").want(200)
	p.awaitLog(`"msg":"auth was removed`)
	if !regexp.MustCompile(`"level":"warn".*auth was removed`).MatchString(p.logged()) {
		t.Error("it is no warning:", p.logged())
	}
}
