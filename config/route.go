package config

import (
	"strings"
	"time"

	"mcpproxy/config/node"
)

// Route declares a method, tool, prompt, resource or notification.
type Route struct {
	Origin
	Description string          `key:"description" doc:"What it does, for clients and models."`
	Title       string          `key:"title" doc:"A name for people."`
	Annotations *node.Node      `key:"annotations" is:"value" doc:"Published as the protocol defines them."`
	Icons       *node.Node      `key:"icons" is:"value" doc:"Published as the protocol defines them."`
	Meta        *node.Node      `key:"meta" is:"value" doc:"Published as _meta."`
	Name        string          `key:"name" doc:"On a resource: its name. Default: its URI."`
	MimeType    string          `key:"mime_type" doc:"The media type of a resource, or of the bytes that a tool or prompt gives."`
	Params      *node.Node      `key:"params" is:"schema" doc:"What a call must look like: a field list or JSON Schema."`
	Result      *node.Node      `key:"result" is:"schema" doc:"What the answer must look like: a field list, a type name or JSON Schema."`
	Extension   string          `key:"extension" doc:"The extension that this route belongs to."`
	Requires    []string        `key:"requires" doc:"Extension ids, or sampling, elicitation or roots, that the client must have declared."`
	AsTool      string          `key:"as_tool" doc:"On a method: also serve it as the tool of this name."`
	Complete    Map[*node.Node] `key:"complete" is:"template" doc:"On a prompt or resource template: argument to its list of suggestions."`
	List        *node.Node      `key:"list" is:"template" doc:"On a resource template: the entries that resources/list shows, known at load."`
	Timeout     time.Duration   `key:"timeout" positive:"true" default:"30s" doc:"How long the body may run. For a task the default is 1h."`
	Allow       *node.Node      `key:"allow" is:"condition" doc:"Who may call it, see it listed, complete it and subscribe to it: a condition on caller, request.headers and data."`
	Cache       time.Duration   `key:"cache" positive:"true" doc:"How long a success is remembered, for each caller and params."`
	Listed      *node.Node      `key:"listed" is:"literal" doc:"Its entry in the protocol's list, published as written and never enforced; or false to leave it out of the list. A method with replay may have an inputSchema here, for its defaults."`
	RateLimit   *RateLimit      `key:"rate_limit" doc:"How often each caller may call it."`
	Task        *Task           `key:"task" doc:"On a tool: run the body in the background, where it outlives a disconnect and a restart."`
	Mock        *Mock           `key:"mock" doc:"A second body, for --mock."`
	// ReplayFallback is "" where the top level's applies.
	ReplayFallback string `key:"replay_fallback" enum:"nearest,example,none" doc:"What answers a call that matches no replay entry. Default: the top level's."`
	SizeControls
	Hooks
	Body `group:"body"`

	// Trigger is what it was made from, if it is a trigger.
	Trigger *Trigger
	// Broken is set when the loader found errors in this route, so that no more are made of what is missing.
	Broken bool
}

// RateLimit is an allowance of calls.
type RateLimit struct {
	Origin
	Requests int           `key:"requests" required:"true" positive:"true" doc:"How many calls are let in."`
	Per      time.Duration `key:"per" required:"true" positive:"true" doc:"In how long, counted from the first of them."`
}

// Body is what a route does, in the order of its fields. A layer that gives any part of it replaces all of it.
type Body struct {
	Steps      []*Step     `key:"steps" doc:"Steps that run first, in order."`
	HTTP       *HTTPStep   `key:"http" answers:"true" doc:"Call an HTTP upstream."`
	MCP        *MCPStep    `key:"mcp" answers:"true" doc:"Call an MCP upstream."`
	Call       *CallStep   `key:"call" answers:"true" doc:"Answer with the value of a flow or of another route."`
	Respond    *node.Node  `key:"respond" answers:"true" is:"template" doc:"The answer, which the proxy puts in the protocol's form."`
	RespondRaw *node.Node  `key:"respond_raw" answers:"true" is:"template" doc:"The protocol's result, written out in full."`
	Fail       *FailStep   `key:"fail" answers:"true" doc:"Answer with an error."`
	Replay     []*Recorded `key:"replay" answers:"true" doc:"Answer as the recorded call with the same params did."`
	OnError    []*Step     `key:"on_error" doc:"Steps that run when the body fails or times out."`
	OnCancel   []*Step     `key:"on_cancel" doc:"Steps that run when the caller cancels or disconnects."`
}

