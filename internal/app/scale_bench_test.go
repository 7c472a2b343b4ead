package app

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	greeting = `
tools:
  greet:
    params: {name: string, times: {type: integer, default: 2}}
    respond: {text: "Hello, ${{ params.name }}", count: "${{ params.times * 21 }}"}
`
	quietLog      = "log: {level: warn}"
	keyAndMetrics = `
auth: {api_keys: {ci: {key: a-key-for-this-benchmark}}}
admin: {listen: "127.0.0.1:0"}`
	legacyGreet = `{"name":"greet","arguments":{"name":"Ada"}}`
	modernGreet = `{"name":"greet","arguments":{"name":"Ada"},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",
		"io.modelcontextprotocol/clientCapabilities":{}}}`
)

// BenchmarkScaleCPUs looks for a hot lock. It gives how much faster calls go on two CPUs than on one, the same for
// work that shares nothing, and the first as a percentage of the second. Each is the median of rounds that take turns.
func BenchmarkScaleCPUs(b *testing.B) {
	if runtime.NumCPU() < 2 {
		b.Skip("this benchmark needs two CPUs")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // as the command sets it for a small heap
	modern := http.Header{"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"greet"}}

	b.Run("modern", func(b *testing.B) {
		compareScaling(b, start(b, greeting+quietLog, 0).greeter(modernGreet, modern))
	})
	b.Run("legacy", func(b *testing.B) {
		// Every call is in the same session, which is the most that calls can share.
		p := start(b, greeting+quietLog, 0)
		session := p.open(http.MethodPost, request("initialize", `{"protocolVersion":"2025-11-25"}`)).Header["Mcp-Session-Id"]
		compareScaling(b, p.greeter(legacyGreet, http.Header{"Mcp-Protocol-Version": {"2025-11-25"}, "Mcp-Session-Id": {session[0]}}))
	})
	b.Run("log+keys+metrics", func(b *testing.B) {
		header := modern.Clone()
		header.Set("Authorization", "Bearer a-key-for-this-benchmark")
		compareScaling(b, start(b, greeting+keyAndMetrics, 0).greeter(modernGreet, header))
	})
}

// workload gives one goroutine the function that it repeats.
type workload func() func()

// greeter calls the HTTP handler with no socket between, and checks each answer.
func (p *proxy) greeter(params string, header http.Header) workload {
	text := request("tools/call", params)
	return func() func() {
		body, answer := strings.NewReader(text), new(bytes.Buffer)
		r := httptest.NewRequest(http.MethodPost, p.url, body)
		r.Header, r.Body = header.Clone(), io.NopCloser(body)
		return func() {
			body.Reset(text)
			answer.Reset()
			p.server.ServeHTTP(&httptest.ResponseRecorder{Body: answer}, r)
			if !bytes.Contains(answer.Bytes(), []byte(`"count":42`)) {
				p.t.Fatalf("the answer is %s", answer)
			}
		}
	}
}

// independent parses and allocates as a call does, and shares only the garbage collector.
func independent() func() {
	text := []byte(request("tools/call", modernGreet))
	return func() {
		var value any
		_ = json.Unmarshal(text, &value) // it is valid
	}
}

func compareScaling(b *testing.B, calls workload) {
	const rounds = 11
	var rates, ours, theirs []float64
	for b.Loop() {
		for range rounds {
			one := rate(1, calls)
			rates, ours = append(rates, one), append(ours, rate(2, calls)/one)
			theirs = append(theirs, rate(2, independent)/rate(1, independent))
		}
	}
	b.ReportMetric(1e9/median(rates), "ns/op")
	b.ReportMetric(median(ours), "speedup")
	b.ReportMetric(median(theirs), "independent-speedup")
	b.ReportMetric(100*median(ours)/median(theirs), "%")
}

// rate gives how many times a second the work is done, by one goroutine on each CPU.
func rate(cpus int, work workload) float64 {
	runtime.GOMAXPROCS(cpus)
	var done atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for range cpus {
		group.Go(func() {
			const batch = 64
			for once := work(); time.Since(began) < 120*time.Millisecond; done.Add(batch) {
				for range batch {
					once()
				}
			}
		})
	}
	group.Wait()
	return float64(done.Load()) / time.Since(began).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
