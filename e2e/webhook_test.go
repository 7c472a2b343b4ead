package e2e

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

const hookSecret = "signing-s3cret-of-the-hook"

var hookEnv = []string{"HOOK_SECRET=" + hookSecret}

func signature(body string) []byte {
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	return mac.Sum(nil)
}

func (p *proxy) hookURL(name string) string {
	return strings.TrimSuffix(p.URL, "mcp") + "hooks/" + name
}

// deliver posts to a webhook, with headers as pairs, and gives "STATUS BODY" or the error. Any goroutine may call it.
func (p *proxy) deliver(ctx context.Context, name, body string, header ...string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.hookURL(name), strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := p.HTTP.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body) // a partial body fails the comparison
	return fmt.Sprintf("%d %s", response.StatusCode, data)
}

// heldService counts its requests. One to /hold waits until release is called, and one to /fail gets 500.
type heldService struct {
	url      string
	requests atomic.Int64
	release  func()
}

func startHeldService(t *testing.T) *heldService {
	released := make(chan struct{})
	s := &heldService{release: sync.OnceFunc(func() { close(released) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		switch r.URL.Path {
		case "/hold":
			<-released
		case "/fail":
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(func() { s.release(); server.Close() })
	s.url = server.URL
	return s
}

func (s *heldService) await(t *testing.T, requests int64) {
	t.Helper()
	waitUntil(t, fmt.Sprint(requests, " requests"), func() bool { return s.requests.Load() >= requests })
}

func TestWebhookChecksEachDelivery(t *testing.T) {
	t.Parallel()
	service := startHeldService(t)
	p := startProxy(t, setup{Env: hookEnv, Config: fmt.Sprintf(`
server: {limits: {message_bytes: 4KiB, depth: 8}}
store: memory
secrets: {hook: {env: HOOK_SECRET}}
auth: {api_keys: {ci: key-of-ci}}
upstreams: {api: {type: http, url: %q}}
triggers:
  signed:
    webhook: {hmac_sha256: "${{ secrets.hook }}", header: X-Proof}
    params: {n: integer, note: {type: string, default: ""}}
    http: {upstream: api, path: /}
    respond: {params: "${{ params }}", caller: "${{ caller.id }}", headers: "${{ request.headers }}"}
  token: {webhook: {bearer: "${{ secrets.hook }}"}, respond: "${{ sort(keys(request.headers)) }}"}
  open: {webhook: {auth: none}, respond: fine}
  timer: {cron: "0 0 29 2 *", respond: 1}
tools:
  call: {params: {name: string}, call: {tool: "${{ params.name }}"}}
`, service.url)})
	ctx := testContext(t)
	signed := func(body string, header ...string) string {
		return p.deliver(ctx, "signed", body, append(header, "X-Proof", hex.EncodeToString(signature(body)))...)
	}
	const body = `{"n": 1}`
	for _, proof := range []string{"", "sha256=", "zz", hex.EncodeToString(signature(`{"n":1}`)), hex.EncodeToString(signature(body)[:16])} {
		wantText(t, p.deliver(ctx, "signed", body, "X-Proof", proof, "Authorization", "Bearer key-of-ci"), "401 {")
	}
	for _, bad := range []string{`{"n":`, `[1]`, `{"n":1,"n":2}`, `{"n":"1"}`, `{"n":1} x`, "{\"n\":1,\"note\":\"\xff\"}", `{"n":[[[[[[[[[1]]]]]]]]]}`} {
		wantText(t, signed(bad), "400 {")
	}
	wantText(t, signed(`{"n":1,"note":"`+strings.Repeat("x", 5000)+`"}`), "413 {")
	wantText(t, p.deliver(ctx, "timer", ""), "404 {")
	wantEqual(t, "the requests of refused deliveries", service.requests.Load(), 0)

	for _, proof := range []string{"sha256=" + hex.EncodeToString(signature(body)), base64.StdEncoding.EncodeToString(signature(body))} {
		got := p.deliver(ctx, "signed", body, "X-Proof", proof, "X-Hub-Signature", "sha1=other", "X-Event", "push", "Host", "proxy.example.com")
		wantText(t, got, "200 {", `"caller":"trigger:signed"`, `"x-event":"push"`)
		wantNoText(t, got, "x-proof", "signature")
	}
	wantText(t, signed("n=2&note=a+b", "Content-Type", "application/x-www-form-urlencoded"), `"n":2`, `"note":"a b"`)
	wantText(t, signed(`{"n":1,"note":"`+hookSecret+`"}`), "200 {", `"note":"***`)

	wantText(t, p.deliver(ctx, "token", "", "Authorization", "Bearer key-of-ci"), "401 {")
	wantEqual(t, "the headers", p.deliver(ctx, "token", "", "Authorization", "Bearer "+hookSecret), `200 ["accept-encoding","content-length","user-agent"]`)
	wantEqual(t, "the answer", p.deliver(ctx, "open", ""), `200 "fine"`)
	wantText(t, p.deliver(ctx, "open", "", "Origin", "https://other.example.com"), "403 {")

	c := p.as(t, modern, "key-of-ci")
	c.tool("open", `{}`).wantError(t, -32602, "Unknown tool")
	c.call("open", `{}`).wantError(t, -32601)
	c.tool("call", `{"name":"open"}`).wantToolError(t, "Unknown tool")
	wantNoText(t, p.log.String(), hookSecret)
}

const dedupingConfig = `
upstreams: {api: {type: http, url: %q}}
triggers:
  job:
    webhook: {auth: none}
    dedupe: params.id
    steps:
      - {if: params.post == true, http: {upstream: api, method: POST, path: /}}
      - http: {upstream: api, path: "/${{ params.path }}"}
    respond: {id: "${{ params.id }}"}
`

func TestEqualDeliveriesRunOnceAmongReplicas(t *testing.T) {
	t.Parallel()
	service, ctx := startHeldService(t), testContext(t)
	f := startFleet(t, setup{Config: fmt.Sprintf(dedupingConfig, service.url)})

	// The first sender hangs up, and its steps go on.
	first, hangUp := context.WithCancel(ctx)
	var senders sync.WaitGroup
	senders.Go(func() { f.a.deliver(first, "job", `{"id":1,"path":"hold"}`) })
	service.await(t, 1)
	hangUp()
	senders.Wait()
	answers := make([]string, 6)
	for i := range answers {
		senders.Go(func() { answers[i] = []*proxy{f.a, f.b}[i%2].deliver(ctx, "job", `{"id":1,"path":"hold"}`) })
	}
	service.release()
	senders.Wait()
	for _, answer := range answers {
		wantEqual(t, "the answer", answer, `200 {"id":1}`)
	}
	wantEqual(t, "the requests", service.requests.Load(), 1)

	wantText(t, f.a.deliver(ctx, "job", `{"id":2,"path":"fail"}`), "502 {")
	wantEqual(t, "a second try", f.b.deliver(ctx, "job", `{"id":2,"path":"ok"}`), `200 {"id":2}`)

	wantText(t, f.a.deliver(ctx, "job", `{"id":3,"path":"fail","post":true}`), "422 {")
	sent := service.requests.Load()
	wantText(t, f.b.deliver(ctx, "job", `{"id":3,"path":"ok","post":true}`), "422 {")
	wantEqual(t, "the requests", service.requests.Load(), sent)
}

func TestDeliveryWhoseProcessDiedRunsAgain(t *testing.T) {
	t.Parallel()
	service, ctx := startHeldService(t), testContext(t)
	f := startFleet(t, setup{Config: fmt.Sprintf(dedupingConfig, service.url)})
	var sender sync.WaitGroup
	sender.Go(func() { f.a.deliver(ctx, "job", `{"id":1,"path":"hold"}`) })
	service.await(t, 1)
	f.a.kill(t)
	sender.Wait()
	wantEqual(t, "a second try", f.b.deliver(ctx, "job", `{"id":1,"path":"ok"}`), `200 {"id":1}`)
}

func TestPostThatNeverLeftMayBeTriedAgain(t *testing.T) {
	t.Parallel()
	closed := httptest.NewServer(nil)
	closed.Close()
	p := startProxy(t, setup{Config: "store: memory" + fmt.Sprintf(dedupingConfig, closed.URL)})
	wantText(t, p.deliver(testContext(t), "job", `{"id":1,"path":"ok","post":true}`), "503 {")
}

func TestTriggersInTheCommands(t *testing.T) {
	t.Parallel()
	const pack = "pack: {params: {key: string}}\ntriggers: {ping: {webhook: {bearer: '${{ with.key }}'}, respond: pong}}\ntests: [{name: pong, trigger: ping, expect: {result: pong}}]"
	s := setup{Env: hookEnv, Files: map[string]string{"hooks.yaml": pack, "new.yaml": "triggers: {beat: {every: 2m, respond: 1}}"}, Config: `
store: memory
secrets: {hook: {env: HOOK_SECRET}}
use: [{pack: ./hooks.yaml, prefix: team_, with: {key: "${{ secrets.hook }}"}}]
triggers:
  beat: {every: 1h, steps: [{notify: {method: acme/alive, to: all}}], respond: {by: "${{ caller.id }}"}, mock: {respond: mocked}}
`}
	run := func(code int, args ...string) string { return fmt.Sprint(runCLI(t, s, args...).wantExit(t, code)) }
	wantText(t, run(0, "call", "--trigger", "beat"), "trigger:beat", "acme/alive")
	wantText(t, run(0, "call", "--mock", "--trigger", "beat"), "mocked")
	wantText(t, run(1, "call", "beat"), "--trigger")
	wantText(t, run(0, "list"), "trigger  team_ping")
	wantText(t, run(0, "describe"), "It runs every 1h", "`POST /hooks/team_ping`")
	wantText(t, run(1, "diff", configName, "new.yaml"), `trigger "team_ping"`, "now runs every 2m")
	run(0, "test")
	wantEqual(t, "the answer", startProxy(t, s).deliver(testContext(t), "team_ping", "", "Authorization", "Bearer "+hookSecret), `200 "pong"`)
}

func TestProcessesOnOneFileShareDeliveriesAndNotifications(t *testing.T) {
	t.Parallel()
	s := setup{Dir: folder(t.TempDir()), Config: `
store: {file: state.db}
triggers:
  job:
    webhook: {auth: none}
    dedupe: params.id
    steps: [{notify: {method: acme/done, params: "${{ params }}", to: all}}]
    respond: ${{ params.by }}
`}
	p := startProxy(t, s)
	listener := p.connect(t, modern).listen(`{"acme/done":true}`)
	runCLI(t, setup{Dir: s.Dir}, "call", "--trigger", "job", `{"id":1,"by":"hand"}`).wantExit(t, 0)
	wantJSON(t, listener.next(t).Params, `{"by":"hand"}`)
	wantEqual(t, "the answer", p.deliver(testContext(t), "job", `{"id":1,"by":"sender"}`), `200 "hand"`)
}

func TestTriggersAreObservedButNotRecorded(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Env: hookEnv, Args: []string{"--admin", "127.0.0.1:0", "--record", "recorded.yaml"}, Config: `
admin: {capture: true}
secrets: {hook: {env: HOOK_SECRET}}
tools: {hello: {respond: Hello}}
triggers: {job: {webhook: {bearer: "${{ secrets.hook }}"}, respond: "${{ request.headers }}"}}
`})
	var admin struct{ URL string }
	must(t, json.Unmarshal([]byte(p.waitLog(t, "admin", 1)), &admin))
	ask := func(method, path, body string) string {
		request, err := http.NewRequestWithContext(testContext(t), method, admin.URL+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := p.HTTP.RoundTrip(request)
		must(t, err)
		defer func() { _ = response.Body.Close() }()
		data, err := io.ReadAll(response.Body)
		must(t, err)
		return string(data)
	}
	wantText(t, p.deliver(testContext(t), "job", `{"id":17}`, "Authorization", "Bearer "+hookSecret), "200 {")
	call := ask(http.MethodGet, "/api/calls/1", "")
	wantText(t, call, `"kind":"trigger"`, `"caller":"trigger:job"`, `"id":17`)
	wantNoText(t, call, hookSecret, "uthorization")
	wantText(t, ask(http.MethodGet, "/metrics", ""), `kind="trigger"`)
	wantText(t, ask(http.MethodGet, "/api/routes", ""), `"kind":"trigger"`)
	wantText(t, ask(http.MethodPost, "/api/try", `{"kind":"trigger","name":"job"}`), `"result"`)

	p.connect(t, modern).tool("hello", `{}`).wantResult(t, `{}`)
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	wantEqual(t, "the exit status", p.wait(), 0)
	recorded := readFile(t, p.path("recorded.yaml"))
	wantText(t, recorded, "hello")
	wantNoText(t, recorded, "trigger", "job")
}

func TestOnlyAnMCPToolThatMayWriteMakesAFailureFinal(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools: {read: {annotations: {readOnlyHint: true}, respond: 1}, write: {respond: 1}}"})
	p := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams: {origin: {type: mcp, url: %q, expose: all}}
triggers:
  read: {webhook: {auth: none}, mcp: {upstream: origin, tool: read}, fail: No}
  write: {webhook: {auth: none}, mcp: {upstream: origin, tool: write}, fail: No}
`, origin.URL)})
	p.connect(t, modern).awaitTool("write") // which the trigger does not hide
	wantText(t, p.deliver(testContext(t), "read", ""), "500 {", `"No"`)
	wantText(t, p.deliver(testContext(t), "write", ""), "422 {", `"No"`)
}
