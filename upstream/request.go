package upstream

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// request is a Call dressed for one hop. It is the inbox of its own exchange.
type request struct {
	exchange
	session *session
	call    *Call
	// acknowledged means that the server has accepted it as a subscription.
	acknowledged bool
}

// prepare dresses a call for the session's era. A request's id doubles as its progress token.
func (s *session) prepare(call *Call, isRequest bool) *request {
	c := s.client
	r := &request{session: s, call: call}
	r.revision, r.header, r.inbox = s.revision, call.Header, r
	params, meta := call.Params, slices.Clip(call.Meta)
	add := func(name string, value protocol.Raw) { meta = append(meta, protocol.Member{Name: name, Value: value}) }
	if s.revision.Modern() {
		meta = slices.Grow(meta, 5)
		add(protocol.MetaVersion, c.version)
		add(protocol.MetaClientInfo, c.info)
		capabilities := declared(call.Client.Capabilities)
		if !call.Asks && len(capabilities) > len("{}") {
			all, _ := protocol.ParseObject(capabilities)
			capabilities = all.Without(protocol.QuestionCapabilities()...).Raw()
		}
		add(protocol.MetaCapabilities, capabilities)
		params = call.withAnswers()
		if call.LogLevel != "" {
			add(protocol.MetaLogLevel, protocol.Quote(string(call.LogLevel)))
		}
		if mirrors := *c.mirrors.Load(); len(mirrors) > 0 && call.Method == protocol.MethodCallTool {
			r.mirrors = mirrors[call.Params.Text("name")]
		}
	}
	if isRequest {
		r.message.ID = c.nextID()
		if call.Progress {
			add(protocol.MetaProgressToken, r.message.ID)
		}
	}
	r.message.Method, r.message.Params, r.message.Meta = call.Method, params, meta
	return r
}

// declared gives what the proxy tells a server of a client's capabilities: all but those that it does not relay.
func declared(capabilities protocol.Raw) protocol.Raw {
	if len(capabilities) <= len("{}") {
		return protocol.Raw("{}")
	}
	all, _ := protocol.ParseObject(capabilities)
	kept := all.Without("tasks")
	if kept.Get("roots") != nil {
		kept = kept.With("roots", protocol.Raw("{}")) // changes to them are not relayed
	}
	if extensions := kept.Object("extensions"); extensions.Get(protocol.TasksExtension) != nil {
		kept = kept.With("extensions", extensions.Without(protocol.TasksExtension).Raw())
	}
	return kept.Raw()
}

// run sends the message. The result is nil for a notification.
func (r *request) run(ctx context.Context) (*Result, error) {
	err := r.session.conn.roundTrip(ctx, &r.exchange)
	switch {
	case r.message.ID == nil:
		return nil, err
	case err != nil:
		if !r.rejected && r.message.Method != protocol.MethodInitialize && r.message.Method != protocol.MethodDiscover {
			r.session.cancelRequest(r.message.ID)
		}
		return nil, err
	case r.reply.Error != nil && !r.call.Asks && wantsToAsk(r.reply.Error):
		return nil, errCannotAsk() // the capability was withheld here, so declaring it would not help the client
	case r.reply.Error != nil:
		return nil, r.reply.Error
	}
	fields := r.reply.Result
	if kind := fields.Get("resultType"); kind != nil {
		switch text, _ := protocol.Unquote(kind); text {
		case "complete":
		case "input_required":
			return r.pending()
		default:
			return nil, BadReply(0, "sent a kind of result that is not known", fmt.Errorf("resultType is %.60s", string(kind)))
		}
		fields = slices.DeleteFunc(fields, func(m protocol.Member) bool { return m.Name == "resultType" })
	}
	return &Result{Fields: fields, Meta: protocol.EndToEnd(r.reply.Meta)}, nil
}

