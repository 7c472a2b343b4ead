package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const greedyKey, modestKey = "greedy-key-0123456789", "modest-key-0123456789"

const loadConfig = `
auth: {api_keys: {greedy: "${{ env.GREEDY }}", modest: "${{ env.MODEST }}"}}
admin: {listen: "127.0.0.1:0", capture: true}
log: {level: info}
upstreams:
  rows: {type: http, url: "${{ env.ROWS }}"}
  files: {type: mcp, url: "${{ env.FILES }}", expose: {resources: ["*"]}}
  child: {type: mcp, command: "${{ env.PROXY }}", args: [serve, --stdio, -c, large.yaml], env: {GOMEMLIMIT: "off"}}
  web: {type: mcp, url: "${{ env.LARGE }}"}
methods:
  load/length:
    params: {text: string}
    respond: {length: "${{ len(params.text) }}"}
  load/email:
    params: {text: {type: string, maxLength: 254, pattern: "^([a-z]+[.]?){1,30}@"}}
    respond: {}
  load/count:
    http: {upstream: rows, path: "/${{ params.kb }}"}
    respond: {count: "${{ len(response.body.items) }}"}
  load/parse:
    respond: {length: "${{ len(map(1..params.n, fromJSON(params.s))) }}"}
  load/match:
    timeout: 1s
    respond: {found: "${{ params.text matches '([a-z]+[.]?){1,30}@' }}"}
  load/keep:
    steps: [{state: {set: "${{ params.key }}", value: "${{ params.text }}"}}]
    respond: {kept: true}
tools:
  rows: {http: {upstream: rows, path: "/${{ params.kb }}"}}
  child: {mcp: {upstream: child, tool: large}}
  web: {mcp: {upstream: web, tool: large}}
  sure: {confirm: true, respond: done}
`

const loadRow = `{"id":1234567,"name":"Blue kettle","tags":["a","b"],"note":"plain words, café"}`

// rowsOf gives a reply of about kb kilobytes, and the count of its items.
func rowsOf(kb int) (string, int) {
	n := kb * 1000 / (len(loadRow) + 1)
	return `{"items":[` + strings.Repeat(loadRow+",", n-1) + loadRow + `],"last":true}`, n
}

func loadSetup(t *testing.T) setup {
	replies := map[string][]byte{}
	for _, kb := range []int{1, 20, 5000, 10_000} {
		body, _ := rowsOf(kb)
		replies["/"+strconv.Itoa(kb)] = []byte(body)
	}
	// A large reply comes with no length, which is the harder case.
	rows := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(replies[r.URL.Path])
	}))
	t.Cleanup(rows.Close)
	files := startProxy(t, setup{Config: `resources: {"file:///{name}": {name: file, respond: text}}`})
	const large = `tools: {large: {respond: "${{ repeat('xxxxxxxxxx', 1000000) }}end"}}`
	web := startProxy(t, setup{Config: large})
	return setup{Config: loadConfig, Files: map[string]string{"large.yaml": large}, Env: []string{"PROXY=" + binary, "LARGE=" + web.URL,
		loadMemoryLimit, "GREEDY=" + greedyKey, "MODEST=" + modestKey, "ROWS=" + rows.URL, "FILES=" + files.URL}}
}

func heavyLoads() []heavyLoad {
	return []heavyLoad{
		{name: "wrong-type", neverBusy: true, above: 100e6, run: wrongType(1)},
		{name: "four-wrong-types", neverBusy: true, run: wrongType(4)},
		{name: "large-replies", neverBusy: true, run: largeReplies},
		{name: "large-child-results", neverBusy: true, run: largeResults("child")},
		{name: "large-mcp-results", neverBusy: true, run: largeResults("web")},
		{name: "slow-readers", run: slowReaders},
		{name: "batch", run: largeBatch},
		{name: "chunked-requests", run: chunkedRequests},
		{name: "costly-expressions", run: costlyExpressions},
		{name: "long-text", neverBusy: true, run: longText},
		{name: "journal", neverBusy: true, run: wholeJournal},
		{name: "unfinished-headers", run: unfinishedHeaders},
		{name: "unsent-bodies", run: unsentBodies},
		{name: "abandoned-questions", run: abandonedQuestions},
		{name: "sessions", run: manySessions},
		{name: "state", run: fullState},
		{name: "streams", neverBusy: true, run: manyStreams},
	}
}

// holdTime is how long a load keeps what it has taken.
const holdTime = 3 * time.Second

func wrongType(calls int) func(*loadRun) {
	return func(r *loadRun) {
		body := rpc("load/length", `{"text":[`+strings.Repeat(`{"a":0},`, 2_000_000)+`{}]}`)
		r.concurrently(calls, func(int) { r.expect(r.post(body), "text: expected string") })
	}
}

func largeReplies(r *loadRun) {
	_, n := rowsOf(10_000)
	r.concurrently(32, func(int) { r.expect(r.post(rpc("load/count", `{"kb":10000}`)), fmt.Sprintf(`"count":%d`, n)) })
}

func largeResults(tool string) func(*loadRun) {
	return func(r *loadRun) {
		r.concurrently(32, func(int) { r.expect(r.post(rpc("tools/call", toolParams(tool, "{}"))), "xend") })
	}
}

func slowReaders(r *loadRun) {
	start := time.Now()
	r.concurrently(100, func(int) {
		if resp := r.open(r.post(rpc("tools/call", toolParams("rows", `{"kb":5000}`)))); resp != nil { //nolint:bodyclose // drain closes it
			time.Sleep(max(time.Until(start.Add(holdTime)), 200*time.Millisecond))
			r.judge(r.drain(resp), `"last":true`)
		}
	})
}

