package steps

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/backend"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/routes/template"
	"mcpproxy/upstream"
)

// mcpStep is a compiled mcp step.
type mcpStep struct {
	backend.Target
	backend *backend.Backend
	// params is nil to pass on the route's own, and fixed is nil if nothing is pinned.
	params, fixed *template.Template
	// last means that no step comes after it, so that a tool's isError result can be passed on as one.
	last bool
	// exposed means that it is the whole body of something that the upstream exposes.
	exposed bool
	// resumes is set if the upstream's questions go to the caller, and the route goes on at this step.
	resumes *compile.ResumePoint
	// hint is what the latest catalogue says of its tool, or nil before the first call.
	hint atomic.Pointer[repeatHint]
}

func mcp(b *compile.Block, decl *config.MCPStep) engine.Action {
	called, names := b.Backend(decl.Upstream, "mcp", decl.At("upstream"))
	s := &mcpStep{
		Target:  backend.Target{Upstream: decl.Upstream, Kind: b.Route.Kind, Name: b.Route.Name},
		backend: called, params: names.Compile(decl.Params), last: b.Last,
	}
	switch {
	case decl.Tool != "" && decl.Method != "":
		b.Errorf(decl.KeyAt("tool"), "an mcp step calls a method or a tool, not both")
	case decl.Tool+decl.Method == "" && b.Route.Kind == protocol.Flow:
		b.Hint(decl.At("upstream"), "an mcp step that is not a route's own has no name to go by", "say what it calls, with tool or method")
	case decl.Tool+decl.Method == "" && b.Route.Kind == protocol.Trigger:
		b.Hint(decl.At("upstream"), "a trigger's name means nothing to an MCP upstream", "say what it calls, with tool or method")
	case decl.Tool != "":
		s.Kind, s.Name = protocol.Tool, decl.Tool
	case decl.Method != "":
		_, isNotification := b.Notifications[decl.Method]
		if !isNotification || b.Route.Kind != protocol.Notification {
			s.Kind = protocol.Method
		}
		s.Name = decl.Method
		if !isNotification && !forwardable(decl.Method) {
			b.Errorf(decl.At("method"), "%q can't be sent by a step: the proxy itself handles that part of the protocol", decl.Method)
		}
	}
	s.fixed = names.Compile(s.fixedArguments(b, decl))
	reached := s.reached(decl.Method)
	if s.fixed != nil {
		b.Facts.Pins = append(b.Facts.Pins, reached)
	}
	if b.Last && (b.Route.Kind.CanAsk() || b.Route.Decl.AsTool != "") {
		s.resumes = b.Resumable(s.resume)
	}
	b.Facts.Targets, b.Facts.Undocumented = append(b.Facts.Targets, reached), true
	b.Facts.Requests = append(b.Facts.Requests, requestFor(called, reached))
	if b.Last && b.Compiled.When == nil && s.params == nil {
		b.Facts.Forward, b.Facts.Fixed = &s.Target, s.fixed
	}
	return s.run
}

// Forward gives the body that passes a call on to one thing of an MCP upstream.
func Forward(to *backend.Backend, kind protocol.Kind, name string) *compile.Body {
	s := &mcpStep{Target: to.Target(kind, name), backend: to, last: true, exposed: true, resumes: &compile.ResumePoint{First: true}}
	step := &engine.Step{Do: s.run, Resume: s.resume, Info: &engine.StepInfo{Action: "mcp"}}
	return &compile.Body{
		Program:  engine.Program{Steps: []*engine.Step{step}, Reads: to.Reads, PassesReply: true},
		Backends: []*backend.Backend{to}, Requests: []*compile.Request{requestFor(to, s.Target)},
		Forward: &s.Target, Wraps: &s.Target, Effects: true,
	}
}

// requestFor describes a call for rules, which know an exposed thing by its prefixed name too. To may be nil.
func requestFor(to *backend.Backend, target backend.Target) *compile.Request {
	req := &compile.Request{Upstream: target.Upstream, MayWrite: target.Kind != protocol.Prompt && target.Kind != protocol.Resource}
	if target.Name != "" {
		req.Names = []string{target.Name}
		if to != nil && to.Decl.Expose != nil && (target.Kind == protocol.Tool || target.Kind == protocol.Prompt) {
			req.Names = append(req.Names, to.Decl.Expose.Prefix+target.Name)
		}
	}
	return req
}

// reached gives what a step calls in the end: the tool, prompt or resource, if it spells out the protocol's request for one.
func (s *mcpStep) reached(method string) backend.Target {
	kinds := []protocol.Kind{protocol.Tool, protocol.Prompt, protocol.Resource}
	i := slices.IndexFunc(kinds, func(kind protocol.Kind) bool { return kind.Request() == method })
	if i < 0 {
		return s.Target
	}
	var name any
	for _, arguments := range []*template.Template{s.params, s.fixed} {
		if value := maps.Collect(arguments.Fields())[protocol.NameField(method)]; value != nil {
			name, _ = value.Const()
		}
	}
	if text, _ := name.(string); text != "" {
		return backend.Target{Upstream: s.Upstream, Kind: kinds[i], Name: text}
	}
	return s.Target
}

