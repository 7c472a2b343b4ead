package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcpproxy/internal/store/redistest"
)

// fleet is two replicas on one Redis.
type fleet struct {
	redis *redistest.Server
	a, b  *proxy
}

// onRedis adds a store to a setup.
func onRedis(s setup, redisURL string) setup {
	s.Env = append([]string{"MCPPROXY_STORE__REDIS=" + redisURL}, s.Env...)
	return s
}

func startFleet(t *testing.T, s setup) fleet {
	t.Helper()
	redis := redistest.Start(t)
	s = onRedis(s, "redis://"+redis.Addr)
	return fleet{redis, startProxy(t, s), startProxy(t, s)}
}

// balanced starts nginx in front of the replicas, with the config of examples/deploy.
func (f fleet) balanced(t *testing.T) *proxy {
	t.Helper()
	needUnix(t)
	nginx, err := exec.LookPath("/usr/sbin/nginx") // Debian has this on root's PATH alone
	if err != nil {
		nginx = needProgram(t, "nginx")
	}
	dir, address := folder(t.TempDir()), "127.0.0.1:"+redistest.FreePort(t)
	site := strings.NewReplacer("replica-1:8080", f.a.host(t), "replica-2:8080", f.b.host(t), "listen 8080", "listen "+address).
		Replace(readFile(t, deployExamples+"nginx.conf"))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += kind + "_temp_path " + kind + ";\n"
	}
	dir.write(t, "nginx.conf", "daemon off; master_process off; pid pid; error_log stderr; events {}\nhttp {\naccess_log off;\n"+site+"}\n")
	running := startProcess(t, exec.Command(nginx, "-e", "stderr", "-p", string(dir), "-c", dir.path("nginx.conf")), (*process).terminate)
	front := &proxy{process: running, URL: "http://" + address + "/mcp", HTTP: &http.Transport{MaxIdleConnsPerHost: 64}}
	t.Cleanup(front.HTTP.CloseIdleConnections)
	waitUntil(t, "nginx", func() bool { return accepting(t, front) })
	return front
}

// host gives the HOST:PORT that it listens on.
func (p *proxy) host(t *testing.T) string {
	endpoint, err := url.Parse(p.URL)
	must(t, err)
	return endpoint.Host
}

// via gives the same client, session and all, at another replica.
func (c *client) via(p *proxy) *client {
	other := &client{t: c.t, era: c.era, http: p, Header: c.Header.Clone(), Capabilities: c.Capabilities}
	other.lastID.Store(c.lastID.Add(1000) - 500)
	return other
}

// kill ends a process as a crash would.
func (p *process) kill(t *testing.T) {
	p.killed = true
	must(t, p.cmd.Process.Kill())
	<-p.exited
}

// traffic is a steady stream of calls.
type traffic struct {
	answered atomic.Int64
	// strict makes a failure of each call that starts from now on and gets no result.
	strict atomic.Bool
	// stop waits for the calls that are under way.
	stop func()
}

func startTraffic(t *testing.T, method string, clients ...*client) *traffic {
	return runTraffic(t, false, method, clients)
}

// startStrictTraffic is strict from its first call.
func startStrictTraffic(t *testing.T, method string, clients ...*client) *traffic {
	return runTraffic(t, true, method, clients)
}

func runTraffic(t *testing.T, strict bool, method string, clients []*client) *traffic {
	var workers sync.WaitGroup
	var stopped atomic.Bool
	load := &traffic{stop: func() { stopped.Store(true); workers.Wait() }}
	load.strict.Store(strict)
	t.Cleanup(load.stop)
	for i := range 8 {
		workers.Go(func() {
			for !stopped.Load() {
				strict := load.strict.Load()
				if r, err := clients[i%len(clients)].start(method, `{}`).tryReply(); err == nil && r.Result != nil {
					load.answered.Add(1)
				} else if strict {
					t.Errorf("a call failed: %s (%v)", toJSON(r), err)
					return
				}
			}
		})
	}
	return load
}

// await waits for more calls to be answered.
func (load *traffic) await(t *testing.T, more int64) {
	t.Helper()
	goal := load.answered.Load() + more
	waitUntil(t, fmt.Sprint(more, " more answers"), func() bool { return load.answered.Load() >= goal })
}
