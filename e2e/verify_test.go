package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const recordingName = "recording.yaml"

// recordCalls leaves a recording in the setup's folder.
func recordCalls(t *testing.T, s setup, calls func(*client)) {
	t.Helper()
	s.Args = []string{"--record", recordingName}
	p := startProxy(t, s)
	calls(p.connect(t, modern))
	p.terminate()
	wantEqual(t, "the exit status", p.wait(), 0)
}

const verifiedServer = `
x-read: &read {readOnlyHint: true}
tools:
  text: {annotations: *read, respond: '{"user":{"name":"ann"}}'}
  plain: {annotations: *read, respond: '{"a":1}'}
  typed: {annotations: *read, result: {n: integer}, respond: {n: 1}}
  works: {annotations: *read, respond: {ok: true}}
  missing: {annotations: *read, fail: {code: 404, message: Not yet}}
  picture: {annotations: *read, respond_raw: {content: [{type: image, data: AAAA, mimeType: image/png}]}}
  safe: {annotations: *read, respond: {v: 1}}
  old: {respond: {}}
methods:
  acme/info: {annotations: *read, respond: {version: 1}}
  acme/none: {annotations: *read, fail: {code: 404, message: None}}
prompts:
  greet: {params: {name: string}, respond: Hello}
resources:
  "note://{id}": {respond: {title: a}}
  "app://config": {respond: {debug: true}}
`

const driftedServer = `
x-read: &read {readOnlyHint: true}
tools:
  text: {annotations: *read, respond: '{"user":{"login":"ann"}}'}
  plain: {annotations: *read, respond: a is 1}
  typed: {annotations: *read, result: {n: string}, respond: {n: "1"}}
  works: {annotations: *read, fail: {code: 410, message: Gone}}
  missing: {annotations: *read, respond: {}}
  picture: {annotations: *read, respond: No picture}
  safe: {respond: {v: it was called}}
  new: {respond: {}}
methods:
  acme/info: {annotations: *read, respond: {version: null}}
  acme/none: {annotations: *read, fail: {code: 400, message: None}}
prompts:
  greet: {params: {name: string, tone: string}, respond: Hello}
resources:
  "note://{id}": {respond: {title: [a]}}
`

func TestVerifyNamesEachDrift(t *testing.T) {
	t.Parallel()
	s := setup{Dir: folder(t.TempDir()), Config: verifiedServer, Files: map[string]string{"drifted.yaml": driftedServer}}
	recordCalls(t, s, func(c *client) {
		for _, name := range []string{"text", "plain", "typed", "works", "missing", "picture", "safe", "old"} {
			c.tool(name, "{}")
		}
		c.call("acme/info", "")
		c.call("acme/none", "")
		c.call("prompts/get", `{"name":"greet","arguments":{"name":"ann"}}`)
		c.call("resources/read", `{"uri":"note://7"}`)
		c.call("resources/read", `{"uri":"app://config"}`)
	})
	for _, target := range [][]string{{"-c", configName}, {"--url", startProxy(t, setup{Config: verifiedServer}).URL, "--writes"}} {
		wantEqual(t, "what is printed", runCLI(t, s, append([]string{"verify", recordingName}, target...)...).wantExit(t, 0).Stdout, "")
	}
	for _, target := range [][]string{{"-c", "drifted.yaml"}, {"--url", startProxy(t, setup{Config: driftedServer}).URL}} {
		got := runCLI(t, s, append([]string{"verify", recordingName, "-v"}, target...)...).wantExit(t, 1).Stdout
		wantText(t, got,
			`drift: tool "text": user.name: is removed (recording.yaml:`, `note: tool "text": user.login: is new`,
			`drift: tool "plain": its text was JSON, and no longer is`,
			`drift: tool "typed": result: n: `, `drift: tool "typed": n: was number, and is now string`,
			`drift: tool "works": now fails with isError "Gone"`,
			`note: tool "missing": failed when it was recorded, and now succeeds`,
			`drift: tool "picture": its content was image, and is now text`,
			`drift: tool "safe": is no longer marked read-only`, `skipped: tool "safe": a call not marked read-only`,
			`drift: tool "old": is removed`, `note: tool "new": is new`,
			`drift: prompt "greet": params: tone: is now required`,
			`drift: resource "note://{id}": title: was string, and is now array`,
			`drift: resource "app://config": now fails with error`)
		wantNoText(t, got, `tool "safe": v:`)
		if target[0] == "-c" { // only a config can mark a method
			wantText(t, got, `drift: method "acme/info": version: was number, and is now null`, `drift: method "acme/none": failed with error 404 "None", and now fails with error 400`)
		} else {
			wantText(t, got, `skipped: method "acme/info"`)
		}
	}
	ignoring := runCLI(t, s, "verify", recordingName, "-c", "drifted.yaml", "--ignore", "text:user.*", "--ignore", "title", "--ignore", "old").wantExit(t, 1)
	wantNoText(t, ignoring.Stdout, "user.name", "title", `"old"`)
	wantText(t, ignoring.Stderr, "4 ignored")
}

func TestVerifyWritesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex // guards paths
	var paths []string
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w, "{}")
	}))
	t.Cleanup(api.Close)
	s := setup{Env: []string{"API=" + api.URL}, Config: `
upstreams: {api: {type: http, url: "${{ env.API }}"}}
tools:
  get: {annotations: {readOnlyHint: true}, http: {upstream: api, path: /get}}
  put: {http: {upstream: api, method: PUT, path: /put}}
  drop: {confirm: true, http: {upstream: api, method: DELETE, path: /drop}}
resources:
  "job://next": {http: {upstream: api, method: POST, path: /next}}
`, Files: map[string]string{recordingName: `
recording: 1
tools:
  get:
    listed: {annotations: {readOnlyHint: true}}
    replay:
      - {order: 1, result: &none {content: []}}
      - {order: 3, result: *none}
      - {params: {key: "***"}, masked: true, result: *none}
      - {when: {id: 1}, result: *none}
  put: {replay: [{order: 2, result: *none}]}
  drop: {replay: [{order: 4, result: *none}]}
resources:
  "job://next": {replay: [{order: 5, result: {contents: []}}]}
`}}
	sent := func() string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { paths = nil }()
		return strings.Join(paths, " ")
	}
	wantText(t, runCLI(t, s, "verify", recordingName).wantExit(t, 0).Stderr,
		"1 made, 5 skipped", "skipped: 3 not marked read-only", "skipped: 1 with masked params", "skipped: 1 with when")
	wantEqual(t, "the requests", sent(), "/get")
	wantText(t, runCLI(t, s, "verify", recordingName, "--writes").wantExit(t, 0).Stderr, "skipped: 1 with a question")
	wantEqual(t, "the requests with --writes", sent(), "/get /put /get /next")
}

const oneRecordedCall = `
recording: 1
tools:
  whoami:
    listed: {annotations: {readOnlyHint: true}}
    replay: [{result: {content: [{type: text, text: somebody}]}}]
`

func TestVerifyCouldNotCheck(t *testing.T) {
	t.Parallel()
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(busy.Close)
	s := setup{Env: []string{"API=" + busy.URL}, Config: `
upstreams: {api: {type: http, url: "${{ env.API }}"}}
tools: {whoami: {annotations: {readOnlyHint: true}, http: {upstream: api}}}
`, Files: map[string]string{
		recordingName:   oneRecordedCall,
		"exposed.yaml":  `upstreams: {up: {type: mcp, url: "${{ env.API }}", expose: all}}`,
		"writes.yaml":   `tools: {whoami: {respond: {}}}`,
		"unmarked.yaml": `{recording: 1, tools: {whoami: {replay: [{result: {content: []}}]}}}`,
		"forwards.yaml": "upstreams: {up: {type: mcp, url: \"${{ env.API }}\"}}\ntools: {whoami: {mcp: up}}",
	}}
	for args, want := range map[string]string{
		recordingName:                        `unchecked: tool "whoami": isError "Upstream api`,
		recordingName + " -c exposed.yaml":   `what upstream "up" exposes is missing`,
		recordingName + " -c forwards.yaml":  `forwards to upstream "up", which has not given its lists`,
		recordingName + " --url " + busy.URL: "503",
		recordingName + " -c absent.yaml":    "absent.yaml",
		"unmarked.yaml -c writes.yaml":       "every call was skipped",
		recordingName + " --wirtes":          "unknown flag",
		configName:                           "it has no route with replay",
		"":                                   "verify needs one recording",
	} {
		got := runCLI(t, s, strings.Fields("verify "+args)...).wantExit(t, 2)
		wantText(t, got.Stdout+got.Stderr, want)
	}
}

