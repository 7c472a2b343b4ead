package mcp

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/mcp/transport"
)

// modernVersion is the modern revision as JSON.
var modernVersion = protocol.Quote(string(protocol.Latest))

// request is a Call as one session sends it. It is the receiver of its own exchange.
type request struct {
	transport.Exchange
	session *session
	call    *upstream.Call
	// onAcknowledged, unless nil, is called when the server has accepted it as a subscription.
	onAcknowledged func()
}

// prepare writes a call in the form of the session's era. A request's id doubles as its progress token.
func (s *session) prepare(call *upstream.Call, isRequest bool) *request {
	c := s.client
	r := &request{session: s, call: call}
	r.Revision, r.Header, r.Receiver = s.revision, call.Header, r
	params, meta := call.Params, slices.Clip(call.Meta)
	add := func(name string, value protocol.Raw) { meta = append(meta, protocol.Member{Name: name, Value: value}) }
	if s.revision.Modern() {
		meta = slices.Grow(meta, 5)
		add(protocol.MetaVersion, modernVersion)
		add(protocol.MetaClientInfo, c.info)
		capabilities := relayedCapabilities(call.Client.Capabilities)
		if !call.RelayQuestions && !readsCatalog(call.Method) {
			capabilities = capabilities.Without(protocol.QuestionCapabilities()...)
		}
		if call.Tasks == upstream.AnyTasks {
			capabilities = capabilities.With("extensions", capabilities.Object("extensions").With(protocol.TasksExtension, protocol.Raw("{}")).Raw())
		}
		add(protocol.MetaCapabilities, capabilities.Raw())
		// This is how a modern server takes the retry of a call that asked.
		params = params.With(protocol.ParamAnswers, call.Answers).WithText(protocol.ParamState, strings.TrimPrefix(call.State, statePassed))
		if call.LogLevel != "" {
			add(protocol.MetaLogLevel, protocol.Quote(string(call.LogLevel)))
		}
		r.Mirrors = c.catalog.mirrorsOf(call)
	} else if s.mustAskForTask(call) {
		params = params.With("task", protocol.Raw("{}"))
	}
	if isRequest {
		r.Message.ID = protocol.Int(int(c.lastID.Add(1)))
		if call.Progress {
			add(protocol.MetaProgressToken, r.Message.ID)
		}
	}
	r.Message.Method, r.Message.Params, r.Message.Meta = call.Method, params, meta
	return r
}

// relayedCapabilities gives what the proxy tells a server of a client's capabilities: all but those that it does not relay.
func relayedCapabilities(capabilities protocol.Raw) protocol.Object {
	if len(capabilities) <= len("{}") {
		return nil
	}
	all, _ := protocol.ParseObject(capabilities)
	kept := all.Without("tasks")
	if kept.Get("roots") != nil {
		kept = kept.With("roots", protocol.Raw("{}")) // changes to them are not relayed
	}
	if extensions := kept.Object("extensions"); extensions.Get(protocol.TasksExtension) != nil {
		kept = kept.With("extensions", extensions.Without(protocol.TasksExtension).Raw())
	}
	return kept
}

// run sends the message. The result is nil for a notification.
func (r *request) run(ctx context.Context) (*upstream.Result, error) {
	err := r.session.conn.RoundTrip(ctx, &r.Exchange)
	switch {
	case r.Message.ID == nil:
		return nil, err
	case err != nil:
		if !r.Rejected && r.Message.Method != protocol.MethodInitialize && r.Message.Method != protocol.MethodDiscover {
			r.session.cancelRequest(r.Message.ID)
		}
		return nil, err
	case r.Reply.Error != nil && !r.call.RelayQuestions && wantsToAsk(r.Reply.Error):
		return nil, errCannotAsk() // the capability was withheld here, so declaring it would not help the client
	case r.Reply.Error != nil:
		return nil, r.refusal()
	}
	fields := r.Reply.Result
	if !r.Revision.Modern() && r.Message.Method == protocol.MethodCallTool && fields.Get("task") != nil && r.Message.Params.Get("task") != nil {
		return r.startedTask(fields.Object("task"))
	}
	if kind := fields.Get("resultType"); kind != nil {
		switch text, _ := protocol.Unquote(kind); text {
		case "complete":
		case "input_required":
			return r.pending()
		case "task":
			return r.startedTask(fields)
		default:
			if text != "" && r.call.PassesResult && len(relayedCapabilities(r.call.Client.Capabilities).Object("extensions")) > 0 {
				// One of the client's extensions may define it, which only the client can tell.
				return &upstream.Result{Fields: fields, Meta: protocol.EndToEnd(r.Reply.Meta)}, nil
			}
			return nil, upstream.BadReply(0, "sent a kind of result that is not known", errors.New("resultType is "+protocol.Shorten(string(kind), 60)))
		}
		fields = slices.DeleteFunc(fields, func(m protocol.Member) bool { return m.Name == "resultType" })
	}
	result := &upstream.Result{Fields: fields, Meta: protocol.EndToEnd(r.Reply.Meta)}
	if r.Message.Method == protocol.MethodDiscover {
		result.Server = r.Reply.Meta.Object(protocol.MetaServerInfo)
	}
	return result, nil
}

// refusal gives the server's error. A modern server has no code of its own for a missing resource, and a legacy client needs one.
func (r *request) refusal() *protocol.Error {
	e := r.Reply.Error
	if r.Revision.Modern() && r.Message.Method == protocol.MethodReadResource && e.Code == protocol.CodeInvalidParams {
		if data, _ := protocol.ParseObject(e.Data); data.Get("uri") != nil {
			return &protocol.Error{Code: protocol.CodeResourceNotFound, Message: e.Message, Data: e.Data}
		}
	}
	return e
}

// relayFor gives the way to the request's client, if a message is a question that it can be asked, or else nil.
func (r *request) relayFor(m *protocol.Message) *relayedCall {
	relay, relayed := r.call.Listener.(*relayedCall)
	question := protocol.Question{Method: m.Method, Params: m.Params}
	if relayed && m.IsRequest() && !r.Revision.Modern() && question.Capability() != "" && r.call.Client.Lacks(question) == "" {
		return relay
	}
	return nil
}

// Receive gives the caller the notifications that are about its call, and leaves all else to the session.
func (r *request) Receive(ctx context.Context, m *protocol.Message) error {
	if relay := r.relayFor(m); relay != nil {
		return relay.emit(event{message: *m, asker: r})
	}
	if m.IsRequest() || m.IsResponse() {
		return r.session.Receive(ctx, m)
	}
	params := m.Params
	switch m.Method {
	case protocol.NoteProgress:
		if !r.call.Progress || !bytes.Equal(params.Get(protocol.MetaProgressToken), r.Message.ID) {
			return r.session.Receive(ctx, m)
		}
		params = params.Without(protocol.MetaProgressToken)
	case protocol.NoteMessage:
		// A legacy session has one level for all its calls.
		if !r.call.LogLevel.Allows(protocol.LogLevel(params.Text("level"))) {
			return nil
		}
	case protocol.NoteAcknowledged:
		if r.onAcknowledged != nil {
			r.onAcknowledged()
		}
		return nil
	case protocol.NoteCancelled, protocol.NoteResourceUpdated, protocol.NoteTaskStatus,
		protocol.NoteToolsChanged, protocol.NotePromptsChanged, protocol.NoteResourcesChanged:
		return r.session.Receive(ctx, m)
	}
	if r.call.Listener == nil {
		return nil
	}
	return r.call.Listener.Notified(m.Method, params, protocol.EndToEnd(m.Meta))
}
