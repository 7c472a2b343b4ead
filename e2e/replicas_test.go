package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const fleetConfig = `
methods:
  f/plain: {respond: {ok: true}}
  f/count: {steps: [{state: {incr: n}, as: n}], respond: {n: "${{ n }}"}}
  f/slow: {steps: [{state: {incr: n}}, {sleep: 30ms}], respond: {ok: true}}
  f/limited: {rate_limit: {requests: 3, per: 1h}, respond: {ok: true}}
  f/cached: {cache: 1h, respond: {id: "${{ uuid() }}"}}
  f/touch:
    steps: [{notify: {method: notifications/resources/updated, params: {uri: "${{ params.uri }}"}}}]
    respond: {ok: true}
resources:
  "f://one": {respond: one}
  "f://two": {respond: two}
`

func TestConformanceBehindABalancer(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{Config: example(t, "conformance.yaml")})
	nodeCommand(t.Context(), t, conformanceSuite+"dist/index.js") // skips without Node
	checkConformance(t, f.balanced(t).URL, taskScenarios)
	f.a.waitLog(t, "call", 10)
	f.b.waitLog(t, "call", 10)
}

func TestReplicasShareStateLimitsAndCache(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		f := startFleet(t, setup{Config: fleetConfig})
		c := f.balanced(t).connect(t, e)
		for n := 1; n <= 4; n++ {
			c.call("f/count", `{}`).wantResult(t, fmt.Sprintf(`{"n":%d}`, n))
		}
		f.a.waitLog(t, "call", 2)
		f.b.waitLog(t, "call", 2)
		for range 3 {
			c.call("f/limited", `{}`).wantResult(t, `{"ok":true}`)
		}
		for range 2 {
			c.call("f/limited", `{}`).wantError(t, 429, "try again in")
		}
		c.call("f/cached", `{}`).wantResult(t, string(c.call("f/cached", `{}`).wantResult(t, `{}`).Result))
	})
}

func TestReplicasResumeEachOthersAsk(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{Config: askingConfig})
	front := f.balanced(t)
	for i, e := range []era{modern, legacy} {
		c := front.dial(t, e)
		c.Capabilities = canAnswerAll
		if e == legacy {
			c.initialize()
		}
		// The answer is the next request, so it goes to the other replica.
		c.converse("order", acceptTwo).wantResult(t, fmt.Sprintf(`{"structuredContent":{"ticket":%d,"amount":{"n":2}}}`, i+1))
	}
	c := f.a.dial(t, modern)
	c.Capabilities = canAnswerAll
	pending := c.tool("order", `{}`).wantPending(t)
	c.via(f.b).retry("order", `{}`, pending.RequestState, answerAll(pending, acceptTwo)).wantResult(t, `{"structuredContent":{"ticket":3}}`)
	c.retry("order", `{}`, pending.RequestState, answerAll(pending, acceptTwo)).wantError(t, -32602, "used already")
	c.wantTrace("after=3 before=3")
}

func TestLegacySessionSpansReplicas(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	f := startFleet(t, g.setup(""))
	here := f.a.connect(t, legacy)
	there := here.via(f.b)
	cancelled := here.start("test/held", `{}`)
	here.start("test/held", `{}`)
	g.waitArrived(t, 2)
	there.cancel(cancelled)
	waitUntil(t, "the cancellation", func() bool { return g.abandoned.Load() == 1 })

	replaced := there.listen("")
	get := here.listen("")
	replaced.wantSilence(t)

	wantEqual(t, "the status of DELETE", there.request(http.MethodDelete, "").reply(t).Status, http.StatusNoContent)
	get.wantSilence(t)
	waitUntil(t, "the session's other call to end", func() bool { return g.abandoned.Load() == 2 })
	wantEqual(t, "the status of a later call", here.start("test/echo", `{}`).reply(t).Status, http.StatusNotFound)
}

func TestSubscriptionsSpanReplicas(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		f := startFleet(t, setup{Config: fleetConfig})
		here := f.a.connect(t, e)
		notices, there := here.listen(`{"resourceSubscriptions":["f://one"]}`), here.via(f.b)
		if e == legacy {
			there.call("resources/subscribe", `{"uri":"f://one"}`).wantResult(t, `{}`)
		}
		there.call("f/touch", `{"uri":"f://two"}`).wantResult(t, `{}`)
		there.call("f/touch", `{"uri":"f://one"}`).wantResult(t, `{}`)
		wantJSON(t, toJSON(notices.next(t)), `{"method":"notifications/resources/updated","params":{"uri":"f://one"}}`)
	})
}

