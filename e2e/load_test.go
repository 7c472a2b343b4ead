package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var runLoads = flag.Bool("load", false, "run TestLoad, which wants two idle cores and ulimit -n over 12,000")

const (
	loadMemoryLimit = "GOMEMLIMIT=400MiB"
	// loadPeak and loadLatency are what the proxy's memory and the p99 of small calls must stay under.
	loadPeak, loadLatency = 512e6, 250 * time.Millisecond
	// A proxy is killed if it passes killMemory, or a load takes longer than killTime.
	killMemory, killTime = 1.5e9, 3 * time.Minute
)

// TestLoad gives a proxy each heavy load from one caller, and then all at once, while another caller makes small calls.
func TestLoad(t *testing.T) {
	if !*runLoads {
		t.Skip("it runs only with -load")
	}
	table := fmt.Sprintf("\n%-20s %8s %8s %9s %6s %12s %8s %7s\n", "load", "idle MB", "peak MB", "answered", "503", "small calls", "p99 ms", "CPU s")
	for _, l := range heavyLoads() {
		t.Run(l.name, func(t *testing.T) { table += runLoad(t, l) })
	}
	t.Run("all", func(t *testing.T) {
		table += runLoad(t, heavyLoad{name: "all at once", run: func(r *loadRun) {
			all := heavyLoads()
			r.concurrently(len(all), func(i int) { all[i].run(r) })
		}})
	})
	t.Log(table)
}

type heavyLoad struct {
	name string
	run  func(*loadRun)
	// neverBusy means that, on its own, it may get no 503. Above, unless zero, bounds what it then adds to idle memory.
	neverBusy bool
	above     float64
}

// loadRun is a proxy under load, with the count of its answers to the greedy caller.
type loadRun struct {
	*proxy
	t              *testing.T
	ctx            context.Context
	admin          string
	answered, busy atomic.Int64
}

// runLoad gives the load's row of the table.
func runLoad(t *testing.T, l heavyLoad) string {
	ctx, cancel := context.WithTimeout(t.Context(), killTime)
	defer cancel()
	r := &loadRun{proxy: startProxy(t, loadSetup(t)), t: t, ctx: ctx}
	var line struct{ URL string }
	must(t, json.Unmarshal([]byte(r.waitLog(t, "admin", 1)), &line))
	r.admin = line.URL
	r.smallCalls(0)
	idle := r.peakMemory(t)

	var latencies []time.Duration
	var watching sync.WaitGroup
	ended := make(chan struct{})
	watching.Go(func() {
		for round := 1; ; round++ {
			select {
			case <-ended:
				return
			case <-time.After(10 * time.Millisecond):
			}
			latencies = append(latencies, r.smallCalls(round)...)
		}
	})
	watching.Go(func() { r.killIfOutOfBounds(ended) })
	l.run(r)
	close(ended)
	watching.Wait()
	if r.killed {
		t.FailNow()
	}
	latencies = append(latencies, r.smallCalls(0)...)
	slices.Sort(latencies)

	peak, p99 := r.peakMemory(t), latencies[len(latencies)*99/100]
	if peak > loadPeak || l.above > 0 && peak-idle > l.above || p99 > loadLatency || l.neverBusy && r.busy.Load() > 0 {
		t.Errorf("%.0f MB at the peak, %.0f idle; a p99 of %s; %d calls got 503", peak/1e6, idle/1e6, p99, r.busy.Load())
	}
	return fmt.Sprintf("%-20s %8.0f %8.0f %9d %6d %12d %8.1f %7.1f\n", l.name, idle/1e6, peak/1e6, r.answered.Load(), r.busy.Load(),
		len(latencies), p99.Seconds()*1000, r.cpuTime(t)/1000)
}

