// Package configtest runs the tests of a config on the real engine, with fake upstreams, virtual time and fresh state.
package configtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// Suite is the tests of one config, ready to run.
type Suite struct {
	plan        *routes.Plan
	credentials mask.Credentials
	specs       []upstream.Spec
	// catalogs replace what MCP upstreams would list.
	catalogs map[string]*upstream.Catalog
	tests    []*test
	reached  map[*config.Route]bool
}

type test struct {
	*config.Test
	table *routes.Table
	// calls are made one after the other. All has those of their during too.
	calls, all []*call
}

// tableKey tells apart the tests that need tables of their own.
type tableKey struct {
	pack *config.Pack
	mock bool
}

// call is an item of a test. Its name is empty if it only moves the clock.
type call struct {
	*config.TestStep
	kind protocol.Kind
	// key is the one that name was written under.
	key, name string
	that      *expr.Template
	during    []*call
}

// Compile checks a plan's tests against its routes and upstreams.
func Compile(plan *routes.Plan) (*Suite, node.Problems) {
	s := &Suite{plan: plan, reached: map[*config.Route]bool{}, catalogs: map[string]*upstream.Catalog{}}
	if len(plan.Config.Tests) == 0 {
		return s, nil
	}
	s.credentials = plan.Credentials()
	s.specs = plan.Specs(engine.Services{}, nil) // the services are for requests on behalf of no caller, and tests make none
	for _, decl := range plan.Config.Tests {
		s.tests = append(s.tests, newTest(decl))
	}
	s.fillCatalogs()
	templates := template.NewCompiler(plan.Config, &node.Reporter{})
	problems := &templates.Problems
	tables := map[tableKey]*routes.Table{}
	for _, t := range s.tests {
		key := tableKey{t.Pack, t.Mock}
		if tables[key] == nil {
			tables[key] = s.bind(t)
		}
		t.table = tables[key]
		templates.Enter(t.Pack)
		if t.Calls != nil {
			s.checkReplies(t, t.Upstreams, problems)
		}
		for _, c := range t.all {
			var result *expr.Shape
			s.checkReplies(t, c.Upstreams, problems)
			if c.key != "" {
				if route := s.resolve(t, c, problems); route != nil && route.Result != nil && !route.Info().GivesWhole {
					result = template.FieldsShape(route.Result.Fields())
				}
			}
			if c.Expect != nil && c.Expect.That != nil {
				c.that = expectationNames(templates, result).Condition(c.Expect.That).Template
			}
		}
	}
	return s, *problems
}

// expectationNames gives the names that "that" may read.
func expectationNames(templates *template.Compiler, result *expr.Shape) *template.Names {
	listOf := func(fields ...string) *expr.Shape { return &expr.Shape{Items: template.ClosedShape(fields...)} }
	return templates.Names(&template.Reads{}, map[string]*expr.Shape{
		"result": result, "error": template.ErrorShape(), "notifications": listOf("method", "params", "to"), "elapsed_ms": nil,
		"requests": listOf("upstream", "method", "headers", "path", "query", "body", "json", "form", "params", "tool", "prompt"),
	})
}

func newTest(decl *config.Test) *test {
	t, steps := &test{Test: decl}, decl.Calls
	if steps == nil {
		steps = []*config.TestStep{{TestCall: decl.TestCall}}
	}
	t.calls = t.newCalls(steps)
	return t
}

func (t *test) newCalls(steps []*config.TestStep) (calls []*call) {
	for _, step := range steps {
		c := &call{TestStep: step, name: cmp.Or(step.Call, step.Prompt, step.Resource, step.Flow, step.Trigger)}
		switch {
		case step.Prompt != "":
			c.kind, c.key = protocol.Prompt, "prompt"
		case step.Flow != "":
			c.kind, c.key = protocol.Flow, "flow"
		case step.Trigger != "":
			c.kind, c.key = protocol.Trigger, "trigger"
		case step.Resource != "":
			c.kind, c.key = protocol.Resource, "resource"
		case strings.Contains(step.Call, "/"):
			c.kind, c.key = protocol.Method, "call"
		case !step.OnlyAdvances():
			c.kind, c.key = protocol.Tool, "call"
		}
		if c.kind == protocol.Tool || c.kind == protocol.Prompt || c.kind == protocol.Trigger {
			c.name = t.Pack.Prefixed(c.name)
		}
		calls, t.all = append(calls, c), append(t.all, c)
		c.during = t.newCalls(step.During)
	}
	return calls
}

