package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

const (
	canAnswerAll = `{"elicitation":{},"sampling":{},"roots":{}}`
	acceptTwo    = `{"action":"accept","content":{"n":2}}`
	oneRoot      = `{"roots":[{"uri":"file:///work"}]}`
	sampledText  = `{"role":"assistant","model":"m","content":{"type":"text","text":"hi"}}`

	// The tool order leaves a count of each part of it that ran, which trace gives.
	askingConfig = `
x-form: &form
  method: elicitation/create
  params:
    message: How many?
    requestedSchema: {type: object, required: [n], properties: {n: {type: integer, maximum: 5}, unit: {type: string, default: box}}}
tools:
  order:
    params: {item: {type: string, default: tea}}
    steps:
      - {state: {incr: before}, as: ticket}
      - ask: {amount: *form}
      - state: {incr: after}
    respond: {ticket: "${{ ticket }}", amount: "${{ amount.content }}"}
    on_error:
      - state: {incr: failed}
  trace:
    steps:
      - {state: {list: ""}, as: all}
    respond: ${{ join(map(all, .key + "=" + string(.value)), " ") + "." }}
  pair:
    steps:
      - ask: {amount: *form, where: {method: roots/list}}
    respond: ${{ amount.content.n }} at ${{ where.roots[0].uri }}
  maybe:
    steps:
      - ask: {amount: {<<: *form, optional: true}}
    respond: ${{ amount?.action ?? "not asked" }}
`
)

// answering connects a client that can be asked anything.
func (w wire) answering(t *testing.T, s setup) (*proxy, *client) {
	t.Helper()
	var p *proxy
	var c *client
	if w.stdio {
		p, c = dialStdio(t, s, w.era)
	} else {
		p = startProxy(t, s)
		c = p.dial(t, w.era)
	}
	c.Capabilities = canAnswerAll
	if w.era != modern {
		c.initialize()
	}
	return p, c
}

// pendingCall is an input_required result.
type pendingCall struct {
	InputRequests map[string]message
	RequestState  string
}

func (r reply) wantPending(t testing.TB) (pending pendingCall) {
	t.Helper()
	must(t, json.Unmarshal(r.wantResult(t, `{"resultType":"input_required"}`).Result, &pending))
	return pending
}

// retry repeats a modern call with answers, and with state unless that is empty.
func (c *client) retry(name, arguments, state, answers string) reply {
	c.t.Helper()
	if state != "" {
		answers += fmt.Sprintf(`,"requestState":%q`, state)
	}
	return c.call("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"inputResponses":%s}`, name, arguments, answers))
}

// converse calls a tool that asks one question, and answers it in the way of the client's era.
func (c *client) converse(name, answer string) reply {
	c.t.Helper()
	if c.era == modern {
		pending := c.tool(name, `{}`).wantPending(c.t)
		answers := map[string]json.RawMessage{}
		for key := range pending.InputRequests {
			answers[key] = []byte(answer)
		}
		return c.retry(name, `{}`, pending.RequestState, string(toJSON(answers)))
	}
	call := c.start("tools/call", toolParams(name, `{}`))
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, call.next(c.t).ID, answer))
	return call.reply(c.t)
}

func (r reply) wantSaid(t testing.TB, text string) {
	t.Helper()
	r.wantResult(t, fmt.Sprintf(`{"content":[{"text":%q}]}`, text))
}

func (c *client) wantTrace(want string) {
	c.t.Helper()
	c.tool("trace", `{}`).wantSaid(c.t, want+".")
}

func TestAskResumesWhereItStopped(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.answering(t, setup{Config: askingConfig})
		c.converse("order", acceptTwo).wantResult(t, `{"structuredContent":{"ticket":1,"amount":{"n":2,"unit":"box"}}}`)
		c.wantTrace("after=1 before=1")

		c.converse("order", `{"action":"decline"}`).wantToolError(t, "declined")
		c.converse("order", `{"action":"cancel"}`).wantToolError(t, "cancelled")
		c.wantTrace("after=1 before=3 failed=2")

		c.converse("order", `{"action":"accept","content":{"n":9}}`).wantError(t, -32602, "amount.content.n")
		c.converse("order", `{"action":"accept"}`).wantError(t, -32602, "amount.content")
		c.converse("order", `{"action":"perhaps"}`).wantError(t, -32602, "amount.action")
		c.wantTrace("after=1 before=6 failed=2")

		c.converse("maybe", `{"action":"decline"}`).wantSaid(t, "decline")
		c.converse("maybe", acceptTwo).wantSaid(t, "accept")
	})
}