func largeBatch(r *loadRun) {
	calls := make([]string, 100)
	for i := range calls {
		calls[i] = strings.Replace(rpc("tools/call", toolParams("rows", `{"kb":5000}`)), `"id":1`, `"id":`+strconv.Itoa(i), 1)
	}
	resp := r.open(r.post("[" + strings.Join(calls, ",") + "]"))
	if resp == nil {
		return
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body) // one that is cut short is not JSON
	var answers []json.RawMessage
	if text := string(body); json.Unmarshal([]byte(text[max(strings.Index(text, "[{"), 0):]), &answers) != nil || len(answers) != len(calls) {
		r.judge(text, "a list of 100 responses")
	}
	for _, answer := range answers {
		r.judge(string(answer), `"last":true`)
	}
}

func chunkedRequests(r *loadRun) {
	body := rpc("load/length", `{"text":"`+strings.Repeat("x", 16e6)+`"}`)
	r.concurrently(64, func(int) {
		req := r.post(body)
		req.ContentLength = -1
		r.expect(req, `"length":16000000`)
	})
}

func costlyExpressions(r *loadRun) {
	parse := rpc("load/parse", fmt.Sprintf(`{"n":100000,"s":%q}`, "["+strings.Repeat(`{"a":0},`, 10_000)+"{}]"))
	match := rpc("load/match", `{"text":"`+strings.Repeat("a", 8e6)+`"}`)
	r.concurrently(2, func(int) {
		r.expect(r.post(parse), "memory")
		r.expect(r.post(match), "timed out after 1s")
	})
}

func longText(r *loadRun) {
	body := rpc("load/email", `{"text":"`+strings.Repeat("a", 8e6)+`"}`)
	r.concurrently(8, func(int) { r.expect(r.post(body), "254") })
}

func wholeJournal(r *loadRun) {
	call := rpc("tools/call", toolParams("rows", `{"kb":20,"unused":"`+strings.Repeat("x", 20_000)+`"}`))
	r.inTurns(1000, func(int) { r.expect(r.post(call), `"last":true`) })
	r.concurrently(4, func(int) {
		req, _ := http.NewRequestWithContext(r.ctx, http.MethodGet, r.admin+"/api/calls?limit=1000", nil) // the URL is the proxy's own
		r.expect(req, `"calls"`)
	})
}

// sendAndHold writes the same text on n connections, and keeps them open for a while. The proxy may close them.
func (r *loadRun) sendAndHold(n int, text string) {
	r.concurrently(n, func(int) {
		conn, err := net.Dial("tcp", r.post("").Host)
		if err != nil {
			r.t.Error(err)
			return
		}
		defer func() { _ = conn.Close() }()
		_ = conn.SetWriteDeadline(time.Now().Add(holdTime))
		_, _ = io.WriteString(conn, text)
		time.Sleep(holdTime)
	})
}

func unfinishedHeaders(r *loadRun) {
	r.sendAndHold(1000, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nX-Long: "+strings.Repeat("x", 1e6))
}

func unsentBodies(r *loadRun) {
	r.sendAndHold(32, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+greedyKey+"\r\nContent-Length: 16000000\r\n\r\n"+strings.Repeat(" ", 100_000))
}

// holdStreams makes n requests, judges the first line of each response that has a message, and hangs up after a while.
func (r *loadRun) holdStreams(n int, want string, request func(i int) *http.Request) {
	var open sync.WaitGroup
	defer open.Wait()
	release := make(chan struct{})
	r.inTurns(n, func(i int) {
		resp := r.open(request(i)) //nolint:bodyclose // it is closed at the release
		if resp == nil {
			return
		}
		line, lines := "", bufio.NewScanner(resp.Body)
		for !strings.Contains(line, "{") && lines.Scan() {
			line = lines.Text()
		}
		r.judge(line, want)
		open.Go(func() {
			<-release
			_ = resp.Body.Close()
		})
	})
	time.Sleep(holdTime)
	close(release)
}

func abandonedQuestions(r *loadRun) {
	header, answer := r.read(r.post(handshake(legacy, `{"elicitation":{}}`)))
	if !r.judge(answer, `"serverInfo"`) {
		return
	}
	r.holdStreams(4096, "elicitation/create", func(int) *http.Request {
		req := r.post(rpc("tools/call", toolParams("sure", "{}")))
		req.Header["Mcp-Session-Id"] = header["Mcp-Session-Id"]
		return req
	})
}

func manySessions(r *loadRun) {
	hello := handshake(legacy, `{"experimental":{"note":{"text":"`+strings.Repeat("x", 3500)+`"}}}`)
	r.inTurns(30_000, func(int) { r.expect(r.post(hello), `"serverInfo"`) })
}

func fullState(r *loadRun) {
	text := strings.Repeat("x", 100_000)
	r.inTurns(3000, func(i int) {
		r.expect(r.post(rpc("load/keep", fmt.Sprintf(`{"key":"%d","text":"%s"}`, i, text))), `"kept"`)
	})
}

func manyStreams(r *loadRun) {
	r.holdStreams(1733, "acknowledged", func(i int) *http.Request {
		params := fmt.Sprintf(`{"notifications":{"resourceSubscriptions":["file:///%d"]}}`, i)
		req := r.post((&client{era: modern}).encode("1", "subscriptions/listen", params))
		req.Header.Set("Mcp-Protocol-Version", string(modern))
		req.Header.Set("Mcp-Method", "subscriptions/listen")
		return req
	})
}
