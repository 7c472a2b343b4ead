package routes

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/steps"
)

// Mocks has the patterns of the routes to mock. Nil mocks none.
type Mocks []string

// All reports whether every route is mocked, so that no upstream is needed.
func (m Mocks) All() bool { return slices.Contains(m, "*") }

// covers also matches a method and its tool by each other's name.
func (m Mocks) covers(route *Route) bool {
	paired := route.Decl != nil && route.Decl.AsTool != ""
	return protocol.MatchAny(m, route.Name) || paired && (protocol.MatchAny(m, route.Decl.AsTool) || protocol.MatchAny(m, route.method))
}

// mockBody is what a route does when it is mocked.
type mockBody struct {
	*compile.Body
	// sampled means that it may respond with an example, and blank that it has nothing to make one from.
	sampled, blank bool
}

// mock compiles what a route does when it is mocked. It gives nil if that is what it does anyway.
func (c *compiler) mock(route *Route, at node.Pos) *mockBody {
	decl := cmp.Or(route.Decl.Mock, &config.Mock{})
	calls := route.body != nil && route.body.NeedsMock
	if route.Decl.Mock == nil && !calls {
		return nil
	}
	if config.AnyStep(slices.Concat(c.Flatten(&decl.Body), decl.OnError, decl.OnCancel), config.Calls) {
		c.Hint(route.Decl.KeyAt("mock"), "a mock can't call an upstream", "under --mock none is contacted; answer with respond, state or example()")
	}
	if decl.Acts() {
		return &mockBody{Body: c.mockBlock(route, decl).WholeBody(&decl.Body, route.Decl.KeyAt("mock"))}
	}
	if decl.OnCancel != nil {
		c.Hint(decl.KeyAt("on_cancel"), "a mock with no body of its own can't have on_cancel", "add steps or respond under mock")
	}
	mock := c.defaultMock(route, decl, at)
	if decl.OnError == nil && route.body != nil && !config.AnyStep(route.Decl.OnError, config.Calls) {
		// A name that only the live steps bind is nil, as it is when the first of them fails.
		mock.OnError, mock.GivesWhole = route.body.OnError, route.body.GivesWhole
		mock.Reads.Note(route.body.Reads.Paths...)
	}
	return mock
}

func (c *compiler) mockBlock(route *Route, decl *config.Mock) *compile.Block {
	b := c.NewBlock(&route.Route)
	steps.AddFaults(b, decl.Faults)
	return b
}

// defaultMock compiles a mock that has no body of its own. The route's own steps run, up to a call that no document describes.
func (c *compiler) defaultMock(route *Route, decl *config.Mock, at node.Pos) *mockBody {
	if route.body == nil {
		if route.Example == nil && route.Decl.Result == nil && !route.Decl.Broken {
			c.Hint(at, "nothing answers it", route.mockHint())
		}
		b := c.mockBlock(route, decl)
		b.Facts.Steps, b.Facts.Waits = append(b.Facts.Steps, &engine.Step{Do: c.madeUpAnswer(route, at)}), b.Waits
		return &mockBody{Body: b.End(decl.OnError), sampled: route.Example != nil, blank: route.Example == nil}
	}
	body := *route.body
	body.OnError = nil
	if decl.Faults != nil || decl.OnError != nil {
		own := route.Decl.Body
		own.OnError = decl.OnError
		body = *c.mockBlock(route, decl).WholeBody(&own, at) // a problem that this finds again is shown once
	}
	if body.NeedsMock && route.Result != nil {
		body.Fallback = c.madeUpAnswer(route, at)
	}
	if body.UndocumentedSteps == nil {
		return &mockBody{Body: &body}
	}
	answer := c.madeUpAnswer(route, at)
	body.Steps, body.Forward, body.Fixed = slices.Clone(body.Steps), nil, nil
	for i, step := range body.Steps {
		if slices.Contains(body.UndocumentedSteps, step) {
			body.Steps[i] = &engine.Step{When: step.When, Do: answer, Info: &engine.StepInfo{Action: "example", Pos: step.Info.Pos}}
		}
	}
	return &mockBody{Body: &body, sampled: route.Example != nil, blank: route.Example == nil}
}

// madeUpAnswer gives the action that responds with an example of a route's result, or with {} if nothing describes that.
func (c *compiler) madeUpAnswer(route *Route, at node.Pos) engine.Action {
	if route.Example != nil {
		return steps.RespondWithExampleOfParams(route.Result)
	}
	return c.NewBlock(&route.Route).Body(&config.Body{Respond: node.Of(map[string]any{}, at)}, at).Steps[0].Do
}

// mockHint says how to give a mock something to respond with.
func (rt *Route) mockHint() string {
	if rt.Kind == protocol.Prompt {
		return "add respond under mock"
	}
	return "add result, or respond under mock"
}

