package compile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

// Block compiles a list of steps, and tracks the names that each may read.
type Block struct {
	*Compiler
	*template.Names
	Route *Route
	// Facts is the body that the steps belong to, to which each adds what it knows at load.
	Facts *Body

	// Decl is the step that is being compiled, and Compiled what it becomes.
	Decl     *config.Step
	Compiled *engine.Step
	// Top means that the step is not inside another or in on_error, and Last that it ends the body.
	Top, Last bool
	// InHook means that the steps run around the route's body, and AfterBody that they run once it has.
	InHook, AfterBody bool
	// Outcome is what the step says of the value that its as names, or nil.
	Outcome *expr.Shape
	// Collected means that the step, or a step around it, has a name for its outcome.
	Collected bool
	// Waits is how long the steps so far are certain to sleep.
	Waits time.Duration
	// Constant is set by a step whose value is the same for every call.
	Constant *engine.Return

	// shared has the names that were bound outside the concurrent steps around this block.
	shared map[string]*expr.Shape
	// depth counts the steps around it.
	depth int
	// effects means that an earlier step is not config.Pure, and calls that an earlier step calls an upstream.
	effects, calls bool
	// resumePoints has those of all steps so far, and sinceCall those after the latest call that is certain to be made.
	resumePoints, sinceCall []*ResumePoint
}

// NewBlock starts a route's body.
func (c *Compiler) NewBlock(route *Route) *Block {
	body := &Body{Program: engine.Program{Example: route.Example}}
	// A client can't know what a flow will ask, so none takes answers ahead of its question.
	b := &Block{Compiler: c, Names: c.Templates.CallerNames(&body.Reads), Route: route, Facts: body, effects: route.Kind == protocol.Flow}
	b.Bind("params", nil)
	if route.Params != nil {
		b.Bind("params", template.FieldsShape(route.Params.Fields()))
	} else if route.Kind == protocol.Resource {
		b.Bind("params", template.ClosedShape(route.Template.Variables()...))
	}
	b.Hide("response", "there is no response yet: no http or mcp step comes before this")
	b.Hide("error", "error exists only inside on_error")
	return b
}

// Inner gives a block, with these names, for the steps inside a step.
func (b *Block) Inner(n *template.Names, concurrent bool) *Block {
	inner := &Block{
		Compiler: b.Compiler, Names: n, Route: b.Route, Facts: b.Facts,
		Collected: b.Collected, depth: b.depth + 1, shared: b.shared, sinceCall: b.sinceCall,
	}
	if concurrent {
		inner.shared = b.Bound
	}
	return inner
}

// Absorb takes on what the steps of an inner block did to response.
func (b *Block) Absorb(inner *Block, concurrent bool) {
	if !inner.calls {
		return
	}
	b.calls = true
	if concurrent || !inner.Has("response") {
		b.Hide("response", "concurrent steps come before this, so there is no one latest response; name each outcome with as")
	} else {
		b.Bind("response", template.ResponseShape())
	}
}

// Steps compiles steps that run in order.
func (b *Block) Steps(decls []*config.Step) (steps []*engine.Step) {
	for _, decl := range decls {
		if decl != nil {
			steps = append(steps, b.Step(decl))
		}
	}
	return steps
}

// Step compiles one step, and binds the names that it gives to those after it.
func (b *Block) Step(decl *config.Step) *engine.Step {
	s := &engine.Step{When: b.Condition(decl.If), As: decl.As, Info: &engine.StepInfo{Action: decl.Kind.Key, As: decl.As, Depth: b.depth, Pos: position(decl)}}
	waits, collected := b.Waits, b.Collected
	b.Decl, b.Compiled, b.Outcome, b.Collected = decl, s, nil, collected || decl.As != ""
	s.Collected = b.Collected
	b.Facts.Effects = b.Facts.Effects || !decl.Is(config.Pure|config.Answers)
	if decl.Value != nil { // or else the loader has reported it
		s.Do = b.kind(decl.Kind.Key).compile(b, decl.Value)
	}
	b.Collected = collected
	if decl.If != nil {
		b.Waits = waits
	} else if decl.Is(config.Calls) {
		b.sinceCall = nil
	}
	if decl.As != "" {
		b.Assign(decl.As, decl.At("as"))
		if b.Outcome != nil && b.Has(decl.As) {
			b.Bind(decl.As, b.Outcome)
		}
	}
	if decl.Is(config.Calls) {
		b.calls = true
		b.BindReply(decl)
	}
	return s
}

