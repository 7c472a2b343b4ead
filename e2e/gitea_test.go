//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const exposedGitea = `secrets:
  token: {env: GITEA_TOKEN}
upstreams:
  git:
    type: http
    url: ${{ env.GITEA_URL }}
    openapi: swagger.json
    auth: {bearer: "${{ secrets.token }}"}
    expose: all
`

const guardedGitea = exposedGitea + `  audit: {type: http, url: "${{ env.AUDIT_URL }}"}
rules:
  - match: {upstream: git, http: DELETE}
    confirm: true
  - match: {upstream: git}
    fixed: {owner: acme}
  - match: {upstream: git, read_only: false}
    after:
      - http: {upstream: audit, path: /events, json: {route: "${{ route.name }}", params: "${{ params }}"}}
`

// giteaSettings takes the account and the port. It turns off all that would use the network.
const giteaSettings = `RUN_USER = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// gitea is a running Gitea. Its token is an administrator's, so only the proxy keeps a caller from any repository.
type gitea struct{ url, token string }

func startGitea(t *testing.T) gitea {
	program := needProgram(t, "gitea")
	needProgram(t, "git")
	// Another account can't enter the parent of t.TempDir.
	home, err := os.MkdirTemp("", "gitea")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	dir := folder(home)

	// Gitea inherits the socket, so no other test can take its port.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	socket, err := listener.File()
	must(t, err)
	must(t, listener.Close())

	account, credential := unprivilegedAccount(t)
	dir.write(t, "app.ini", fmt.Sprintf(giteaSettings, account, listener.Addr().(*net.TCPAddr).Port))
	if credential != nil {
		for _, path := range []string{home, dir.path("app.ini")} {
			must(t, os.Chown(path, int(credential.Uid), int(credential.Gid)))
		}
		// The program may be installed where only root can reach it.
		must(t, exec.Command("install", "-m", "755", program, dir.path("gitea")).Run())
		program = dir.path("gitea")
	}
	command := func(ctx context.Context, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, append([]string{"--work-path", home, "--config", dir.path("app.ini")}, args...)...)
		cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: credential}
		cmd.Env = []string{"HOME=" + home, "USER=" + account, "PATH=" + os.Getenv("PATH")}
		return cmd
	}

	runToEnd(t, command(testContext(t), "migrate")).wantExit(t, 0)
	created := runToEnd(t, command(testContext(t), "admin", "user", "create", "--admin", "--username", "operator",
		"--email", "operator@example.com", "--random-password", "--must-change-password=false", "--access-token")).wantExit(t, 0)
	_, token, _ := strings.Cut(created.Stdout, "Access token was successfully created... ")
	token, _, _ = strings.Cut(token, "\n")
	if token == "" {
		t.Fatalf("no token in: %s", created.Stdout)
	}

	web := command(context.Background(), "web")
	web.ExtraFiles, web.Env = []*os.File{socket}, append(web.Env, "LISTEN_FDS=1")
	startProcess(t, web, (*process).terminate)
	must(t, socket.Close())
	return gitea{"http://" + listener.Addr().String(), token}
}

// unprivilegedAccount gives the current account and no credential, or nobody in place of root, which Gitea refuses.
func unprivilegedAccount(t *testing.T) (string, *syscall.Credential) {
	if os.Geteuid() != 0 {
		current, err := user.Current()
		must(t, err)
		return current.Username, nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	must(t, err)
	return nobody.Username, &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// request goes straight to Gitea, requires a status, and gives the body.
func (g gitea) request(t *testing.T, method, path, body string, status int) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(testContext(t), method, g.url+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+g.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != status {
		t.Fatalf("%s %s got %d, want %d: %s", method, path, response.StatusCode, status, data)
	}
	return data
}

// auditTrail keeps the events that are posted to it.
type auditTrail struct {
	mu     sync.Mutex // guards events
	events []string
}

func (a *auditTrail) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a partial body fails the comparison
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, string(body))
}

// wantEvents compares the events since it was last called.
func (a *auditTrail) wantEvents(t *testing.T, want ...string) {
	t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	wantExactJSON(t, []byte("["+strings.Join(a.events, ",")+"]"), "["+strings.Join(want, ",")+"]")
	a.events = nil
}

func TestGitea(t *testing.T) {
	t.Parallel()
	if lines := strings.Count(guardedGitea, "\n"); lines >= 20 {
		t.Errorf("the config has %d lines, want under 20", lines)
	}
	g, trail := startGitea(t), &auditTrail{}
	mux := http.NewServeMux()
	mux.Handle("POST /events", trail)
	audit := httptest.NewServer(mux)
	t.Cleanup(audit.Close)

	document := g.request(t, "GET", "/swagger.v1.json", "", http.StatusOK)
	for _, owner := range []string{"acme", "other"} {
		g.request(t, "POST", "/api/v1/orgs", fmt.Sprintf(`{"username":%q}`, owner), http.StatusCreated)
	}
	s := setup{
		Config: guardedGitea,
		Files:  map[string]string{"swagger.json": string(document)},
		Env:    []string{"GITEA_URL=" + g.url, "GITEA_TOKEN=" + g.token, "AUDIT_URL=" + audit.URL},
	}
	p := startProxy(t, s)

	t.Run("rules reach the document's operations", func(t *testing.T) { checkGiteaRules(t, s, document) })
	t.Run("pages", func(t *testing.T) { checkGiteaPaging(t, g, p) })
	for _, e := range []era{modern, legacy} {
		t.Run(e.String(), func(t *testing.T) { checkGiteaCalls(t, g, trail, p, e) })
	}
}