// withMocks gives a route as it is served with these mocks, or nil if it is not served.
func (rt *Route) withMocks(mocks Mocks) *Route {
	if !mocks.covers(rt) {
		if rt.body == nil {
			return nil
		}
		return rt
	}
	mocked := *rt
	mocked.Mocked, mocked.hash, mocked.live = true, "mock:"+rt.hash, rt.body
	if rt.mock != nil {
		mocked.body = rt.mock.Body
	}
	return &mocked
}

const recordHint = "run serve --record FILE against the real server, and serve that file"

// mockExposed gives the mock of what an MCP upstream exposes: an example of its output schema, if it has one.
func mockExposed(route *Route, entry protocol.Object) *Route {
	mocked := *route
	mocked.live = route.body
	mocked.Mocked, mocked.body = true, compile.BodyOf(func(r *engine.Runner) (any, error) {
		return nil, engine.Unmatchedf(protocol.CodeUnavailable, "%s can't be mocked, since upstream %s gives no schema for it; %s", r.Name, route.ExposedBy, recordHint)
	})
	if output := entry.Get("outputSchema"); output != nil {
		if rules, err := schema.CompileForeign(output); err == nil {
			mocked.body = compile.BodyOf(steps.RespondWithExampleOfParams(rules))
			mocked.body.Example = example.New(rules).JSON
		}
	}
	return &mocked
}

// CheckMocks reports what stands in the way of serving with these mocks.
func (p *Plan) CheckMocks(mocks Mocks) node.Problems {
	var report node.Reporter
	for _, route := range p.Routes {
		if route.mock == nil || !mocks.covers(route) {
			continue
		}
		for _, at := range route.mock.UnknownPaths {
			report.Warn(at, "the upstream's OpenAPI document has no such method and path, so the mock makes up an answer", "correct the path, or give the route a mock body")
		}
		switch {
		case route.mock.sampled:
			if _, err := route.Example(rand.New(rand.NewPCG(1, 1))); err != nil {
				report.Problems.Hintf(route.Decl.At("result"), "add examples to the schema, or give the route a mock body", "%s %q: %v", route.Kind, route.Name, err)
			}
		case route.mock.blank && route.Kind != protocol.Notification:
			report.Warn(route.Decl.Pos(), fmt.Sprintf("%s %q has no result schema, so its mock answers {}", route.Kind, route.Name), route.mockHint())
		}
	}
	for _, e := range p.exposures {
		if e.Decl.Type == "mcp" && mocks.All() {
			report.Warn(e.Decl.KeyAt("expose"), fmt.Sprintf("upstream %q has no schemas offline, so under --mock nothing of it is exposed", e.Name), recordHint)
		}
	}
	for _, pattern := range mocks {
		switch at := (node.Pos{File: "--mock"}); {
		case pattern == "*" || slices.ContainsFunc(p.Routes, Mocks{pattern}.covers):
		case pattern == "" || pattern != strings.TrimSpace(pattern):
			report.Problems.Hintf(at, "separate patterns with one comma and no space", "%q matches no route", pattern)
		case p.mayExpose(pattern, protocol.Method, protocol.Tool, protocol.Prompt, protocol.Resource) == "":
			report.Problems.Hintf(at, "patterns match the names of routes, and * stands for any text", "%q matches no route", pattern)
		}
	}
	return report.Problems
}

// mayExpose names the first MCP upstream that could expose a name of these kinds which fits a pattern, or gives "".
func (p *Plan) mayExpose(pattern string, kinds ...protocol.Kind) string {
	for _, e := range p.exposures {
		for _, kind := range kinds {
			exposed, prefix := e.patterns(kind)
			if slices.ContainsFunc(exposed, func(other string) bool { return protocol.Overlap(pattern, prefix+other) }) {
				return e.Name
			}
		}
	}
	return ""
}

// warnOfUnmatchedMocks names the patterns that fit nothing, now that the upstreams' lists are known.
func (t *Table) warnOfUnmatchedMocks() {
	for _, pattern := range t.mocks {
		// Methods, and the URIs of a template, are on no list.
		unlisted := strings.ContainsAny(pattern, "/:") && t.mayExpose(pattern, protocol.Method, protocol.Resource) != ""
		if pattern != "*" && !unlisted && !slices.ContainsFunc(t.index.all, Mocks{pattern}.covers) {
			t.env.Logger.Warn("a --mock pattern matches nothing that is listed, so what it was meant for may be live", zap.String("pattern", pattern))
		}
	}
}

// whyUnknown gives what to add to the error for an unknown name that a live upstream might have had, or "".
func (t *Table) whyUnknown(kind protocol.Kind, name, callerID string) string {
	if !t.mocks.All() {
		return t.signInHint(kind, name, callerID)
	}
	if from := t.mayExpose(name, kind); from != "" {
		return fmt.Sprintf(". Under --mock nothing of upstream %s is exposed; %s", from, recordHint)
	}
	return ""
}
