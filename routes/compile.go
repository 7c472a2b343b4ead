package routes

import (
	"cmp"
	"fmt"
	"sync"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Plan is a compiled config. It is never changed.
type Plan struct {
	Config *config.Config
	// Routes are the declared routes, in the author's order within each kind, and then the exposed OpenAPI operations.
	Routes []*Route

	Scopes Scopes

	extensions protocol.Object
	// notices has the schema of each declared notification, or nil for one that takes anything.
	notices  map[string]*schema.Schema
	services []*service
	// credentials are those that are written outside the secrets section.
	credentials mask.Credentials
	// start has the values that state starts with.
	start map[string]protocol.Raw
	// warned has what checkOffered has said, since a plan is bound again whenever a catalogue changes.
	warned *sync.Map
}

// compiler gathers every problem of a config while it builds the plan.
type compiler struct {
	cfg      *config.Config
	plan     *Plan
	schemas  *schema.Set
	problems node.Problems
	// subject names what is being compiled, for messages: `tool "search"`.
	subject string
	// exposing is the OpenAPI operation that the route being compiled was made from, if any.
	exposing *config.Operation
	// withheld has the paths that the values of that operation must not spell.
	withheld []operationPath
	// mockOnly has the tools that have only a mock and the name of an operation, until it is known which are exposed.
	mockOnly config.Map[*config.Route]
	// dataDigest is the hash of the data section.
	dataDigest func() []byte
}

// Compile checks a config and compiles its schemas and expressions. The plan is usable only if no problem is an error.
func Compile(cfg *config.Config) (*Plan, node.Problems) {
	c := &compiler{cfg: cfg, plan: &Plan{Config: cfg, notices: map[string]*schema.Schema{}, start: map[string]protocol.Raw{}, warned: new(sync.Map)}}
	c.dataDigest = sync.OnceValue(func() []byte { return []byte(digest(mapJSON(cfg.Data).Raw())) })
	for _, m := range mapJSON(cfg.State) {
		c.plan.start[m.Name] = m.Value
	}
	c.checkRecording()
	c.namedSchemas()
	c.extensions()
	c.services()
	// Steps are checked against the notifications' schemas, so those come first.
	for _, e := range cfg.Notifications {
		c.about(protocol.Notification, e.Key)
		c.plan.notices[e.Key] = c.params(e.Value.Params)
	}
	tools := map[string]node.Pos{}
	for _, e := range cfg.Tools {
		tools[e.Key] = e.Pos
	}
	for _, e := range cfg.Methods {
		method := c.route(protocol.Method, e)
		if name := e.Value.AsTool; name != "" {
			at := e.Value.At("as_tool")
			c.check(at, protocol.CheckToolName(name))
			if first, taken := tools[name]; taken {
				c.errorf(at, "there is already a tool %q, at %s", name, first)
			}
			tools[name] = at
			c.add(method.as(protocol.Tool, name))
		}
	}
	for _, e := range cfg.Tools {
		if c.mocksOperation(e) {
			c.mockOnly = append(c.mockOnly, e)
		} else {
			c.route(protocol.Tool, e)
		}
	}
	for _, e := range cfg.Prompts {
		c.route(protocol.Prompt, e)
	}
	for _, e := range cfg.Resources {
		c.route(protocol.Resource, e)
	}
	for _, e := range cfg.Notifications {
		c.route(protocol.Notification, e)
	}
	c.exposeOperations()
	return c.plan, c.problems
}

func (c *compiler) about(kind protocol.Kind, name string) {
	c.subject = fmt.Sprintf("%s %q", kind, name)
}

func (c *compiler) report(p node.Problem) {
	if c.subject != "" {
		p.Message = c.subject + ": " + p.Message
	}
	c.problems = append(c.problems, p)
}

func (c *compiler) errorf(at node.Pos, format string, args ...any) {
	c.report(node.Problem{Pos: at, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) hint(at node.Pos, message, hint string) {
	c.report(node.Problem{Pos: at, Message: message, Hint: hint})
}

func (c *compiler) check(at node.Pos, err error) {
	if err != nil {
		c.errorf(at, "%v", err)
	}
}

// unknown reports a name that is not among the choices, with the nearest one.
func (c *compiler) unknown(at node.Pos, what, name string, choices []string, otherwise string) {
	c.hint(at, fmt.Sprintf("unknown %s %q", what, name), cmp.Or(node.DidYouMean(name, choices), otherwise))
}

func (c *compiler) extensions() {
	c.subject = ""
	for _, e := range c.cfg.Extensions {
		if c.cfg.Recording == 0 {
			c.check(e.Pos, protocol.CheckExtensionID(e.Key))
		}
		settings := protocol.Raw("{}")
		switch {
		case e.Value == nil || e.Value.Kind == node.Null:
		case e.Value.Kind == node.Object || c.cfg.Recording > 0:
			settings = e.Value.JSON()
		default:
			c.hint(e.Value.Pos, fmt.Sprintf("the settings of extension %q must be a map", e.Key), "write {} for no settings")
		}
		c.plan.extensions = append(c.plan.extensions, protocol.Member{Name: e.Key, Value: settings})
	}
}

func (c *compiler) add(route *Route) *Route {
	c.plan.Routes = append(c.plan.Routes, route)
	return route
}
