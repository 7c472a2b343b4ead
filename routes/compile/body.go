package compile

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Body is what a route does: its program, and what is known of that at load. Each step adds what it knows.
type Body struct {
	engine.Program
	// Constant has the result for each kind of route, if it is the same for every call.
	Constant map[protocol.Kind]engine.Result

	// Backends are the upstreams that it calls.
	Backends []*backend.Backend
	// Requests are those that it may send to them.
	Requests []*Request
	// Targets are the things of MCP upstreams, and the OpenAPI operations, that it calls by name. Pins are those that it
	// calls with fixed arguments, and SpelledOut the operations that it calls by their method and path.
	Targets, Pins, SpelledOut []backend.Target
	// BlindWrites are its writes to a link, of which nothing says at load what operation they call.
	BlindWrites []BlindWrite
	// Wraps is the target that it stands in front of, if any.
	Wraps *backend.Target
	// Forward is set when the last thing that it does is to call a target and pass on the result. Fixed has the pinned
	// arguments of that call, if there are any.
	Forward *backend.Target
	Fixed   *template.Template
	// Called has the text of the OpenAPI operations that it calls, and the hashes of the flows.
	Called []byte
	// NeedsMock means that it makes a call which has no mock of its own.
	NeedsMock bool
	// Undocumented is set by a step that makes such a call, if no OpenAPI document describes that.
	// UndocumentedSteps has the top-level steps for which it was set.
	Undocumented      bool
	UndocumentedSteps []*engine.Step
	// UnknownPaths has the position of each http step whose method and path its upstream's document lacks.
	UnknownPaths []node.Pos

	// Needs are the questions that it is certain to ask.
	Needs []protocol.Question
	// Sends are the notifications that it can send, and Failures the errors that its steps raise, in the order written.
	Sends    []string
	Failures []Failure
	// Asks and Writes say that running it again is not the same as remembering its result.
	Asks, Writes bool
	// Task is the value of its task step, or nil.
	Task *config.Task
	// UsesState means that it has a state step.
	UsesState bool
	// CallsRoutes means that it calls other routes, of which nothing is known here.
	CallsRoutes bool
	// Effects means that it does more than work out a value.
	Effects bool
	// Waits is how long it is certain to sleep.
	Waits time.Duration
	// Responds means that it has a step which gives a result.
	Responds bool
	// GivesWhole means that it may respond with a protocol result in place of a value.
	GivesWhole bool
}

// Request is one that a step may send.
type Request struct {
	// Method is HTTP's, and is "" for an MCP upstream.
	Upstream, Method string
	// Names and Tags are those of the operation or the tool that it calls, if that is known.
	Names, Tags []string
	// MayWrite means that nothing says that it only reads.
	MayWrite bool
}

// BlindWrite is a step that writes to an address which is known only at run time.
type BlindWrite struct {
	Upstream, Method string
	Pos              node.Pos
}

// Failure is one way in which a route can fail.
type Failure struct {
	// Code is zero if an expression gives it.
	Code int
	// Message is that of a fail step, with "…" for each expression, or says when the proxy gives this error.
	Message string
}

// BodyOf gives a body of one action, which nobody wrote.
func BodyOf(do engine.Action) *Body {
	return &Body{Program: engine.Program{Steps: []*engine.Step{{Do: do}}}}
}

// Dependencies gives what a body's hash must cover beside its text.
func (b *Body) Dependencies() [][]byte {
	parts := [][]byte{b.Called}
	for _, called := range b.Backends {
		parts = append(parts, []byte(called.Hash))
	}
	return parts
}

// StepOf gives a step that was not written as one.
func (c *Compiler) StepOf(key string, value any) *config.Step {
	return &config.Step{Kind: c.kind(key).StepKind, Value: value}
}

// Flatten gives a body as one list of steps, less its on_error.
func (c *Compiler) Flatten(decl *config.Body) []*config.Step {
	steps := slices.DeleteFunc(slices.Clone(decl.Steps), func(s *config.Step) bool { return s == nil })
	add := func(key string, value any) { steps = append(steps, c.StepOf(key, value)) }
	if decl.HTTP != nil {
		add("http", decl.HTTP)
	} else if decl.MCP != nil {
		add("mcp", decl.MCP)
	}
	switch {
	case decl.Call != nil:
		add("call", decl.Call)
	case decl.Respond != nil:
		add("respond", decl.Respond)
	case decl.RespondRaw != nil:
		add("respond_raw", decl.RespondRaw)
	case decl.Fail != nil:
		add("fail", decl.Fail)
	case decl.Replay != nil:
		add("replay", decl.Replay)
	}
	return steps
}

