package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

const waitingTaskConfig = `
upstreams:
  jobs: {type: http, url: %q}
tools:
  job:
    task: true
    params: {n: integer}
    steps:
      - {state: {wait: "job/${{ params.n }}", shared: true}, as: done}
      - http: {upstream: jobs, path: /woken}
    respond: ${{ done }}
triggers:
  done:
    webhook: {auth: none}
    steps: [{state: {set: "job/${{ params.n }}", value: "${{ params }}", shared: true}}]
`

// startWaitingTasks gives a proxy on its store file in which n tasks wait, and a channel that hears of each that is woken.
func startWaitingTasks(b *testing.B, n int) (*proxy, chan struct{}) {
	const clients = 8
	woken := make(chan struct{}, n)
	jobs := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { woken <- struct{}{} }))
	b.Cleanup(jobs.Close)
	p := startProxy(b, setup{Config: fmt.Sprintf(waitingTaskConfig, jobs.URL)})
	var starting sync.WaitGroup
	for first := range clients {
		c := p.polling(b)
		starting.Go(func() {
			for i := first; i < n; i += clients {
				if r, err := c.start("tools/call", toolParams("job", fmt.Sprintf(`{"n":%d}`, i))).tryReply(); err != nil || !holds(decode(r.Result), map[string]any{"status": "working"}) {
					b.Errorf("starting a task: %s %v", toJSON(r), err)
				}
			}
		})
	}
	starting.Wait()
	time.Sleep(2 * time.Second)
	return p, woken
}

// BenchmarkWaitingTasks gives the CPU that a proxy uses in a second while 10,000 tasks wait, its peak memory, and
// how much of that a proxy with no task lacks.
func BenchmarkWaitingTasks(b *testing.B) {
	idle, _ := startWaitingTasks(b, 0)
	p, _ := startWaitingTasks(b, 10_000)
	before := p.cpuTime(b)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((p.cpuTime(b)-before)/float64(b.N), "cpu-ms/s")
	b.ReportMetric(before/10, "cpu-µs/task")
	b.ReportMetric(p.peakMemory(b)/1e6, "peak-MB")
	b.ReportMetric((p.peakMemory(b)-idle.peakMemory(b))/1e6, "added-MB")
}

// BenchmarkWakeTask times from sending a webhook to the next request of its task, one of 10,000 that wait.
func BenchmarkWakeTask(b *testing.B) {
	const waiting = 10_000
	p, woken := startWaitingTasks(b, waiting)
	var took []time.Duration
	for b.Loop() {
		if len(took) == waiting {
			b.Fatal("every task has been woken; set -benchtime 1000x")
		}
		start := time.Now()
		wantText(b, p.deliver(b.Context(), "done", fmt.Sprintf(`{"n":%d}`, len(took))), "200")
		<-woken
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	for name, rank := range map[string]int{"p50-ms": len(took) / 2, "p99-ms": len(took) * 99 / 100, "max-ms": len(took) - 1} {
		b.ReportMetric(took[rank].Seconds()*1000, name)
	}
}