// forwardable is false for the protocol's methods that belong to one hop.
func forwardable(method string) bool {
	return !protocol.Reserved(method) || slices.Contains([]string{
		protocol.MethodCallTool, protocol.MethodGetPrompt, protocol.MethodReadResource, protocol.MethodComplete,
		protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates,
	}, method)
}

// fixedArguments checks those of a step, and gives them as one map, or nil.
func (s *mcpStep) fixedArguments(b *compile.Block, decl *config.MCPStep) *node.Node {
	if len(decl.Fixed) == 0 {
		return nil
	}
	if s.Kind == protocol.Resource {
		b.Errorf(decl.KeyAt("fixed"), "a resource has no arguments to pin")
	}
	values := &node.Node{Kind: node.Object, Pos: decl.At("fixed")}
	for _, e := range decl.Fixed {
		values.Fields = append(values.Fields, node.Field(e))
		if shape := b.Bound["params"]; shape != nil && s.params == nil {
			if _, declared := shape.Fields[e.Key]; declared {
				b.Hint(e.Pos, "params asks the caller for "+e.Key+", which is fixed", "take it out of one of them")
			}
		}
	}
	return values
}

func (s *mcpStep) run(r *engine.Runner) (any, error) { return s.proceed(r, nil) }

// resume makes the call again with the answers to the upstream's questions.
func (s *mcpStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	if state.NotStarted != nil { // the proxy could store no task of its own, so the call follows the upstream's
		return s.proceed(r, state)
	}
	if err := r.Spend(state); err != nil {
		r.Checking = true
		return nil, err
	}
	return s.proceed(r, state)
}

// proceed makes one round of the call. The state is nil for the first.
func (s *mcpStep) proceed(r *engine.Runner, state *engine.State) (any, error) {
	if r.Callee.Mocked { // a rule's step, which has no mock
		got := &engine.Reply{Kind: s.Kind}
		return got, r.Received(got)
	}
	var answers protocol.Raw
	if s.resumes != nil && r.CanAsk && (s.resumes.First || state != nil) {
		answers = r.TakeAnswers()
	}
	got, err := s.callToEnd(r, state, answers)
	if err != nil {
		return nil, err
	}
	failed := s.Kind == protocol.Tool && got.Fields.True("isError")
	if failed {
		got.Fields, _ = r.ErrorMasker().Filter().Object(got.Fields)
	}
	if err := r.Received(got); err != nil {
		return nil, err
	}
	passesOn := s.last && r.Callee.Kind == protocol.Tool && len(r.Program.OnError) == 0
	if failed && !passesOn {
		reason := "reported an error: " + cmp.Or(result.Text(got.Fields), "it gave no text")
		return nil, &engine.UpstreamError{Name: s.Upstream, Err: &upstream.Error{Code: protocol.CodeBadUpstream, Reason: reason}}
	}
	return got, nil
}

// send gives the upstream's result, or suspends the run with its questions. Following a task starts nothing new.
func (s *mcpStep) send(r *engine.Runner, call *upstream.Call, following bool) (_ *upstream.Result, err error) {
	service, got := r.Upstreams.MCP[s.Upstream], &upstream.Result{}
	size := call.Params.Size() // of the message, which lasts until the answer
	if err := budget.Charge(r.Ctx, size); err != nil {
		return nil, err
	}
	defer budget.From(r.Ctx).Refund(size)
	unrepeatable := !following && !s.repeatable(service.Catalog())
	if !following {
		if err := s.beforeCall(r, unrepeatable); err != nil {
			return nil, err
		}
	}
	if s.Kind == protocol.Notification {
		err = service.Notify(r.Ctx, call)
	} else {
		r.NoteExchanged(call.Header)
		got, err = service.Call(r.Ctx, call)
	}
	if unrepeatable && !upstream.Unsent(err) {
		r.Unrepeatable.Store(true)
	}
	switch {
	case err != nil:
		return nil, s.failed(err)
	case got.Pending != nil:
		return nil, s.suspend(r, call, got.Pending)
	}
	return got, nil
}

// beforeCall tells a task of the call. Even one that only reads may have taken long, so its result is worth saving.
func (s *mcpStep) beforeCall(r *engine.Runner, unrepeatable bool) error {
	if unrepeatable && r.InTask() {
		return r.BeforeWrite("a call to upstream " + s.Upstream)
	}
	return r.BeforeWrite("")
}

func (s *mcpStep) suspend(r *engine.Runner, call *upstream.Call, pending *protocol.Pending) error {
	next := &engine.Suspension{Questions: pending.Questions, Abandon: pending.Abandon, State: engine.State{Upstream: pending.State}}
	if pending.Abandon != nil {
		next.State.Replica = r.Replica
	}
	if s.params != nil || s.fixed != nil {
		next.State.Own = call.Params.Raw() // an expression might not give the same again
	}
	return r.Suspend(next, cmp.Or(s.resumes, &compile.ResumePoint{}).Keep)
}

