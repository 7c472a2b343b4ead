package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// era is the protocol version that stands for a generation of MCP.
type era string

const (
	modern era = "2026-07-28"
	legacy era = "2025-11-25"
)

func (e era) String() string {
	if e == modern {
		return "modern"
	}
	return "legacy"
}

// wire is one way to reach the proxy.
type wire struct {
	era   era
	stdio bool
}

// eachEra runs a parallel subtest for each era.
func eachEra(t *testing.T, test func(*testing.T, era)) {
	for _, e := range []era{modern, legacy} {
		t.Run(e.String(), func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// eachWire runs a parallel subtest for each era over each transport.
func eachWire(t *testing.T, test func(*testing.T, wire)) {
	for name, stdio := range map[string]bool{"http": false, "stdio": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachEra(t, func(t *testing.T, e era) { test(t, wire{e, stdio}) })
		})
	}
}

// start runs a proxy and connects one client to it.
func (w wire) start(t *testing.T, s setup) (*proxy, *client) {
	t.Helper()
	if w.stdio {
		return startStdio(t, s, w.era)
	}
	p := startProxy(t, s)
	return p, p.connect(t, w.era)
}

// message is any JSON-RPC message.
type message struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params json.RawMessage `json:"params,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  *rpcError       `json:"error,omitempty"`
	// raw is the message as a transport received it.
	raw []byte
}

type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// reply is a response with the notifications that came before it.
type reply struct {
	message
	Notifications []message `json:"notifications"`
	// head is zero over stdio.
	head
}

func (r reply) wantResult(t testing.TB, want string) reply {
	t.Helper()
	if r.Result == nil {
		t.Fatalf("no result in %s", toJSON(r))
	}
	wantJSON(t, r.Result, want)
	return r
}

// wantError checks the code, and that the message contains every part.
func (r reply) wantError(t testing.TB, code int, parts ...string) reply {
	t.Helper()
	if r.Error == nil || r.Error.Code != code {
		t.Fatalf("got %s, want error %d", toJSON(r), code)
	}
	wantText(t, r.Error.Message, parts...)
	return r
}

// wantToolError checks for a result with isError whose text contains every part.
func (r reply) wantToolError(t *testing.T, parts ...string) {
	t.Helper()
	wantText(t, string(r.wantResult(t, `{"isError":true}`).Result), parts...)
}

// wantNotifications compares the whole sequence, each as wantJSON does.
func (r reply) wantNotifications(t *testing.T, want ...string) reply {
	t.Helper()
	wantJSON(t, toJSON(append([]message{}, r.Notifications...)), "["+strings.Join(want, ",")+"]")
	return r
}

// stream is what comes back for one HTTP request, or everything that comes back over stdio.
type stream struct {
	// ID is that of the request, if a client numbered it.
	ID string
	*inbox
}

// inbox passes messages from a transport to a test.
type inbox struct {
	messages chan message
	// head is set before the first message, and err before messages is closed.
	head head
	err  error
	// drop closes the HTTP response; it is nil over stdio.
	drop func()
}

var errEnded = errors.New("the stream ended")

func (in *inbox) receive() (message, error) {
	select {
	case m, open := <-in.messages:
		if !open {
			return m, cmp.Or(in.err, errEnded)
		}
		return m, nil
	case <-time.After(hangTimeout):
		return message{}, errors.New("gave up waiting for a message")
	}
}

func (in *inbox) next(t testing.TB) message {
	t.Helper()
	m, err := in.receive()
	must(t, err)
	return m
}

// wantSilence checks that the stream ends with no more messages.
func (in *inbox) wantSilence(t *testing.T) {
	t.Helper()
	if m, err := in.receive(); !errors.Is(err, errEnded) {
		t.Errorf("got %s (%v), want the stream to end", toJSON(m), err)
	}
}

// tryReply reads up to the next response, or to the end of an HTTP reply that has none. Any goroutine may call it.
func (in *inbox) tryReply() (r reply, err error) {
	for {
		r.message, err = in.receive()
		if err != nil && (in.drop == nil || !errors.Is(err, errEnded)) {
			return r, err
		}
		if r.Method == "" {
			r.head = in.head
			return r, nil
		}
		r.Notifications = append(r.Notifications, r.message)
	}
}

func (in *inbox) reply(t testing.TB) reply {
	t.Helper()
	r, err := in.tryReply()
	must(t, err)
	return r
}

// client writes JSON-RPC by hand, so that a test decides every byte. Params are JSON text; "" leaves them out.
type client struct {
	t   testing.TB
	era era
	// Header goes with each HTTP request, and wins over what the era implies. A nil value removes a header.
	Header http.Header
	// Capabilities is what the client declares, as JSON.
	Capabilities string

	lastID atomic.Int64
	// Exactly one of these carries the messages.
	http  *proxy
	stdio *pipe
}

const clientInfo = `{"name":"e2e","version":"1.0.0"}`

// hello sends initialize and no more.
func (c *client) hello() reply {
	c.t.Helper()
	return c.call("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`,
		string(c.era), cmp.Or(c.Capabilities, "{}"), clientInfo))
}

