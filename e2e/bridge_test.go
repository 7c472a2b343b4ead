package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// exposingMCP is a config whose one upstream, up, is exposed whole. Settings are the rest of its keys, in flow style.
func exposingMCP(settings string) string {
	return "upstreams:\n  up: {type: mcp, expose: all, " + settings + "}\n"
}

// at gives the settings that reach a server of an era over HTTP.
func at(url string, e era) string { return fmt.Sprintf("url: %q, protocol: %s", url, e) }

// child gives the settings that run a command.
func child(command ...string) string {
	return fmt.Sprintf("command: %s, args: %s", toJSON(command[0]), toJSON(command[1:]))
}

// awaitTool waits for a catalogue, which on a loaded machine may come after the proxy has started.
func (c *client) awaitTool(name string) {
	c.t.Helper()
	waitUntil(c.t, "the tool "+name, func() bool { return strings.Contains(string(c.call("tools/list", "").Result), `"`+name+`"`) })
}

// sdkUpstream gives the settings of a server on the TypeScript SDK, and a function that gives its log
// unless that is in the proxy's.
func sdkUpstream(t *testing.T, w wire) (settings string, log func() string) {
	if w.stdio {
		return child(nodeCommand(t.Context(), t, "server.mjs", "stdio").Args...) + ", protocol: " + w.era.String(), func() string { return "" }
	}
	server, url := startSDKServer(t, w.era)
	return fmt.Sprintf("url: %q", url), server.log.String
}

func TestConformanceThroughASecondProxy(t *testing.T) {
	t.Parallel()
	front := func(t *testing.T, more string) string {
		origin := startProxy(t, setup{Config: example(t, "conformance.yaml")})
		p := startProxy(t, setup{Config: exposingMCP(fmt.Sprintf("url: %q%s", origin.URL, more))})
		p.connect(t, modern).awaitTool("test_simple_text")
		return p.URL
	}
	t.Run("detected", func(t *testing.T) {
		t.Parallel()
		checkConformance(t, front(t, ""), taskScenarios)
	})
	t.Run("pinned to legacy", func(t *testing.T) {
		t.Parallel()
		checkConformance(t, front(t, ", protocol: legacy"), nil, legacy)
	})
}