func TestVerifyMasksSecrets(t *testing.T) {
	t.Parallel()
	const secret = "quite-secret-value"
	echo := startProxy(t, setup{Config: `tools: {whoami: {annotations: {readOnlyHint: true}, fail: 'Bad key ${{ request.headers["x-api-key"] }}'}}`})
	s := setup{Env: []string{"KEY=" + secret}, Files: map[string]string{recordingName: oneRecordedCall}, Config: `
secrets: {key: {env: KEY}}
upstreams: {up: {type: mcp, url: "` + echo.URL + `", headers: {X-Api-Key: "${{ secrets.key }}"}, expose: all}}`}
	for _, target := range [][]string{nil, {"--url", echo.URL, "-H", "X-Api-Key: " + secret}} {
		got := runCLI(t, s, append([]string{"verify", recordingName}, target...)...).wantExit(t, 1)
		wantText(t, got.Stdout, "Bad key ***")
		wantNoText(t, got.Stdout+got.Stderr, secret)
	}
}

func TestVerifySignsIn(t *testing.T) {
	t.Parallel()
	h := startHosted(t)
	perCaller := strings.Replace(hostedMCP, "{}", "{per_caller: true}", 1) + twoCallers
	for config, target := range map[string][]string{"": {"--url", h.URL + "/mcp"}, hostedMCP: nil, perCaller: {"--caller", "ann"}} {
		s := h.setup(t, config)
		s.Files = map[string]string{recordingName: strings.Replace(oneRecordedCall, "annotations: {readOnlyHint: true}", "inputSchema: {type: object, additionalProperties: false}", 1)}
		wantText(t, runSigningIn(t, s, append([]string{"verify", recordingName, "--writes"}, target...)...).wantExit(t, 0).Stderr, "1 made")
	}
}

func TestVerifyTellsErrorsApart(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(r.URL.Path[1:])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "as it is worded today", status)
	}))
	t.Cleanup(api.Close)
	const notFound, noIssue = "Upstream api answered 404: not found", "No issue 7 (request a1b2)"
	status := func(code string) string { return "http: {upstream: api, path: /" + code + "}" }
	live, recording := "\ntools:\n", "recording: 1\ntools:\n"
	cases := []struct {
		name, recorded string
		succeeded      bool
		now, want      string
	}{
		{"same", notFound, true, status("404"), "note"},
		{"gone", notFound, true, status("410"), "drift"},
		{"never", notFound, false, status("400"), "drift"},
		{"busy", notFound, true, status("503"), "unchecked"},
		{"down", notFound, true, status("none"), "unchecked"},
		{"values", noIssue, true, "fail: No issue 7 (request 9f3c)", "note"},
		{"other", noIssue, true, "fail: This tool is retired", "drift"},
		{"reworded", noIssue, false, "fail: That does not exist", "note"},
	}
	for _, c := range cases {
		live += fmt.Sprintf("  %s: {annotations: {readOnlyHint: true}, %s}\n", c.name, c.now)
		recording += fmt.Sprintf("  %s:\n    listed: {annotations: {readOnlyHint: true}}\n    replay:\n", c.name)
		recording += fmt.Sprintf("      - result: {isError: true, content: [{type: text, text: %q}]}\n", c.recorded)
		if c.succeeded {
			recording += "      - result: {content: []}\n"
		}
	}
	s := setup{
		Config: fmt.Sprintf("upstreams: {api: {type: http, url: %q}}", api.URL) + live,
		Files:  map[string]string{recordingName: recording},
	}
	for _, target := range [][]string{nil, {"--url", startProxy(t, s).URL}} {
		got := runCLI(t, s, append([]string{"verify", recordingName, "-v"}, target...)...).wantExit(t, 1).Stdout
		for _, c := range cases {
			levels := regexp.MustCompile(`(?m)^(\w+): tool "`+c.name+`": .*\(recording.yaml:\d+\)$`).FindAllStringSubmatch(got, -1)
			if len(levels) != 1 || levels[0][1] != c.want {
				t.Errorf("with %q, %s should be a %s in\n%s", target, c.name, c.want, got)
			}
		}
	}
}
