package config

import (
	"slices"
	"time"

	"mcpproxy/config/node"
)

// Test is one call, or a sequence of calls, on fresh state.
type Test struct {
	Name string `key:"name" required:"true" doc:"What the test shows."`
	TestCall
	State Map[*node.Node] `key:"state" is:"value" doc:"Starting values, on top of the config's state."`
	Mock  bool            `key:"mock" doc:"Call the routes as --mock serves them."`
	Calls []*TestStep     `key:"calls" doc:"In place of one call: several that share state, cache and clock. The test's caller, client, headers, answers and upstreams serve them all."`
}

// TestStep is an item of a test's calls, or of a call's during.
type TestStep struct {
	Advance time.Duration `key:"advance" doc:"Move the clock on, before this item's call if it has one."`
	TestCall
}

// OnlyAdvances reports whether the item moves the clock and makes no call.
func (s *TestStep) OnlyAdvances() bool {
	return s.Advance > 0 && s.Call+s.Prompt+s.Resource+s.Flow+s.Trigger == ""
}

// TestCall is a call, what it meets, and what should come of it.
type TestCall struct {
	Origin
	Call        string            `key:"call" doc:"A method or a handled notification; or a tool, if it has no slash."`
	Prompt      string            `key:"prompt" doc:"In place of call: a prompt's name."`
	Resource    string            `key:"resource" doc:"In place of call: a resource's URI."`
	Flow        string            `key:"flow" own:"true" doc:"In place of call: a flow's name."`
	Trigger     string            `key:"trigger" doc:"In place of call: a trigger's name. It needs no signature."`
	Params      Map[*node.Node]   `key:"params" is:"value" doc:"The params or arguments."`
	Caller      *TestCaller       `key:"caller" doc:"Who authenticated. Default: the anonymous caller."`
	Client      *TestClient       `key:"client" doc:"The client that calls."`
	Headers     Map[string]       `key:"headers" doc:"The request's HTTP headers."`
	Answers     Map[*node.Node]   `key:"answers" is:"value" doc:"The key of an ask's question to the client's reply."`
	Upstreams   Map[[]*TestReply] `key:"upstreams" own:"true" doc:"An upstream's name to its replies, in order. All must be used."`
	CancelAfter time.Duration     `key:"cancel_after" positive:"true" doc:"The caller cancels after this long, on the test's clock."`
	During      []*TestStep       `key:"during" doc:"Items like those of calls, which happen in order while this call runs."`
	Expect      *Expect           `key:"expect" doc:"What must come of the call."`
}

// TestCaller is who a test calls as.
type TestCaller struct {
	Origin
	ID     string          `key:"id" short:"true" doc:"The value of caller.id."`
	Scopes []string        `key:"scopes" doc:"The value of caller.scopes."`
	Claims Map[*node.Node] `key:"claims" is:"value" doc:"The value of caller.claims."`
	Token  string          `key:"token" doc:"The bearer token that it authenticated with, for an OAuth exchange."`
}

// TestClient is the client that a test stands for.
type TestClient struct {
	Origin
	Name         string          `key:"name" default:"mcpproxy" doc:"The value of client.name."`
	Version      string          `key:"version" doc:"The value of client.version."`
	Capabilities Map[*node.Node] `key:"capabilities" is:"value" empty:"true" doc:"What it declares. Default: all that the config could require."`
}

// TestReply is what an upstream does with one request.
type TestReply struct {
	Origin
	Status        int             `key:"status" default:"200" doc:"For http: the status."`
	Headers       Map[string]     `key:"headers" doc:"For http: the headers."`
	JSON          *node.Node      `key:"json" is:"value" doc:"For http: a JSON body."`
	Text          string          `key:"text" doc:"For http: a text body."`
	XML           string          `key:"xml" doc:"For http: an XML body."`
	Result        Map[*node.Node] `key:"result" is:"value" doc:"For mcp: the protocol's result, in full."`
	Error         *TestError      `key:"error" doc:"For mcp: a JSON-RPC error."`
	Notifications []*TestNotice   `key:"notifications" doc:"For mcp: what it sends before it answers."`
	Delay         time.Duration   `key:"delay" positive:"true" doc:"How long the reply takes, on the test's clock."`
	Unreachable   bool            `key:"unreachable" doc:"No connection can be made."`
}

