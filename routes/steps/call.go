package steps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
)

// maxRouteDepth is how many routes may call each other, one inside the other.
const maxRouteDepth = 16

// savedCall is the name under which a suspended call keeps what it called, and with what: an expression might not give
// the same again.
const savedCall = engine.InternalPrefix + "call"

// callStep is a compiled call step.
type callStep struct {
	// flow is nil for a call of a route, whose name is then evaluated. Prefix is that of the step's pack.
	flow   *compile.Flow
	kind   protocol.Kind
	name   *template.Template
	prefix string
	params *template.Template
	// depth counts the steps around what it calls, and last means that its outcome ends the body.
	depth int
	last  bool
	// resumes is nil where the run can't be suspended.
	resumes *compile.ResumePoint
}

func call(b *compile.Block, decl *config.CallStep) engine.Action {
	s := &callStep{kind: protocol.Flow, params: b.Compile(decl.Params), depth: b.Compiled.Info.Depth + 1, last: b.Last}
	if written := cmp.Or(decl.Tool, decl.Method); written != nil {
		s.compileRoute(b, written, decl.Tool != nil)
	} else if decl.Flow != "" {
		s.compileFlow(b, decl)
	}
	b.Compiled.Resume = s.resume // a task may be saved inside any call
	if b.Top && (b.Route.Kind.CanAsk() || b.Route.Decl.AsTool != "") {
		s.resumes = b.Resumable(s.resume)
		s.resumes.Keep = []string{savedCall}
	}
	return s.run
}

func (s *callStep) compileRoute(b *compile.Block, written *node.Node, isTool bool) {
	s.kind, s.name = protocol.Method, b.Compile(written)
	if isTool {
		s.kind, s.prefix = protocol.Tool, b.Pack.Prefixed("")
	}
	b.Facts.CallsRoutes, b.Facts.GivesWhole = true, b.Facts.GivesWhole || s.last
	if v, constant := s.name.Constant(); constant {
		name, _ := v.(string)
		b.NoteRouteCall(s.kind, s.prefix, name, written.Pos)
	}
}

func (s *callStep) compileFlow(b *compile.Block, decl *config.CallStep) {
	if s.flow = b.Flow(decl.Flow, decl.At("flow")); s.flow == nil {
		return
	}
	b.Include(s.flow)
	if s.flow.Result != nil {
		b.Outcome = template.FieldsShape(s.flow.Result.Fields())
	}
	if why, hint := b.WhyNoAsk(); s.flow.Body.Asks && why != "" {
		b.Hint(decl.At("flow"), fmt.Sprintf("flow %q asks, and %s", decl.Flow, why), hint)
	}
	if s.flow.Params == nil || decl.Params != nil && decl.Params.Kind != node.Object {
		return
	}
	fields, closed := s.flow.Params.Fields()
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	for _, given := range cmp.Or(decl.Params, &node.Node{}).Fields {
		if closed && !slices.Contains(names, given.Key) {
			b.Unknown(given.Pos, "param", given.Key, names, fmt.Sprintf("%s takes: %s", decl.Flow, cmp.Or(strings.Join(names, ", "), "nothing")))
			return
		}
	}
	for _, f := range fields {
		if f.Required && decl.Params.Get(f.Name) == nil {
			b.Hint(decl.At("flow"), fmt.Sprintf("flow %q needs the param %q", decl.Flow, f.Name), "give it under the call's params; a flow sees none of the route's")
		}
	}
}

func (s *callStep) run(r *engine.Runner) (any, error) {
	v, err := s.params.Value(r.Scope)
	if err != nil {
		return nil, err
	}
	params, isMap := v.(map[string]any)
	if v == nil {
		params = map[string]any{}
	} else if !isMap {
		return nil, s.params.At(fmt.Errorf("expected a map, got %s", protocol.TypeName(v)))
	}
	var name string
	if s.name != nil {
		if name, err = s.name.Text(r.Scope); err != nil {
			return nil, s.name.At(err)
		}
	}
	return s.invoke(r, name, params, nil)
}

func (s *callStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	saved := r.Scope.Get(savedCall).([]any)
	return s.invoke(r, saved[0].(string), saved[1].(map[string]any), state)
}

