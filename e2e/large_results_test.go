package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

const largeConfig = `
secrets: {token: {env: TOKEN}, a: {env: KEY_A}, b: {env: KEY_B}}
auth: {api_keys: {a: "${{ secrets.a }}", b: "${{ secrets.b }}"}}
server: {limits: {part_bytes: 400KiB}}
schemas:
  Page: {total: integer, items: {type: array, minItems: 100, items: {type: object, required: [n, user], properties: {n: {type: integer}, user: {type: object}}}}}
flows:
  page:
    params: {count: integer}
    respond: {total: "${{ params.count }}", items: "${{ map(1..params.count, ({n: #, user: {login: 'someone', id: 7}})) }}"}
tools:
  list: &list
    params: {count: integer}
    result: {$ref: "#/schemas/Page"}
    call: {flow: page, params: "${{ params }}"}
  job: {<<: *list, task: {wait: 1ms}, steps: [{sleep: 50ms}]}
  logins: {<<: *list, pick: [items.user.login], cache: 1m}
  count: {steps: [{call: {tool: list, params: {count: 500}}, as: page}], respond: {n: "${{ len(page.items) }}"}}
  echo: {respond: "${{ params.text }}"}
  login_text: {pick: [login], respond: "${{ toJSON({login: 'a', email: 'b'}) }}"}
  picture: {mime_type: image/png, respond: "${{ bytes(repeat('x', 9000)) }}"}
methods:
  acme/list: {params: {count: integer}, call: {flow: page, params: "${{ params }}"}, pick: [total]}
rules:
  - max_result: 4KiB
`

const largeToken = "a-token-that-must-not-be-seen"

func largeSetup() setup {
	return setup{Config: largeConfig, Env: []string{"TOKEN=" + largeToken, "KEY_A=key-of-caller-a-0123456789", "KEY_B=key-of-caller-b-0123456789"}}
}

func (p *proxy) connectWithKey(t *testing.T, e era, caller string) *client {
	c := p.dial(t, e)
	c.Header.Set("Authorization", "Bearer key-of-caller-"+caller+"-0123456789")
	if e != modern {
		c.initialize()
	}
	return c
}

// toolOutput is a tool's result.
type toolOutput struct {
	Content []struct {
		Type, Text string
		Resource   struct{ Blob string }
	}
	StructuredContent json.RawMessage
}

func (r reply) output(t *testing.T) (out toolOutput) {
	t.Helper()
	must(t, json.Unmarshal(r.wantResult(t, `{}`).Result, &out))
	return out
}

// readMoreCall finds what the note at the end of a part says to call.
var readMoreCall = regexp.MustCompile(`call (\w*read_more) with (\{.*\})`)

// next gives the arguments for the part after this one, or "".
func (out toolOutput) next() string {
	if found := readMoreCall.FindStringSubmatch(out.Content[len(out.Content)-1].Text); found != nil {
		return found[2]
	}
	return ""
}

// readParts follows a result's notes to its last part, none of which may be over a limit.
func (c *client) readParts(t *testing.T, first reply, limit int) (all []toolOutput) {
	t.Helper()
	for r := first; ; r = c.tool("read_more", all[len(all)-1].next()) {
		if len(r.Result) > limit {
			t.Errorf("a result takes %d bytes, want %d at most", len(r.Result), limit)
		}
		all = append(all, r.output(t))
		if all[len(all)-1].next() == "" {
			return all
		}
	}
}

func wantItems(t *testing.T, all []toolOutput, count int) {
	t.Helper()
	seen := 0
	for _, part := range all {
		var page struct {
			Total int
			Items []struct{ N int }
		}
		must(t, json.Unmarshal(part.StructuredContent, &page))
		wantEqual(t, "the total in each part", page.Total, count)
		for _, item := range page.Items {
			seen++
			wantEqual(t, "the next item", item.N, seen)
		}
	}
	wantEqual(t, "the items", seen, count)
}

func TestALargeResultComesInParts(t *testing.T) {
	t.Parallel()
	p := startProxy(t, largeSetup())
	eachEra(t, func(t *testing.T, e era) {
		c := p.connectWithKey(t, e, "a")
		all := c.readParts(t, c.tool("list", `{"count":200}`), 4096)
		wantItems(t, all, 200)
		wantText(t, all[0].Content[1].Text, fmt.Sprintf("part 1 of %d", len(all)), "of 200 items")

		var running struct {
			ID string `json:"task_id"`
		}
		must(t, json.Unmarshal(c.tool("job", `{"count":200}`).output(t).StructuredContent, &running))
		r := c.tool("get_task", fmt.Sprintf(`{"task_id":%q}`, running.ID))
		for strings.Contains(string(r.Result), "still running") {
			r = c.tool("get_task", fmt.Sprintf(`{"task_id":%q}`, running.ID))
		}
		wantItems(t, c.readParts(t, r, 4096), 200)

		// A route that calls it gets all of it, and an image is not cut.
		c.tool("count", `{}`).wantResult(t, `{"structuredContent":{"n":500}}`)
		wantEqual(t, "the blocks of an image", len(c.tool("picture", `{}`).output(t).Content), 1)
	})
}

func TestACursorIsGoodOnceForItsCaller(t *testing.T) {
	t.Parallel()
	f := startFleet(t, largeSetup())
	a, b := f.b.connectWithKey(t, modern, "a"), f.b.connectWithKey(t, modern, "b")
	cursor := f.a.connectWithKey(t, modern, "a").tool("list", `{"count":200}`).output(t).next()
	b.tool("read_more", cursor).wantToolError(t, "Unknown cursor")
	cursor2 := a.tool("read_more", cursor).output(t).next()
	a.tool("read_more", cursor).wantToolError(t, "Unknown cursor", "used once")
	f.b.expectLog(t, "reloaded", func() { f.b.replace(t, configName, largeConfig+"  - allow: caller.id == 'b'\n") })
	a.tool("read_more", cursor2).wantError(t, 403, "not allowed")
}