// Acts reports whether anything is written that a route could do.
func (b *Body) Acts() bool {
	return len(b.Steps) > 0 || b.HTTP != nil || b.MCP != nil || b.Call != nil || b.Respond != nil || b.RespondRaw != nil || b.Fail != nil || b.Replay != nil
}

func (*Body) check(c *checker) {
	if at := c.Node.AnswerLostAt; (at != node.Pos{}) && c.d.section() != "notifications" {
		c.d.failf(at, "a layer that gives part of a body replaces all of it: repeat respond, replay, http or mcp here",
			"%s: this layer takes its answer away, so a call that gets past these steps would succeed with nothing", c.d.path())
	}
	c.atMostOne("to make several calls, list them under steps", "http", "mcp")
	for _, answer := range []string{"respond", "respond_raw", "fail", "replay"} {
		c.atMostOne("to use the call's value, list it under steps and name that with as", "call", answer)
	}
	c.atMostOne("a route has one answer; to choose between them, use steps with if", "respond", "respond_raw", "fail", "replay")
}

// Mock is a route's second body, which --mock serves. With no body of its own it answers with an example.
type Mock struct {
	Origin
	Faults *Faults `key:"faults" doc:"Slowness and failures to inject."`
	Body   `group:"body"`
}

// Faults makes a mock, or the routes of a rule, slow or unreliable.
type Faults struct {
	Origin
	Delay      string        `key:"delay" doc:"A pause before each call: 200ms, or a range such as 50ms..300ms."`
	ErrorRate  float64       `key:"error_rate" doc:"The share of calls, from 0 to 1, that fail with error or http_status. Default: 1 with http_status, and otherwise 0."`
	Error      *FailStep     `key:"error" doc:"What those calls get. Default: 503."`
	DropRate   float64       `key:"drop_rate" doc:"The share of calls, from 0 to 1, that get no answer."`
	HTTPStatus int           `key:"http_status" doc:"Makes each failure a refusal with this HTTP status, from 400 to 599, as a gateway would send."`
	RetryAfter time.Duration `key:"retry_after" doc:"The Retry-After header of that refusal, rounded up to seconds."`

	// Shortest and Longest are the ends of Delay.
	Shortest, Longest time.Duration
}

func (f *Faults) check(c *checker) {
	if c.given("delay") {
		from, to, isRange := strings.Cut(f.Delay, "..")
		if !isRange {
			to = from
		}
		var errFrom, errTo error
		f.Shortest, errFrom = time.ParseDuration(strings.TrimSpace(from))
		f.Longest, errTo = time.ParseDuration(strings.TrimSpace(to))
		if errFrom != nil || errTo != nil || f.Shortest < 0 || f.Longest < f.Shortest {
			c.invalid("delay", "write 200ms, or 50ms..300ms with a unit on both ends", "must be a duration, or a range from the shorter to the longer")
		}
	}
	for key, rate := range map[string]float64{"error_rate": f.ErrorRate, "drop_rate": f.DropRate} {
		if rate < 0 || rate > 1 {
			c.invalid(key, "0.1 is one call in ten", "must be from 0 to 1")
		}
	}
	if c.given("http_status") && (f.HTTPStatus < 400 || f.HTTPStatus > 599) {
		c.invalid("http_status", "429, 502, 503 and 504 are the usual ones", "must be from 400 to 599")
	}
	if c.given("retry_after") && !c.given("http_status") {
		c.missing("http_status", "retry_after is a header of an HTTP refusal, as with http_status: 429")
	}
	switch {
	case c.given("error_rate"):
	case c.given("http_status"):
		f.ErrorRate = 1
	case c.given("error"):
		c.missing("error_rate", "say how often the error comes, as in error_rate: 0.1")
	}
}