// Body compiles a route's body after any steps that the block has already, and ends the block. At is where the body is.
func (b *Block) Body(decl *config.Body, at node.Pos) *Body {
	body, route, steps := b.Facts, b.Route, b.Flatten(decl)
	if len(steps) == 0 && route.Kind != protocol.Notification && !route.Decl.Broken {
		b.Hint(at, "nothing answers it", "add respond, http, mcp or steps")
	}
	problems := len(b.Problems)
	for i, s := range steps {
		b.Top, b.Last = true, i == len(steps)-1
		body.Undocumented = false
		step := b.Step(s)
		body.Steps = append(body.Steps, step)
		if body.Undocumented {
			body.UndocumentedSteps = append(body.UndocumentedSteps, step)
		}
		b.effects = b.effects || !s.Is(config.Pure)
	}
	b.Top, b.Last = false, false
	if len(steps) > 0 && !steps[len(steps)-1].AlwaysAnswers() {
		b.KeepReply()
		body.GivesWhole = body.GivesWhole || slices.ContainsFunc(body.Backends, func(b *backend.Backend) bool { return b.Decl.Type == "mcp" })
		if b.calls && !b.Has("response") && route.Kind != protocol.Notification {
			b.Hint(at, "after concurrent calls there is no one response to answer with", "name each outcome with as, and add respond")
		}
	}
	body.Waits = b.Waits
	if len(body.Steps) == 1 && body.Steps[0].When == nil && b.Constant != nil && route.Template == nil && len(b.Problems) == problems {
		body.Constant = b.constantResults()
	}
	body.Wraps = wrappedTarget(body.Targets, decl)
	return b.End(decl.OnError)
}

// Hook compiles steps that run before or after a body, and ends the block. They need not respond.
func (b *Block) Hook(steps []*config.Step) *Body {
	b.Top, b.InHook, b.effects = !b.AfterBody, true, true
	b.Facts.Steps = b.Steps(steps)
	return b.End(nil)
}

// End compiles on_error, and gives the finished body.
func (b *Block) End(onError []*config.Step) *Body {
	b.Bind("error", template.ErrorShape())
	if b.calls {
		b.Bind("response", template.ResponseShape())
	}
	b.Facts.OnError = b.Steps(onError)
	b.checkExample()
	for _, point := range b.resumePoints {
		point.settle(b.Reads)
	}
	return b.Facts
}

// constantResults gives the block's constant value its form, once for all calls.
func (b *Block) constantResults() map[protocol.Kind]engine.Result {
	kinds := []protocol.Kind{b.Route.Kind}
	if b.Route.Decl.AsTool != "" {
		kinds = append(kinds, protocol.Tool)
	}
	results := map[protocol.Kind]engine.Result{}
	for _, kind := range kinds {
		ret := *b.Constant
		result, err := b.Route.Format(kind).Of(context.Background(), &ret, b.Route.Name)
		if err != nil {
			b.CheckConstant(ret.From.Pos, err)
			return nil
		}
		result.Memo = new(protocol.Memo)
		results[kind] = result
	}
	return results
}

// wrappedTarget gives what a route stands in front of, so that there is no way round it. A route that combines
// several calls stands in front of none but the one that its own mcp key names.
func wrappedTarget(targets []backend.Target, decl *config.Body) *backend.Target {
	if len(targets) == 0 {
		return nil
	}
	last := targets[len(targets)-1]
	if decl.MCP == nil && (decl.HTTP == nil || decl.HTTP.Operation == "") && slices.ContainsFunc(targets, func(other backend.Target) bool { return other != last }) {
		return nil
	}
	return &last
}

// checkExample reports a use of example() that could give nothing.
func (b *Block) checkExample() {
	if !slices.ContainsFunc(b.Reads.Paths, func(path []string) bool { return path[0] == "example()" }) {
		return
	}
	err := engine.ErrNoExample
	if b.Route.Example != nil {
		_, err = b.Route.Example(rand.New(rand.NewPCG(1, 1)))
	}
	if err != nil && !b.Route.Decl.Broken {
		b.Errorf(b.Route.Decl.At("result"), "%v", err)
	}
}

// login compiles the steps of an upstream's login. It gives nil after reporting a problem.
func (c *Compiler) login(upstream string, decl *config.Login) *backend.LoginSteps {
	if !c.checkLoginSteps(decl.Steps) {
		return nil
	}
	c.Begin(decl.Pack, "upstream", upstream)
	b := c.NewBlock(&Route{Kind: protocol.Method, Name: upstream, Decl: &config.Route{}})
	b.Secrets = true
	b.Hide("login", "login is what these steps respond with, so they can't read it")
	b.Hide("params", "params can't be read here, since a login serves every route")
	b.Hide("response", "there is no response yet: no http step comes before this")
	b.Facts.Steps = b.Steps(decl.Steps)
	return &backend.LoginSteps{Program: &b.Facts.Program, Calls: b.Facts.Backends, Hash: template.Digest(b.Facts.Dependencies()...)}
}

// checkLoginSteps reports the steps, at any depth, that a login may not have, and gives true if there are none.
func (c *Compiler) checkLoginSteps(steps []*config.Step) bool {
	ok := true
	for _, s := range steps {
		switch {
		case s == nil || s.Value == nil:
		case s.Is(config.InLogin):
			ok = c.checkLoginSteps(s.Children()) && ok
		default:
			c.Hint(s.Pos(), "a login can't have this step", "use one of http, let, sleep, each, repeat, parallel, fail, respond")
			ok = false
		}
	}
	return ok
}