func TestPartsCountAgainstTheirCaller(t *testing.T) {
	t.Parallel()
	p := startProxy(t, largeSetup())
	a, b := p.connectWithKey(t, modern, "a"), p.connectWithKey(t, modern, "b")
	others, older := b.tool("list", `{"count":1200}`), a.tool("list", `{"count":1200}`).output(t).next()
	wantItems(t, a.readParts(t, a.tool("list", `{"count":1200}`), 4096), 1200)
	a.tool("read_more", older).wantToolError(t, "Unknown cursor")
	kept := a.tool("list", `{"count":200}`)
	wantText(t, a.tool("list", `{"count":5000}`).output(t).Content[1].Text, "could not be kept")
	wantItems(t, a.readParts(t, kept, 4096), 200)
	wantItems(t, b.readParts(t, others, 4096), 1200)
}

func TestACutNeverSplitsASecret(t *testing.T) {
	t.Parallel()
	c := startProxy(t, largeSetup()).connectWithKey(t, modern, "a")
	var whole string
	for _, part := range c.readParts(t, c.tool("echo", fmt.Sprintf(`{"text":%q}`, strings.Repeat(largeToken+" and more ", 1000))), 4096) {
		whole += part.Content[0].Text
	}
	wantEqual(t, "the text", whole, strings.Repeat("*** and more ", 1000))
}

func TestPick(t *testing.T) {
	t.Parallel()
	s := largeSetup()
	s.Config = strings.Replace(s.Config, "minItems: 100, ", "", 1)
	c := startProxy(t, s).connectWithKey(t, modern, "a")
	for range 2 { // the second is from the cache
		out := c.tool("logins", `{"count":2}`).output(t)
		wantExactJSON(t, out.StructuredContent, `{"items":[{"user":{"login":"someone"}},{"user":{"login":"someone"}}]}`)
		wantEqual(t, "the text", out.Content[0].Text, string(out.StructuredContent))
	}
	wantEqual(t, "JSON in a text", c.tool("login_text", `{}`).output(t).Content[0].Text, `{"login":"a"}`)
	wantNoText(t, string(c.call("acme/list", `{"count":2}`).wantResult(t, `{"total":2}`).Result), "items")
}

func TestPickAndPartsOfAnUpstreamsResults(t *testing.T) {
	t.Parallel()
	far := startProxy(t, setup{Config: `
tools:
  typed:
    result: {id: integer, secret: string, notes: {type: string, minLength: 9000}}
    respond_raw: {content: [{type: text, text: "It is 7, and its secret is x"}], structuredContent: {id: 7, secret: x, notes: "${{ repeat('n', 9000) }}"}}
  as_text: {respond: '[{"id": 12345678901234567890, "secret": "x"}]'}
  listed: {result: {type: array, items: {type: object, properties: {id: {type: integer}, secret: {type: string}}}}, respond: [{id: 1, secret: x}]}
  blocks: {respond_raw: {content: [{type: text, text: '{"id":1,"secret":"x"}'}, {type: text, text: and}, {type: text, text: '{"id":2,"secret":"x"}'}]}}
  unrelated: {result: {other: integer}, respond: {other: 3}}
`})
	p := startProxy(t, setup{Config: fmt.Sprintf("upstreams: {far: {type: mcp, url: %q, expose: all}}\nrules: [{pick: [id, notes], max_result: 4KiB}]", far.URL)})
	c := p.connect(t, modern)
	c.awaitTool("typed")
	wantEqual(t, "the text", c.tool("as_text", `{}`).output(t).Content[0].Text, `[{"id":12345678901234567890}]`)
	wantNoText(t, string(toJSON(c.readParts(t, c.tool("typed", `{}`), 4096))), "secret")
	wantExactJSON(t, c.tool("listed", `{}`).output(t).StructuredContent, `{"result":[{"id":1}]}`)
	wantExactJSON(t, c.tool("unrelated", `{}`).output(t).StructuredContent, `{"other":3}`)
	blocks := c.tool("blocks", `{}`).output(t).Content
	wantEqual(t, "the texts", blocks[0].Text+blocks[1].Text+blocks[2].Text, `{"id":1}and{"id":2}`)
	// The SDK checks a result against the schema that was published.
	report := runSDK(t, sdkSession{URL: p.URL, SDK: "v1", Ops: []sdkOp{{Op: "listTools"}, sdkTool("listed", `{}`), sdkTool("typed", `{}`)}})
	wantText(t, string(toJSON(report)), "part 1 of")
}

func TestTheLastPartTellsOfTheNextPage(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Link", `</?page=2>; rel="next"`)
		_, _ = w.Write(toJSON(make([]int, 3000)))
	}))
	t.Cleanup(service.Close)
	c := startProxy(t, setup{Config: fmt.Sprintf(`
upstreams: {api: {type: http, url: %q}}
tools: {list: {max_result: 4KiB, http: {upstream: api, query: {page: "${{ params.page }}"}}}}`, service.URL)}).connect(t, modern)
	all := c.readParts(t, c.tool("list", `{}`), 4096)
	wantText(t, string(toJSON(all[0])), "Next page", "part 1 of")
	wantText(t, string(toJSON(all[len(all)-1])), "Next page", "It adds to /result")
}