func (s *mcpStep) failed(err error) error {
	if errors.Is(err, engine.ErrCallerLeft) {
		return err
	}
	return &engine.UpstreamError{Name: s.Upstream, Err: err}
}

// call builds what goes to the upstream, less its headers. The state may be nil.
func (s *mcpStep) call(r *engine.Runner, state *engine.State) (call *upstream.Call, err error) {
	call = &upstream.Call{
		Method: cmp.Or(s.Kind.Request(), s.Name, r.Name), Meta: protocol.EndToEnd(r.Meta),
		Owner: r.Owner(), Unidentified: r.Unidentified(), Client: r.Client, LogLevel: r.LogLevel, Listener: relay{r},
		Progress: r.Meta.Get(protocol.MetaProgressToken) != nil, RelayQuestions: s.resumes != nil && r.CanAsk,
		AnswerTimeout: r.Config.Server.Limits.AskWait, PassesResult: s.passesResult(r), Tasks: s.taskUse(r),
	}
	if state != nil {
		call.State = state.Upstream
		if state.Own != nil {
			call.Params, err = protocol.ParseObject(state.Own)
			return call, err
		}
	}
	if !s.Kind.CanAsk() {
		call.Params, err = s.fields(r)
		return call, err
	}
	if r.Callee.Kind == s.Kind && s.params == nil {
		call.Params = r.Params.Filter(passedOn)
	}
	if s.Kind == protocol.Resource {
		call.Params = call.Params.WithText("uri", r.Name)
		return call, nil
	}
	arguments, err := s.arguments(r)
	if s.exposed && !r.Nested && r.Params.Get("arguments") == nil && string(arguments) == "{}" {
		arguments = nil // as the client sent it
	}
	call.Params = call.Params.WithText("name", s.Name).With("arguments", arguments)
	return call, err
}

// passesResult reports whether the upstream's result is the one that a modern client's own call gets.
func (s *mcpStep) passesResult(r *engine.Runner) bool {
	return s.last && r.Program.PassesReply && r.Callee.Kind == s.Kind && !r.Nested && !r.InTask() && protocol.Revision(r.Version).Modern()
}

// passedOn reports whether a field of a request goes to the upstream too. A task would outlive this hop, and a server
// might take another spelling of a field for the one that was checked.
func passedOn(field string) bool {
	if field == "name" || field == "arguments" || field == "uri" {
		return true
	}
	return !slices.ContainsFunc([]string{"name", "arguments", "uri", "_meta", "task", protocol.ParamAnswers, protocol.ParamState},
		func(name string) bool { return strings.EqualFold(field, name) })
}

func (s *mcpStep) fields(r *engine.Runner) (fields protocol.Object, err error) {
	if s.params == nil {
		fields, err = r.Input.Object()
	} else {
		fields, err = s.params.Object(r.Scope)
	}
	if err != nil || s.fixed == nil {
		return fields.Without("_meta"), err
	}
	pinned, err := s.fixed.Object(r.Scope)
	return append(slices.Clip(fields.Without("_meta").Filter(s.fixed.Lacks)), pinned...), err
}

func (s *mcpStep) arguments(r *engine.Runner) (protocol.Raw, error) {
	if s.params == nil && s.fixed == nil && s.Kind == protocol.Tool {
		return r.Input.JSON()
	}
	fields, err := s.fields(r)
	if s.Kind == protocol.Prompt {
		fields = protocol.TextArguments(fields)
	}
	return fields.Raw(), err
}

// relay is the upstream.Listener that passes notifications on to the caller.
type relay struct{ runner *engine.Runner }

// TaskStatus implements upstream.TaskListener.
func (l relay) TaskStatus(message string) error { return l.runner.NotifyStatus(message) }

// Notified relays an upstream's notification. One that breaks its declared schema is dropped.
func (l relay) Notified(method string, params, meta protocol.Object) error {
	r := l.runner
	if rules := r.Notifications[method]; rules != nil {
		fields, charged, err := budget.DecodeFields(r.Ctx, params, protocol.SelectAll)
		defer budget.From(r.Ctx).Refund(charged)
		checked, violations := rules.Checker(r.Ctx).CheckResult(fields)
		if err != nil || len(violations) > 0 {
			r.Logger.Warn("dropped an upstream's notification that breaks its schema", r.LogName(),
				zap.String("notification", method), zap.String("problem", schema.Summary(violations)))
			if r.OnInvalidNotice != nil {
				r.OnInvalidNotice()
			}
			return nil
		}
		if kept, _ := checked.(map[string]any); rules.Drops() {
			if params, err = protocol.ObjectOf(kept, params.Order()); err != nil {
				return err
			}
		}
	}
	return r.Notify(method, params, meta)
}
