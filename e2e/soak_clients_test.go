package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// stall is longer than the proxy waits for a reader.
const stall = 35 * time.Second

// soakClient is a client on connections of its own. All number their requests from 1, so only tags tell calls apart.
type soakClient struct {
	*client
	soak *soak
	name string
}

func (s *soak) newClient(t *testing.T, e era, name string) *soakClient {
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			err = conn.(*net.TCPConn).SetReadBuffer(256 << 10) // or else the kernel reads for a slow reader
		}
		return conn, err
	}}
	c := (&proxy{URL: s.URL, HTTP: transport}).dial(t, e)
	c.Header.Set("X-API-Key", "soak-key-of-"+name)
	c.Capabilities = canAnswerAll
	if e == legacy {
		c.initialize()
	}
	return &soakClient{c, s, name}
}

// leave closes the client's connections, and says nothing to the proxy.
func (v *soakClient) leave() { v.http.HTTP.CloseIdleConnections() }

func (v *soakClient) tag() string { return fmt.Sprintf("%s-%d", v.name, v.soak.tags.Add(1)) }

func tagged(tag string) string { return fmt.Sprintf(`{"tag":%q}`, tag) }

func pick[T any](choices []T) T { return choices[rand.IntN(len(choices))] }

// askable leaves out the legacy child, whose questions can't be traced while other calls run beside them.
func askable() []string { return targets[:len(targets)-1] }

// work makes some calls of every kind, while it listens for changes.
func (v *soakClient) work(ctx context.Context) {
	defer v.leave()
	changes := v.listen(`{"toolsListChanged":true}`)
	defer changes.drop()
	for n := 0; n < 100 && !v.t.Failed() && idle(ctx, 30*time.Millisecond); n++ {
		switch tag := v.tag(); rand.IntN(8) {
		case 0:
			v.check("rest", "rest/get", tagged(tag), tagged(tag))
		case 1:
			item := rand.IntN(4)
			v.check("rest", "rest/cached", fmt.Sprintf(`{"item":%d}`, item), tagged(fmt.Sprint(v.name, "-", item)))
		case 2:
			v.check("local", "local/state", tagged(tag), fmt.Sprintf(`{"tag":%q,"owner":%q}`, tag, v.name))
		case 3:
			v.answer(pick(askable()))
		default:
			v.talk(pick(targets))
		}
	}
	want := `{"method":"notifications/tools/list_changed"}`
	if v.era == modern {
		want = `{"method":"notifications/tools/list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":` + changes.ID + `}}}`
	}
	for len(changes.messages) > 0 {
		wantJSON(v.t, changes.next(v.t).raw, want)
		v.soak.count("changes heard")
	}
	if v.era == legacy && rand.IntN(2) == 0 {
		wantEqual(v.t, "the status of DELETE", v.request(http.MethodDelete, "").reply(v.t).Status, http.StatusNoContent)
	}
}

// soakCall is a request with what its outcome is judged by.
type soakCall struct {
	stream
	target string
	began  time.Time
}

func (v *soakClient) begin(target, method, params string) soakCall {
	return soakCall{target: target, began: time.Now(), stream: v.start(method, params)}
}

// failed reports whether a response is a failure. That fails the test, unless the call's upstream has just died or been replaced.
func (v *soakClient) failed(call soakCall, m message) bool {
	v.t.Helper()
	if m.Error == nil && !strings.Contains(string(m.Result), `"isError":true`) {
		return false
	}
	// A cancelled call gets a shared child replaced, and the next process refuses the state of the old one's questions.
	if string(m.ID) == call.ID && call.target == "child_modern" && strings.Contains(string(m.raw), "store has no record of it") {
		v.soak.count("answers refused by a replaced child")
		return true
	}
	victim, _, _ := strings.Cut(call.target, "_")
	died := v.soak.broken[victim]
	if string(m.ID) != call.ID || died == nil || call.began.After(time.Unix(0, died.Load()).Add(recovery)) {
		v.t.Fatalf("request %s to %s, which was up, failed after %s: %.500s", call.ID, call.target, time.Since(call.began), m.raw)
	}
	v.soak.count("failed in an outage of " + victim)
	return true
}

