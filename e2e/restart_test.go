package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
)

var restarts = flag.Int("restarts", 2, "how many times TestRollingRestartsFailNoCall restarts both replicas")

func TestRollingRestartsFailNoCall(t *testing.T) {
	t.Parallel()
	s := setup{Config: `
server: {name: rolling}
methods:
  r/write: {steps: [{state: {incr: writes}}, {sleep: 1ms}], respond: {}}
  r/read: {steps: [{state: {get: writes}, as: n}], respond: {n: "${{ n }}"}}
`}
	f := startFleet(t, s)
	front := f.balanced(t)
	load := startStrictTraffic(t, "r/write", front.connect(t, legacy), front.connect(t, modern))
	replicas := []*proxy{f.a, f.b}
	for i := 0; i < 2**restarts && !t.Failed(); i++ {
		old := replicas[i%2]
		old.waitLog(t, "call", 20)
		old.terminate()
		wantEqual(t, "the exit status", old.wait(), 0)
		s.Args = []string{"--listen", old.host(t)}
		replicas[i%2] = startProxy(t, onRedis(s, "redis://"+f.redis.Addr))
		replicas[i%2].waitLog(t, "call", 1)
	}
	load.stop()
	// A call that ran twice would have been counted twice.
	front.connect(t, modern).call("r/read", `{}`).wantResult(t, fmt.Sprintf(`{"n":%d}`, load.answered.Load()))
	t.Logf("%d calls through %d restarts of each replica", load.answered.Load(), *restarts)
}

const drainRoutes = "\nmethods: {a/b: {respond: {ok: true}}}"

func (p *proxy) probe(t *testing.T, path string) int {
	return get(t, strings.TrimSuffix(p.URL, "/mcp")+path).Status
}

func TestReadinessFailsWhileCallsAreStillServed(t *testing.T) {
	t.Parallel()
	needUnix(t)
	p := startProxy(t, setup{Config: "server: {drain_delay: 1h}" + drainRoutes})
	session := p.connect(t, legacy)
	wantEqual(t, "/readyz before", p.probe(t, "/readyz"), http.StatusOK)
	p.expectLog(t, "draining", p.terminate)
	wantEqual(t, "/readyz", p.probe(t, "/readyz"), http.StatusServiceUnavailable)
	wantEqual(t, "/healthz", p.probe(t, "/healthz"), http.StatusOK)
	session.call("a/b", `{}`).wantResult(t, `{"ok":true}`)
	p.connect(t, modern).call("a/b", `{}`).wantResult(t, `{"ok":true}`)

	p.killed = true // by the second signal
	must(t, p.cmd.Process.Signal(os.Interrupt))
	waitUntil(t, "the listener to close", func() bool { return !accepting(t, p) })
}

func TestTheDefaultDrainIsForAProxyThatIsPolled(t *testing.T) {
	t.Parallel()
	needUnix(t)
	for probes, want := range map[int]string{1: "[]", 2: "[5]"} {
		p := startProxy(t, setup{Config: drainRoutes})
		for range probes {
			p.probe(t, "/readyz")
		}
		p.terminate()
		wantEqual(t, "the exit status", p.wait(), 0)
		var delays []float64
		for _, text := range p.log.lines("draining") {
			var line struct{ For float64 }
			must(t, json.Unmarshal([]byte(text), &line))
			delays = append(delays, line.For)
		}
		wantEqual(t, "the seconds of draining", fmt.Sprint(delays), want)
	}
}

func TestCtrlCAndStdioDoNotDrain(t *testing.T) {
	t.Parallel()
	needUnix(t)
	s := setup{Config: "server: {drain_delay: 1h}" + drainRoutes}
	p := startProxy(t, s)
	must(t, p.cmd.Process.Signal(os.Interrupt))
	wantEqual(t, "the exit status after Ctrl-C", p.wait(), 0)

	p, _ = startStdio(t, s, modern)
	p.terminate()
	wantEqual(t, "the exit status over stdio", p.wait(), 0)
}
