package server_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"mcpproxy/internal/app"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const shop = `
methods:
  acme/whoami: {respond: {id: "${{ caller.id }}"}}
  acme/slow: {timeout: 2m, steps: [{sleep: 1m}], respond: {}}
tools:
  where:
    steps: [{ask: {folders: {method: roots/list}}}]
    respond: ${{ folders.roots[0].uri }}
resources:
  shop://terms: {respond: first}
`

const (
	aliceKey, bobKey = "key-of-alice-0123456789", "key-of-bob-0123456789"
	withKeys         = "auth: {api_keys: {alice: " + aliceKey + ", bob: " + bobKey + "}}"
	initialize       = `{"protocolVersion":"2025-03-26","capabilities":{"roots":{}},"clientInfo":{"name":"test","version":"1"}}`
	hangTimeout      = 20 * time.Second
)

// replica is a Server with a real table, on a loopback port.
type replica struct {
	*server.Server
	t     *testing.T
	name  string
	store store.Store
	web   *httptest.Server
}

func start(t *testing.T, config string) *replica {
	memory := store.NewMemory(time.Now)
	t.Cleanup(func() { _ = memory.Close() })
	return startOn(t, memory, config)
}

func startOn(t *testing.T, shared store.Store, config string) *replica {
	r := &replica{t: t, name: rand.Text(), store: shared}
	r.Server = server.New(server.Options{Tables: &routes.Current{}, Store: shared, Logger: zap.NewNop(), Listen: "127.0.0.1:0", Replica: r.name})
	r.Swap(r.table(config), func() {})
	r.web = httptest.NewServer(r)
	r.web.Client().Timeout = hangTimeout
	t.Cleanup(func() { r.Close(); r.web.Close() })
	return r
}

func (r *replica) table(config string) *routes.Table {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "mcpproxy.yaml")
	must(r.t, os.WriteFile(path, []byte(config), 0o600))
	loaded := app.Load(app.Source{Files: []string{path}})
	must(r.t, loaded.Err())
	return loaded.Plan.Bind(routes.Deps{Services: engine.Services{
		Upstreams: &upstream.Set{}, Store: r.store, Clock: engine.RealClock{}, Logger: zap.NewNop(), Masker: &mask.Masker{},
		Announce: r.Announce, Replica: r.name,
	}})
}

// response is an HTTP response, or what a server writes over stdio.
type response struct {
	t      *testing.T
	status int
	header http.Header
	lines  *bufio.Scanner
}

// send makes an HTTP request. Header has names and values in turn.
func (r *replica) send(method string, body io.Reader, header ...string) *response {
	r.t.Helper()
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.web.URL+server.Endpoint, body)
	must(r.t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := r.web.Client().Do(req)
	must(r.t, err)
	r.t.Cleanup(func() { _ = resp.Body.Close() })
	return &response{r.t, resp.StatusCode, resp.Header, bufio.NewScanner(resp.Body)}
}

func (r *replica) post(body string, header ...string) *response {
	r.t.Helper()
	return r.send(http.MethodPost, strings.NewReader(body), header...)
}

// listen opens a modern listening stream.
func (r *replica) listen(filter string, header ...string) *response {
	r.t.Helper()
	return r.post(listenRequest(filter), append(header, protocol.HeaderVersion, string(protocol.Latest), protocol.HeaderMethod, protocol.MethodListen)...)
}

// openSession gives the header that a legacy client sends after its handshake.
func (r *replica) openSession(header ...string) []string {
	r.t.Helper()
	opened := r.post(request(1, "initialize", initialize), header...).want(`"protocolVersion":"2025-03-26"`)
	return append(header, protocol.HeaderSession, opened.header.Get(protocol.HeaderSession))
}

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func listenRequest(filter string) string {
	return request(1, protocol.MethodListen, fmt.Sprintf(`{"notifications":%s,"_meta":{%q:%q,%q:{}}}`, filter, protocol.MetaVersion, protocol.Latest, protocol.MetaCapabilities))
}

func cancelled(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// next gives the next JSON-RPC message, or "" at the end.
func (r *response) next() string {
	r.t.Helper()
	for r.lines.Scan() {
		if line := strings.TrimPrefix(r.lines.Text(), "data: "); strings.HasPrefix(line, "{") || strings.HasPrefix(line, "[") {
			return line
		}
	}
	must(r.t, r.lines.Err())
	return ""
}

// want checks that the next message has every part.
func (r *response) want(parts ...string) *response {
	r.t.Helper()
	got := r.next()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Fatalf("%s is missing from %q", part, got)
		}
	}
	return r
}

func (r *response) wantStatus(status int) *response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("the status is %d, want %d: %s", r.status, status, r.next())
	}
	return r
}

func (r *response) wantEnd() {
	r.t.Helper()
	if got := r.next(); got != "" {
		r.t.Fatalf("got %s, want the end", got)
	}
}

// answerRoots reads a question, and gives a client's response to it.
func (r *response) answerRoots() string {
	r.t.Helper()
	var question protocol.Message
	must(r.t, protocol.ParseUpstreamMessage(&question, []byte(r.next())))
	if question.Method != protocol.MethodListRoots {
		r.t.Fatalf("got %s, want a question", question.Bytes())
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"roots":[{"uri":"file:///work"}]}}`, question.ID)
}

func (r *replica) awaitInFlight(n int) {
	r.t.Helper()
	for deadline := time.Now().Add(hangTimeout); r.Stats().InFlight != n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%d calls are in flight, want %d", r.Stats().InFlight, n)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
