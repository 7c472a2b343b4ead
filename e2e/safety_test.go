package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"mcpproxy/internal/store/redistest"
)

// requestLog is a REST service that answers each request with its method and target, and keeps them.
type requestLog struct {
	url  string
	seen processLog
}

func startRequestLog(t *testing.T) *requestLog {
	service := &requestLog{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(&service.seen, r.Method, r.RequestURI)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(toJSON(claims{"got": r.Method + " " + r.RequestURI, "next": "cancel"}))
	}))
	t.Cleanup(server.Close)
	service.url = server.URL
	return service
}

func (r reply) wantSent(t *testing.T, request string) {
	t.Helper()
	r.wantResult(t, fmt.Sprintf(`{"structuredContent":{"got":%q}}`, request))
}

func (c *client) toolNames() string {
	c.t.Helper()
	var list struct{ Tools []struct{ Name string } }
	must(c.t, json.Unmarshal(c.call("tools/list", "").Result, &list))
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

const usersConfig = `
upstreams:
  users: {type: http, url: "URL"}
  files: {type: http, url: "URL", encoded_slashes: true}
tools:
  user: {http: {upstream: users, path: "/users/${{ params.name }}"}}
  keys: {allow: '"admin" in caller.scopes', http: {upstream: users, path: "/users/${{ params.name }}/keys"}}
  styled: {http: {upstream: users, path: "/users/${{ style([params.name], 'simple') }}"}}
  tree: {http: {upstream: users, path: "/users/${{ segments(params.name) }}"}}
  link: {http: {upstream: users, url: "/users/${{ params.name }}?q=${{ params.q ?? 1 }}"}}
  page: {http: {upstream: users, url: "URL${{ params.path }}?${{ params.query }}"}}
  file: {http: {upstream: files, path: "/users/${{ params.name }}"}}
`

func TestPathValueStaysOneSegment(t *testing.T) {
	t.Parallel()
	service := startRequestLog(t)
	c := startProxy(t, setup{Config: strings.ReplaceAll(usersConfig, "URL", service.url)}).connect(t, modern)
	for _, tool := range []string{"user", "styled", "link"} {
		for _, name := range []string{`bob/keys`, `bob\\keys`} {
			c.tool(tool, `{"name":"`+name+`"}`).wantToolError(t, "encoded_slashes: true", "users")
		}
	}
	c.tool("tree", `{"name":"bob\\..\\x"}`).wantToolError(t, "encoded_slashes: true")
	for _, name := range []string{`../admin`, `a/../b`, `a\\..`, `a/./b`, `a/..;x/b`} {
		c.tool("file", `{"name":"`+name+`"}`).wantToolError(t, `..`)
	}
	wantEqual(t, "what was sent", service.seen.String(), "")

	c.tool("page", `{"path":"/a/b","query":"page=2&n=1"}`).wantSent(t, "GET /a/b?page=2&n=1")
	c.tool("file", `{"name":"a/b..c"}`).wantSent(t, "GET /users/a%2Fb..c")
	c.tool("user", `{"name":"bob%2Fkeys"}`).wantSent(t, "GET /users/bob%252Fkeys")
	c.tool("link", `{"name":"b?b","q":"a &admin=1/#"}`).wantSent(t, "GET /users/b%3Fb?q=a%20%26admin%3D1%2F%23")
}

// Django decodes %2F before it routes.
func TestPathValueOnDjango(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import django").Run() != nil {
		missing(t, "Debian's python3-django")
	}
	port := redistest.FreePort(t)
	django := startProcess(t, exec.Command(python, "testdata/users.py", port), (*process).terminate)
	django.killed = true
	django.waitLog(t, "serving", 1)
	address := "http://127.0.0.1:" + port
	c := startProxy(t, setup{Config: strings.ReplaceAll(usersConfig, "URL", address)}).connect(t, modern)

	c.tool("user", `{"name":"bob"}`).wantResult(t, `{"structuredContent":{"user":"bob"}}`)
	c.tool("keys", `{"name":"bob"}`).wantError(t, 403)
	c.tool("user", `{"name":"bob/keys"}`).wantToolError(t, "encoded_slashes: true")
	// This shows that the server is one of those for which the setting is wrong.
	c.tool("file", `{"name":"bob/keys"}`).wantResult(t, `{"structuredContent":{"keys":"bob"}}`)
}

