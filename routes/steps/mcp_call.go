package steps

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
	"mcpproxy/upstream"
)

func (s *mcpStep) run(r *engine.Runner) (any, error) { return s.proceed(r, nil) }

// resume makes the call again with the answers to the upstream's questions.
func (s *mcpStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	if err := r.Spend(state); err != nil {
		r.Checking = true
		return nil, err
	}
	return s.proceed(r, state)
}

// proceed makes one round of the call. The state is nil for the first.
func (s *mcpStep) proceed(r *engine.Runner, state *engine.State) (any, error) {
	got, err := s.backend.CallMCP(r, func(header, identity http.Header) (*engine.Reply, error) {
		call, err := s.call(r, state)
		if err != nil {
			return nil, err
		}
		call.Header, call.Identity = header, identity
		return s.send(r, call)
	})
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

// send gives the upstream's result, or suspends the run with its questions.
func (s *mcpStep) send(r *engine.Runner, call *upstream.Call) (_ *engine.Reply, err error) {
	service, got := r.Upstreams.MCP[s.Upstream], &upstream.Result{}
	if s.Kind == protocol.Notification {
		err = service.Notify(r.Ctx, call)
	} else {
		r.NoteExchanged(call.Header)
		got, err = service.Call(r.Ctx, call)
	}
	switch {
	case err != nil:
		return nil, s.failed(err)
	case got.Pending != nil:
		return nil, s.suspend(r, call, got.Pending)
	}
	return &engine.Reply{Kind: s.Kind, Fields: got.Fields, Meta: got.Meta}, nil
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
	// A modern server has no code of its own for a missing resource, and a legacy client needs one.
	if e, ok := errors.AsType[*protocol.Error](err); ok && s.Kind == protocol.Resource && e.Code == protocol.CodeInvalidParams {
		if data, _ := protocol.ParseObject(e.Data); data.Get("uri") != nil {
			err = &protocol.Error{Code: protocol.CodeResourceNotFound, Message: e.Message, Data: e.Data}
		}
	}
	return &engine.UpstreamError{Name: s.Upstream, Err: err}
}

// call builds what goes to the upstream, less its headers. The state may be nil.
func (s *mcpStep) call(r *engine.Runner, state *engine.State) (call *upstream.Call, err error) {
	call = &upstream.Call{
		Method: cmp.Or(s.Kind.Request(), s.Name, r.Name), Meta: protocol.EndToEnd(r.Meta),
		Owner: r.Owner(), Unidentified: r.Unidentified(), Client: r.Client, LogLevel: r.LogLevel, Listener: relay{r},
		Progress: r.Meta.Get(protocol.MetaProgressToken) != nil, RelayQuestions: s.resumes != nil && r.Callee.Kind.CanAsk(),
		AnswerTimeout: r.Config.Server.Limits.AskWait,
	}
	if call.RelayQuestions && (s.resumes.First || state != nil) {
		call.Answers = r.Params.Get(protocol.ParamAnswers)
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
		// Fields beside the name and arguments are passed on too, but a task would outlive this hop.
		call.Params = r.Params.WithoutLookalikes("name", "arguments", "uri", "_meta", "task", protocol.ParamAnswers, protocol.ParamState).
			Without("task", protocol.ParamAnswers, protocol.ParamState)
	}
	if s.Kind == protocol.Resource {
		call.Params = call.Params.WithText("uri", r.Name)
		return call, nil
	}
	arguments, err := s.arguments(r)
	call.Params = call.Params.WithText("name", s.Name).With("arguments", arguments)
	return call, err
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

// Notified relays an upstream's notification. One that breaks its declared schema is dropped.
func (l relay) Notified(method string, params, meta protocol.Object) error {
	r := l.runner
	if rules := r.Notifications[method]; rules != nil {
		fields, err := params.Map()
		checked, violations := rules.CheckResult(fields)
		if err != nil || len(violations) > 0 {
			r.Logger.Warn("dropped an upstream's notification that breaks its schema", r.LogName(),
				zap.String("notification", method), zap.String("problem", schema.Summary(violations)))
			if count := r.OnInvalidNotice; count != nil {
				count()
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
