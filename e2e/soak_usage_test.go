package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// usage is what the proxy holds at one time.
type usage struct{ HeapKB, Goroutines, Descriptors, Children, InFlight, Streams, Sessions, Tasks, CallBytes int }

// gauges gives the metrics that have no labels.
func (s *soak) gauges(t *testing.T) map[string]int {
	values := map[string]int{}
	for line := range strings.Lines(s.scrape(t)) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[name] = int(value)
		}
	}
	return values
}

func (s *soak) measure(t *testing.T) usage {
	now := s.gauges(t)
	u := usage{
		HeapKB: now["go_gc_heap_live_bytes"] >> 10, Goroutines: now["go_goroutines"], Descriptors: now["process_open_fds"],
		InFlight: now["mcpproxy_calls_in_flight"], Streams: now["mcpproxy_streams"], Sessions: now["mcpproxy_sessions"],
		Children: len(s.children(t)), Tasks: now["mcpproxy_tasks_running"], CallBytes: now["mcpproxy_call_memory_bytes"],
	}
	if _, charged := now["mcpproxy_call_memory_bytes"]; !charged || u.Goroutines == 0 || u.Descriptors == 0 {
		t.Fatalf("metrics are missing from %v", now)
	}
	return u
}

// wantFlat compares the last third of the samples with the first. Calls in flight come and go, but a leak raises the floor.
func wantFlat(t *testing.T, samples []usage) {
	third := len(samples) / 3
	if third == 0 {
		t.Fatal("the run was too short to show a trend")
	}
	floor := func(part []usage) usage {
		low := part[0]
		for _, u := range part {
			low = usage{min(low.HeapKB, u.HeapKB), min(low.Goroutines, u.Goroutines), min(low.Descriptors, u.Descriptors),
				min(low.Children, u.Children), min(low.InFlight, u.InFlight), min(low.Streams, u.Streams), min(low.Sessions, u.Sessions),
				min(low.Tasks, u.Tasks), min(low.CallBytes, u.CallBytes)}
		}
		return low
	}
	var floors []usage
	for i, when := range []string{"first", "second", "last"} {
		floors = append(floors, floor(samples[i*third:(i+1)*third]))
		t.Logf("the floor of the %s third: %+v", when, floors[i])
	}
	// The slack is what the slow readers and one upstream's connections may hold.
	if floors[2].exceeds(floors[0], usage{HeapKB: 12 << 10, Goroutines: 60, Descriptors: 30, Children: 3}) {
		t.Errorf("the proxy grew under traffic: %+v", samples)
	}
}

func (u usage) exceeds(base, slack usage) bool {
	return u.HeapKB > base.HeapKB+slack.HeapKB || u.Goroutines > base.Goroutines+slack.Goroutines ||
		u.Descriptors > base.Descriptors+slack.Descriptors || u.Children > base.Children+slack.Children
}

// atRest measures the proxy once every client has gone and all that they left has expired. Each upstream gets a
// call first, so that the same processes and sessions are running every time.
func (s *soak) atRest(t *testing.T) usage {
	settled := func() bool { u := s.measure(t); return u.InFlight+u.Streams+u.Sessions+u.Tasks+u.CallBytes == 0 }
	for deadline := time.Now().Add(time.Minute); !settled(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("with no clients, the proxy still holds %+v", s.measure(t))
		}
	}
	for _, key := range []string{"alice", "bob"} {
		v := s.newClient(t, modern, key)
		for _, target := range targets {
			v.talk(target)
		}
		v.leave()
	}
	s.rest.CloseClientConnections()
	s.web.CloseClientConnections()
	s.hosted.CloseClientConnections()
	// The garbage of scrapes brings on collections. Pools take two to empty.
	const collections = "go_gc_duration_seconds_count"
	enough := s.gauges(t)[collections] + 3
	waitUntil(t, "garbage collections", func() bool { return s.gauges(t)[collections] >= enough })
	return s.measure(t)
}

func (s *soak) wantBackTo(t *testing.T, before usage) {
	after := s.atRest(t)
	t.Logf("at rest before: %+v", before)
	t.Logf("at rest after:  %+v", after)
	if after.exceeds(before, usage{HeapKB: 1024, Goroutines: 8, Descriptors: 4}) {
		t.Error("the proxy did not give back what it held")
	}
}
