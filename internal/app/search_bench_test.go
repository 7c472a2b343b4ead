//go:build unix

package app

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// gitHubConfig exposes some copies of GitHub's document, which GITHUB_OPENAPI names by an absolute path.
func gitHubConfig(b *testing.B, copies int, search bool) string {
	document := os.Getenv("GITHUB_OPENAPI")
	if document == "" {
		b.Skip("this benchmark needs GITHUB_OPENAPI")
	}
	text := fmt.Sprintf("log: {level: error}\nrules: [{search: %t}]\nupstreams:\n", search)
	for i := range copies {
		text += fmt.Sprintf("  g%d: {type: http, url: \"http://127.0.0.1:1\", openapi: %q, expose: {tools: [\"*\"], prefix: g%[1]d_}}\n", i, document)
	}
	return text
}

// cpuTime is all that the process has used, the garbage collector included.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// post calls the HTTP handler with no socket between.
func (p *proxy) post(method, params string) []byte {
	answer := httptest.NewRecorder()
	p.server.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, p.url, strings.NewReader(request(method, params))))
	return answer.Body.Bytes()
}

// BenchmarkSearch gives the CPU time of a whole call of search_tools, from request to response, and the size of tools/list.
func BenchmarkSearch(b *testing.B) {
	queries := []string{
		"create an issue", "list the pull requests of a repository", "who follows this user", "delete a branch protection rule",
		"upload a file to a release", "get the logs of a failed workflow run in my organization's repository",
	}
	for _, copies := range []int{1, 10} {
		b.Run(fmt.Sprint(copies, "x"), func(b *testing.B) {
			p := start(b, gitHubConfig(b, copies, true), 0)
			runtime.GC()
			began := cpuTime(b)
			for i := 0; b.Loop(); i++ {
				answer := p.post("tools/call", `{"name":"search_tools","arguments":{"query":"`+queries[i%len(queries)]+`"}}`)
				if !bytes.Contains(answer, []byte("inputSchema")) {
					b.Fatalf("the answer is %s", answer)
				}
			}
			b.ReportMetric(float64((cpuTime(b)-began).Microseconds())/float64(b.N), "cpu-µs/op")
			b.ReportMetric(float64(len(p.post("tools/list", "{}"))), "list-bytes")
		})
	}
}

// BenchmarkSearchLoad gives the CPU time of a start without search and with it, as medians of rounds that take turns.
func BenchmarkSearchLoad(b *testing.B) {
	load := func(search bool) float64 {
		path := filepath.Join(b.TempDir(), "mcpproxy.yaml")
		must(b, os.WriteFile(path, []byte(gitHubConfig(b, 1, search)), 0o600))
		runtime.GC()
		began := cpuTime(b)
		proxy, err := Start(b.Context(), Options{Source: Source{Files: []string{path}}, Local: true, MemoryStore: true, Quiet: true, Log: io.Discard})
		must(b, err)
		defer proxy.Close()
		return (cpuTime(b) - began).Seconds() * 1000
	}
	var without, with []float64
	for b.Loop() {
		for range 11 {
			without, with = append(without, load(false)), append(with, load(true))
		}
	}
	b.ReportMetric(median(without), "cpu-ms-without")
	b.ReportMetric(median(with), "cpu-ms-with")
	b.ReportMetric(100*(median(with)/median(without)-1), "%-more")
}
