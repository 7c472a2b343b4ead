package e2e

import (
	"context"
	"flag"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	soakWanted = flag.Bool("soak", false, "run TestSoak")
	soakLength = flag.Duration("soak.for", 10*time.Minute, "how long TestSoak keeps up its traffic")
)

// soak is one proxy under mixed traffic, with everything around it.
type soak struct {
	*proxy
	// owner is the test that the upstreams last as long as.
	owner *testing.T
	rest  *restService
	web   *webService
	// hosted is the upstream that callers sign in to, and people has what it answers to each.
	hosted *hosted
	people sync.Map
	// shared has the folder and the store of the proxy, for login. Saving is held by whoever writes the config.
	shared setup
	saving sync.Mutex
	// broken has, for each of the victims, when it last died, in Unix nanoseconds.
	broken map[string]*atomic.Int64
	// tags numbers the calls, so that no message fits two of them.
	tags atomic.Int64

	mu     sync.Mutex // guards counts
	counts map[string]int
}

// TestSoak keeps the real binary under mixed traffic and faults. Every message must be its own caller's, a call may
// fail only just after its upstream died, and what the process holds must stay flat and come back.
func TestSoak(t *testing.T) {
	if !*soakWanted {
		t.Skip("runs with -soak")
	}
	if runtime.GOOS != "linux" {
		t.Skip("this test reads /proc")
	}
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < *soakLength+2*time.Minute {
		t.Fatalf("go test would end this run early; give it -timeout %s", *soakLength+5*time.Minute)
	}
	s := startSoak(t)
	// What starts on first use, such as a caller's child process, is not a leak.
	s.run(t, "warm-up", 5*time.Second)
	if t.Failed() {
		return
	}
	before := s.atRest(t)
	cpu := s.gauges(t)["process_cpu_seconds_total"]
	samples := s.run(t, "traffic", *soakLength)
	t.Logf("the proxy used %d s of CPU for: %s", s.gauges(t)["process_cpu_seconds_total"]-cpu, toJSON(s.counts))
	if t.Failed() {
		return
	}
	if h := s.hosted.snapshot(); h.renewals == 0 || h.refusedRenewals > 0 {
		t.Errorf("%d tokens were renewed, and %d renewals refused", h.renewals, h.refusedRenewals)
	}
	wantFlat(t, samples)
	s.wantBackTo(t, before)

	s.terminate()
	wantEqual(t, "the exit status", s.wait(), 0)
	if left := s.children(t); len(left) > 0 {
		t.Errorf("the processes %v outlived the proxy", left)
	}
}

// run lets all actors loose for a time, or until one fails, and samples the proxy meanwhile.
func (s *soak) run(t *testing.T, name string, length time.Duration) (samples []usage) {
	ctx, stop := context.WithTimeout(t.Context(), length)
	defer stop()
	var actors sync.WaitGroup
	// Each actor is a subtest that takes turns, counted from 0, with a pause before each.
	act := func(role string, pause time.Duration, turn func(t *testing.T, n int)) {
		actors.Go(func() {
			defer stop()
			t.Run(name+"/"+role, func(t *testing.T) {
				for n := 0; !t.Failed() && idle(ctx, pause); n++ {
					turn(t, n)
				}
			})
		})
	}
	for _, e := range []era{modern, legacy} {
		for _, key := range []string{"alice", "alice", "bob", "bob"} {
			act(e.String()+" "+key, 0, func(t *testing.T, _ int) { s.newClient(t, e, key).work(ctx) })
		}
		act(e.String()+" vanishing", 700*time.Millisecond, func(t *testing.T, n int) { s.newClient(t, e, "bob").disconnectMidCall(n) })
		act(e.String()+" slow", time.Second, func(t *testing.T, n int) { s.newClient(t, e, "alice").readSlowly(ctx, n, 0) })
		act(e.String()+" stalled", time.Second, func(t *testing.T, n int) { s.newClient(t, e, "alice").readSlowly(ctx, n, stall) })
		act(e.String()+" tasks", 200*time.Millisecond, func(t *testing.T, n int) { s.newClient(t, e, pick([]string{"alice", "bob"})).runTask(n) })
		act(e.String()+" sandboxes", 200*time.Millisecond, func(t *testing.T, n int) { s.newClient(t, e, "bob").useSandbox(n) })
	}
	act("sign-ins", 200*time.Millisecond, s.useSignIns)
	act("timer", 5*time.Second, s.awaitTick)
	act("reloads", 2*time.Second, s.reload)
	act("deaths", 7*time.Second, func(t *testing.T, n int) { s.kill(t, victims[n%len(victims)]) })
	act("samples", max(length/30, 2*time.Second), func(t *testing.T, _ int) { samples = append(samples, s.measure(t)) })
	actors.Wait()
	return samples
}

// idle waits, and reports false if ctx has ended.
func idle(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}