func TestClientThatCannotBeAsked(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, e era) {
		c := startProxy(t, setup{Config: askingConfig}).connect(t, e)
		c.tool("order", `{}`).wantError(t, -32021, "elicitation")
		c.wantTrace("")
		c.tool("maybe", `{}`).wantSaid(t, "not asked")
	})
}

func TestBadRequestStateRunsNoStep(t *testing.T) {
	t.Parallel()
	p, c := wire{era: modern}.answering(t, setup{Config: askingConfig})
	_, stranger := wire{era: modern}.answering(t, setup{Config: askingConfig})
	answers := `{"amount":` + acceptTwo + `}`
	state := c.tool("order", `{}`).wantPending(t).RequestState
	altered := []byte(state)
	altered[20] = 'A'
	if state[20] == 'A' {
		altered[20] = 'B'
	}
	for _, bad := range []string{string(altered), state[:len(state)-4], state + "AAAA", "?"} {
		c.retry("order", `{}`, bad, answers).wantError(t, -32602, "requestState", "altered")
	}
	c.retry("order", `{"item":"gold"}`, state, answers).wantError(t, -32602, "other arguments")
	c.retry("maybe", `{}`, state, answers).wantError(t, -32602, "requestState")
	stranger.retry("order", `{}`, state, answers).wantError(t, -32602, "requestState")
	c.retry("order", `{}`, state, `{"amount":{"action":"accept","content":{"n":"2"}}}`).wantError(t, -32602, "integer")
	c.retry("order", `{}`, state, `7`).wantError(t, -32602, "inputResponses")
	c.wantTrace("before=1")

	// None of that has spent the state, and neither does a reload that leaves the route alone.
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, askingConfig+"  added: {respond: hi}\n") })
	c.retry("order", `{}`, state, answers).wantResult(t, `{"structuredContent":{"ticket":1}}`)
	c.retry("order", `{}`, state, answers).wantError(t, -32602, "used already")
	c.wantTrace("after=1 before=1")

	state = c.tool("order", `{}`).wantPending(t).RequestState
	p.expectLog(t, "reloaded", func() { p.replace(t, configName, strings.Replace(askingConfig, "incr: after", "incr: later", 1)) })
	c.retry("order", `{}`, state, answers).wantError(t, -32602, "earlier version")
	c.wantTrace("after=1 before=2")
}

func TestAnswersWithoutState(t *testing.T) {
	t.Parallel()
	_, c := wire{era: modern}.answering(t, setup{Config: askingConfig})
	answers := `{"amount":` + acceptTwo + `}`
	c.retry("maybe", `{}`, "", answers).wantSaid(t, "accept")
	c.retry("order", `{}`, "", answers).wantPending(t)
	c.wantTrace("before=1")
}

func TestOnlyMissingAnswersAreAskedAgain(t *testing.T) {
	t.Parallel()
	_, c := wire{era: modern}.answering(t, setup{Config: askingConfig})
	first := c.tool("pair", `{}`).wantPending(t)
	wantEqual(t, "the number of questions", len(first.InputRequests), 2)
	second := c.retry("pair", `{}`, first.RequestState, `{"amount":`+acceptTwo+`,"unasked":{}}`).wantPending(t)
	wantEqual(t, "the number of questions left", len(second.InputRequests), 1)
	wantEqual(t, "the question left", second.InputRequests["where"].Method, "roots/list")
	c.retry("pair", `{}`, second.RequestState, `{"where":`+oneRoot+`}`).wantSaid(t, "2 at file:///work")
}

func TestUnansweredQuestionExpires(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		_, c := w.answering(t, setup{Config: "server: {limits: {ask_wait: 20ms}}" + askingConfig})
		r := c.tool("order", `{}`)
		if w.era == modern {
			time.Sleep(30 * time.Millisecond)
			c.retry("order", `{}`, r.wantPending(t).RequestState, `{"amount":`+acceptTwo+`}`).wantError(t, -32602, "expired")
		} else {
			r.wantError(t, 504, "ask_wait").wantNotifications(t, `{"method":"elicitation/create"}`, `{"method":"notifications/cancelled"}`)
		}
		c.wantTrace("before=1")
	})
}

