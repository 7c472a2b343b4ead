package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// untilRefused repeats a request until it fails, and gives that reply and the number that passed.
func untilRefused(t *testing.T, send func(n int) reply) (reply, int) {
	t.Helper()
	for n := range 10_000 {
		if r := send(n); r.Error != nil {
			return r, n
		}
	}
	t.Fatal("nothing was refused")
	return reply{}, 0
}

const keepingConfig = `
methods:
  keep/own: {params: {k: string, v: string}, steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}"}}], respond: {}}
  keep/shared: {params: {k: string, v: string}, steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}", shared: true}}], respond: {}}
  keep/mocked:
    params: {k: string, v: string}
    respond: {}
    mock: {steps: [{state: {set: "${{ params.k }}", value: "${{ params.v }}"}}], respond: {}}
`

func keepText(c *client, method string, size int) func(int) reply {
	return func(n int) reply {
		return c.call(method, fmt.Sprintf(`{"k":"%d","v":%q}`, n, strings.Repeat("x", size)))
	}
}

func TestOneCallerCannotTakeEverySession(t *testing.T) {
	t.Parallel()
	eachStore(t, greedyAndModest+"server: {limits: {sessions: 16}}"+quirksConfig, func(t *testing.T, s setup) {
		p := startProxy(t, s)
		greedy := p.as(t, legacy, greedyKey)
		refused, opened := untilRefused(t, func(int) reply {
			c := p.dial(t, legacy)
			c.Header = greedy.Header.Clone()
			return c.hello()
		})
		refused.wantError(t, 503, "its share", "server.limits.sessions")
		wantEqual(t, "the caller's sessions", 1+opened, 14)
		p.as(t, legacy, modestKey).call("ping", `{}`).wantResult(t, `{}`)
		greedy.call("ping", `{}`).wantResult(t, `{}`)
	})
}

func TestOneCallerCannotTakeAllState(t *testing.T) {
	t.Parallel()
	eachStore(t, greedyAndModest+"server: {limits: {state_bytes: 1MiB}}"+keepingConfig, func(t *testing.T, s setup) {
		p := startProxy(t, s)
		greedy, modest := p.as(t, modern, greedyKey), p.as(t, modern, modestKey)
		refused, kept := untilRefused(t, keepText(greedy, "keep/shared", 50_000))
		refused.wantError(t, 503, "its share", "server.limits.state_bytes")
		wantEqual(t, "the values kept", kept, 18)
		refused, _ = untilRefused(t, keepText(greedy, "keep/own", 1000))
		refused.wantError(t, 503, "its share")
		keepText(modest, "keep/own", 3000)(0).wantResult(t, `{}`)
		keepText(modest, "keep/shared", 3000)(100).wantResult(t, `{}`)
	})
}

func TestKindsOfStateShareTheirMemory(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Config: "store: memory\nserver: {limits: {memory: 16MiB}}" + keepingConfig, Args: []string{"--mock=keep/mocked"}})
	c := p.connect(t, modern)
	for n := range 10 {
		keepText(c, "keep/own", 200_000)(n).wantResult(t, `{}`)
	}
	refused, kept := untilRefused(t, keepText(c, "keep/mocked", 200_000))
	refused.wantError(t, 503, "no more room for state", "server.limits.memory")
	wantEqual(t, "the mock's values that fit in 4 MiB beside 10 live ones", kept, 10)
}

func TestSessionsStayWithinMemory(t *testing.T) {
	t.Parallel()
	const config = "tools: {sure: {confirm: true, rate_limit: {requests: 5, per: 1m}, respond: done}}\n"
	hello := func(p *proxy) reply {
		c := p.dial(t, legacy)
		c.Capabilities = `{"experimental":{"note":{"text":"` + strings.Repeat("x", 3500) + `"}}}`
		return c.hello()
	}
	p := startProxy(t, setup{Config: config + "server: {limits: {memory: 16MiB}}"})
	refused, opened := untilRefused(t, func(int) reply { return hello(p) })
	refused.wantError(t, 503, "no more room for sessions", "server.limits.memory")
	c := p.connect(t, modern)
	c.Capabilities = `{"elicitation":{}}`
	wantText(t, string(c.tool("sure", `{}`).Result), "requestState")

	p = startProxy(t, setup{Config: config + "server: {limits: {memory: 16MiB, sessions: 1000}}"})
	for range 2 * opened {
		hello(p).wantResult(t, `{}`)
	}
}

func TestOneCallerCannotTakeEverySandbox(t *testing.T) {
	t.Parallel()
	p := startProxy(t, operated(greedyAndModest+"server: {limits: {sandboxes: 8}}"+keepingConfig, "--mock"))
	keepIn := func(name, key string) reply { return keepText(p.in(name).as(t, modern, key), "keep/mocked", 1)(0) }
	refused, made := untilRefused(t, func(n int) reply { return keepIn(fmt.Sprint("s", n), greedyKey) })
	refused.wantError(t, 503, "its share", "server.limits.sandboxes")
	wantEqual(t, "the caller's sandboxes", made, 7)
	keepIn("other", modestKey).wantResult(t, `{}`)
}
