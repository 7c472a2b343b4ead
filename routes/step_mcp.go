package routes

import (
	"cmp"
	"errors"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// target is one thing that an MCP upstream serves.
type target struct {
	upstream string
	kind     Kind
	// name is empty for an exposed method or notification, which goes by the name that the client used.
	name string
}

// mcpStep is a compiled mcp step.
type mcpStep struct {
	target
	service *service
	// params is nil to pass on the route's own.
	params *template
	// last means that no step follows, so that a tool's isError result can be passed on as one.
	last bool
}

func (b *block) mcp(decl *config.MCPStep, unconditional bool) action {
	s := &mcpStep{
		target:  target{upstream: decl.Upstream, kind: b.route.Kind, name: b.route.Name},
		service: b.service(decl.Upstream, "mcp", decl.At("upstream")), last: b.last,
	}
	s.params = b.calling(s.service).template(decl.Params)
	switch {
	case decl.Tool != "" && decl.Method != "":
		b.errorf(decl.KeyAt("tool"), "an mcp step calls a method or a tool, not both")
	case decl.Tool != "":
		s.kind, s.name = Tool, decl.Tool
	case decl.Method != "":
		if _, declared := b.plan.notices[decl.Method]; !declared || b.route.Kind != Notification {
			s.kind = Method
		}
		s.name = decl.Method
	case s.kind == Prompt || s.kind == Resource:
		b.hint(decl.Pos(), "an mcp step here needs a method or a tool", "add method or tool")
	}
	b.body.targets = append(b.body.targets, s.target)
	if s.last && unconditional && s.params == nil {
		b.body.forward = &s.target
	}
	return s.run
}

func (s *mcpStep) send(r *run, grant *upstream.Grant) (*reply, error) {
	call, err := s.call(r, grant)
	if err != nil {
		return nil, err
	}
	service := r.table.deps.Upstreams.MCP[s.upstream]
	got := &reply{kind: s.kind, result: &upstream.Result{}}
	if s.kind == Notification {
		err = service.Notify(r.ctx, call)
	} else {
		got.result, err = service.Call(r.ctx, call)
	}
	if errors.Is(err, errCallerLeft) {
		return nil, err
	}
	if err != nil {
		return nil, &upstreamError{name: s.upstream, err: err}
	}
	return got, nil
}

func (s *mcpStep) run(r *run) (_ any, err error) {
	var got *reply
	if g := s.service.grantor; g != nil {
		got, err = g.try(r, func(grant *upstream.Grant) (*reply, error) { return s.send(r, grant) })
	} else {
		got, err = s.send(r, nil)
	}
	if err != nil {
		return nil, err
	}
	failed := s.kind == Tool && got.result.Fields.True("isError")
	if failed {
		for i, m := range got.result.Fields {
			got.result.Fields[i].Value = r.table.deps.Masker.JSON(m.Value)
		}
	}
	if err := r.received(got); err != nil {
		return nil, err
	}
	passesOn := s.last && r.route.Kind == Tool && len(r.route.body.onError) == 0
	if failed && !passesOn {
		reason := "reported an error: " + cmp.Or(contentText(got.result.Fields), "it gave no text")
		return nil, &upstreamError{name: s.upstream, err: &upstream.Error{Code: protocol.CodeBadUpstream, Reason: reason}}
	}
	return got, nil
}

func (s *mcpStep) call(r *run, grant *upstream.Grant) (call *upstream.Call, err error) {
	call = &upstream.Call{
		Method: cmp.Or(s.kind.method(), s.name, r.params.name), Meta: protocol.EndToEnd(r.req.Meta),
		Caller: r.req.Caller.ID, Client: r.req.Client, LogLevel: r.req.LogLevel, Listener: r,
		Progress: r.req.Meta.Get(protocol.MetaProgressToken) != nil,
	}
	if s.service.hasHeaders() {
		if call.Header, err = s.service.header(r, nil); err != nil {
			return nil, err
		}
		if grant != nil {
			s.service.present(grant, call.Header)
		}
	}
	if s.kind != Tool {
		call.Params, err = s.fields(r)
		return call, err
	}
	arguments, err := s.arguments(r)
	if r.route.Kind == Tool && s.params == nil {
		// Fields beside the name and arguments are passed on too, but a task would outlive this hop.
		call.Params = r.req.Params.Without("task", "inputResponses", "requestState")
	}
	call.Params = call.Params.WithText("name", s.name).With("arguments", arguments)
	return call, err
}

func (s *mcpStep) fields(r *run) (protocol.Object, error) {
	if s.params == nil {
		return r.params.object()
	}
	fields, err := s.params.object(r)
	return fields.Without("_meta"), err
}

func (s *mcpStep) arguments(r *run) (protocol.Raw, error) {
	if s.params == nil {
		return r.params.json()
	}
	fields, err := s.params.object(r)
	return fields.Raw(), err
}