// receive gives the caller the notifications that are about its call, and leaves all else to the session.
func (r *request) receive(ctx context.Context, m *protocol.Message) error {
	if question := (protocol.Question{Method: m.Method, Params: m.Params}); m.IsRequest() && r.call.relay != nil && !r.revision.Modern() &&
		question.Capability() != "" && r.call.Client.Lacks(question) == "" {
		return r.call.relay.tell(event{message: *m, session: r.session, turn: r.turn})
	}
	if m.IsRequest() || m.IsResponse() {
		return r.session.receive(ctx, m)
	}
	params := m.Params
	switch m.Method {
	case protocol.NoteProgress:
		if !r.call.Progress || !bytes.Equal(params.Get(protocol.MetaProgressToken), r.message.ID) {
			return r.session.receive(ctx, m)
		}
		params = params.Without(protocol.MetaProgressToken)
	case protocol.NoteMessage:
		// A legacy session has one level for all its calls.
		if !r.call.LogLevel.Allows(protocol.LogLevel(params.Text("level"))) {
			return nil
		}
	case protocol.NoteAcknowledged:
		r.acknowledged = true
		if r.call.opened != nil {
			r.call.opened.raise()
		}
		return nil
	case protocol.NoteCancelled, protocol.NoteResourceUpdated,
		protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged:
		return r.session.receive(ctx, m)
	}
	if r.call.Listener == nil {
		return nil
	}
	return r.call.Listener.Notified(m.Method, params, protocol.EndToEnd(m.Meta))
}

// receive handles what a server sends that is for no caller.
func (s *session) receive(ctx context.Context, m *protocol.Message) error {
	switch {
	case m.IsRequest() && !s.revision.Modern():
		s.answer(ctx, m)
	case m.Method == protocol.NoteToolsChanged, m.Method == protocol.NotePromptsChanged, m.Method == protocol.NoteResourcesChanged:
		s.client.announced.Store(m.Method, true)
		s.client.stale.raise()
	case m.Method == protocol.NoteResourceUpdated:
		uri := m.Params.Text("uri")
		s.client.onNotice(Notice{Method: m.Method, URI: uri, Concerns: s.audience(uri)})
	case m.IsResponse(), m.Method == protocol.NoteProgress, m.Method == protocol.NoteCancelled:
		s.client.dropped.Add(1) // these are usual after a cancellation
	default:
		s.client.drop("dropped an upstream's message that can't be traced to one call", m.Method)
	}
	return nil
}

// answer replies to a legacy server's request: a ping with success, and a question with a refusal.
func (s *session) answer(ctx context.Context, question *protocol.Message) {
	x := s.exchange()
	x.message.ID = question.ID
	if question.Method != protocol.MethodPing {
		reason := "it came outside any call whose client can answer it"
		if s.mux != nil && question.Method != protocol.MethodListRoots && s.mux.crowded() {
			reason = "the server " + s.client.busy("so the proxy can't tell whose question this is")
		}
		s.client.drop("refused an upstream's question: "+reason, question.Method)
		x.message.Error = protocol.Errorf(protocol.CodeMethodNotFound, "The proxy can't relay %.100s: %s", question.Method, reason)
	}
	if _, err := within(ctx, setupTimeout, func(ctx context.Context) (any, error) { return nil, s.conn.roundTrip(ctx, x) }); err != nil {
		s.client.log.Debug("could not answer an upstream's request", zap.Error(err))
	}
}

// busy completes the sentence "the upstream …" for a call that suffers from another on the same stream.
func (c *mcpClient) busy(detail string) string {
	if c.children == nil {
		return "is busy with another call on the same stream, " + detail
	}
	return "is busy with another call in the same process, " + detail + "; see the upstream's processes setting"
}

// drop counts a message that reaches nobody, and warns of it.
func (c *mcpClient) drop(what, method string) {
	c.dropped.Add(1)
	c.warn(what, method, nil)
}

// warn logs something that a server can cause at any rate, but only now and then. Err may be nil.
func (c *mcpClient) warn(what, method string, err error) {
	if c.warnings.Allow() {
		c.log.Warn(what, zap.String("method", fmt.Sprintf("%.100s", method)), zap.Error(err))
	}
}
