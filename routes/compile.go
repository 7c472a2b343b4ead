package routes

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Plan is a compiled config. It is never changed.
type Plan struct {
	Config *config.Config
	// Routes are the declared routes, in the author's order within each kind, and then the exposed OpenAPI operations.
	Routes []*Route

	// Scopes are those that its allow rules name.
	Scopes []string

	extensions protocol.Object
	// notices has the schema of each declared notification, or nil for one that takes anything.
	notices  map[string]*schema.Schema
	services []*service
	secrets  []string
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
	problems config.Problems
	// subject names what is being compiled, for messages: `tool "search"`.
	subject string
	// exposing is the OpenAPI operation that the route being compiled was made from, if any.
	exposing *config.Operation
	// dataDigest is the hash of the data section.
	dataDigest func() []byte
}

// Compile checks a config and compiles its schemas and expressions. The plan is usable only if no problem is an error.
func Compile(cfg *config.Config) (*Plan, config.Problems) {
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
		c.about(Notification, e.Key)
		c.plan.notices[e.Key] = c.params(e.Value.Params)
	}
	tools := map[string]config.Pos{}
	for _, e := range cfg.Tools {
		tools[e.Key] = e.Pos
	}
	for _, e := range cfg.Methods {
		method := c.route(Method, e)
		if name := e.Value.AsTool; name != "" {
			at := e.Value.At("as_tool")
			c.check(at, protocol.CheckToolName(name))
			if first, taken := tools[name]; taken {
				c.errorf(at, "there is already a tool %q, at %s", name, first)
			}
			tools[name] = at
			c.add(method.as(Tool, name))
		}
	}
	for _, e := range cfg.Tools {
		c.route(Tool, e)
	}
	for _, e := range cfg.Prompts {
		c.route(Prompt, e)
	}
	for _, e := range cfg.Resources {
		c.route(Resource, e)
	}
	for _, e := range cfg.Notifications {
		c.route(Notification, e)
	}
	c.exposeOperations()
	return c.plan, c.problems
}

func (c *compiler) about(kind Kind, name string) { c.subject = fmt.Sprintf("%s %q", kind, name) }

func (c *compiler) report(p config.Problem) {
	if c.subject != "" {
		p.Message = c.subject + ": " + p.Message
	}
	c.problems = append(c.problems, p)
}

