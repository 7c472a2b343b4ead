package e2e

import (
	"fmt"
	"testing"
	"time"

	"mcpproxy/internal/store/redistest"
)

const waitConfig = stateConfig + `
  s/wait:
    timeout: 10m
    steps: [{state: {incr: waits}}, {state: {wait: "${{ params.k }}"}, as: v}]
    respond: *answer
  s/await: {steps: [{state: {wait: waits}}], respond: {}}
  s/impatient: {timeout: 20ms, steps: [{state: {wait: never}}], respond: {}}
`

// startWait gives a call that has come to its wait.
func (c *client) startWait(key string) stream {
	c.wantState("delete", "waits", "null")
	call := c.start("s/wait", fmt.Sprintf(`{"k":%q}`, key))
	c.call("s/await", `{}`).wantResult(c.t, `{}`)
	return call
}

func TestStateWait(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) (waiter, writer *proxy){
		"memory": func(t *testing.T) (*proxy, *proxy) {
			p := startProxy(t, setup{Config: "store: memory" + waitConfig})
			return p, p
		},
		"file": func(t *testing.T) (*proxy, *proxy) {
			s, _ := oneMachine(t, waitConfig)
			return startProxy(t, s), startProxy(t, s)
		},
		"redis": func(t *testing.T) (*proxy, *proxy) {
			f := startFleet(t, setup{Config: waitConfig})
			return f.a, f.b
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := start(t)
			waiter, writer := a.connect(t, modern), b.connect(t, modern)
			waiter.wantState("wait", "word", `"hi"`)
			waiter.call("s/impatient", `{}`).wantError(t, 504)
			for i := range 50 {
				key := fmt.Sprint("job/", i)
				call := waiter.startWait(key)
				writer.call("s/set", fmt.Sprintf(`{"k":%q,"v":%d}`, key, i)).wantResult(t, `{}`)
				call.reply(t).wantResult(t, fmt.Sprintf(`{"v":[%d]}`, i))
			}
			writer.wantState("delete", "word", "null")
			call := waiter.startWait("word")
			writer.wantState("reset", "", "null")
			call.reply(t).wantResult(t, `{"v":["hi"]}`)
		})
	}
}

func TestStateWaitOutlastsALostSubscription(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	c := startProxy(t, onRedis(setup{Config: waitConfig}, "redis://"+redis.Addr)).connect(t, modern)
	call := c.startWait("job")
	must(t, redis.Client.Do(t.Context(), "client", "kill", "type", "pubsub").Err())
	c.wantState("incr", "job", "1")
	call.reply(t).wantResult(t, `{"v":[1]}`)
}

func TestStateWaitInVirtualTime(t *testing.T) {
	t.Parallel()
	runCLI(t, setup{Config: `
methods:
  w/never: {timeout: 24h, steps: [{state: {wait: k}}], respond: {}}
  w/beside:
    timeout: 24h
    steps:
      - parallel:
          - {state: {wait: k}, as: v}
          - {call: later}
    respond: {v: "${{ v }}"}
flows:
  later: {steps: [{sleep: 1h}, {state: {set: k, value: 7}}], respond: {}}
tests:
  - {name: nothing sets it, call: w/never, expect: {error: {code: 504}}}
  - {name: a parallel step sets it, call: w/beside, expect: {result: {v: 7}}}
`}, "test").wantExit(t, 0)
}

// BenchmarkIdleWaits gives the CPU that a proxy uses in a second while 10,000 steps wait on its store file.
func BenchmarkIdleWaits(b *testing.B) {
	p := startProxy(b, setup{Config: `
methods:
  w/many:
    timeout: 1h
    steps:
      - each:
          in: ${{ 1..10 }}
          concurrency: 10
          steps: [{state: {incr: waits}}, {state: {wait: "job/${{ uuid() }}"}}]
    respond: {}
  w/count: {steps: [{state: {get: waits}, as: n}], respond: {all: "${{ n == 10000 }}"}}
`})
	b.Cleanup(func() { p.killed = true; _ = p.cmd.Process.Kill() }) // a shutdown would wait for the calls
	c := p.connect(b, modern)
	for range 1000 {
		c.start("w/many", `{}`)
	}
	waitUntil(b, "the waits", func() bool { return holds(decode(c.call("w/count", `{}`).Result), map[string]any{"all": true}) })
	time.Sleep(2 * time.Second)
	before := p.cpuTime(b)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric((p.cpuTime(b)-before)/float64(b.N), "cpu-ms/s")
	b.ReportMetric(p.peakMemory(b)/1e6, "peak-MB")
}
