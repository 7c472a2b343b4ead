package routes

import (
	"cmp"
	"errors"
	"strings"

	"mcpproxy/config"
	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
)

// target is one thing that an upstream serves. An OpenAPI operation counts as a tool.
type target struct {
	upstream string
	kind     protocol.Kind
	// name is empty for an exposed method or notification, which goes by the name that the client used.
	name string
}

// mcpStep is a compiled mcp step.
type mcpStep struct {
	target
	service *service
	// params is nil to pass on the route's own, and fixed is nil if nothing is pinned.
	params, fixed *template
	// last means that no step follows, so that a tool's isError result can be passed on as one.
	last bool
	// asks means that the upstream's questions go to the caller, and the route resumes at this step.
	asks bool
	stop
}

func (b *block) mcp(decl *config.MCPStep, compiled *step) action {
	s := &mcpStep{
		target: target{upstream: decl.Upstream, kind: b.route.Kind, name: b.route.Name},
		last:   b.last, asks: b.last && (b.route.Kind.CanAsk() || b.route.Decl.AsTool != ""),
	}
	s.service = b.service(decl.Upstream, "mcp", decl.At("upstream"))
	s.params = b.calling(s.service).template(decl.Params)
	switch {
	case decl.Tool != "" && decl.Method != "":
		b.errorf(decl.KeyAt("tool"), "an mcp step calls a method or a tool, not both")
	case decl.Tool != "":
		s.kind, s.name = protocol.Tool, decl.Tool
	case decl.Method != "":
		if !b.plan.Declares(decl.Method) || b.route.Kind != protocol.Notification {
			s.kind = protocol.Method
		}
		s.name = decl.Method
		b.checkForwardable(decl)
	}
	b.pin(decl, s)
	reached := s.reached(decl)
	if s.fixed != nil {
		b.body.pins = append(b.body.pins, reached)
	}
	if s.asks {
		b.stopHere(&s.stop)
		compiled.resume = s.resume
	}
	b.body.targets, b.body.undocumented = append(b.body.targets, reached), true
	if s.last && compiled.when == nil && s.params == nil {
		b.body.forward, b.body.fixed = &s.target, s.fixed
	}
	return s.run
}

// reached gives what a step calls in the end: the tool, prompt or resource, if it spells out the protocol's request for one.
func (s *mcpStep) reached(decl *config.MCPStep) target {
	for _, kind := range []protocol.Kind{protocol.Tool, protocol.Prompt, protocol.Resource} {
		if decl.Method != kind.Request() {
			continue
		}
		field := protocol.NameField(decl.Method)
		var name *node.Node
		if decl.Params != nil {
			name = decl.Params.Get(field)
		}
		for _, e := range decl.Fixed {
			if e.Key == field {
				name = e.Value
			}
		}
		if name != nil && name.Text != "" && !strings.Contains(name.Text, "${{") {
			return target{s.upstream, kind, name.Text}
		}
	}
	return s.target
}

// checkForwardable refuses the protocol's methods that belong to one hop.
func (b *block) checkForwardable(decl *config.MCPStep) {
	switch method := decl.Method; method {
	case protocol.MethodCallTool, protocol.MethodGetPrompt, protocol.MethodReadResource, protocol.MethodComplete,
		protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates:
	default:
		if protocol.Reserved(method) && !b.plan.Declares(method) {
			b.errorf(decl.At("method"), "%q can't be sent by a step: the proxy itself handles that part of the protocol", method)
		}
	}
}