func (s *Suite) bind(t *test) *routes.Table {
	deps := s.newTestRun(t).deps
	defer func() { _ = deps.Store.Close() }() // memory closes without fail
	// A pack's tests can't know of the rules that a config puts around it.
	deps.ForTests, deps.TestedPack = true, t.Pack
	if t.Mock {
		deps.Mocks, deps.Upstreams = routes.Mocks{"*"}, &upstream.Set{}
	}
	return s.plan.Bind(deps)
}

// fillCatalogs has each exposing MCP upstream list the names that tests call, so that expose decides on them as it would live.
// Where a test has replies for some of those upstreams, only they list its names.
func (s *Suite) fillCatalogs() {
	var exposing config.Map[*config.Upstream]
	for _, e := range s.plan.Config.Upstreams {
		if e.Value.Type == "mcp" && e.Value.Expose != nil {
			exposing, s.catalogs[e.Key] = append(exposing, e), &upstream.Catalog{HasResources: true}
		}
	}
	for _, t := range s.tests {
		for _, c := range t.all {
			named := slices.Concat(t.Upstreams.Keys(), c.Upstreams.Keys())
			chosen := slices.ContainsFunc(named, func(name string) bool { return s.catalogs[name] != nil })
			for _, e := range exposing {
				name, prefixed := strings.CutPrefix(c.name, e.Value.Expose.Prefix)
				catalog, entry := s.catalogs[e.Key], protocol.Object{}.WithText("name", name)
				switch {
				case chosen && !slices.Contains(named, e.Key):
				case c.kind == protocol.Resource:
					catalog.Resources = append(catalog.Resources, entry.WithText("uri", c.name))
				case c.kind == protocol.Tool && prefixed:
					catalog.Tools = append(catalog.Tools, entry)
				case c.kind == protocol.Prompt && prefixed:
					catalog.Prompts = append(catalog.Prompts, entry)
				}
			}
		}
	}
}

// resolve finds the route that a call names. It gives nil for a list, and after adding a problem.
func (s *Suite) resolve(t *test, c *call, problems *node.Problems) *routes.Route {
	switch c.Call {
	case protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates, protocol.MethodComplete:
		return nil
	}
	route := t.table.Lookup(c.kind, c.name)
	if c.kind == protocol.Trigger {
		route = t.table.FindTrigger(c.name)
	}
	if route == nil && c.kind == protocol.Method {
		if route = t.table.Lookup(protocol.Notification, c.name); route != nil {
			c.kind = protocol.Notification
		}
	}
	if route != nil {
		s.reached[route.Decl] = true
		return route
	}
	hint := node.DidYouMean(c.name, t.table.Names(c.kind))
	if c.kind == protocol.Flow {
		hint = node.DidYouMean(c.name, s.plan.Config.Flows.Keys())
	}
	for _, other := range s.plan.Callable() {
		switch {
		case other.Name != c.name:
		case other.Kind == c.kind || other.Kind == protocol.Notification && c.kind == protocol.Method:
			hint = "it has only a mock body, so add mock: true to the test"
		default:
			hint = fmt.Sprintf("there is a %s of that name; a test has the keys call, prompt, resource, flow and trigger", other.Kind)
		}
	}
	problems.Hintf(c.At(c.key), hint, "test %q: unknown %s %q%s", t.Name, c.kind, c.name, t.Pack.Trail())
	return nil
}

func (s *Suite) checkReplies(t *test, upstreams config.Map[[]*config.TestReply], problems *node.Problems) {
	declared := s.plan.Config.Upstreams
	for _, e := range upstreams {
		service, ok := declared.Get(e.Key)
		if !ok {
			problems.Hintf(e.Pos, node.DidYouMean(e.Key, declared.Keys()), "test %q: unknown upstream %q", t.Name, e.Key)
			continue
		}
		own, foreign := []string{"status", "headers", "json", "text", "xml"}, []string{"result", "error", "notifications"}
		if service.Type == "mcp" {
			own, foreign = foreign, own
		}
		for _, reply := range e.Value {
			if i := slices.IndexFunc(foreign, reply.Has); i >= 0 {
				problems.Hintf(reply.KeyAt(foreign[i]), "its replies have "+strings.Join(own, ", "),
					"test %q: upstream %q has type %s, so a reply can't have %s", t.Name, e.Key, service.Type, foreign[i])
			}
		}
	}
}

// Unreached gives the declared routes that no test calls.
func (s *Suite) Unreached() []*routes.Route {
	return slices.DeleteFunc(s.plan.Callable(), func(route *routes.Route) bool { return s.reached[route.Decl] })
}