// The subtests are named for the upstream's transport and era, and then the client's.
func TestBridge(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, far wire) {
		eachWire(t, func(t *testing.T, near wire) {
			settings, serverLog := sdkUpstream(t, far)
			p, c := near.answering(t, setup{Config: exposingMCP(settings)})
			c.awaitTool("greet")

			c.call("acme/search", searchThree).wantResult(t, threeItems).wantNotifications(t,
				`{"method":"acme/searchProgress","params":{"stage":"start"}}`, `{"method":"acme/searchProgress","params":{"stage":"done"}}`)
			c.call("tools/call", `{"_meta":{"progressToken":"t"},"name":"echo","arguments":{"text":"hi"}}`).
				wantNotifications(t, `{"method":"notifications/progress","params":{"progressToken":"t","progress":1}}`).wantSaid(t, "hi")
			c.converse("greet", `{"action":"accept","content":{"name":"world"}}`).wantSaid(t, "Hello, world")

			logged := func(word string) {
				waitUntil(t, "the server to log "+word, func() bool {
					return strings.Contains(strings.ReplaceAll(p.log.String(), `\`, "")+serverLog(), `{"msg":"`+word+`"}`)
				})
			}
			call := c.start("acme/hang", `{}`)
			logged("hanging")
			c.cancel(call)
			logged("cancelled")
			c.call("acme/status", `{}`).wantResult(t, `{"healthy":true}`)
		})
	})
}

// askingFront serves the tools of askingConfig through a second proxy, which speaks to the first in this era.
func askingFront(t *testing.T, far era, more string) setup {
	return setup{Config: more + exposingMCP(at(startProxy(t, setup{Config: askingConfig}).URL, far))}
}

func TestQuestionsCrossTheBridge(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, far era) {
		eachEra(t, func(t *testing.T, near era) {
			front := askingFront(t, far, "tools: {tea: {mcp: {upstream: up, tool: maybe, fixed: {n: '${{ uuid() }}'}}}}\n")
			p, c := wire{era: near}.answering(t, front)
			c.awaitTool("order")
			c.converse("order", acceptTwo).wantResult(t, `{"structuredContent":{"ticket":1,"amount":{"n":2}}}`)
			c.converse("order", `{"action":"decline"}`).wantToolError(t, "declined")
			c.wantTrace("after=1 before=2 failed=1")
			// The retry has the arguments of the first round, though their expression would give others.
			c.converse("tea", acceptTwo).wantSaid(t, "accept")

			mute := p.connect(t, near)
			mute.tool("tea", `{}`).wantSaid(t, "not asked")
			mute.tool("order", `{}`).wantError(t, -32021, "elicitation")
		})
	})
}

func answerAll(pending pendingCall, answer string) string {
	answers := map[string]json.RawMessage{}
	for key := range pending.InputRequests {
		answers[key] = []byte(answer)
	}
	return string(toJSON(answers))
}

func TestParkedCall(t *testing.T) {
	t.Parallel()
	front := askingFront(t, legacy, "")
	_, c := wire{era: modern}.answering(t, front)
	c.awaitTool("order")
	pending := c.tool("order", `{}`).wantPending(t)
	c.wantTrace("before=1") // other calls pass it
	c.retry("order", `{"item":"jam"}`, pending.RequestState, answerAll(pending, acceptTwo)).wantError(t, -32602, "requestState")

	again := c.retry("order", `{}`, pending.RequestState, `{}`).wantPending(t)
	c.retry("order", `{}`, again.RequestState, answerAll(again, acceptTwo)).wantResult(t, `{"structuredContent":{"ticket":1}}`)
	c.retry("order", `{}`, again.RequestState, answerAll(again, acceptTwo)).wantError(t, -32602, "requestState")
	c.wantTrace("after=1 before=1")
}

func TestParkedCallEndsUpstream(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, near era, more string) (*client, func()) {
		server := startGoServer(t, legacy)
		_, c := wire{era: near}.answering(t, setup{Config: more + exposingMCP(at(server.url, legacy))})
		c.awaitTool("greet")
		return c, func() {
			waitUntil(t, "the upstream's call to end", func() bool { return server.unanswered.Load() == 1 })
		}
	}
	t.Run("expired", func(t *testing.T) {
		c, ended := start(t, modern, "server: {limits: {ask_wait: 20ms}}\n")
		pending := c.tool("greet", `{}`).wantPending(t)
		ended()
		c.retry("greet", `{}`, pending.RequestState, answerAll(pending, `{"action":"accept"}`)).wantError(t, -32602, "requestState")
	})
	t.Run("abandoned", func(t *testing.T) {
		c, ended := start(t, legacy, "")
		call := c.start("tools/call", toolParams("greet", `{}`))
		wantEqual(t, "the question", call.next(t).Method, "elicitation/create")
		c.cancel(call)
		ended()
	})
}

func TestUpstreamChangesReachSubscribers(t *testing.T) {
	t.Parallel()
	const config = `
resources:
  doc://a: {respond: a}
  item://{id}: {respond: item}
  doc://hidden: {respond: hidden}
tools:
  touch:
    steps:
      - notify: {method: notifications/resources/updated, params: {uri: "${{ params.uri }}"}}
    respond: done
`
	eachEra(t, func(t *testing.T, far era) {
		eachEra(t, func(t *testing.T, near era) {
			origin := startProxy(t, setup{Config: config})
			c := startProxy(t, setup{Config: `upstreams: {up: {type: mcp, ` + at(origin.URL, far) +
				`, expose: {tools: ["*"], prompts: ["*"], resources: ["*"], exclude: ["doc://hidden"]}}}`}).connect(t, near)
			c.awaitTool("touch")
			notices := c.listen(`{"toolsListChanged":true,"promptsListChanged":true,"resourceSubscriptions":["doc://a","item://1","doc://hidden"]}`)
			if near == legacy {
				c.call("resources/subscribe", `{"uri":"doc://a"}`).wantResult(t, `{}`)
				c.call("resources/subscribe", `{"uri":"item://1"}`).wantResult(t, `{}`)
				c.call("resources/subscribe", `{"uri":"doc://hidden"}`).wantError(t, -32002)
			}
			for _, uri := range []string{"doc://a", "item://1"} {
				c.tool("touch", `{"uri":"doc://hidden"}`).wantSaid(t, "done")
				c.tool("touch", `{"uri":"item://2"}`).wantSaid(t, "done")
				c.tool("touch", `{"uri":"`+uri+`"}`).wantSaid(t, "done")
				wantJSON(t, toJSON(notices.next(t)), `{"method":"notifications/resources/updated","params":{"uri":"`+uri+`"}}`)
			}
			origin.replace(t, configName, config+"  added: {respond: new}\n")
			wantEqual(t, "the notice", notices.next(t).Method, "notifications/tools/list_changed")
			c.tool("added", `{}`).wantSaid(t, "new")
			origin.replace(t, configName, config+"  added: {respond: new}\nprompts: {fresh: {respond: hi}}\n")
			notice := notices.next(t).Method
			if notice == "notifications/tools/list_changed" && far == legacy { // it came on the client's own session too
				notice = notices.next(t).Method
			}
			wantEqual(t, "the notice", notice, "notifications/prompts/list_changed")
			c.call("prompts/list", "").wantResult(t, `{"prompts":[{"name":"fresh"}]}`)
		})
	})
}

func TestSubscriptionsObeyAllow(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "resources: {'up://doc': {respond: a}}\ntools: {ready: {respond: x}}"})
	p := startProxy(t, setup{Config: `upstreams: {up: {type: mcp, ` + at(origin.URL, modern) +
		`, expose: {tools: ["*"], resources: ["*"], allow: 'request.headers["x-team"] == "staff"'}}}` + "\nresources: {'our://doc': {respond: b}}"})
	c := p.connect(t, modern)
	c.Header.Set("X-Team", "staff")
	c.awaitTool("ready")
	for team, granted := range map[string]string{"staff": `["up://doc","our://doc"]`, "guests": `["our://doc"]`} {
		c.Header.Set("X-Team", team)
		stream := c.start("subscriptions/listen", `{"notifications":{"resourceSubscriptions":["up://doc","our://doc"]}}`)
		wantJSON(t, stream.next(t).Params, `{"notifications":{"resourceSubscriptions":`+granted+`}}`)
	}
}
