package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
)

// streamWait bounds how long a new session waits for the server's own stream. Some send no header until their first event.
const streamWait = time.Second

// session is a connection and what was agreed on it: a legacy HTTP session, or a process of either era.
type session struct {
	client *Client
	key    transport.SessionKey
	// stateless marks the stand-in for a session that modern HTTP uses. It is in no table, and never opens or ends.
	stateless bool
	conn      transport.Conn
	// mux is conn if that multiplexes, and nil if each request has a stream of its own.
	mux      *transport.Mux
	revision protocol.Revision
	// ctx ends with the session.
	ctx    context.Context
	cancel context.CancelFunc

	// header goes with its own requests. It has the latest of the credentials that get renewed.
	header atomic.Pointer[http.Header]
	// ready is closed when the handshake is over. After that conn, err, revision and capabilities do not change.
	ready        chan struct{}
	err          error
	capabilities protocol.Object
	// initialized is the result of a legacy handshake.
	initialized *upstream.Result
	// watched means that the shared catalogue is read on this session.
	watched atomic.Bool
	// reopened is raised whenever the server's own stream opens, since changes before that were missed.
	reopened wait.Signal

	// level is the most verbose log level asked for so far. settingLevel is the lock for changing it.
	level        atomic.Pointer[protocol.LogLevel]
	settingLevel *semaphore.Weighted
	// subscriber keeps it subscribed to its owner's resources.
	subscriber subscriber

	// running is used where each request has a stream of its own.
	running runningCalls
	// checking is set while the server is probed after a timeout, and hung once it has been given up. If new calls
	// must wait for the probe, held is closed at its end.
	checking, hung atomic.Bool
	held           atomic.Pointer[<-chan struct{}]

	// retired, users and lastUsed are guarded by the sessionTable's lock.
	retired  bool
	users    int
	lastUsed time.Time
}

func newSession(c *Client, key transport.SessionKey, header http.Header) *session {
	s := &session{client: c, key: key, ready: make(chan struct{}), reopened: wait.NewSignal(), settingLevel: semaphore.NewWeighted(1)}
	s.subscriber = subscriber{session: s, lost: wait.NewSignal()}
	s.ctx, s.cancel = context.WithCancel(c.ctx)
	s.level.Store(new(protocol.LogLevel))
	s.header.Store(new(header.Clone()))
	return s
}

func (s *session) ownHeader() http.Header { return *s.header.Load() }

// newExchange starts a message that has no caller.
func (s *session) newExchange() *transport.Exchange {
	return &transport.Exchange{Revision: s.revision, Header: s.ownHeader(), Receiver: s}
}

// ownRequest prepares a request that has no caller.
func (s *session) ownRequest(method string, params protocol.Object) *request {
	return s.prepare(&upstream.Call{Method: method, Params: params, Header: s.ownHeader()}, true)
}

// serve makes the outcome of the opening known, and returns when the session is over.
func (s *session) serve(err error) {
	table := &s.client.sessions
	s.err = err
	if err != nil {
		if s.ctx.Err() != nil {
			s.err = upstream.Closed()
		}
		table.drop(s)
		close(s.ready)
		return
	}
	opening, tried := context.WithTimeout(s.ctx, streamWait)
	defer tried()
	s.client.spawn(func() { s.listen(tried) })
	if s.mux == nil && (protocol.Client{Capabilities: protocol.Raw(s.key.Capabilities)}).Askable() {
		<-opening.Done() // a server drops a question that it sends on its own stream before that is open
	}
	if s.mux != nil && !s.revision.Modern() {
		s.flush(s.ctx, probeTimeout)
	}
	s.listenForOwnChanges()
	s.subscriber.syncWithOwner()
	close(s.ready)
	for delay := table.idle; wait.Sleep(s.ctx, delay); {
		delay = table.expire(s)
	}
}

// handshake opens a legacy session. https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#initialization
func (s *session) handshake(ctx context.Context) error {
	capabilities := protocol.Raw(s.key.Capabilities)
	if s.mux != nil {
		all, _ := protocol.ParseObject(capabilities)
		capabilities = all.Without("roots").Raw() // a Mux gives that question to no call
	}
	params := protocol.Object{}.WithText("protocolVersion", string(protocol.LatestLegacy)).
		With("capabilities", capabilities).With("clientInfo", s.client.info)
	result, err := s.ownRequest(protocol.MethodInitialize, params).run(ctx)
	if _, answered := codeOf(err); answered {
		return upstream.BadReply(0, "refused the handshake", transport.AsCause(err))
	}
	if err != nil {
		return err
	}
	revision := protocol.Revision(result.Fields.Text("protocolVersion"))
	if !revision.Known() || revision.Modern() {
		return errNoCommonVersion()
	}
	s.revision, s.capabilities, s.initialized = revision, result.Fields.Object("capabilities"), result
	_, err = s.prepare(&upstream.Call{Method: protocol.NoteInitialized, Header: s.ownHeader()}, false).run(ctx)
	return err
}

// flush makes one round trip while no call runs. What a server sends by itself after a handshake, a notification or
// a result then arrives before the next call starts, and is not taken for that call's.
func (s *session) flush(ctx context.Context, limit time.Duration) {
	method := protocol.MethodPing
	if s.revision.Modern() {
		method = protocol.MethodDiscover
	}
	_, _ = wait.Within(ctx, limit, s.ownRequest(method, nil).run) // any outcome will do
}