const reposDocument = `
openapi: 3.1.0
x-repo: &repo [{name: repo, in: path, required: true, schema: {type: string}}]
paths:
  /repos/{repo}:
    parameters: *repo
    get:
      operationId: repoGet
      description: Get a repository
      responses: {"200": {description: ok, content: {application/json: {schema: {type: object}, example: {got: example}}}}}
    delete: {operationId: repoDelete}
    patch: {operationId: repoEdit}
  /repos/secrets: {get: {operationId: listSecrets}}
  /repos/{repo}/star: {parameters: *repo, put: {operationId: repoStar}}
`

func reposSetup(service *requestLog, expose, tools string) setup {
	return setup{Files: map[string]string{"api.yaml": reposDocument}, Config: `
upstreams:
  git: {type: http, url: "` + service.url + `", openapi: api.yaml, expose: ` + expose + `}
tools:` + tools}
}

func TestGuardedRouteHidesTheWritesThatItMakes(t *testing.T) {
	t.Parallel()
	const (
		get  = "{http: {upstream: git, operation: repoGet}}"
		drop = "{http: {upstream: git, operation: repoDelete}}"
		ask  = "{ask: {sure: {method: roots/list}}}"
	)
	for route, left := range map[string]string{
		"steps: [" + get + ", " + ask + ", " + drop + "]":                                                                     "repoEdit repoGet repoStar",
		"allow: 'true', steps: [" + drop + ", {http: {upstream: git, operation: repoStar}}]":                                  "repoEdit repoGet",
		"steps: [{http: {upstream: git, operation: repoEdit, fixed: {repo: mine}}}, " + drop + "]":                            "repoGet repoStar",
		"steps: [" + ask + ", " + get + "], on_error: [" + drop + "]":                                                         "repoEdit repoStar",
		"steps: [" + ask + `, {http: {upstream: git, method: DELETE, path: "/repos/${{ params.repo }}"}}]`:                    "repoEdit repoGet repoStar",
		"steps: [" + ask + `, {http: {upstream: git, method: DELETE, url: "/repos/${{ params.repo }}?force=1"}}]`:             "repoEdit repoGet repoStar",
		"steps: [" + ask + `, {http: {upstream: git, method: PUT, url: "${{ params.repo }}/star"}}]`:                          "repoDelete repoEdit repoGet",
		"steps: [" + ask + `, {http: {upstream: git, method: DELETE, path: "/${{ 'repos' }}/${{ segments(params.repo) }}"}}]`: "repoEdit repoGet repoStar",
		"steps: [" + get + ", " + drop + "]":                                                                                  "repoDelete repoEdit repoGet repoStar",
	} {
		p := startProxy(t, reposSetup(startRequestLog(t), "{tools: [repo*]}", " {safe: {params: {repo: string}, "+route+"}}"))
		c := p.connect(t, modern)
		wantEqual(t, "the tools beside "+route, c.toolNames(), left+" safe")
		if !strings.Contains(left, "repoDelete") {
			c.tool("repoDelete", `{"repo":"a"}`).wantError(t, -32602, "Unknown tool")
		}
	}
}

func TestGuardedWriteToAnUnknownLinkGetsAWarning(t *testing.T) {
	t.Parallel()
	s := reposSetup(startRequestLog(t), "all", ` {safe: {allow: 'true', http: {upstream: git, method: DELETE, url: "${{ params.link }}"}}}`)
	wantText(t, runCLI(t, s, "check").wantExit(t, 0).Stderr, "exposes DELETE operations", "expose.exclude")
}

func TestGuardedRouteHidesAnMCPServersWrites(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: `
tools:
  look: {annotations: {readOnlyHint: true}, respond: looked}
  wipe: {respond: wiped}
methods:
  acme/purge: {respond: {}}
`})
	c := startProxy(t, setup{Config: exposingMCP(at(origin.URL, modern)) + `
tools:
  safe:
    steps:
      - mcp: {upstream: up, tool: look}
      - ask: {sure: {method: roots/list}}
      - mcp: {upstream: up, method: acme/purge}
      - mcp: {upstream: up, tool: wipe}
    respond: done
`}).connect(t, modern)
	c.awaitTool("look")
	wantEqual(t, "the tools", c.toolNames(), "look safe")
	c.tool("wipe", `{}`).wantError(t, -32602, "Unknown tool")
	c.call("acme/purge", `{}`).wantError(t, -32601)
}

func TestPathValueCannotNameAnOperationThatIsNotExposed(t *testing.T) {
	t.Parallel()
	service := startRequestLog(t)
	c := startProxy(t, reposSetup(service, "{tools: ['*'], exclude: [listSecrets]}", " {}")).connect(t, modern)
	c.tool("repoGet", `{"repo":"secrets"}`).wantToolError(t, "another operation, listSecrets")
	wantEqual(t, "what was sent", service.seen.String(), "")
	c.tool("repoDelete", `{"repo":"secrets"}`).wantSent(t, "DELETE /repos/secrets")

	c = startProxy(t, reposSetup(service, "all", " {}")).connect(t, modern)
	c.tool("repoGet", `{"repo":"secrets"}`).wantSent(t, "GET /repos/secrets")
}

