package e2e

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	// targets are where the soak's routes run: in the proxy itself, or in one of its MCP upstreams.
	targets        = []string{"local", "web_modern", "web_legacy", "child_modern", "child_legacy"}
	childUpstreams = targets[3:]
	// victims are what dies. An upstream's name starts with that of its victim.
	victims = []string{"child", "web", "rest"}
)

const (
	// floodLength notifications are more than the sockets between the proxy and a reader take.
	floodLength = 400
	// recovery is how long after its death an upstream's calls may fail.
	recovery = 5 * time.Second

	// These routes run at every target.
	soakMethods = `
  local/talk:
    params: {tag: string}
    steps:
      - notify: {method: soak/note, params: {tag: "${{ params.tag }}", n: 1}}
      - sleep: 2ms
      - notify: {method: soak/note, params: {tag: "${{ params.tag }}", n: 2}}
    respond: {tag: "${{ params.tag }}"}
  local/hang:
    steps:
      - notify: {method: soak/note, params: {tag: "${{ params.tag }}", n: 1}}
      - sleep: 200ms
      - notify: {method: soak/note, params: {tag: "${{ params.tag }}", n: 2}}
    respond: {tag: "${{ params.tag }}"}
  local/flood:
    timeout: 2m
    steps:
      - each:
          in: ${{ 1..params.length }}
          name: n
          steps: [{notify: {method: soak/note, params: {tag: "${{ params.tag }}", n: "${{ n }}", pad: "${{ params.pad }}"}}}]
    respond: {tag: "${{ params.tag }}"}`
	soakTools = `
  local_ask:
    params: {tag: string}
    steps:
      - ask:
          reply:
            method: elicitation/create
            params: {message: "${{ params.tag }}", requestedSchema: {type: object, properties: {word: {type: string}}}}
    respond: {tag: "${{ params.tag }}", word: "${{ reply.content.word }}"}`
	// With its key fixed, a replaced child can tell the state of an earlier process from an altered one.
	farConfig = "server: {secret_key: a-key-that-seals-the-state-of-the-soak, limits: {ask_wait: 5s}}\nmethods:" + soakMethods + "\ntools:" + soakTools
)

func startSoak(t *testing.T) *soak {
	s := &soak{owner: t, rest: startRESTService(t), web: startWebService(t), broken: map[string]*atomic.Int64{}, counts: map[string]int{}}
	for _, victim := range victims {
		s.broken[victim] = new(atomic.Int64)
	}
	s.hosted = startHosted(t)
	s.hosted.with(func() { s.hosted.life = 2 })
	s.shared = s.hosted.setup(t, s.config())
	served := s.shared
	served.Files, served.Args = map[string]string{"far.yaml": "log: {level: error}\n" + farConfig}, []string{"--mock=mocked/*"}
	s.proxy = startProxy(t, served)
	return s
}

// config has a new tool each time, so that every reload changes a list.
func (s *soak) config() string {
	methods, tools := soakMethods+soakFeatureMethods, soakTools+soakFeatureTools+fmt.Sprintf("\n  version_%d: {respond: x}", s.tags.Add(1))
	for _, target := range targets[1:] {
		for _, name := range []string{"talk", "hang", "flood"} {
			methods += fmt.Sprintf("\n  %s/%s: {timeout: 2m, mcp: {upstream: %[1]s, method: local/%[2]s}}", target, name)
		}
		tools += fmt.Sprintf("\n  %s_ask: {mcp: {upstream: %[1]s, tool: local_ask}}", target)
	}
	command := child(binary, "serve", "--stdio", "-c", "far.yaml")
	return withAdmin + soakTriggers + `
server: {limits: {ask_wait: 5s, session_idle: 10s, sandbox_idle: 10s}}
auth: {api_keys: {alice: {key: soak-key-of-alice}, bob: {key: soak-key-of-bob}}}
upstreams:
  rest: {type: http, url: "` + s.rest.URL + `"}
  signed:
    type: http
    url: ` + s.hosted.URL + `
    auth: {sign_in: {per_caller: true, client_id: proxy, scopes: [read], authorize_url: "` + s.hosted.URL + `/authorize", token_url: "` + s.hosted.URL + `/token"}}
  web_modern: {type: mcp, protocol: modern, url: "` + s.web.URL + `/mcp"}
  web_legacy: {type: mcp, protocol: legacy, url: "` + s.web.URL + `/mcp"}
  child_modern: {type: mcp, protocol: modern, shared: true, ` + command + `}
  child_legacy: {type: mcp, protocol: legacy, ` + command + `}
notifications:
  soak/note: {params: {tag: string, n: integer, pad: {type: string, optional: true}}}
methods:` + methods + `
  rest/get:
    http: {upstream: rest, path: "/${{ params.tag }}"}
  rest/cached:
    cache: 1s
    http: {upstream: rest, path: "/${{ caller.id }}-${{ params.item }}"}
  local/state:
    steps:
      - state: {set: "${{ params.tag }}", value: "${{ caller.id }}", ttl: 5s}
      - {state: {get: "${{ params.tag }}"}, as: owner}
      - state: {delete: "${{ params.tag }}"}
    respond: {tag: "${{ params.tag }}", owner: "${{ owner }}"}
tools:` + tools
}

