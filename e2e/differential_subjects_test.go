package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// subject is a server that the differential test calls.
type subject struct {
	name string
	// only is the one era that it speaks, or empty if it speaks both.
	only era
	// command runs it over stdio with env as its environment. If that is nil, handler serves it over HTTP.
	command func(*testing.T) []string
	env     map[string]string
	handler func() http.Handler
	// behindHTTP has clients reach the proxy over HTTP. Otherwise they use the server's own transport.
	behindHTTP bool

	// inputs has the arguments for each tool or prompt that takes any, and URIs for each template.
	inputs map[string][]string
	// causes has the notices that follow the first call of a tool.
	causes map[string][]string
	// always names tools that every client must find, so that two empty transcripts do not pass.
	always []string
	// watched is a URI to subscribe to, or empty.
	watched string
	// requests are further ones, each a method and its params.
	requests []string
	// unrelated has the methods that it sends at times of its own, beside the protocol's change notices.
	unrelated []string
	// varies matches what differs between two direct runs, or is nil.
	varies *regexp.Regexp
}

func (s *subject) steady(text []byte) []byte {
	if s.varies == nil {
		return text
	}
	return s.varies.ReplaceAll(text, []byte("0"))
}

func (s *subject) sendsOutsideCalls(m message) bool {
	return strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated" || slices.Contains(s.unrelated, m.Method)
}

// direct starts the server, and gives a client of it.
func (s *subject) direct(t *testing.T, e era) *client {
	if s.command == nil {
		web := &proxy{URL: s.serve(t), HTTP: &http.Transport{}}
		t.Cleanup(web.HTTP.CloseIdleConnections)
		return web.dial(t, e)
	}
	line := s.command(t)
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	for name, value := range s.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	running, c := dialCommand(t, cmd, e)
	running.killed = true // by the test's context, since a server's timers may outlast its input
	return c
}

// proxied starts the server behind a proxy, and gives a client of the proxy.
func (s *subject) proxied(t *testing.T, e era) (c *client) {
	var settings string
	if s.command == nil {
		settings = fmt.Sprintf("url: %q", s.serve(t))
	} else {
		settings = child(s.command(t)...) + ", env: " + string(toJSON(s.env))
	}
	if config := (setup{Config: exposingMCP(settings)}); s.command == nil || s.behindHTTP {
		c = startProxy(t, config).dial(t, e)
	} else {
		_, c = dialStdio(t, config, e)
	}
	return c
}

// awaitLists waits for a server that starts later than the proxy waits for it, as on a loaded machine.
// A proxy on stdio reads the lists as its first client, so the probe is one just like c.
func (s *subject) awaitLists(c *client) {
	probe := &client{t: c.t, era: c.era, Capabilities: c.Capabilities, Header: http.Header{}, http: c.http, stdio: c.stdio}
	if c.era == legacy {
		probe.initialize()
	}
	probe.awaitTool(s.always[0])
}

func (s *subject) serve(t *testing.T) string {
	server := httptest.NewServer(s.handler())
	t.Cleanup(server.Close)
	return server.URL
}