// listen keeps the server's own stream open, which is where its pings and list changes come.
// It calls tried when the stream opens, or fails to.
func (s *session) listen(tried func()) {
	var retry wait.Backoff
	for everOpened := false; ; {
		x, start := s.newExchange(), time.Now()
		x.Receiver = ownStream{s}
		err := s.conn.Listen(s.ctx, x, func() {
			everOpened = true
			s.reopened.Raise()
			tried()
		})
		tried()
		// A server with no route for the stream rejects it from the first, while its session is fine.
		if errors.Is(err, transport.ErrNoStream) || x.Rejected && !everOpened {
			return
		}
		if s.mux != nil || x.Rejected && !s.alive(s.ctx) {
			s.client.sessions.drop(s)
		}
		// The server's own retry may lengthen the pause, but neither shorten it nor stop the stream for long.
		if !wait.Sleep(s.ctx, max(retry.After(time.Since(start)), min(x.Retry, pollInterval))) {
			return
		}
	}
}

// alive reports whether the server still takes the session's requests. The specification has 404 for
// a session that is gone, but many servers say 400, as they do for a bad request.
func (s *session) alive(ctx context.Context) bool {
	ping := s.ownRequest(protocol.MethodPing, nil)
	_, err := wait.Within(ctx, setupTimeout, ping.run)
	return err == nil || !ping.Rejected
}

// setLogLevel makes a legacy server send messages of this level, if it does not yet. A failure costs only the messages.
func (s *session) setLogLevel(ctx context.Context, level protocol.LogLevel) {
	if s.revision.Modern() || s.capabilities.Get("logging") == nil || s.level.Load().Allows(level) {
		return
	}
	if s.settingLevel.Acquire(ctx, 1) != nil {
		return
	}
	defer s.settingLevel.Release(1)
	if s.level.Load().Allows(level) {
		return
	}
	_, err := s.ownRequest(protocol.MethodSetLevel, protocol.Object{}.WithText("level", string(level))).run(ctx)
	if _, answered := codeOf(err); err == nil || answered {
		s.level.Store(new(level))
	}
	if err != nil {
		s.client.log.Debug("could not set an upstream's log level", zap.Error(err))
	}
}

// cancelRequest tells a server to stop working on a request. Only in modern HTTP does a dropped connection say so.
func (s *session) cancelRequest(id protocol.Raw) {
	if s.stateless {
		return
	}
	note := s.prepare(&upstream.Call{Method: protocol.NoteCancelled, Params: protocol.Object{}.With("requestId", id), Header: s.ownHeader()}, false)
	s.client.spawn(func() {
		if _, err := wait.Within(context.Background(), cleanupTimeout, note.run); err != nil {
			s.client.log.Debug("could not cancel an upstream's request", zap.Error(err))
		}
	})
}

// Receive handles what a server sends that is for no caller.
func (s *session) Receive(ctx context.Context, m *protocol.Message) error {
	switch {
	case m.IsRequest() && !s.revision.Modern():
		s.replyTo(ctx, m)
	case m.Method == protocol.NoteToolsChanged, m.Method == protocol.NotePromptsChanged, m.Method == protocol.NoteResourcesChanged:
		s.listChanged(m.Method)
	case m.Method == protocol.NoteResourceUpdated:
		uri := m.Params.Text("uri")
		s.client.onNotice(upstream.Notice{Method: m.Method, URI: uri, Concerns: s.audience(uri)})
	case m.Method == protocol.NoteTaskStatus: // a taskPoller asks for the status
	case m.IsResponse(), m.Method == protocol.NoteProgress, m.Method == protocol.NoteCancelled:
		s.client.log.Dropped.Add(1) // these are usual after a cancellation
	case s.isForOwner(m):
		own := &protocol.Message{Method: m.Method, Params: m.Params, Meta: protocol.EndToEnd(m.Meta)}
		s.client.onNotice(upstream.Notice{Method: m.Method, Unprompted: own, Owner: s.key.Owner})
	default:
		s.client.log.Drop("dropped an upstream's message that can't be traced to one call", m.Method)
	}
	return nil
}

// replyTo answers a legacy server's request: a ping with success, and a question with a refusal.
func (s *session) replyTo(ctx context.Context, question *protocol.Message) {
	x := s.newExchange()
	x.Message.ID = question.ID
	if question.Method != protocol.MethodPing {
		reason := "it came outside any call whose client can answer it"
		if s.mux != nil && question.Method != protocol.MethodListRoots && s.mux.Ambiguous() {
			reason = "the server " + s.client.connector.busy("so the proxy can't tell whose question this is")
		}
		if question.Method == protocol.MethodListRoots { // many servers ask this at each start, and do without
			s.client.log.Dropped.Add(1)
			s.client.log.Debug("refused an upstream's request for roots: " + reason)
		} else {
			s.client.log.Drop("refused an upstream's question: "+reason, question.Method)
		}
		x.Message.Error = protocol.Errorf(protocol.CodeMethodNotFound, "The proxy can't relay %s: %s", protocol.Shorten(question.Method, 100), reason)
	}
	if err := wait.DoWithin(ctx, setupTimeout, func(ctx context.Context) error { return s.conn.RoundTrip(ctx, x) }); err != nil {
		s.client.log.Debug("could not answer an upstream's request", zap.Error(err))
	}
}