// reload saves a good config, or every third time a broken one.
func (s *soak) reload(t *testing.T, n int) {
	mistakes := []string{
		"\nprompts: {cut: {respond: [",
		"\nprompts: {unknown: {respond: '${{ nothing }}'}}",
		"\ntests: [{name: fails, call: local/talk, params: {tag: one}, expect: {result: {tag: other}}}]",
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	outcome, text := "reloaded", s.config()
	if n%3 == 2 {
		outcome, text = "reload failed", text+mistakes[n/3%len(mistakes)]
	}
	s.expectLog(t, outcome, func() { s.replace(t, configName, text) })
	s.count(outcome)
}

// restService answers with its path as the tag, unless it is down.
type restService struct {
	*httptest.Server
	down atomic.Bool
}

func startRESTService(t *testing.T) *restService {
	rest := &restService{}
	rest.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest.down.Load() {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"tag":%q}`, r.URL.Path[1:])
	}))
	t.Cleanup(rest.Close)
	return rest
}

// webService is an MCP server in a process of its own, behind an address that outlives it.
type webService struct {
	*httptest.Server
	// running is nil while it is dead.
	running atomic.Pointer[proxy]
}

func startWebService(t *testing.T) *webService {
	web := &webService{}
	web.revive(t)
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	web.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far := web.running.Load()
		// The relay must hold the whole request, since net/http closes it when the response begins.
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if far == nil || err != nil {
			panic(http.ErrAbortHandler)
		}
		address, _ := url.Parse(far.URL) // the process has logged it
		relay := httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(t.Output(), "relay: ", log.Lmicroseconds), Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = address, ""
		}}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	return web
}

func (web *webService) revive(t *testing.T) {
	web.running.Store(startProxy(t, setup{Config: farConfig}))
}

// kill makes a victim die with calls in flight. The proxy restarts its children, and the rest come back by themselves.
func (s *soak) kill(t *testing.T, victim string) {
	const outage = 500 * time.Millisecond
	s.broken[victim].Store(time.Now().Add(hangTimeout).UnixNano())
	switch victim {
	case "child":
		for _, pid := range s.children(t) {
			_ = signalProcess(pid, syscall.SIGKILL) // it may have just ended
		}
	case "web":
		far := s.web.running.Swap(nil)
		far.killed = true
		must(t, far.cmd.Process.Kill())
		s.web.CloseClientConnections()
		time.Sleep(outage)
		s.web.revive(s.owner)
	case "rest":
		s.rest.down.Store(true)
		s.rest.CloseClientConnections()
		time.Sleep(outage)
		s.rest.down.Store(false)
	}
	s.broken[victim].Store(time.Now().UnixNano())
	s.count("deaths of " + victim)
}

// children gives the processes that the proxy has started and that are still there.
func (s *soak) children(t *testing.T) (running []int) {
	for _, upstream := range childUpstreams {
		for _, pid := range s.pids(t, upstream) {
			// The number may be another program's by now. An orphan is known by its folder, and a zombie by its parent.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
			if strings.HasSuffix(dir, s.cmd.Dir) || bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", s.cmd.Process.Pid)) {
				running = append(running, pid)
			}
		}
	}
	return running
}
