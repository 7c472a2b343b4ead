package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func startTestbed(t *testing.T) testbed {
	if runtime.GOOS != "linux" {
		t.Skip("measuring needs Linux")
	}
	r, err := newTestbed(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.close)
	return r
}

// built gives a row with one server in it.
func (r testbed) built(t *testing.T, s server) []server {
	row := []server{s}
	if err := build(t.Context(), row, r.dir); errors.Is(err, exec.ErrNotFound) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return row
}

func TestFeatures(t *testing.T) {
	r := startTestbed(t)
	row := r.built(t, quietProxy(subject))
	for _, w := range append(commands(), features()...) {
		t.Run(w.name, func(t *testing.T) {
			got := r.measure(t.Context(), w, row, 1, 0)[0]
			if errors.Is(got.err, exec.ErrNotFound) && os.Getenv("CI") == "" {
				t.Skip(got.err)
			}
			if got.err != nil || len(got.samples) != 1 || got.peak == 0 {
				t.Errorf("%d samples, a peak of %d, error %v", len(got.samples), got.peak, got.err)
			}
		})
	}
}

// TestServers gives every server every workload, and bad params for each, to show that they validate.
// The floor checks nothing, and the Toolbox ignores arguments that it does not know.
func TestServers(t *testing.T) {
	r := startTestbed(t)
	bad := map[string]map[string]any{
		"search":               {"query": "mcp", "limit": 1001},
		"search_with_progress": {"query": "mcp", "limit": 1001},
		"":                     {"query": "mcp", "limit": 1001},
		"count":                {"records": []any{map[string]any{"id": 1}}},
		"get_order":            {"id": "small", "extra": true},
		"order_total":          {"id": "small", "extra": true},
	}
	for _, s := range servers() {
		t.Run(s.name, func(t *testing.T) {
			row := r.built(t, s)
			for _, w := range workloads() {
				if !s.runs(w) {
					continue
				}
				got := r.measure(t.Context(), w, row, 1, 0)[0]
				if got.err != nil || len(got.samples) != 1 {
					t.Errorf("%s: %d samples, error %v", w.name, len(got.samples), got.err)
				}
				if w.args == nil || s.name == floor || s.name == "toolbox" {
					continue
				}
				w.args, w.want = bad[w.tool], func([]result) error { return nil }
				if r.measure(t.Context(), w, row, 1, 0)[0].err == nil {
					t.Errorf("%s: took bad params", w.name)
				}
			}
		})
	}
}

// canned answers with its text, in which ID stands for the request's id.
type canned struct{ text string }

func (c *canned) exchange(request []byte, answer *bytes.Buffer) error {
	_, rest, _ := strings.Cut(string(request), `"id":`)
	id, _, _ := strings.Cut(rest, ",")
	answer.WriteString(strings.ReplaceAll(c.text, "ID", id))
	return nil
}

func TestWrongAnswerAfterRightOnes(t *testing.T) {
	const (
		progress = `{"method":"notifications/progress","params":{"progressToken":"ID","message":"start"}}`
		response = `{"id":ID,"result":{"content":[{"text":"{\"n\":1}"}],"structuredContent":{"n":1}}}`
		right    = progress + response
	)
	w := workload{tool: "t", progress: []string{"start"}, want: structured(map[string]int{"n": 1})}
	for name, wrong := range map[string]string{
		"nothing":           "",
		"an old id":         strings.ReplaceAll(right, "ID", strconv.Itoa(firstID+1)),
		"wrong text":        strings.Replace(right, `\"n\":1`, `\"n\":2`, 1),
		"wrong structure":   strings.Replace(right, `{"n":1}`, `{"n":2}`, 1),
		"a tool error":      strings.Replace(right, `"content"`, `"isError":true,"content"`, 1),
		"no notification":   response,
		"late notification": response + progress,
		"something more":    right + progress,
		"endless pages":     `{"id":ID,"result":{"nextCursor":"again"}}`,
	} {
		via := &canned{right}
		c := newCaller(w, via, 0)
		for range 2 {
			if err := c.call(); err != nil {
				t.Fatal(err)
			}
		}
		via.text = wrong
		if c.call() == nil {
			t.Errorf("%s passed as right", name)
		}
	}
}

func TestRatioIsQuietProxyAgainstFastestPeer(t *testing.T) {
	micros := map[string][]time.Duration{
		floor: {10, 10, 10}, subject: {50, 40, 30}, production: {46, 46, 46}, "mcp-go": {200, 200, 200}, "go-sdk": {125, 120, 105},
	}
	var row []series
	for i, s := range servers() {
		row = append(row, series{server: s, peak: int64(i) * 1e6})
		for _, n := range micros[s.name] {
			row[i].samples = append(row[i].samples, sample{perCall: n * time.Microsecond, p99: n * time.Millisecond})
		}
	}
	for goal, verdict := range map[float64]string{3: "3× met", 4: "4× missed"} {
		got := table{servers(), time.Microsecond}.row(workload{goal: goal}, row)
		for _, want := range []string{"3.00× go-sdk", "2.50-3.50", "46.0 (+15%)", "40.0 / 120.0", " 1 / 7 ", verdict} {
			if !strings.Contains(got, want) {
				t.Errorf("goal %v gives no %q in %s", goal, want, got)
			}
		}
	}
}
