package config

import (
	"reflect"
	"slices"
	"time"

	"mcpproxy/config/node"
)

// StepKind describes one action of a step, such as sleep. Package routes has the table of them.
type StepKind struct {
	// Key is its name in a config. Doc and Is are what the tags of those names would be.
	Key, Doc, Is string
	// Type is what its value is decoded into.
	Type   reflect.Type
	Traits Traits
}

// Traits is what holds for every step of a kind.
type Traits uint8

const (
	// Calls means that it calls an upstream, and sets response.
	Calls Traits = 1 << iota
	// Answers means that it ends the route.
	Answers
	// Pure means that running it twice is the same as running it once.
	Pure
	// MayWrite means that it may change something outside the call, itself or through the steps inside it.
	MayWrite
	// InLogin means that it needs neither a caller nor a store, and so can be part of a login.
	InLogin
	// Returns means that as the last step of a body it ends the route with its outcome.
	Returns
)

// Step is one action, with a condition and a name for its outcome.
type Step struct {
	Origin
	If *node.Node `key:"if" is:"condition" doc:"Run the step only when this is true."`
	As string     `key:"as" doc:"A name for the step's outcome."`

	// Kind is the zero value for a step that lacks its action. Value has the kind's Type.
	Kind  StepKind
	Value any
}

// Is reports whether the step has any of the traits.
func (s *Step) Is(traits Traits) bool { return s.Kind.Traits&traits != 0 }

// AlwaysAnswers reports whether the step, as the last of a body, ends the route whenever it is reached.
func (s *Step) AlwaysAnswers() bool { return s.Is(Answers|Returns) && s.If == nil }

// Children gives the steps directly inside a step: its value, or the fields of that, that are lists of steps.
func (s *Step) Children() []*Step {
	children, _ := s.Value.([]*Step)
	if v := reflect.Indirect(reflect.ValueOf(s.Value)); v.Kind() == reflect.Struct {
		for field, value := range v.Fields() {
			if field.Type == reflect.TypeOf(children) {
				children = append(children, value.Interface().([]*Step)...)
			}
		}
	}
	return children
}

// AnyStep reports whether one of the steps, or of those inside them at any depth, has any of the traits.
func AnyStep(steps []*Step, traits Traits) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool { return s.Is(traits) || AnyStep(s.Children(), traits) })
}

// NotifyStep sends a notification.
type NotifyStep struct {
	Origin
	Method string     `key:"method" required:"true" doc:"The notification's name."`
	Params *node.Node `key:"params" is:"template" doc:"Its params."`
	To     *node.Node `key:"to" is:"template" doc:"Send it to listening clients: all, a caller's id, or a list of ids. Default: to the caller, within the call."`
}

// FailStep ends a route with an error. A bare string is its message.
type FailStep struct {
	Origin
	Code    *node.Node `key:"code" is:"template" doc:"The JSON-RPC error code. Default: 400."`
	Message *node.Node `key:"message" is:"template" required:"true" short:"true" doc:"What went wrong."`
	Data    *node.Node `key:"data" is:"template" doc:"Details for the caller."`
}

// EachStep loops over a list.
type EachStep struct {
	Origin
	In          *node.Node `key:"in" is:"template" required:"true" doc:"The list."`
	Name        string     `key:"name" default:"item" doc:"The name of the current item."`
	Steps       []*Step    `key:"steps" required:"true" doc:"The steps of one round."`
	Concurrency int        `key:"concurrency" positive:"true" default:"1" doc:"How many rounds run side by side."`
}

// RepeatStep polls or pages.
type RepeatStep struct {
	Origin
	Steps []*Step       `key:"steps" required:"true" doc:"The steps of one round."`
	Until *node.Node    `key:"until" is:"condition" required:"true" doc:"Checked after each round."`
	Max   int           `key:"max" positive:"true" default:"20" doc:"Reaching this many rounds is a failure."`
	Every time.Duration `key:"every" doc:"The pause between rounds."`
}

// MCPStep calls an MCP upstream. A bare string is the upstream's name.
type MCPStep struct {
	Origin
	Upstream string          `key:"upstream" own:"true" required:"true" short:"true" doc:"The upstream's name."`
	Method   string          `key:"method" doc:"The method to call. Default: the route's own name."`
	Tool     string          `key:"tool" doc:"The tool to call. Default: the route's own name."`
	Params   *node.Node      `key:"params" is:"template" doc:"Default: the route's own."`
	Fixed    Map[*node.Node] `key:"fixed" is:"template" doc:"Arguments that are pinned, and taken out of the published schema."`
}