// position gives where a step is. The call and the ending of a body are not written as steps, so only their values have one.
func position(decl *config.Step) node.Pos {
	switch value := decl.Value.(type) {
	case *node.Node:
		return cmp.Or(decl.Pos(), value.Pos)
	case interface{ Pos() node.Pos }:
		return cmp.Or(decl.Pos(), value.Pos())
	}
	return decl.Pos()
}

// BindReply lets expressions read the reply of a step that calls an upstream.
func (b *Block) BindReply(decl *config.Step) {
	b.Bind("response", template.ResponseShape())
	if decl.As != "" {
		b.Bind(decl.As, template.ResponseShape())
	}
}

// Assign binds a name, or reports that concurrent steps would race to update it.
func (b *Block) Assign(name string, at node.Pos) {
	if _, outer := b.shared[name]; outer {
		b.Hint(at, fmt.Sprintf("concurrent steps can't update the outer name %q", name), "collect their outcomes with as, and combine them afterwards")
	}
	b.Declare(name, at)
}

// Backend finds the upstream that a step calls, and gives the names that the step's request may read.
// The backend is nil after a problem.
func (b *Block) Backend(name, kind string, at node.Pos) (*backend.Backend, *template.Names) {
	called, names := b.Backends.Find(name), b.Nested()
	if called == nil {
		if name != "" {
			b.Unknown(at, "upstream", name, b.Config.Upstreams.Keys(), "declare it under upstreams")
		}
		return nil, names
	}
	if is := called.Decl.Type; is != kind && (is == "http" || is == "mcp") { // any other type has its own error
		b.Hint(at, fmt.Sprintf("upstream %q has type %s", name, is), fmt.Sprintf("call it with an %s step", is))
	}
	if called.Login() != nil && b.Hidden["login"] == "" {
		names.Bind("login", nil)
	}
	b.Reads.Note(called.Reads.Paths...)
	b.Facts.Backends, b.Facts.NeedsMock = append(b.Facts.Backends, called), true
	return called, names
}

// WhyNoAsk says why the step that is being compiled can't put a question, and what to do. Both are "" if it can.
func (b *Block) WhyNoAsk() (why, hint string) {
	switch {
	case !b.Route.Kind.CanAsk():
		return fmt.Sprintf("a %s can't ask", b.Route.Kind), "the protocol lets only tools, prompts and resources do so"
	case b.AfterBody:
		return "after steps can't ask", "the body has run by then; ask in before"
	case !b.Top:
		return "ask must be one of the route's own steps", "move it out of each, repeat, parallel, on_error and on_cancel"
	}
	return "", ""
}

// ResumePoint is what a step that can be suspended must know of the steps around it. It is complete once the body is.
type ResumePoint struct {
	// Keep has the names that this step and later ones read.
	Keep []string
	// KeepsReply means that the latest upstream reply may become the route's result.
	KeepsReply bool
	// First means that nothing with an effect comes before, so that answers count without state.
	First bool

	bound *template.Names
	// firstRead is the number of paths that had been read before it.
	firstRead int
}

// Resumable makes the step that is being compiled go on with resume after a suspension. The names that it keeps are
// those of the expressions that are compiled after this.
func (b *Block) Resumable(resume func(*engine.Runner, *engine.State) (any, error)) *ResumePoint {
	point := &ResumePoint{First: !b.effects, bound: b.Nested(), firstRead: len(b.Reads.Paths)}
	b.Compiled.Resume, b.resumePoints, b.sinceCall = resume, append(b.resumePoints, point), append(b.sinceCall, point)
	return point
}

// KeepReply has the latest upstream reply carried across the suspensions that have come since.
func (b *Block) KeepReply() {
	b.Facts.PassesReply = true
	for _, point := range b.sinceCall {
		point.KeepsReply = true
	}
}

// settle keeps the names that are read later, less the ones that come with each request.
func (p *ResumePoint) settle(reads *template.Reads) {
	for _, path := range reads.Paths[p.firstRead:] {
		if name := path[0]; p.bound.Has(name) && name != "params" && !template.AboutCaller(path) && !slices.Contains(p.Keep, name) {
			p.Keep = append(p.Keep, name)
		}
	}
}