func (r *loadRun) killIfOutOfBounds(ended chan struct{}) {
	for r.ctx.Err() == nil && r.peakMemory(r.t) < killMemory {
		select {
		case <-ended:
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
	r.t.Errorf("the proxy is killed, at %.0f MB (%v)", r.peakMemory(r.t)/1e6, r.ctx.Err())
	r.killed = true
	_ = r.cmd.Process.Kill()
}

// smallCalls uses a call, state, an upstream and a session as another caller, and gives the time that each took.
func (r *loadRun) smallCalls(round int) (took []time.Duration) {
	call := func(req *http.Request, want string) http.Header {
		req.Header.Set("Authorization", "Bearer "+modestKey)
		start := time.Now()
		header, body := r.read(req)
		if took = append(took, time.Since(start)); !strings.Contains(body, want) && !r.t.Failed() {
			r.t.Errorf("a small call got %.300q, want %q", body, want)
		}
		return header
	}
	call(r.post(rpc("load/length", `{"text":"abc"}`)), `"length":3`)
	call(r.post(rpc("load/keep", fmt.Sprintf(`{"key":"%d","text":"abc"}`, round%100))), `"kept"`)
	call(r.post(rpc("load/count", `{"kb":1}`)), `"count"`)
	end := r.post("")
	end.Method, end.Header["Mcp-Session-Id"] = http.MethodDelete, call(r.post(handshake(legacy, "{}")), `"serverInfo"`)["Mcp-Session-Id"]
	call(end, "")
	return took
}

func rpc(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + "}"
}

func handshake(e era, capabilities string) string {
	return rpc("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, string(e), capabilities, clientInfo))
}

// post makes a request from the greedy caller.
func (r *loadRun) post(body string) *http.Request {
	req, _ := http.NewRequestWithContext(r.ctx, http.MethodPost, r.URL, strings.NewReader(body)) // the URL is the proxy's own
	req.Header.Set("Authorization", "Bearer "+greedyKey)
	req.Header.Set("Accept", "application/json, text/event-stream")
	return req
}

// open sends a request, and gives nil if that fails the test.
func (r *loadRun) open(req *http.Request) *http.Response {
	resp, err := r.HTTP.RoundTrip(req)
	if err != nil && !r.t.Failed() {
		r.t.Error(err)
	}
	return resp
}

func (r *loadRun) read(req *http.Request) (http.Header, string) {
	resp := r.open(req) //nolint:bodyclose // drain closes it
	if resp == nil {
		return nil, ""
	}
	return resp.Header, r.drain(resp)
}

// drain reads a response to its end, and gives its first and last kilobytes.
func (r *loadRun) drain(resp *http.Response) string {
	defer func() { _ = resp.Body.Close() }()
	start, err := io.ReadAll(io.LimitReader(resp.Body, 2000))
	var end lastBytes
	_, err2 := io.Copy(&end, resp.Body)
	if err = cmp.Or(err, err2); err != nil && !r.t.Failed() {
		r.t.Error(err)
	}
	return string(start) + string(end)
}

type lastBytes []byte

func (l *lastBytes) Write(p []byte) (int, error) {
	*l = append((*l)[max(len(*l)-2000, 0):], p[max(len(p)-2000, 0):]...)
	return len(p), nil
}

// unavailable finds a 503 as a JSON-RPC error, as the admin API words it, and as the result of a tool that may have made a change.
var unavailable = regexp.MustCompile(`"code":503|^{"error":".*try again shortly|ran out of memory`)

// judge counts an answer that has want, or that is a 503 which names a limit, and reports whether it was the first.
func (r *loadRun) judge(answer, want string) bool {
	switch {
	case strings.Contains(answer, want):
		r.answered.Add(1)
		return true
	case strings.Contains(answer, "server.limits.") && unavailable.MatchString(answer):
		r.busy.Add(1)
	case !r.t.Failed():
		r.t.Errorf("got %.400q, want %q or a 503", answer, want)
	}
	return false
}

// expect is judge for a request's whole response.
func (r *loadRun) expect(req *http.Request, want string) bool {
	_, answer := r.read(req)
	return r.judge(answer, want)
}

func (r *loadRun) concurrently(n int, each func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { each(i) })
	}
	all.Wait()
}

// inTurns runs each n times, 16 at a time.
func (r *loadRun) inTurns(n int, each func(i int)) {
	r.concurrently(16, func(first int) {
		for i := first; i < n && !r.t.Failed(); i += 16 {
			each(i)
		}
	})
}
