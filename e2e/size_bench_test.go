package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// peakMemory gives the most that a process has had resident, in bytes.
func (p *process) peakMemory(b testing.TB) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		b.Skip("memory is measured on Linux only")
	}
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)
	return kib * 1024
}

// cpuTime gives the milliseconds that a process has run for, which a busy machine does not stretch.
func (p *process) cpuTime(b testing.TB) (ms float64) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	must(b, err)
	for _, path := range threads {
		var ns float64
		if text, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(text), &ns)
		}
		ms += ns / 1e6
	}
	return ms
}

// ask sends one request with no session, and copies the response to out.
func (p *proxy) ask(b *testing.B, out io.Writer, method, params string) int64 {
	text := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	resp, err := (&http.Client{Transport: p.HTTP}).Post(p.URL, "application/json", strings.NewReader(text))
	must(b, err)
	n, err := io.Copy(out, resp.Body)
	must(b, err)
	must(b, resp.Body.Close())
	return n
}

// BenchmarkLargeReply passes a reply through the real binary. peak/size is what one reply adds to the peak memory of
// a new process. steady-MB is what all of them add, garbage that waits for a collection included.
func BenchmarkLargeReply(b *testing.B) {
	const row = `{"id":1234567,"name":"Ada Lovelace","tags":["a","b"],"note":"plain words, café"}`
	for _, mediaType := range []string{"text/plain", "application/json"} {
		for _, kind := range []string{"tool", "method"} {
			for _, framing := range []string{"length", "chunked"} {
				for _, mb := range []int{1, 10} {
					b.Run(fmt.Sprintf("%s/%s/%s/%dMB", filepath.Base(mediaType), kind, framing, mb), func(b *testing.B) {
						body := []byte("[" + strings.Repeat(row+",\n", mb*1e6/(len(row)+2)) + row + "]")
						benchmarkReply(b, kind, "", len(body), body, mediaType, framing)
					})
				}
			}
		}
	}
}

// BenchmarkLargeReplyRead is BenchmarkLargeReply for a reply that an expression reads.
func BenchmarkLargeReplyRead(b *testing.B) {
	for _, c := range [][2]string{
		{"len", "len(response.body.items)"},
		{"first", "response.body.items[0].name"},
		{"map", "map(response.body.items, .id)"},
		{"count", "len(filter(response.body.items, .id > 0))"},
		{"filter-none", "filter(response.body.items, .id == 0)"},
		{"filter-all", "filter(response.body.items, .id > 0)"},
	} {
		for _, framing := range []string{"length", "chunked"} {
			for _, mb := range []int{1, 10} {
				b.Run(fmt.Sprintf("%s/%s/%dMB", c[0], framing, mb), func(b *testing.B) {
					body, _ := rowsOf(mb * 1000)
					benchmarkReply(b, "method", `, respond: {value: "${{ `+c[1]+` }}"}`, 0, []byte(body), "application/json", framing)
				})
			}
		}
	}
}

// benchmarkReply takes more keys for the route, and the least length of its response.
func benchmarkReply(b *testing.B, kind, keys string, least int, body []byte, mediaType, framing string) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		if framing == "length" {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		_, _ = w.Write(body)
	}))
	defer backend.Close()
	p := startProxy(b, setup{Env: []string{"BACKEND=" + backend.URL}, Config: `
upstreams: {b: {type: http, url: "${{ env.BACKEND }}"}}
methods: {big/get: {as_tool: get, http: {upstream: b}` + keys + `}}`})
	method, params := "big/get", "{}"
	if kind == "tool" {
		method, params = "tools/call", toolParams("get", "{}")
	}
	call := func() {
		if n := p.ask(b, io.Discard, method, params); n < int64(least) {
			b.Fatalf("the response has only %d bytes", n)
		}
	}
	p.ask(b, io.Discard, "ping", "{}")
	idle := p.peakMemory(b)
	var response strings.Builder
	p.ask(b, &response, method, params)
	wantText(b, response.String(), `"result"`)
	first, cpu := p.peakMemory(b), p.cpuTime(b)
	for b.Loop() {
		call()
	}
	b.ReportMetric((p.cpuTime(b)-cpu)/float64(b.N), "cpu-ms/op")
	b.ReportMetric((first-idle)/float64(len(body)), "peak/size")
	b.ReportMetric((p.peakMemory(b)-idle)/1e6, "steady-MB")
}

// BenchmarkLargeDocument times the real binary from its start until it has listed every operation of a document.
// OPENAPI_DOCUMENTS names the documents, as PATH names folders.
func BenchmarkLargeDocument(b *testing.B) {
	for _, path := range largeDocuments(b) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			want := countOperations(b, path)
			var peak, cpu, listed float64
			for b.Loop() {
				p := startProxy(b, setup{Config: exposing(path, "http://127.0.0.1:1")})
				got, size := p.countTools(b)
				b.StopTimer()
				peak, cpu, listed = max(peak, p.peakMemory(b)), cpu+p.cpuTime(b), float64(size)
				p.terminate()
				if got != want {
					b.Fatalf("%d tools for %d operations", got, want)
				}
				b.StartTimer()
			}
			b.ReportMetric(float64(want), "operations")
			b.ReportMetric(cpu/float64(b.N), "cpu-ms/op")
			b.ReportMetric(peak/1e6, "peak-MB")
			b.ReportMetric(listed/1e6, "list-MB")
		})
	}
}

// countTools reads every page of the list.
func (p *proxy) countTools(b *testing.B) (tools int, size int64) {
	for params := "{}"; ; {
		var response bytes.Buffer
		var page struct {
			Result struct {
				Tools      []struct{}
				NextCursor string
			}
		}
		size += p.ask(b, &response, "tools/list", params)
		must(b, json.Unmarshal(response.Bytes(), &page))
		tools += len(page.Result.Tools)
		if page.Result.NextCursor == "" {
			return tools, size
		}
		params = fmt.Sprintf(`{"cursor":%q}`, page.Result.NextCursor)
	}
}

// exposing gives the config that serves every operation of a document.
func exposing(document, url string) string {
	return fmt.Sprintf("upstreams:\n  api:\n    type: http\n    url: %s\n    openapi: %q\n    expose: all\n", url, document)
}

func countOperations(b *testing.B, path string) (n int) {
	data, err := os.ReadFile(path)
	must(b, err)
	var document struct{ Paths map[string]map[string]any }
	if filepath.Ext(path) == ".json" {
		must(b, json.Unmarshal(data, &document))
	} else {
		must(b, yaml.Unmarshal(data, &document))
	}
	for _, item := range document.Paths {
		for _, method := range strings.Fields("get put post delete options head patch trace") {
			if item[method] != nil {
				n++
			}
		}
	}
	return n
}