func TestValuesSurviveAnAsk(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/image" {
			w.Header().Set("Content-Type", "image/x-own")
			_, _ = w.Write([]byte{0xff, 0, 1})
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/large" {
			_, _ = fmt.Fprintf(w, `{"id":7,"padding":%q}`, strings.Repeat("x", 70000))
			return
		}
		_, _ = fmt.Fprint(w, `{"id":1234567890123456789,"price":1.5}`)
	}))
	t.Cleanup(backend.Close)
	config := `
upstreams:
  shop: {type: http, url: "` + backend.URL + `"}
  peer: {type: mcp, url: "` + startProxy(t, setup{Config: oneTool}).URL + `"}
x-ask: &ask {ask: {where: {method: roots/list}}}
tools:
  named:
    steps: [{http: {upstream: shop, path: /item}}, *ask]
    respond: {status: "${{ response.status }}", item: "${{ response.body }}"}
  implied:
    steps: [{http: {upstream: shop, path: /item}}, *ask]
  image:
    steps: [{http: {upstream: shop, path: /image}}, *ask]
    respond: ${{ response.body }}
  forwarded:
    steps: [{mcp: {upstream: peer, tool: added}}, *ask]
  picked:
    steps: [{http: {upstream: shop, path: /large}}, {let: {id: "${{ response.body.id }}"}}, *ask]
    respond: id ${{ id }}
  whole:
    steps: [{http: {upstream: shop, path: /large}}, *ask]
  nested:
    mime_type: image/x-own
    steps: [{let: {kept: {list: ["${{ bytes(fromBase64('/wAB')) }}"]}}}, *ask]
    respond: ${{ kept.list[0] }}
  large:
    steps: [{let: {kept: "${{ repeat('x', 70000) }}"}}, *ask]
    respond: ${{ kept }}
  unread:
    steps: [{let: {kept: "${{ repeat('x', 70000) }}"}}, *ask]
    respond: fits
`
	eachEra(t, func(t *testing.T, e era) {
		p, c := wire{era: e}.answering(t, setup{Config: config})
		const item, image = `{"id":1234567890123456789,"price":1.5}`, `{"content":[{"type":"image","mimeType":"image/x-own","data":"/wAB"}]}`
		c.converse("named", oneRoot).wantResult(t, `{"structuredContent":{"status":200,"item":`+item+`}}`)
		c.converse("implied", oneRoot).wantResult(t, `{"structuredContent":`+item+`}`)
		c.converse("image", oneRoot).wantResult(t, image)
		c.converse("forwarded", oneRoot).wantSaid(t, "hello")
		c.converse("picked", oneRoot).wantSaid(t, "id 7")
		c.tool("whole", `{}`).wantToolError(t)
		c.converse("nested", oneRoot).wantResult(t, image)
		c.converse("unread", oneRoot).wantSaid(t, "fits")
		c.tool("large", `{}`).wantToolError(t)
		waitUntil(t, "the log to give the limit", func() bool { return strings.Contains(p.log.String(), "may take 65536") })
	})
}

func TestConfirmExampleWithTypeScriptClient(t *testing.T) {
	t.Parallel()
	eachWire(t, func(t *testing.T, w wire) {
		session, _ := w.session(t, setup{Config: example(t, "confirm.yaml")})
		session.Capabilities = []byte(`{"elicitation":{"form":{}}}`)
		session.Answers = map[string][]json.RawMessage{"elicitation/create": {[]byte(`{"action":"decline"}`), []byte(`{"action":"accept","content":{}}`)}}
		remove, list := sdkTool("delete_note", `{"id":"ideas"}`), sdkTool("list_notes", `{}`)
		session.Ops = []sdkOp{remove, list, remove, list, remove}
		report := runSDK(t, session)[0]
		wantEqual(t, "the protocol version", report.ProtocolVersion, w.era)
		got := report.Outcomes
		got[0].wantToolError(t, "declined")
		got[1].wantResult(t, `{"structuredContent":{"ids":["groceries","ideas"]}}`)
		wantJSON(t, toJSON(got[2].Questions), `[{"params":{"message":"Delete \"A kite that folds flat\"?"}}]`)
		got[2].wantSaid(t, `Deleted "A kite that folds flat".`)
		got[3].wantResult(t, `{"structuredContent":{"ids":["groceries"]}}`)
		got[4].wantToolError(t, "no note called ideas")
	})
}