func (c *compiler) errorf(at config.Pos, format string, args ...any) {
	c.report(config.Problem{Pos: at, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) hint(at config.Pos, message, hint string) {
	c.report(config.Problem{Pos: at, Message: message, Hint: hint})
}

func (c *compiler) check(at config.Pos, err error) {
	if err != nil {
		c.errorf(at, "%v", err)
	}
}

// unknown reports a name that is not among the choices, with the nearest one.
func (c *compiler) unknown(at config.Pos, what, name string, choices []string, otherwise string) {
	c.hint(at, fmt.Sprintf("unknown %s %q", what, name), cmp.Or(config.DidYouMean(name, choices), otherwise))
}

func (c *compiler) extensions() {
	c.subject = ""
	for _, e := range c.cfg.Extensions {
		if c.cfg.Recording == 0 {
			c.check(e.Pos, protocol.CheckExtensionID(e.Key))
		}
		settings := protocol.Raw("{}")
		switch {
		case e.Value == nil || e.Value.Kind == config.Null:
		case e.Value.Kind == config.Object || c.cfg.Recording > 0:
			settings = e.Value.JSON()
		default:
			c.hint(e.Value.Pos, fmt.Sprintf("the settings of extension %q must be a map", e.Key), "write {} for no settings")
		}
		c.plan.extensions = append(c.plan.extensions, protocol.Member{Name: e.Key, Value: settings})
	}
}

func schemaSource(name string, node *config.Node) schema.Source {
	return schema.Source{Name: name, JSON: node.JSON(), Dir: filepath.Dir(node.Pos.File)}
}

func (c *compiler) namedSchemas() {
	opts := schema.Options{ReadFile: c.cfg.Constants.FileJSON, Nearest: config.Nearest}
	for _, e := range c.cfg.Schemas {
		if e.Value != nil {
			opts.Named = append(opts.Named, schemaSource(e.Key, e.Value))
		}
	}
	var problems []schema.Problem
	c.schemas, problems = schema.NewSet(opts)
	for _, p := range problems {
		c.subject = fmt.Sprintf("schema %q", p.Schema)
		c.schemaProblem(nil, p)
	}
}

func (c *compiler) schemaProblem(node *config.Node, p schema.Problem) {
	if p.Schema != "" {
		node, _ = c.cfg.Schemas.Get(p.Schema)
	}
	c.hint(node.Locate(p.Path, p.OnKey), p.Message, p.Hint)
}

// schema compiles a schema. It gives nil for none, and for one with problems.
func (c *compiler) schema(node *config.Node) *schema.Schema {
	if node == nil || node.Kind == config.Null {
		return nil
	}
	compiled, problems := c.schemas.Compile(schemaSource("", node))
	for _, p := range problems {
		c.schemaProblem(node, p)
	}
	if len(problems) > 0 {
		return nil
	}
	return compiled
}

func (c *compiler) params(node *config.Node) *schema.Schema {
	compiled := c.schema(node)
	if compiled != nil && !compiled.IsObject() {
		c.hint(node.Pos, "params must describe an object", "name each field, as in `params: {query: string}`")
		return nil
	}
	return compiled
}

func (c *compiler) add(route *Route) *Route {
	c.plan.Routes = append(c.plan.Routes, route)
	return route
}

func (c *compiler) route(kind Kind, e config.Entry[*config.Route]) *Route {
	decl := c.inherit(kind, e.Value)
	c.subject = ""
	c.checkName(kind, e)
	c.about(kind, e.Key)
	route := &Route{Kind: kind, Name: e.Key, Decl: decl, requires: decl.Requires, timeout: decl.Timeout, cache: decl.Cache}
	c.checkKeys(route)
	route.guard = c.guard(decl.Allow)
	if kind == Notification {
		route.Params = c.plan.notices[e.Key]
	} else {
		route.Params, route.Result = c.params(decl.Params), c.schema(decl.Result)
	}
	if kind == Resource && !route.listedAsURI() {
		route.pattern, _ = parseURI(e.Key) // checkName has reported it
		c.checkVariables(route, e.Pos)
	}
	if route.Params != nil && (kind == Tool || decl.AsTool != "") {
		_, err := protocol.FindMirrors(route.Params.Published())
		c.check(decl.At("params"), err)
	}
	route.sample = c.sampler(route)
	if hasBody(&decl.Body) || decl.Mock == nil || kind == Notification {
		route.body = c.body(route, &decl.Body, e.Pos, nil)
	}
	route.mock = c.mock(route, e.Pos)
	c.checkCache(route)
	route.completers, route.hash = c.completions(route), c.hash(route)
	return c.add(route)
}

func (k Kind) checkName(name, extension string) error {
	switch k {
	case Tool:
		return protocol.CheckToolName(name)
	case Prompt:
		return nil
	case Resource:
		_, err := parseURI(name)
		return err
	}
	err := protocol.CheckCustomName(name, extension)
	if err == nil && strings.HasPrefix(name, "skills/") && !protocol.Official(extension) {
		return errors.New(`"skills/" belongs to an official extension: add "extension: io.modelcontextprotocol/skills"`)
	}
	return err
}

// checkKeys reports the keys of a route that mean nothing for its kind, or hold what clients would choke on.
func (c *compiler) checkKeys(route *Route) {
	decl := route.Decl
	for _, only := range []struct {
		key   string
		kinds []Kind
	}{
		{"as_tool", []Kind{Method}},
		{"result", []Kind{Method, Tool, Resource}},
		{"complete", []Kind{Prompt, Resource}},
		{"cache", []Kind{Method, Tool, Prompt, Resource}},
		{"name", []Kind{Resource}},
		{"listed", []Kind{Tool, Prompt, Resource}},
		{"mime_type", []Kind{Method, Tool, Prompt, Resource}},
		{"annotations", []Kind{Method, Tool, Resource}},
	} {
		if decl.Has(only.key) && !slices.Contains(only.kinds, route.Kind) {
			c.errorf(decl.KeyAt(only.key), "%s does not apply to a %s", only.key, route.Kind)
		}
	}
	if id := decl.Extension; id != "" && c.plan.extensions.Get(id) == nil {
		c.unknown(decl.At("extension"), "extension", id, c.cfg.Extensions.Keys(), "declare it under extensions")
	}
	capabilities := protocol.QuestionCapabilities()
	for _, name := range decl.Requires {
		if !slices.Contains(capabilities, name) && protocol.CheckExtensionID(name) != nil {
			c.unknown(decl.At("requires"), "capability", name, capabilities, "name an extension id, sampling, elicitation or roots")
		}
	}
	c.checkPublished(route)
	route.timeout = cmp.Or(route.timeout, defaultTimeout)
}

// builtIn compiles a schema that is part of the program.
func (c *compiler) builtIn(source string) *schema.Schema {
	compiled, problems := c.schemas.Compile(schema.Source{JSON: protocol.Raw(source)})
	if len(problems) > 0 {
		panic("built-in schema: " + problems[0].Message)
	}
	return compiled
}