func (*Step) check(c *checker) {
	actions := c.shape.keyNames()
	actions = actions[slices.Index(actions, "as")+1:]
	if c.atMostOne(`a step has one action: start the next step with "- "`, actions...) == 0 && !c.hasUnknown {
		c.missing("an action", "add one of "+orList(actions)+`; if and as go in the same "- " item as their action`)
	}
}

// Question is what an ask step puts to the client.
type Question struct {
	Origin
	Method   string     `key:"method" required:"true" enum:"elicitation/create,sampling/createMessage,roots/list" doc:"What kind of question it is."`
	Params   *node.Node `key:"params" is:"template" doc:"Its params, as the protocol defines them."`
	Optional bool       `key:"optional" doc:"Bind whatever reply comes, and nil where the client can't be asked."`
}

// HTTPStep calls an HTTP upstream.
type HTTPStep struct {
	Origin
	Upstream      string          `key:"upstream" own:"true" required:"true" doc:"The upstream's name."`
	Method        string          `key:"method" doc:"Default: GET, or POST when there is a body."`
	BasePath      string          `key:"base_path" doc:"Takes the place of the path of the upstream's url, for this step."`
	Path          *node.Node      `key:"path" is:"template" doc:"Added to the upstream's url. Each value is one escaped segment."`
	URL           *node.Node      `key:"url" is:"template" doc:"In place of path: a link that the upstream gave, which must lie under its url."`
	Query         *node.Node      `key:"query" is:"template" doc:"Query parameters. A list repeats its key and null is left out."`
	Headers       Map[*node.Node] `key:"headers" is:"template" doc:"Request headers."`
	Cookies       *node.Node      `key:"cookies" is:"template" doc:"Cookies, by name."`
	JSON          *node.Node      `key:"json" is:"template" doc:"A JSON body."`
	Form          *node.Node      `key:"form" is:"template" doc:"A URL-encoded form body, written as query is."`
	Multipart     *node.Node      `key:"multipart" is:"template" doc:"A multipart form body. A file is {filename, content_type, base64} or {filename, content}, and a field with a media type is {value, content_type}."`
	XML           *node.Node      `key:"xml" is:"template" doc:"An XML body, as text in which each value is escaped."`
	Body          *node.Node      `key:"body" is:"template" doc:"A body that is sent as it is: text, bytes or {base64: TEXT}."`
	OmitEmptyBody bool            `key:"omit_empty_body" doc:"Send no body when json, form or multipart has no fields."`
	Operation     string          `key:"operation" doc:"An operation of the upstream's OpenAPI document, in place of method, path and body."`
	Params        *node.Node      `key:"params" is:"template" doc:"With operation: its params. Default: the route's own."`
	Fixed         Map[*node.Node] `key:"fixed" is:"template" doc:"With operation: params that are pinned, and taken out of the published schema."`
	OKStatus      []int           `key:"ok_status" doc:"Statuses beside 2xx that are no failure."`
	Idempotent    bool            `key:"idempotent" doc:"Whether the request is safe to repeat. Default: as its method says."`
	Parse         string          `key:"parse" enum:"json,xml,text,bytes" doc:"How to read the reply. Default: as its Content-Type says."`
	AsList        []string        `key:"as_list" doc:"XML elements that are lists even when there is only one."`
}

func (s *HTTPStep) check(c *checker) {
	c.atMostOne("a request goes to one place", "path", "url", "operation")
	c.atMostOne("a request has one body, and an operation brings its own", "json", "form", "multipart", "xml", "body", "operation")
	c.atMostOne("base_path goes only with path", "base_path", "url", "operation")
	c.atMostOne("an operation brings its own method", "method", "operation")
	for _, key := range []string{"params", "fixed"} {
		if c.given(key) && s.Operation == "" {
			c.invalid(key, "to send values, use query, json or form", "goes only with operation")
		}
	}
	if s.OmitEmptyBody && s.JSON == nil && s.Form == nil && s.Multipart == nil {
		c.invalid("omit_empty_body", "", "goes only with json, form or multipart")
	}
	for _, status := range s.OKStatus {
		if status < 100 || status > 599 {
			c.invalid("ok_status", "", "has %d, which is not an HTTP status", status)
		}
	}
}
