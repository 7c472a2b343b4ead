package main

import (
	"bytes"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestServers gives every server every workload, and bad params for each, to show that all of them validate.
func TestServers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("measuring needs Linux")
	}
	cores, err := findCores()
	if err != nil {
		t.Fatal(err)
	}
	upstream := httptest.NewServer(upstreams())
	defer upstream.Close()
	r := testbed{cores: cores, dir: t.TempDir(), upstream: upstream.URL}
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
			if err := s.build(t.Context(), r.dir); err != nil {
				t.Fatal(err)
			}
			for _, w := range workloads() {
				if !s.runs(w) {
					continue
				}
				got := r.measure(t.Context(), w, []server{s}, 1, 0)[0]
				if got.err != nil || len(got.samples) != 1 {
					t.Errorf("%s: %d samples, error %v", w.name, len(got.samples), got.err)
				}
				if w.args == nil {
					continue
				}
				w.args, w.want = bad[w.tool], func([]result) error { return nil }
				if r.measure(t.Context(), w, []server{s}, 1, 0)[0].err == nil {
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
	var row []series
	for i, micros := range []time.Duration{40, 50, 46, 200, 120} {
		row = append(row, series{server: servers()[i], samples: []sample{{perCall: micros * time.Microsecond}}})
	}
	for goal, want := range map[float64]string{3: "3× met", 4: "4× missed"} {
		if got := reportRow(workload{goal: goal}, row); !strings.Contains(got, "3.00× go-sdk") || !strings.Contains(got, "46.0 (+15%)") || !strings.Contains(got, want) {
			t.Errorf("goal %v gives %s", goal, got)
		}
	}
}
