package routes

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
)

// Mocks has the patterns of the routes to mock. Nil mocks none.
type Mocks []string

// All reports whether every route is mocked, so that no upstream is needed.
func (m Mocks) All() bool { return slices.Contains(m, "*") }

// covers also matches a method and its tool by each other's name.
func (m Mocks) covers(route *Route) bool {
	if protocol.MatchAny(m, route.Name) {
		return true
	}
	return route.Decl != nil && route.Decl.AsTool != "" && (protocol.MatchAny(m, route.Decl.AsTool) || protocol.MatchAny(m, route.method))
}

// errDropped ends a call that is to get no answer.
var errDropped = errors.New("a fault dropped the call")

// hasBody reports whether anything is written that a route could do.
func hasBody(decl *config.Body) bool { return len(flatten(decl)) > 0 }

// mock compiles what a route does when it is mocked. It gives nil if that is what it does anyway.
func (c *compiler) mock(route *Route, at node.Pos) *body {
	decl := cmp.Or(route.Decl.Mock, &config.Mock{})
	calls := route.body != nil && len(route.body.services) > 0
	if route.Decl.Mock == nil && !calls {
		return nil
	}
	if callsUpstream(append(flatten(&decl.Body), decl.OnError...)) {
		c.hint(route.Decl.KeyAt("mock"), "a mock can't call an upstream", "under --mock none is contacted; answer with respond, state or example()")
	}
	if hasBody(&decl.Body) {
		return c.body(route, &decl.Body, route.Decl.KeyAt("mock"), decl.Faults)
	}
	compiled := c.standIn(route, decl, calls, at)
	if decl.OnError == nil && route.body != nil && !callsUpstream(route.Decl.OnError) {
		// A name that only the live steps bind is nil, as it is when the first of them fails.
		compiled.onError = route.body.onError
		compiled.reads.note(route.body.reads.paths)
	}
	return compiled
}

// standIn compiles a mock that has no body of its own.
func (c *compiler) standIn(route *Route, decl *config.Mock, calls bool, at node.Pos) *body {
	switch {
	case route.body != nil && (!calls || route.Result == nil && !route.body.undocumented):
		// Its own steps run, and each operation's documented response stands in for the reply.
		if decl.Faults == nil && decl.OnError == nil {
			rehearsal := *route.body
			rehearsal.rehearsed, rehearsal.onError = true, nil
			return &rehearsal
		}
		own := route.Decl.Body
		own.OnError = decl.OnError
		compiled := c.body(route, &own, at, decl.Faults) // a problem that this finds again is shown once
		compiled.rehearsed = true
		return compiled
	case route.sample != nil:
		b := c.newBlock(route, decl.Faults)
		b.body.steps, b.body.sampled = append(b.body.steps, &step{do: answerWithExample}), true
		return b.end(decl.OnError)
	case route.body == nil && route.Decl.Result == nil && !route.Decl.Broken:
		c.hint(at, "nothing answers it", route.mockHint())
	}
	compiled := c.body(route, &config.Body{Respond: node.Of(map[string]any{}, at), OnError: decl.OnError}, at, decl.Faults)
	compiled.blank = true
	return compiled
}

// mockHint says how to give a mock something to answer with.
func (rt *Route) mockHint() string {
	if rt.Kind == protocol.Prompt {
		return "add respond under mock"
	}
	return "add result, or respond under mock"
}

func callsUpstream(steps []*config.Step) (calls bool) {
	walk(steps, func(s *config.Step) { calls = calls || s.HTTP != nil || s.MCP != nil })
	return calls
}

// fitting is JSON that was made from the route's result schema. Checking it again would lose the order of its keys.
type fitting protocol.Raw

func answerWithExample(r *run) (any, error) {
	raw, err := r.route.sample(r.dice())
	if err != nil {
		return nil, err
	}
	if text, ok := protocol.Unquote(raw); ok {
		return nil, &answer{value: text, given: true}
	}
	return nil, &answer{value: fitting(raw), given: true}
}

// faults gives the step that starts a mock's body.
func (b *block) faults(decl *config.Faults) *step {
	fail := func(*run) (any, error) {
		return nil, &failure{public: protocol.Errorf(protocol.CodeUnavailable, "A fault was injected"), toolError: true, deliberate: true}
	}
	if decl.Error != nil {
		fail = b.fail(decl.Error)
	}
	b.waits += decl.Shortest
	return &step{info: &StepInfo{Action: "faults"}, do: func(r *run) (any, error) {
		dice := r.dice()
		delay := decl.Shortest + time.Duration(dice.Int64N(int64(decl.Longest-decl.Shortest)+1))
		dropped, failed := dice.Float64() < decl.DropRate, dice.Float64() < decl.ErrorRate
		if err := r.table.deps.Clock.Sleep(r.ctx, delay); err != nil {
			return nil, err
		}
		switch {
		case dropped:
			return nil, errDropped
		case failed:
			return fail(r)
		}
		return nil, nil
	}}
}

// under gives a route as it is served with these mocks, or nil if it is not served.
func (rt *Route) under(mocks Mocks) *Route {
	if !mocks.covers(rt) {
		if rt.body == nil {
			return nil
		}
		return rt
	}
	mocked := *rt
	mocked.Mocked, mocked.cache, mocked.hash = true, 0, "mock:"+rt.hash
	if rt.mock != nil {
		mocked.body = rt.mock
	}
	return &mocked
}

const recordHint = "run serve --record FILE against the real server, and serve that file"

// unmockable answers for what an MCP upstream exposes with no schema to make an example from.
func unmockable(r *run) (any, error) {
	return nil, failf(protocol.CodeUnavailable, "%s can't be mocked, since upstream %s gives no schema for it; %s", r.params.name, r.route.ExposedBy, recordHint)
}

// mockExposed gives the mock of what an MCP upstream exposes: an example of its output schema, if it has one.
func mockExposed(route *Route, entry protocol.Object) *Route {
	mocked := *route
	mocked.Mocked, mocked.body = true, &body{steps: []*step{{do: unmockable}}}
	if output := entry.Get("outputSchema"); output != nil {
		if rules, err := schema.CompileForeign(output); err == nil {
			mocked.sample, mocked.body.steps[0].do = example.New(rules).JSON, answerWithExample
		}
	}
	return &mocked
}