// parkedOnA gives a fleet whose first replica holds a legacy upstream's call to ask, which waits at the gate once
// it is answered. Retry sends the answer to the second.
func parkedOnA(t *testing.T, g *gate) (f fleet, retry func() stream) {
	origin := startProxy(t, g.setup(`
tools:
  ask:
    timeout: 5m
    steps:
      - ask: {first: {method: roots/list}}
      - ask: {second: {method: roots/list}}
      - notify: {method: acme/stage, params: {at: gate}}
      - http: {upstream: gate, path: /}
    respond: ${{ second.roots[0].uri }}
`))
	f = startFleet(t, setup{Config: exposingMCP(at(origin.URL, legacy))})
	here := f.a.dial(t, modern)
	here.Capabilities = canAnswerAll
	there := here.via(f.b)
	here.awaitTool("ask")
	there.awaitTool("ask")
	pending := here.tool("ask", `{}`).wantPending(t)
	pending = there.retry("ask", `{}`, pending.RequestState, answerAll(pending, oneRoot)).wantPending(t)
	return f, func() stream {
		return there.start("tools/call", fmt.Sprintf(`{"name":"ask","arguments":{},"inputResponses":%s,"requestState":%q}`, answerAll(pending, oneRoot), pending.RequestState))
	}
}

func TestParkedCallIsRetriedAtAnotherReplica(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(*testing.T, fleet, *gate, stream, func() stream){
		"answered once": func(t *testing.T, _ fleet, g *gate, call stream, retry func() stream) {
			g.open()
			call.reply(t).wantSaid(t, "file:///work")
			retry().reply(t).wantError(t, -32602, "requestState")
		},
		"cancelled": func(t *testing.T, _ fleet, g *gate, call stream, _ func() stream) {
			call.drop()
			waitUntil(t, "the cancellation", func() bool { return g.abandoned.Load() == 1 })
		},
		"its holder shuts down": func(t *testing.T, f fleet, g *gate, call stream, _ func() stream) {
			needUnix(t)
			f.a.expectLog(t, "shutting down", f.a.terminate)
			g.open()
			call.reply(t).wantSaid(t, "file:///work")
		},
		"its holder dies": func(t *testing.T, f fleet, _ *gate, call stream, _ func() stream) {
			f.a.kill(t)
			call.reply(t).wantError(t, 503, "without requestState")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGate(t)
			f, retry := parkedOnA(t, g)
			call := retry()
			wantJSON(t, toJSON(call.next(t)), `{"method":"acme/stage","params":{"at":"gate"}}`)
			g.waitArrived(t, 1)
			then(t, f, g, call, retry)
		})
	}
}

func TestKilledReplicaFailsOnlyItsCallsInFlight(t *testing.T) {
	t.Parallel()
	g := startGate(t)
	s := g.setup("")
	s.Config += strings.TrimPrefix(fleetConfig, "\nmethods:\n")
	f := startFleet(t, s)
	front := f.balanced(t)
	session := f.a.connect(t, legacy).via(front)
	held := []stream{session.start("test/held", `{"tag":"x"}`), session.start("test/held", `{"tag":"x"}`)}
	g.waitArrived(t, 2)
	load := startTraffic(t, "f/count", session, front.connect(t, modern))
	load.await(t, 200)

	f.a.kill(t)
	load.strict.Store(true)
	load.await(t, 200)
	load.stop()
	g.open()
	statuses := map[int]int{}
	for _, call := range held {
		statuses[call.reply(t).Status]++
	}
	wantEqual(t, "the statuses of one held call on each replica", fmt.Sprint(statuses), "map[200:1 502:1]")
}

func TestShutdownUnderLoadFinishesEveryAcceptedCall(t *testing.T) {
	t.Parallel()
	needUnix(t)
	for _, balanced := range []bool{false, true} {
		t.Run(fmt.Sprint("balanced=", balanced), func(t *testing.T) {
			f := startFleet(t, setup{Config: fleetConfig})
			target := f.a
			if balanced {
				target = f.balanced(t)
			}
			load := startTraffic(t, "f/slow", target.connect(t, legacy), target.connect(t, modern))
			load.await(t, 50)

			f.a.terminate()
			wantEqual(t, "the exit status", f.a.wait(), 0)
			load.strict.Store(balanced)
			if balanced {
				load.await(t, 50)
			}
			load.stop()
			// Each call counts itself as it starts, so one that started and was not answered would show here.
			f.b.connect(t, modern).call("f/count", `{}`).wantResult(t, fmt.Sprintf(`{"n":%d}`, load.answered.Load()+1))
		})
	}
}