// invoke makes one round of the call. The state is nil for the first.
func (s *callStep) invoke(r *engine.Runner, name string, params map[string]any, state *engine.State) (any, error) {
	target, child, err := s.prepare(r, name, params)
	if err != nil {
		return nil, err
	}
	child.CanAsk, child.StepDepth = child.CanAsk && s.resumes != nil, child.StepDepth+s.depth
	if child.Checkpoints = r.CheckpointsOfCall(target.Callee); child.Checkpoints != nil {
		r.Scope.Set(savedCall, []any{name, params})
		defer r.Scope.Set(savedCall, nil)
	}
	if state != nil {
		if r.Checking = state.InnerHash != r.VersionOf(target.Callee); r.Checking {
			return nil, r.ErrChanged()
		}
		child.Resumed = state.Unwrap()
		if s.resumes != nil { // or else other steps may be running
			child.Answers = r.TakeAnswers()
		}
	}
	got, err := target.Serve(r.Ctx, child)
	if inner, asked := err.(*engine.Suspension); asked { //nolint:errorlint // it is never wrapped
		r.Scope.Set(savedCall, []any{name, params})
		outer := inner.Wrap(r.VersionOf(target.Callee))
		if s.resumes.KeepsReply {
			outer.State.Last = r.Last
		}
		return nil, r.Suspend(outer, s.resumes.Keep)
	}
	if err != nil {
		r.Checking = state != nil && child.Refused
		if s.flow == nil && r.Ctx.Err() == nil && !errors.Is(err, engine.ErrDropped) {
			err = child.Explain(r.Ctx, err)
		}
		return nil, err
	}
	return s.outcome(r, name, target, got)
}

// prepare finds what is called, and makes the invocation of it.
func (s *callStep) prepare(r *engine.Runner, name string, params map[string]any) (*engine.Endpoint, *engine.Invocation, error) {
	if s.flow != nil {
		target := s.flow.Live
		if r.Callee.Mocked {
			target = s.flow.Mock
		}
		if s.flow.Params != nil && s.flow.Params.HasDefaults() { // which are filled in place
			params = protocol.Clone(params).(map[string]any)
		}
		return target, r.Child(target.Callee, engine.Input{Value: params, Changed: true}), nil
	}
	target := r.Routes.Find(s.kind, s.prefix+name)
	if target != nil {
		name = s.prefix + name
	} else if target = r.Routes.Find(s.kind, name); target == nil {
		return nil, nil, engine.Failf(protocol.CodeInvalidParams, "Unknown %s: %.200s", s.kind, name)
	}
	if r.RouteDepth == maxRouteDepth {
		return nil, nil, engine.Failf(protocol.CodeInternal, "%.200s was not called: routes may call each other %d deep at most", name, maxRouteDepth)
	}
	if r.Callee.Mocked && !target.Mocked {
		return nil, nil, engine.Failf(protocol.CodeUnavailable, "%.200s is mocked, so it can't call %.200s, which is live; add that to --mock", r.Name, name)
	}
	if err := budget.Charge(r.Ctx, 2*budget.EncodedSize(r.Ctx, params)); err != nil { // as fields, and as one text
		return nil, nil, err
	}
	fields, err := protocol.ObjectOf(params, s.params.KeyOrder())
	if err != nil {
		return nil, nil, s.params.At(err)
	}
	req, child := *r.Request, r.Child(target.Callee, engine.Input{Fields: fields.Without("_meta")})
	req.Method, req.Params = name, child.Input.Fields
	if s.kind == protocol.Tool {
		child.Input = engine.Input{Raw: fields.Raw()}
		req.Method, req.Params = protocol.MethodCallTool, protocol.Object{}.WithText("name", name).With("arguments", child.Input.Raw)
	}
	child.Request, child.Name, child.RouteDepth, child.CanAsk = &req, name, r.RouteDepth+1, r.CanAsk && s.kind.CanAsk()
	return target, child, nil
}

// outcome gives the value of a result. As the last step, it ends the body with that.
func (s *callStep) outcome(r *engine.Runner, name string, target *engine.Endpoint, got engine.Result) (any, error) {
	if s.kind == protocol.Tool && got.Fields.True("isError") {
		return nil, engine.Failf(protocol.CodeBadUpstream, "%s reported an error: %s", name, cmp.Or(result.Text(got.Fields), "it gave no text"))
	}
	if s.last && !got.HasValue && got.Notes == nil && s.kind == r.Callee.Kind {
		return nil, &engine.Return{Whole: &engine.Result{Fields: got.Fields, Meta: got.Meta}}
	}
	v, err := target.Value(r.Ctx, got)
	if s.last && err == nil {
		return nil, &engine.Return{Value: v, HasValue: true, From: got.From, Notes: got.Notes.ForOuterRoute()}
	}
	return v, err
}