// initialize makes the legacy handshake and gives its reply.
func (c *client) initialize() reply {
	c.t.Helper()
	r := c.hello().wantResult(c.t, fmt.Sprintf(`{"protocolVersion":%q}`, string(c.era)))
	if c.http != nil {
		c.Header.Set("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"))
		c.Header.Set("Mcp-Protocol-Version", string(c.era))
	}
	c.notify("notifications/initialized", "")
	return r
}

// encode writes a request, or a notification if id is empty. Params are kept byte for byte, sound or not.
func (c *client) encode(id, method, params string) string {
	if c.era == modern && id != "" {
		meta := fmt.Sprintf(`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientInfo":%s,`+
			`"io.modelcontextprotocol/clientCapabilities":%s`, string(modern), clientInfo, cmp.Or(c.Capabilities, "{}"))
		switch {
		case params == "" || params == "{}":
			params = `{"_meta":{` + meta + `}}`
		case strings.Contains(params, `"_meta":{`):
			params = strings.Replace(params, `"_meta":{`, `"_meta":{`+meta+",", 1)
		default:
			params = `{"_meta":{` + meta + `},` + params[1:]
		}
	}
	text := `{"jsonrpc":"2.0",`
	if id != "" {
		text += `"id":` + id + ","
	}
	text += `"method":` + strconv.Quote(method)
	if params != "" {
		text += `,"params":` + params
	}
	return text + "}"
}

// send sends any text as one message.
func (c *client) send(text string) *inbox {
	if c.stdio != nil {
		return c.stdio.send(text)
	}
	return c.request(http.MethodPost, text)
}

// start sends a request without waiting for its answer.
func (c *client) start(method, params string) stream {
	id := strconv.FormatInt(c.lastID.Add(1), 10)
	return stream{id, c.send(c.encode(id, method, params))}
}

func (c *client) call(method, params string) reply {
	c.t.Helper()
	s := c.start(method, params)
	r := s.reply(c.t)
	if string(r.ID) != s.ID {
		c.t.Fatalf("request %s (%s) was answered with %s", s.ID, method, toJSON(r))
	}
	return r
}

func (c *client) tool(name, arguments string) reply {
	c.t.Helper()
	return c.call("tools/call", toolParams(name, arguments))
}

func toolParams(name, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments)
}

// notify sends a notification, which over HTTP must be accepted with 202 and no body.
func (c *client) notify(method, params string) {
	c.t.Helper()
	in := c.send(c.encode("", method, params))
	if c.http == nil {
		return
	}
	if r := in.reply(c.t); r.Status != http.StatusAccepted || r.Body != "" {
		c.t.Fatalf("%s got %d %q, want 202 and no body", method, r.Status, r.Body)
	}
}

// cancel cancels a request in the way of the client's era and transport.
func (c *client) cancel(s stream) {
	c.t.Helper()
	if c.era == modern && c.http != nil {
		s.drop()
		return
	}
	c.notify("notifications/cancelled", `{"requestId":`+s.ID+`}`)
}

// listen gives the stream that carries change notices, once it is in place. Only the modern era has a filter.
func (c *client) listen(filter string) stream {
	c.t.Helper()
	switch {
	case c.era == modern:
		s := c.start("subscriptions/listen", `{"notifications":`+filter+`}`)
		wantJSON(c.t, toJSON(s.next(c.t)), `{"method":"notifications/subscriptions/acknowledged",
			"params":{"_meta":{"io.modelcontextprotocol/subscriptionId":`+s.ID+`}}}`)
		return s
	case c.stdio != nil:
		c.call("ping", "") // by its answer, notifications/initialized has been read
		return stream{inbox: c.stdio.inbox}
	}
	in := c.request(http.MethodGet, "")
	wantEqual(c.t, "the status of GET", in.head.Status, http.StatusOK)
	return stream{inbox: in}
}