func TestMisspeltGuardsDoNotLapse(t *testing.T) {
	t.Parallel()
	service := startRequestLog(t)
	got := runCLI(t, reposSetup(service, "{tools: ['*'], exclude: [repoDelte]}", " {}"), "check").wantExit(t, 1)
	wantText(t, got.Stderr, `"repoDelte" matches no operation`, "exclude")

	origin := startProxy(t, setup{Config: "tools: {wipe: {params: {owner: string}, respond: wiped}, other: {respond: 1}}"})
	c := startProxy(t, setup{Config: exposingMCP(at(origin.URL, modern)) + "tools: {wipe: {mcp: {upstream: up, fixed: {onwer: me}}}}"}).connect(t, modern)
	c.awaitTool("other")
	c.tool("wipe", `{"owner":"you"}`).wantToolError(t, "is not served", "onwer", "owner")
}

func TestItemCannotHoldItsDelimiter(t *testing.T) {
	t.Parallel()
	c := startProxy(t, setup{Config: `
upstreams: {api: {type: http, url: "` + startRequestLog(t).url + `"}}
tools: {find: {http: {upstream: api, query: {tags: "${{ style(params.tags, 'pipeDelimited') }}"}}}}
`}).connect(t, modern)
	c.tool("find", `{"tags":["a b","c"]}`).wantSent(t, "GET /?tags=a%20b%7Cc")
	c.tool("find", `{"tags":["a|b"]}`).wantToolError(t, "Invalid params", "separates the items")
}

func TestMockOverAnExposedOperation(t *testing.T) {
	t.Parallel()
	s := reposSetup(startRequestLog(t), `{tools: [repo*], exclude: [repoStar], allow: '!("x-deny" in request.headers)'}`, `
  repoGet: {mock: {respond: {got: "mocked ${{ params.repo }}"}}}
  repoStar: {mock: {respond: starred}}
`)
	for flags, want := range map[string]string{"": "GET /repos/a", "--mock": "mocked a"} {
		s.Args = strings.Fields(flags)
		c := startProxy(t, s).connect(t, modern)
		c.tool("repoGet", `{"repo":"a"}`).wantSent(t, want)
		c.tool("repoGet", `{}`).wantToolError(t, "repo")
		wantText(t, string(c.call("tools/list", "").Result), `"name":"repoGet","description":"Get a repository","inputSchema":{"type":"object","properties":{"repo"`)
		wantEqual(t, "whether the excluded operation is served", strings.Contains(c.toolNames(), "repoStar"), flags != "")
		c.Header.Set("X-Deny", "1")
		c.tool("repoGet", `{"repo":"a"}`).wantError(t, 403)
	}
}

func TestMockOverAnMCPServersTool(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools: {look: {description: Look, params: {at: string}, respond: live}, other: {respond: 1}}"})
	for flags, want := range map[string]string{"": "live", "--mock=look": "mocked"} {
		c := startProxy(t, setup{Args: strings.Fields(flags), Config: exposingMCP(at(origin.URL, modern)) + `
tools:
  look: {allow: '!("x-deny" in request.headers)', mock: {respond: mocked}}
`}).connect(t, modern)
		c.awaitTool("other")
		c.tool("look", `{"at":"a"}`).wantSaid(t, want)
		wantText(t, string(c.call("tools/list", "").Result), `"description":"Look"`, `"at":{"type":"string"}`)
		c.Header.Set("X-Deny", "1")
		c.tool("look", `{"at":"a"}`).wantError(t, 403)
	}
}

const cancelJobConfig = `
server: {name: jobs, secret_key: 0123456789abcdef0123456789abcdef}
upstreams:
  jobs: {type: http, url: "URL/v1"}
tools:
  cancel:
    steps:
      - http: {upstream: jobs, path: /jobs/7/status}
      - ask: {sure: {method: roots/list}}
    http: {upstream: jobs, method: POST, url: "${{ response.body.next }}"}
`

func TestRelativeLinkSurvivesAnAsk(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		_, c := wire{era: e}.answering(t, setup{Config: strings.ReplaceAll(cancelJobConfig, "URL", startRequestLog(t).url)})
		c.converse("cancel", oneRoot).wantSent(t, "POST /v1/jobs/7/cancel")
	})
}