// pin compiles a step's fixed arguments.
func (b *block) pin(decl *config.MCPStep, s *mcpStep) {
	if len(decl.Fixed) == 0 {
		return
	}
	if s.kind == protocol.Resource {
		b.errorf(decl.KeyAt("fixed"), "a resource has no arguments to pin")
	}
	values := &node.Node{Kind: node.Object, Pos: decl.At("fixed")}
	for _, e := range decl.Fixed {
		values.Fields = append(values.Fields, node.Field(e))
		if shape := b.bound["params"]; shape != nil && s.params == nil {
			if _, declared := shape.Fields[e.Key]; declared {
				b.hint(e.Pos, "params asks the caller for "+e.Key+", which is fixed", "take it out of one of them")
			}
		}
	}
	s.fixed = b.calling(s.service).template(values)
}

func (s *mcpStep) run(r *run) (any, error) { return s.proceed(r, nil) }

// resume makes the call again with the answers to the upstream's questions.
func (s *mcpStep) resume(r *run, point *checkpoint) (any, error) {
	if err := r.spend(point); err != nil {
		r.refusing = true
		return nil, err
	}
	return s.proceed(r, point)
}

// proceed makes one round of the call. Point is nil for the first.
func (s *mcpStep) proceed(r *run, point *checkpoint) (_ any, err error) {
	var (
		call *upstream.Call
		got  *reply
	)
	send := func(grant *credentials.Grant) (_ *reply, err error) {
		if call, err = s.call(r, grant, point); err != nil {
			return nil, err
		}
		return s.send(r, call)
	}
	if g := s.service.grantor; g != nil {
		got, err = g.try(r, send)
	} else {
		got, err = send(nil)
	}
	if err != nil {
		return nil, err
	}
	if pending := got.result.Pending; pending != nil {
		return nil, s.suspend(r, call, pending)
	}
	failed := s.kind == protocol.Tool && got.result.Fields.True("isError")
	if failed {
		got.result.Fields, _ = r.masker().Filter().Object(got.result.Fields)
	}
	if err := r.received(got); err != nil {
		return nil, err
	}
	passesOn := s.last && r.route.Kind == protocol.Tool && len(r.route.body.onError) == 0
	if failed && !passesOn {
		reason := "reported an error: " + cmp.Or(contentText(got.result.Fields), "it gave no text")
		return nil, &upstreamError{name: s.upstream, err: &upstream.Error{Code: protocol.CodeBadUpstream, Reason: reason}}
	}
	return got, nil
}

func (s *mcpStep) suspend(r *run, call *upstream.Call, pending *protocol.Pending) error {
	point := checkpoint{Step: s.index, Upstream: pending.State}
	if pending.Abandon != nil {
		point.Owner = r.table.deps.Replica
	}
	if s.params != nil || s.fixed != nil {
		point.Sent = call.Params.Raw() // an expression might not give the same again
	}
	ending := r.suspend(point, s.keep, pending.Questions)
	if waiting, ok := errors.AsType[*suspension](ending); ok {
		waiting.Abandon = pending.Abandon
	} else if pending.Abandon != nil {
		pending.Abandon()
	}
	return ending
}

func (s *mcpStep) send(r *run, call *upstream.Call) (_ *reply, err error) {
	service, got := r.table.deps.Upstreams.MCP[s.upstream], &reply{kind: s.kind}
	if s.kind == protocol.Notification {
		got.result, err = &upstream.Result{}, service.Notify(r.ctx, call)
	} else {
		r.noteExchanged(call.Header)
		got.result, err = service.Call(r.ctx, call)
	}
	if err != nil {
		return nil, s.failed(err)
	}
	return got, nil
}

func (s *mcpStep) failed(err error) error {
	if errors.Is(err, errCallerLeft) {
		return err
	}
	// A modern server has no code of its own for a missing resource, and a legacy client needs one.
	if e, ok := errors.AsType[*protocol.Error](err); ok && s.kind == protocol.Resource && e.Code == protocol.CodeInvalidParams {
		if data, _ := protocol.ParseObject(e.Data); data.Get("uri") != nil {
			err = &protocol.Error{Code: protocol.CodeResourceNotFound, Message: e.Message, Data: e.Data}
		}
	}
	return &upstreamError{name: s.upstream, err: err}
}