// TestError is a JSON-RPC error that an upstream answers with.
type TestError struct {
	Origin
	Code    int        `key:"code" required:"true" doc:"Its code."`
	Message string     `key:"message" doc:"Its message."`
	Data    *node.Node `key:"data" is:"value" doc:"Its data."`
}

// TestNotice is a notification that an upstream sends.
type TestNotice struct {
	Origin
	Method string          `key:"method" required:"true" doc:"Its name."`
	Params Map[*node.Node] `key:"params" is:"value" doc:"Its params."`
}

// Expect is what must come of a call. A map matches one that has more keys, and a list only one as long.
type Expect struct {
	Origin
	Result        *node.Node `key:"result" is:"value" doc:"The route's value. A map may leave keys out; a list must match in length and order."`
	Error         *node.Node `key:"error" is:"value" doc:"Any of the failure's code, message and data."`
	Notifications *node.Node `key:"notifications" is:"value" doc:"All that the call sent, as a list of {method, params, to}."`
	Requests      *node.Node `key:"requests" is:"value" doc:"All that upstreams were sent, as a list."`
	That          *node.Node `key:"that" is:"condition" doc:"An expression on result, error, notifications, requests and elapsed_ms."`
}

const expectHint = "add expect, with result, error, notifications, requests or that"

func (t *Test) check(c *checker) {
	if !c.given("calls") {
		t.checkCall(c)
		if !c.given("expect") {
			c.missing("expect", expectHint)
		}
		return
	}
	for _, key := range []string{"call", "prompt", "resource", "flow", "trigger", "params", "cancel_after", "during", "expect"} {
		c.atMostOne("move "+key+" into an item of calls", key, "calls")
	}
	if !c.failed["calls"] && !slices.ContainsFunc(t.Calls, func(s *TestStep) bool { return s.Expect != nil }) {
		c.invalid("calls", expectHint, "expects nothing")
	}
}

func (s *TestStep) check(c *checker) {
	if c.given("advance") && s.Advance == 0 {
		c.invalid("advance", "say how far the clock moves on, as in advance: 1h", "must be more than zero")
	}
	if !c.given("advance") || len(c.Node.Fields) > 1 {
		s.checkCall(c)
	}
}

func (t *TestCall) checkCall(c *checker) {
	if c.atMostOne("to make several calls, list them under calls", "call", "prompt", "resource", "flow", "trigger") == 0 && !c.hasUnknown {
		c.missing("call, prompt, resource, flow or trigger", "name what it calls, as in call: acme/search")
	}
	for _, key := range []string{"caller", "client", "cancel_after"} {
		c.atMostOne("a trigger is its own caller", "trigger", key)
	}
	c.atMostOne("a resource's params are the variables in its URI", "resource", "params")
	if c.given("during") && !c.failed["during"] && !slices.ContainsFunc(t.During, func(s *TestStep) bool { return !s.OnlyAdvances() }) {
		c.invalid("during", "add one, as in {advance: 1m, trigger: job_done}; the clock moves on by itself while a call waits", "has no call or trigger")
	}
}

func (r *TestReply) check(c *checker) {
	c.atMostOne("a reply is one of these; list the next after it", "json", "text", "xml", "result", "error", "unreachable")
	if r.Status < 200 || r.Status > 599 {
		c.invalid("status", "", "must be from 200 to 599")
	}
}

func (e *Expect) check(c *checker) {
	if len(c.Node.Fields) == 0 {
		c.missing("something to check", "add result, error, notifications, requests or that")
	}
	c.atMostOne("a call has a result or an error", "result", "error")
	if e.Error != nil && e.Error.Kind != node.Object {
		c.invalid("error", "write {code: 404}, or {} for any error", "must be a map")
	}
	for key, n := range map[string]*node.Node{"notifications": e.Notifications, "requests": e.Requests} {
		if n != nil && n.Kind != node.List {
			c.invalid(key, "write [] for none", "must be a list")
		}
	}
	if e.That != nil && e.That.Kind != node.String {
		c.invalid("that", "join several conditions with &&", "must be an expression")
	}
}