func TestProgressKeepsRisingAfterAnAsk(t *testing.T) {
	t.Parallel()
	_, c := wire{era: legacy}.answering(t, setup{Config: `
tools:
  slow:
    steps:
      - notify: {method: notifications/progress, params: {progress: 5}}
      - ask: {sure: {method: roots/list}}
      - notify: {method: notifications/progress, params: {progress: 2}}
      - notify: {method: notifications/progress, params: {progress: 6}}
    respond: done
`})
	call := c.start("tools/call", `{"name":"slow","_meta":{"progressToken":1}}`)
	wantJSON(t, call.next(t).Params, `{"progress":5}`)
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, call.next(t).ID, oneRoot))
	call.reply(t).wantNotifications(t, `{"params":{"progress":6}}`)
}

func TestSealDiesWithTheStoresMemoryOfIt(t *testing.T) {
	t.Parallel()
	// Each gives a setup, and what makes the store forget and gives the proxy to call then.
	for name, prepare := range map[string]func(*testing.T, setup) (setup, func(*proxy) *proxy){
		"a restart": func(t *testing.T, s setup) (setup, func(*proxy) *proxy) {
			return s, func(*proxy) *proxy { return startProxy(t, s) }
		},
		"an emptied Redis": func(t *testing.T, s setup) (setup, func(*proxy) *proxy) {
			redis := redistest.Start(t)
			return onRedis(s, "redis://"+redis.Addr), func(p *proxy) *proxy {
				must(t, redis.Client.FlushAll(t.Context()).Err())
				return p
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := startRequestLog(t)
			s, forget := prepare(t, setup{Config: strings.ReplaceAll(cancelJobConfig, "URL", service.url)})
			p, c := wire{era: modern}.answering(t, s)
			state := c.tool("cancel", `{}`).wantPending(t).RequestState
			c.retry("cancel", `{}`, state, `{"sure":`+oneRoot+`}`).wantResult(t, `{}`)

			c.http = forget(p)
			c.retry("cancel", `{}`, state, `{"sure":`+oneRoot+`}`).wantError(t, -32602, "requestState", "store")
			wantEqual(t, "the number of POSTs", strings.Count(service.seen.String(), "POST"), 1)
			c.converse("cancel", oneRoot).wantResult(t, `{"structuredContent":{}}`)
		})
	}
}

func TestOnlyScopesThatGrantAreAdvertised(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := startProxy(t, setup{Config: `
auth: {oidc: ` + i.config() + `}
data: {scope: from_data}
tools:
  a: {respond: 1, allow: 'not ("readonly" in caller.scopes)'}
  b: {respond: 1, allow: '"write" in caller.scopes && "guest" not in caller.scopes'}
  c: {respond: 1, allow: 'data.scope in caller["scopes"] || ("banned" in caller.scopes) == false'}
  d: {respond: 1, allow: '"trial" in caller.scopes ? false : any(caller.scopes, # in ["x", "y"])'}
  e: {respond: 1, allow: 'none(caller.scopes, # == "frozen") && caller.id != "\"quoted\" in caller.scopes"'}
  g: {respond: 1, allow: 'any(["write"], any([#, # + ":all"], # in caller.scopes))'}
  f: {respond: 1, allow: '"readonly" in caller.scopes'}
`})
	challenge := p.dial(t, modern).refused(http.StatusUnauthorized, "tools/list").Header.Get("Www-Authenticate")
	wantText(t, challenge, `scope="write from_data x y"`)
	c := p.as(t, modern, i.token(nil))
	wantJSON(t, c.tool("b", `{}`).wantError(t, 403).Error.Data, `{"requiredScopes":["write"]}`)
	wantJSON(t, c.tool("f", `{}`).wantError(t, 403).Error.Data, `{"requiredScopes":["readonly"]}`)
}

