package routes

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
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
func (c *compiler) mock(route *Route, at config.Pos) *body {
	decl := cmp.Or(route.Decl.Mock, &config.Mock{})
	calls := route.body != nil && len(route.body.services) > 0
	if route.Decl.Mock == nil && !calls {
		return nil
	}
	written := &decl.Body
	switch {
	case hasBody(written):
		at = route.Decl.KeyAt("mock")
	case route.body != nil && (!calls || route.Result == nil && !route.body.undocumented):
		// Its own steps run, and each operation's documented response stands in for the reply.
		if decl.Faults == nil {
			rehearsal := *route.body
			rehearsal.rehearsed = true
			return &rehearsal
		}
		compiled := c.body(route, &route.Decl.Body, at, decl.Faults) // a problem that this finds again is shown once
		compiled.rehearsed = true
		return compiled
	case route.sample == nil:
		written = &config.Body{Respond: config.NodeOf(map[string]any{}, at)}
	default:
		return c.exampleBody(route, decl.Faults)
	}
	compiled := c.body(route, written, at, decl.Faults)
	if len(compiled.services) > 0 {
		c.hint(at, "a mock can't call an upstream", "under --mock none is contacted; answer with respond, state or example()")
	}
	return compiled
}

func (c *compiler) exampleBody(route *Route, faults *config.Faults) *body {
	b := c.newBlock(route, faults)
	b.body.steps, b.body.sampled = append(b.body.steps, &step{do: answerWithExample}), true
	return b.body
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

// CheckMocks reports what stands in the way of serving with these mocks.
func (p *Plan) CheckMocks(mocks Mocks) (problems config.Problems) {
	warn := func(at config.Pos, message, hint string) {
		problems = append(problems, config.Problem{Pos: at, Warning: true, Message: message, Hint: hint})
	}
	for _, route := range p.Routes {
		switch {
		case route.mock == nil || !mocks.covers(route):
		case route.mock.sampled:
			if _, err := route.sample(rand.New(rand.NewPCG(1, 1))); err != nil {
				problems.Hintf(route.Decl.At("result"), "add examples to the schema, or give the route a mock body", "%s %q: %v", route.Kind, route.Name, err)
			}
		case route.Decl.Mock == nil && !route.mock.rehearsed && route.Kind != Notification:
			warn(route.Decl.Pos(), fmt.Sprintf("%s %q has no result schema, so its mock answers {}", route.Kind, route.Name), "add result, or a mock body")
		}
	}
	exposes := false
	for _, s := range p.services {
		if s.decl.Type == "mcp" && s.decl.Expose != nil {
			if exposes = true; mocks.All() {
				warn(s.decl.KeyAt("expose"), fmt.Sprintf("upstream %q has no schemas offline, so under --mock nothing of it is exposed", s.name), recordHint)
			}
		}
	}
	for _, pattern := range mocks {
		if pattern != "*" && !exposes && !slices.ContainsFunc(p.Routes, Mocks{pattern}.covers) {
			problems.Hintf(config.Pos{File: "--mock"}, "patterns match the names of routes, and * stands for any text", "%q matches no route", pattern)
		}
	}
	return problems
}

const recordHint = "run serve --record FILE against the real server, and serve that file"

// unmockable answers for what an MCP upstream exposes with no schema to make an example from.
func unmockable(r *run) (any, error) {
	return nil, failf(protocol.CodeUnavailable, "%s can't be mocked, since upstream %s gives no schema for it; %s", r.params.name, r.route.ExposedBy, recordHint)
}