func checkGiteaRules(t *testing.T, s setup, document []byte) {
	var swagger struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	must(t, json.Unmarshal(document, &swagger))
	var operations, deletes, writes []string
	for _, item := range swagger.Paths {
		for method, operation := range item {
			operations = append(operations, operation.OperationID)
			if method != "get" {
				writes = append(writes, operation.OperationID)
			}
			if method == "delete" {
				deletes = append(deletes, operation.OperationID)
			}
		}
	}
	t.Logf("%d operations, %d writes, %d deletes", len(operations), len(writes), len(deletes))
	if len(deletes) == 0 {
		t.Fatal("the document has no DELETE")
	}

	var listed []struct {
		Name  string
		Rules []string
	}
	must(t, json.Unmarshal([]byte(runCLI(t, s, "list", "--format", "json").wantExit(t, 0).Stdout), &listed))
	reached := map[string][]string{}
	for _, route := range listed {
		for _, rule := range route.Rules {
			reached[rule] = append(reached[rule], route.Name)
		}
	}
	// A rule is listed by its line in guardedGitea.
	for line, want := range map[string][]string{":12": deletes, ":14": operations, ":16": writes} {
		rule := configName + line
		wantEqual(t, "the number of routes under "+rule, len(reached[rule]), len(want))
		for _, name := range want {
			if !slices.Contains(reached[rule], name) {
				t.Errorf("%s does not reach %s", rule, name)
			}
		}
	}
}

func checkGiteaCalls(t *testing.T, g gitea, trail *auditTrail, p *proxy, e era) {
	name := "site-" + e.String()
	ours, theirs := "/api/v1/repos/acme/"+name, "/api/v1/repos/other/"+name
	g.request(t, "POST", "/api/v1/orgs/other/repos", fmt.Sprintf(`{"name":%q,"description":"theirs"}`, name), http.StatusCreated)
	// Each call names the other owner, which the rule must replace.
	repo, pinned := fmt.Sprintf(`{"owner":"other","repo":%q}`, name), fmt.Sprintf(`{"owner":"acme","repo":%q}`, name)

	got := runSDK(t, sdkSession{Era: e.String(), URL: p.URL, Ops: []sdkOp{
		{Op: "listTools"},
		sdkTool("createOrgRepo", fmt.Sprintf(`{"org":"acme","name":%q}`, name)),
		sdkTool("repoEdit", fmt.Sprintf(`{"owner":"other","repo":%q,"description":"ours"}`, name)),
		sdkTool("repoUpdateTopics", fmt.Sprintf(`{"repo":%q,"topics":["web"]}`, name)),
		sdkTool("repoGet", repo),
		sdkTool("repoDelete", repo), // this client can't be asked
	}})[0].Outcomes
	checkOwnerIsUnpublished(t, got[0].wantResult(t, `{}`).Result)
	got[4].wantResult(t, `{"structuredContent":{"full_name":"acme/`+name+`","description":"ours","topics":["web"]}}`)
	got[5].wantError(t, -32021, "elicitation")
	trail.wantEvents(t,
		fmt.Sprintf(`{"route":"createOrgRepo","params":{"org":"acme","name":%q}}`, name),
		fmt.Sprintf(`{"route":"repoEdit","params":{"owner":"acme","repo":%q,"description":"ours"}}`, name),
		fmt.Sprintf(`{"route":"repoUpdateTopics","params":{"owner":"acme","repo":%q,"topics":["web"]}}`, name))

	deleteWith := func(answer string) reply {
		report := runSDK(t, sdkSession{
			Era: e.String(), URL: p.URL,
			Capabilities: []byte(`{"elicitation":{}}`),
			Answers:      map[string][]json.RawMessage{"elicitation/create": {[]byte(answer)}},
			Ops:          []sdkOp{sdkTool("repoDelete", repo)},
		})[0]
		wantEqual(t, "the protocol version", report.ProtocolVersion, e)
		questions := report.Outcomes[0].Questions
		wantEqual(t, "the number of questions", len(questions), 1)
		wantText(t, string(toJSON(questions)), "repoDelete", name)
		wantNoText(t, string(toJSON(questions)), "other")
		return report.Outcomes[0].reply
	}

	deleteWith(`{"action":"decline"}`).wantToolError(t, "declined", "repoDelete was not run")
	g.request(t, "GET", ours, "", http.StatusOK)
	trail.wantEvents(t)

	wantNoText(t, string(deleteWith(`{"action":"accept","content":{}}`).wantResult(t, `{}`).Result), "isError")
	g.request(t, "GET", ours, "", http.StatusNotFound)
	trail.wantEvents(t, `{"route":"repoDelete","params":`+pinned+`}`)
	wantJSON(t, g.request(t, "GET", theirs, "", http.StatusOK), `{"description":"theirs","topics":[]}`)
}

func checkOwnerIsUnpublished(t *testing.T, result []byte) {
	var list struct {
		NextCursor string
		Tools      []struct {
			Name        string
			InputSchema struct {
				Properties map[string]any
				Required   []string
			}
		}
	}
	must(t, json.Unmarshal(result, &list))
	wantEqual(t, "the cursor after the whole list", list.NextCursor, "")
	var deleteNeeds []string
	for _, tool := range list.Tools {
		if _, found := tool.InputSchema.Properties["owner"]; found || slices.Contains(tool.InputSchema.Required, "owner") {
			t.Errorf("%s publishes owner", tool.Name)
		}
		if tool.Name == "repoDelete" {
			deleteNeeds = tool.InputSchema.Required
		}
	}
	wantExactJSON(t, toJSON(deleteNeeds), `["repo"]`)
}