func TestOnlyAccessTokensAreAccepted(t *testing.T) {
	t.Parallel()
	i := startIssuer(t)
	p := startProxy(t, setup{Config: "auth: {oidc: " + i.config() + "}\nmethods: {t/ok: {respond: {}}}"})
	for _, c := range []struct {
		typ      string
		claims   claims
		accepted bool
	}{
		{"", nil, true},
		{"JWT", claims{"typ": "Bearer", "azp": "a-client", "aud": []string{testAudience, "account"}, "nonce": "n"}, true},
		{"application/AT+JWT", nil, true},
		{"JWT", claims{"typ": "ID", "azp": testAudience, "at_hash": "h"}, true},
		{"JWT", claims{"at_hash": "h", "azp": "another-client", "aud": []string{"another-client", testAudience}}, false},
		{"logout+jwt", nil, false},
		{"secevent+jwt", nil, false},
		{"dpop+jwt", nil, false},
		{"JWT", claims{"events": claims{"http://schemas.openid.net/event/backchannel-logout": claims{}}}, false},
		{"JWT", claims{"typ": "Refresh"}, false},
		{"JWT", claims{"token_type": "refresh"}, false},
		{"JWT", claims{"token_use": "refresh"}, false},
	} {
		options := &jose.SignerOptions{}
		if c.typ != "" {
			options.WithType(jose.ContentType(c.typ))
		}
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, options)
		must(t, err)
		signed, err := signer.Sign(i.payload(c.claims))
		must(t, err)
		token, err := signed.CompactSerialize()
		must(t, err)
		got := p.as(t, modern, token).start("t/ok", "").reply(t)
		if (got.Status == http.StatusOK) != c.accepted || !c.accepted && !strings.Contains(got.Body, "not an access token") {
			t.Errorf("typ %q with %v got %d %s", c.typ, c.claims, got.Status, got.Body)
		}
	}
}

func TestImportServesNoMoreThanItsSource(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools: {look: {respond: 1}, wipe: {respond: 1}, zap: {respond: 1}}\nmethods: {acme/wipe: {respond: {}}}"})
	for _, c := range []struct{ restriction, beside, tools string }{
		{`"includeTools": ["look"]`, ``, "look"},
		{`"excludeTools": ["wipe"]`, ``, "look zap"},
		{`"includeTools": ["look", "wipe"], "excludeTools": ["wipe"]`, ``, "look"},
		{`"tools": ["look"]`, ``, "look"},
		{`"timeout": 5`, `, "excludeTools": ["s__wipe", "zap"]`, "look"},
		{`"timeout": 5`, `, "permissions": {"deny": ["mcp__s__wipe", "Bash(rm:*)"]}`, "look zap"},
		{`"toolFilter": {"allow": "l.*"}`, ``, ""},
		{`"includeTools": "look"`, ``, ""},
		{`"excludeTools": ["w?pe"]`, ``, ""},
		{`"disabled": "true"`, ``, ""},
		{`"timeout": 5`, `, "mcp": {"excluded": ["s"]}`, ""},
		{`"timeout": 5`, `, "mcp": {"allowed": ["other"]}`, ""},
	} {
		source := fmt.Sprintf(`{"mcpServers": {"s": {"url": %q, %s}}%s}`, origin.URL, c.restriction, c.beside)
		imported := runCLI(t, setup{Files: map[string]string{"mcp.json": source}}, "import", "mcp-servers", "mcp.json")
		if c.tools == "" {
			wantText(t, imported.wantExit(t, 1).Stderr, `server "s" is left out`)
			continue
		}
		client := startProxy(t, setup{Config: imported.wantExit(t, 0).Stdout}).connect(t, modern)
		client.awaitTool("look")
		wantEqual(t, "the tools for "+source, client.toolNames(), c.tools)
		client.call("acme/wipe", `{}`).wantError(t, -32601)
	}
}

func TestLayerCannotTakeAnAnswerAway(t *testing.T) {
	t.Parallel()
	const base = `
tools:
  status: {replay: [{result: {content: []}}], mock: {respond: mocked}}
  silent: {steps: [{sleep: 1ms}]}
`
	check := func(layer string) runResult {
		return runCLI(t, setup{Config: base, Files: map[string]string{"layer.yaml": "tools: {" + layer + "}"}}, "check", "-c", configName, "-c", "layer.yaml")
	}
	const guard = "steps: [{if: params.id == 1, fail: down}]"
	for _, layer := range []string{"status: {" + guard + "}", "status: {mock: {" + guard + "}}", "status: {on_error: [{fail: down}]}"} {
		wantText(t, check(layer).wantExit(t, 1).Stderr, "layer.yaml:1:", "takes its answer away", "respond")
	}
	for _, layer := range []string{"status: {" + guard + ", respond: up}", "status: {steps: [{fail: down}]}", "status: {timeout: 1s}", "silent: {" + guard + "}"} {
		check(layer).wantExit(t, 0)
	}
}

func TestLoginCannotReplay(t *testing.T) {
	t.Parallel()
	got := runCLI(t, setup{Config: `
upstreams:
  erp: {type: http, url: "http://127.0.0.1", auth: {login: {steps: [{replay: [{result: {}}]}]}}}
`}, "check").wantExit(t, 1)
	wantText(t, got.Stderr, "mcpproxy.yaml:3:", "a login can't have this step")
}