func everythingSubject() *subject {
	const file = `"data":"data:text/plain,tea"`
	return &subject{
		name: "everything", only: legacy,
		command: func(t *testing.T) []string { return published(t, "server-everything", "stdio") },
		// The gzip tool would fetch from the web if it were given no data.
		env: map[string]string{"GZIP_ALLOWED_DOMAINS": "127.0.0.1"},
		inputs: map[string][]string{
			"echo":                                      {`{"message":"<tea> 🫖"}`, `{}`},
			"get-annotated-message":                     {`{"messageType":"error","includeImage":true}`, `{"messageType":"debug"}`},
			"get-resource-links":                        {`{"count":2}`},
			"get-resource-reference":                    {`{"resourceType":"Text"}`, `{"resourceType":"Blob","resourceId":2}`, `{"resourceId":-1}`},
			"get-structured-content":                    {`{"location":"Chicago"}`},
			"get-sum":                                   {`{"a":1e21,"b":0.1}`},
			"gzip-file-as-resource":                     {`{"name":"a.gz",` + file + `}`, `{"name":"b.gz","outputType":"resource",` + file + `}`},
			"toggle-simulated-logging":                  {`{}`, `{"off":true}`},
			"toggle-subscriber-updates":                 {`{}`, `{"off":true}`},
			"trigger-long-running-operation":            {`{"duration":0.03,"steps":3}`},
			"trigger-sampling-request":                  {`{"prompt":"Tea?"}`},
			"trigger-sampling-request-async":            {`{"prompt":"Tea?"}`},
			"simulate-research-query":                   {`{"topic":"tea","ambiguous":true}`},
			"trigger-url-elicitation":                   {`{"url":"https://a.example","elicitationId":"e1"}`, `{"url":"https://b.example","errorPath":true}`},
			"args-prompt":                               {`{"city":"Oslo","state":"Oslo"}`},
			"completable-prompt":                        {`{"department":"Sales","name":"Eve"}`},
			"resource-prompt":                           {`{"resourceType":"Text","resourceId":"1"}`, `{"resourceType":"Tea","resourceId":"1"}`},
			"demo://resource/dynamic/text/{resourceId}": {"demo://resource/dynamic/text/1", "demo://resource/dynamic/text/x"},
			"demo://resource/dynamic/blob/{resourceId}": {"demo://resource/dynamic/blob/1"},
		},
		causes: map[string][]string{
			"gzip-file-as-resource":     {"notifications/resources/list_changed"},
			"toggle-simulated-logging":  {"notifications/message"},
			"toggle-subscriber-updates": {"notifications/resources/updated"},
		},
		always:    []string{"echo", "simulate-research-query"},
		watched:   "demo://resource/dynamic/text/1",
		unrelated: []string{"notifications/message", "roots/list", "notifications/tasks/status"},
		varies: regexp.MustCompile(strings.Join([]string{
			`\d+:\d\d:\d\d.[AP]M`, `\d{4}-\d\d-\d\dT[\d:.]+Z`, // times
			`UmVzb3VyY2Ug[\w+/=]+`,                          // a blob that has the time in it
			`[0-9a-f]{8}-[0-9a-f-]{27}`, `\b[0-9a-f]{32}\b`, // ids
			`\w+","data":"\w+[- ]level[- ]message`, // a log message of a random level
		}, "|")),
	}
}

// appSubject is the debug server of the ext-apps examples. Two of its three tools are for its view alone.
func appSubject() *subject {
	calls := []string{`{"simulateError":true}`, `{"includeStructuredContent":false}`, `{"includeMeta":false,"largeInput":"tea"}`}
	for _, kind := range []string{"text", "image", "audio", "resource", "resourceLink", "mixed"} {
		calls = append(calls, fmt.Sprintf(`{"contentType":%q}`, kind))
	}
	return &subject{
		name: "app", only: legacy,
		command: func(t *testing.T) []string { return published(t, "server-debug", "--stdio") },
		env:     map[string]string{"DEBUG_LOG_FILE": os.DevNull},
		inputs:  map[string][]string{"debug-tool": calls, "debug-log": {`{"type":"click","payload":{"x":1}}`}},
		always:  []string{"debug-tool", "debug-refresh", "debug-log"},
		varies:  regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b`),
	}
}

// goSubjects gives surfaceServer over stdio, where it speaks both eras, and over HTTP in each era.
func goSubjects() []*subject {
	base := subject{
		inputs: map[string][]string{
			"add":                     {`{"a":1,"b":2}`, `{}`, `{"a":1,"c":2}`},
			"mirror":                  {`{"long":12345678901234567890123,"small":1.0e-400,"none":null,"text":"\u0000${{ 1 }}"}`},
			"content":                 {`{"topic":"tea"}`},
			"note://by-id/{id}":       {"note://by-id/7", "note://by-id/a%2Fb", "note://by-id/gone"},
			"tree:///{+path}{?depth}": {"tree:///a/b.md?depth=2", "tree:///a/blob"},
		},
		causes: map[string][]string{
			"touch": {"notifications/resources/updated"},
			"grow":  {"notifications/tools/list_changed", "notifications/prompts/list_changed", "notifications/resources/list_changed"},
		},
		always:   []string{"add", "work", "grown"},
		watched:  watchedNote,
		requests: []string{`tools/call {"name":"work"}`, `tools/call {"name":"mirror"}`, `acme/search {"query":"tea"}`},
	}
	overHTTP := func(e era) *subject {
		s := base
		s.name, s.only = "go-http-"+e.String(), e
		s.handler = func() http.Handler {
			server := surfaceServer(string(e))
			return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: e == modern})
		}
		return &s
	}
	stdio := base
	stdio.name, stdio.env = "go-stdio", map[string]string{surfaceChildVariable: "1", "GORACE": "atexit_sleep_ms=0"}
	stdio.command = func(t *testing.T) []string {
		self, err := os.Executable()
		must(t, err)
		return []string{self}
	}
	gateway := stdio
	gateway.name, gateway.behindHTTP = "go-stdio-behind-http", true
	return []*subject{&stdio, &gateway, overHTTP(legacy), overHTTP(modern)}
}
