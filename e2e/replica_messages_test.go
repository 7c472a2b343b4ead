package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// capturePublished gives what the replicas publish from now until the returned function is called, by channel.
func (f fleet) capturePublished(t *testing.T) func() map[string]string {
	tap := f.redis.Client.PSubscribe(t.Context(), "*")
	t.Cleanup(func() { _ = tap.Close() })
	_, err := tap.Receive(testContext(t))
	must(t, err)
	return func() map[string]string {
		must(t, f.redis.Client.Publish(t.Context(), "end", "").Err())
		for heard := map[string]string{}; ; {
			m, err := tap.ReceiveMessage(testContext(t))
			must(t, err)
			if m.Channel == "end" {
				return heard
			}
			if !strings.HasSuffix(m.Channel, ":probe") {
				heard[m.Channel] += m.Payload + "\n"
			}
		}
	}
}

func TestAnswersGoOnlyToTheReplicaThatAsked(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{Config: askingConfig})
	here := f.a.dial(t, legacy)
	here.Capabilities = canAnswerAll
	here.initialize()
	there := here.via(f.b)
	answer := func(id []byte, result string) int {
		return there.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)).reply(t).Status
	}
	heard := f.capturePublished(t)
	wantEqual(t, "the status of a stray response", answer([]byte(`"stray"`), `{}`), http.StatusAccepted)
	there.notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%q}`, strings.Repeat("stray", 1000)))
	call := here.start("tools/call", toolParams("order", `{}`))
	wantEqual(t, "the status of a huge answer", answer(call.next(t).ID, fmt.Sprintf(`{"a":%q}`, strings.Repeat("stray", 300_000))), http.StatusBadRequest)
	call.reply(t).wantToolError(t, "1048576 bytes")
	channels := heard()
	wantEqual(t, "the channels used", len(channels), 1)
	for channel, text := range channels {
		wantText(t, channel, ":replica:")
		wantNoText(t, text, "stray")
	}

	call = here.start("tools/call", toolParams("order", `{}`))
	id := call.next(t).ID
	must(t, f.redis.Client.Do(t.Context(), "acl", "setuser", "default", "-publish").Err())
	wantEqual(t, "the status of an answer that can't be passed on", answer(id, acceptTwo), http.StatusServiceUnavailable)
	must(t, f.redis.Client.Do(t.Context(), "acl", "setuser", "default", "+publish").Err())
	waitUntil(t, "the answer to be taken", func() bool { return answer(id, acceptTwo) == http.StatusAccepted })
	call.reply(t).wantResult(t, `{"structuredContent":{"amount":{"n":2}}}`)
}

func TestHandoverIsSealedAndAdmitted(t *testing.T) {
	t.Parallel()
	origin := startProxy(t, setup{Config: "tools: {ask: {steps: [{ask: {r: {method: roots/list}}}], respond: '${{ r.roots[0].uri }}'}}\n"})
	f := startFleet(t, setup{Config: fmt.Sprintf(`
server: {limits: {in_flight: 1}}
auth: {api_keys: {ci: key-of-ci}}
upstreams: {origin: {type: mcp, url: %q, protocol: legacy, expose: all}}
methods: {t/busy: {timeout: 5m, steps: [{notify: {method: t/started}}, {sleep: 4m}], respond: 1}}
`, origin.URL)})
	here := f.a.as(t, modern, "key-of-ci")
	here.Capabilities = canAnswerAll
	here.Header.Set("X-Name", "Ren\xe9")
	there := here.via(f.b)
	here.awaitTool("ask")
	there.awaitTool("ask")
	pending := here.tool("ask", `{}`).wantPending(t)
	retry := func() reply { return there.retry("ask", `{}`, pending.RequestState, answerAll(pending, oneRoot)) }
	heard := f.capturePublished(t)

	busy := here.start("t/busy", `{}`)
	busy.next(t)
	retry().wantError(t, 503, "in_flight")
	busy.drop()
	waitUntil(t, "room for a call", func() bool { return here.call("tools/list", `{}`).Error == nil })
	retry().wantSaid(t, "file:///work")

	channels := heard()
	wantEqual(t, "the channels used", len(channels), 2)
	for _, text := range channels {
		for line := range strings.Lines(text) {
			var direct struct {
				Encrypted []byte `json:"letter"`
			}
			_, payload, _ := strings.Cut(line, " ")
			must(t, json.Unmarshal([]byte(payload), &direct))
			wantNoText(t, line+string(direct.Encrypted), "key-of-ci", "file:///work", `"header"`)
		}
	}
}

func TestStoreWithoutANameIsWarnedOf(t *testing.T) {
	t.Parallel()
	const store = "store: {redis: 'redis://127.0.0.1'}\nmethods: {t/a: {respond: 1}}\n"
	unnamed, named := runCLI(t, setup{Config: store}, "check").wantExit(t, 0), runCLI(t, setup{Config: store + "server: {name: shop}"}, "check").wantExit(t, 0)
	wantText(t, fmt.Sprint(unnamed), "server.name is not set")
	wantNoText(t, fmt.Sprint(named), "server.name")
}
