package routes

import (
	"fmt"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// block compiles a list of steps, and tracks what each may read.
type block struct {
	*names
	route *Route
	body  *body
	// shared has the names that were bound outside the concurrent steps around this block.
	shared map[string]*expr.Shape
	// collected means that a step around this block has a name for its outcome.
	collected bool
	// depth counts the steps around it.
	depth int
	// top is true while compiling the body's own steps, and last for the one that ends it.
	top, last bool
	// effects means that a step other than let has come.
	effects bool
	// asked has the ask steps since the latest call that is certain to be made.
	asked []*askStep
	// finally runs once all of the body is compiled.
	finally []func()
	// waits is how long the steps so far are certain to sleep, and calls whether one calls an upstream.
	waits time.Duration
	calls bool
}

// newBlock starts a route's body. Faults may be nil.
func (c *compiler) newBlock(route *Route, faults *config.Faults) *block {
	compiled := &body{}
	b := &block{names: c.callerNames(&compiled.reads), route: route, body: compiled}
	b.bind("params", nil)
	if route.Params != nil {
		b.bind("params", fieldsShape(route.Params.Fields()))
	} else if route.Kind == protocol.Resource {
		b.bind("params", closedShape(route.Variables()...))
	}
	b.hide("response", "there is no response yet: no http or mcp step comes before this")
	b.hide("error", "error exists only inside on_error")
	if faults != nil {
		compiled.steps = append(compiled.steps, b.faults(faults))
	}
	return b
}

func (c *compiler) body(route *Route, decl *config.Body, at node.Pos, faults *config.Faults) *body {
	b := c.newBlock(route, faults)
	compiled, steps := b.body, flatten(decl)
	if len(steps) == 0 && route.Kind != protocol.Notification && !route.Decl.Broken {
		c.hint(at, "nothing answers it", "add respond, http, mcp or steps")
	}
	before := len(c.problems)
	for i, s := range steps {
		b.top, b.last = true, i == len(steps)-1
		compiled.steps = append(compiled.steps, b.step(s))
		b.effects = b.effects || s.Let == nil
	}
	b.top, b.last = false, false
	if len(steps) > 0 && !alwaysAnswers(steps[len(steps)-1]) {
		b.keepReply()
	}
	if b.calls && !b.has("response") && !alwaysAnswers(steps[len(steps)-1]) && route.Kind != protocol.Notification {
		c.hint(at, "after concurrent calls there is no one response to answer with", "name each outcome with as, and add respond")
	}
	if b.waits >= route.timeout {
		c.hint(route.Decl.At("timeout"), fmt.Sprintf("its sleeps and polls can take %s, but its timeout is %s", b.waits, route.timeout),
			"set a longer timeout, or wait less")
	}
	if len(steps) == 1 && faults == nil && route.pattern == nil && steps[0].If == nil && len(c.problems) == before {
		compiled.constant = b.constantResults(steps[0])
	}
	compiled.front = front(compiled.targets, decl)
	return b.end(decl.OnError)
}

// end compiles on_error, and gives the finished body.
func (b *block) end(onError []*config.Step) *body {
	b.bind("error", ErrorShape())
	if b.calls {
		b.bind("response", responseShape())
	}
	b.body.onError = b.steps(onError)
	b.checkExample()
	for _, finish := range b.finally {
		finish()
	}
	return b.body
}

// flatten gives a body as one list of steps.
func flatten(decl *config.Body) []*config.Step {
	steps := slices.DeleteFunc(slices.Clone(decl.Steps), func(s *config.Step) bool { return s == nil })
	if decl.HTTP != nil || decl.MCP != nil {
		steps = append(steps, &config.Step{HTTP: decl.HTTP, MCP: decl.MCP})
	}
	if ending := (&config.Step{Respond: decl.Respond, RespondRaw: decl.RespondRaw, Fail: decl.Fail, Replay: decl.Replay}); answers(ending) {
		steps = append(steps, ending)
	}
	return steps
}

func answers(s *config.Step) bool {
	return s.Respond != nil || s.RespondRaw != nil || s.Fail != nil || s.Replay != nil
}

func alwaysAnswers(s *config.Step) bool { return answers(s) && s.If == nil }

// inner gives a block for the steps inside a step.
func (b *block) inner(n *names, concurrent bool) *block {
	inner := &block{names: n, depth: b.depth + 1, route: b.route, body: b.body, shared: b.shared, collected: b.collected, asked: b.asked}
	if concurrent {
		inner.shared = b.bound
	}
	return inner
}

func (b *block) steps(decls []*config.Step) []*step {
	var steps []*step
	for _, decl := range decls {
		if decl != nil {
			steps = append(steps, b.step(decl))
		}
	}
	return steps
}

func (b *block) step(decl *config.Step) *step {
	s, waits := &step{when: b.condition(decl.If), as: decl.As, info: describeStep(decl, b.depth)}, b.waits
	collected := b.collected
	b.collected = collected || decl.As != ""
	s.do = b.action(decl, s)
	b.collected = collected
	if decl.If != nil {
		b.waits = waits
	} else if decl.HTTP != nil || decl.MCP != nil {
		b.asked = nil
	}
	if decl.As != "" {
		b.assign(decl.As, decl.At("as"))
		if decl.HTTP != nil || decl.MCP != nil {
			b.bind(decl.As, responseShape())
		}
	}
	return s
}

// assign binds a name, or reports that concurrent steps would race to update it.
func (b *block) assign(name string, at node.Pos) {
	if _, outer := b.shared[name]; outer {
		b.hint(at, fmt.Sprintf("concurrent steps can't update the outer name %q", name), "collect their outcomes with as, and combine them afterwards")
	}
	b.declare(name, at)
}

func (b *block) action(s *config.Step, compiled *step) action {
	switch {
	case s.Let != nil:
		return b.let(s.Let)
	case s.Notify != nil:
		return b.notify(s.Notify)
	case s.Sleep != nil:
		return b.sleep(s.Sleep)
	case s.HTTP != nil:
		return b.called(b.http(s.HTTP))
	case s.MCP != nil:
		return b.called(b.mcp(s.MCP, compiled))
	case s.Respond != nil:
		return b.respond(s.Respond)
	case s.RespondRaw != nil:
		return b.respondRaw(s.RespondRaw)
	case s.Fail != nil:
		return b.fail(s.Fail)
	case s.Replay != nil:
		return b.replay(s.Replay)
	case s.State != nil:
		return b.state(s.State)
	case s.Ask != nil:
		return b.ask(s, compiled)
	case s.Each != nil:
		return b.each(s.Each)
	case s.Repeat != nil:
		return b.repeat(s.Repeat)
	}
	return b.parallel(s.Parallel)
}

// called notes that the steps after this one can read response.
func (b *block) called(do action) action {
	b.calls = true
	b.bind("response", responseShape())
	return do
}

func responseShape() *expr.Shape { return messageShape("status", "body") }

// walk visits steps, and the steps inside them.
func walk(steps []*config.Step, visit func(*config.Step)) {
	for _, s := range steps {
		if s == nil {
			continue
		}
		visit(s)
		walk(s.Parallel, visit)
		if s.Each != nil {
			walk(s.Each.Steps, visit)
		}
		if s.Repeat != nil {
			walk(s.Repeat.Steps, visit)
		}
	}
}