// finish wants a call's own result, after exactly so many of its own notifications, in order.
func (v *soakClient) finish(call soakCall, tag string, notes int, result string) {
	v.t.Helper()
	r := call.reply(v.t)
	for i, note := range r.Notifications {
		v.wantNote(note, tag, i+1)
	}
	if !v.failed(call, r.message) {
		wantJSON(v.t, r.raw, fmt.Sprintf(`{"id":%s,"result":%s}`, call.ID, result))
		wantEqual(v.t, "the number of notifications from "+call.target, len(r.Notifications), notes)
		v.soak.count("answers from " + call.target)
	}
}

func (v *soakClient) wantNote(m message, tag string, n int) {
	v.t.Helper()
	var note struct {
		Tag string
		N   int
	}
	if json.Unmarshal(m.Params, &note) != nil || m.Method != "soak/note" || note.Tag != tag || note.N != n {
		v.t.Fatalf("got %.200s, want notification %d of %s", m.raw, n, tag)
	}
	v.soak.count("notifications")
}

func (v *soakClient) check(target, method, params, result string) {
	v.t.Helper()
	v.finish(v.begin(target, method, params), "", 0, result)
}

func (v *soakClient) talk(target string) {
	v.t.Helper()
	tag := v.tag()
	v.finish(v.begin(target, target+"/talk", tagged(tag)), tag, 2, tagged(tag))
}

// asked calls a tool up to its question, which must be about this call. It reports false in an outage.
func (v *soakClient) asked(target, tag string) (soakCall, message, bool) {
	call := v.begin(target, "tools/call", toolParams(target+"_ask", tagged(tag)))
	m := call.next(v.t)
	if v.failed(call, m) {
		return call, m, false
	}
	wantText(v.t, string(m.raw), "elicitation/create", fmt.Sprintf(`"message":%q`, tag))
	return call, m, true
}

func (v *soakClient) answer(target string) {
	tag, word := v.tag(), v.tag()
	call, question, ok := v.asked(target, tag)
	if !ok {
		return
	}
	answer := json.RawMessage(fmt.Sprintf(`{"action":"accept","content":{"word":%q}}`, word))
	if v.era == legacy {
		v.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, question.ID, answer)).reply(v.t)
	} else {
		pending, answers := reply{message: question}.wantPending(v.t), map[string]json.RawMessage{}
		for key := range pending.InputRequests {
			answers[key] = answer
		}
		call.stream = v.start("tools/call", fmt.Sprintf(`{"name":"%s_ask","arguments":%s,"inputResponses":%s,"requestState":%q}`,
			target, tagged(tag), toJSON(answers), pending.RequestState))
	}
	v.finish(call, tag, 0, fmt.Sprintf(`{"structuredContent":{"tag":%q,"word":%q}}`, tag, word))
	v.soak.count("questions answered")
}

// disconnectMidCall leaves in the middle of a question or of a call, at times with a cancel.
func (v *soakClient) disconnectMidCall(turn int) {
	defer v.leave()
	tag := v.tag()
	if turn%2 == 0 {
		call, _, _ := v.asked(pick(askable()), tag)
		call.drop()
		v.soak.count("vanished in a question")
		return
	}
	target := pick(targets)
	call := v.begin(target, target+"/hang", tagged(tag))
	defer call.drop()
	if m := call.next(v.t); !v.failed(call, m) {
		v.wantNote(m, tag, 1)
	}
	if turn%4 == 1 {
		v.cancel(call.stream)
	}
	v.soak.count("vanished in a call")
}

// readSlowly takes its time over a flood of notifications, after a first pause. One who pauses may lose the rest
// of the call, but what arrives must be its own and have no gaps.
func (v *soakClient) readSlowly(ctx context.Context, turn int, pause time.Duration) {
	defer v.leave()
	target, tag := targets[turn%len(targets)], v.tag()
	call := v.begin(target, target+"/flood", fmt.Sprintf(`{"tag":%q,"length":%d,"pad":%q}`, tag, floodLength, strings.Repeat("x", 16<<10)))
	defer call.drop()
	idle(ctx, pause)
	for n := 1; idle(ctx, 10*time.Millisecond); n++ {
		switch m, err := call.receive(); {
		case pause > 0 && (err != nil || m.Error != nil):
			v.soak.count("stalled readers cut off")
			return
		case err != nil:
			v.t.Fatalf("reading notification %d from %s: %v", n, target, err)
		case v.failed(call, m):
			return
		case n <= floodLength:
			v.wantNote(m, tag, n)
		default:
			wantJSON(v.t, m.raw, fmt.Sprintf(`{"id":%s,"result":%s}`, call.ID, tagged(tag)))
			v.soak.count("floods read slowly")
			return
		}
	}
}
