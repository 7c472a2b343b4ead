package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
)

// session is a connection and what was agreed on it. A process of either era is one. Over HTTP the modern era
// agrees on nothing, so its one session has only client, conn, revision and ctx.
type session struct {
	client *mcpClient
	conn   connection
	// mux is conn's multiplexer, or nil if each request has a stream of its own.
	mux      *mux
	revision protocol.Revision
	// ctx ends with the session.
	ctx    context.Context
	cancel context.CancelFunc

	key sessionKey
	// header goes with its own requests. It has the latest of the credentials that get renewed.
	header atomic.Pointer[http.Header]
	// ready is closed when the handshake is over. After that conn, err, revision and capabilities do not change.
	ready        chan struct{}
	err          error
	capabilities protocol.Object
	// reopened is signalled whenever the server's own stream opens, since changes before that went unheard.
	reopened signal

	// level is the most verbose log level asked for so far. settingLevel is the lock for changing it.
	level        atomic.Pointer[protocol.LogLevel]
	settingLevel chan struct{}

	// subscribed is what an owner's session is subscribed to, and subscribing guards it.
	subscribed  subscriptions
	subscribing sync.Mutex
	// subscribedURIs has the URIs of subscribed, for readers that can't wait for the lock.
	subscribedURIs atomic.Pointer[[]string]

	// users and lastUsed are guarded by the sessionTable's lock.
	users    int
	lastUsed time.Time
}

func newSession(c *mcpClient, key sessionKey, header http.Header) *session {
	s := &session{
		client: c, key: key,
		ready: make(chan struct{}), reopened: newSignal(), settingLevel: make(chan struct{}, 1),
	}
	s.subscribed.lost = newSignal()
	s.ctx, s.cancel = context.WithCancel(c.ctx)
	s.level.Store(new(protocol.LogLevel))
	s.header.Store(new(header.Clone()))
	return s
}

func (s *session) ownHeader() http.Header {
	if header := s.header.Load(); header != nil {
		return *header
	}
	return nil
}

// exchange starts a message of the session's own.
func (s *session) exchange() *exchange {
	return &exchange{revision: s.revision, header: s.ownHeader(), inbox: s}
}

// own prepares a request of the session's own.
func (s *session) own(method string, params protocol.Object) *request {
	return s.prepare(&Call{Method: method, Params: params, Header: s.ownHeader()}, true)
}

// live is a session from start to end. It is no caller's goroutine, so no caller's leaving fails the handshake.
func (s *session) live() {
	if s.client.children != nil {
		s.liveAsChild()
		return
	}
	_, err := within(s.ctx, setupTimeout, s.openHTTP)
	s.serve(err)
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
		defer cancel()
		s.conn.close(ctx, s.exchange())
	}
}

// serve makes the outcome of the opening known, and returns when the session is over.
func (s *session) serve(err error) {
	table := &s.client.sessions
	s.err = err
	if err != nil {
		if s.ctx.Err() != nil {
			s.err = errClosed()
		}
		table.drop(s)
		close(s.ready)
		return
	}
	s.client.spawn(s.listen)
	if s.mux != nil && !s.revision.Modern() {
		s.barrier(s.ctx, probePatience)
	}
	s.followOwn()
	close(s.ready)
	for wait := table.idle; sleep(s.ctx, wait); {
		wait = table.expire(s)
	}
}

// https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#initialization
func (s *session) handshake(ctx context.Context) (*Result, error) {
	capabilities := protocol.Raw(s.key.capabilities)
	if s.mux != nil {
		all, _ := protocol.ParseObject(capabilities)
		capabilities = all.Without("roots").Raw() // see mux.trace
	}
	params := protocol.Object{}.WithText("protocolVersion", string(protocol.LatestLegacy)).
		With("capabilities", capabilities).With("clientInfo", s.client.info)
	result, err := s.own(protocol.MethodInitialize, params).run(ctx)
	if _, answered := codeOf(err); answered {
		return nil, BadReply(0, "refused the handshake", asCause(err))
	}
	if err != nil {
		return nil, err
	}
	revision := protocol.Revision(result.Fields.Text("protocolVersion"))
	if !revision.Known() || revision.Modern() {
		return nil, errNoCommonVersion()
	}
	s.revision, s.capabilities = revision, result.Fields.Object("capabilities")
	return s.prepare(&Call{Method: protocol.NoteInitialized, Header: s.ownHeader()}, false).run(ctx)
}

// listen keeps the server's own stream open, which is where its pings and list changes come.
func (s *session) listen() {
	var retry backoff
	for everOpened := false; ; {
		x, start := s.exchange(), time.Now()
		err := s.conn.listen(s.ctx, x, func() {
			everOpened = true
			s.reopened.raise()
		})
		// A server with no route for the stream rejects it from the first, while its session is fine.
		if errors.Is(err, errNoStream) || x.rejected && !everOpened {
			return
		}
		if s.mux != nil || x.rejected && !s.alive(s.ctx) {
			s.client.sessions.drop(s)
		}
		if !sleep(s.ctx, retry.after(time.Since(start))) {
			return
		}
	}
}

// alive reports whether the server still takes the session's requests. The specification has 404 for
// a session that is gone, but many servers say 400, as they do for a bad request.
func (s *session) alive(ctx context.Context) bool {
	ping := s.own(protocol.MethodPing, nil)
	_, err := within(ctx, setupTimeout, ping.run)
	return err == nil || !ping.rejected
}

// wantLogs makes a legacy server send messages of this level, if it does not yet. A failure costs only the messages.
func (s *session) wantLogs(ctx context.Context, level protocol.LogLevel) {
	if s.revision.Modern() || s.capabilities.Get("logging") == nil || s.level.Load().Allows(level) {
		return
	}
	select {
	case s.settingLevel <- struct{}{}:
		defer func() { <-s.settingLevel }()
	case <-ctx.Done():
		return
	}
	if s.level.Load().Allows(level) {
		return
	}
	_, err := s.own(protocol.MethodSetLevel, protocol.Object{}.WithText("level", string(level))).run(ctx)
	if _, answered := codeOf(err); err == nil || answered {
		s.level.Store(new(level))
	}
	if err != nil {
		s.client.log.Debug("could not set an upstream's log level", zap.Error(err))
	}
}

// cancelRequest tells a server to stop working on a request. Only in modern HTTP does a dropped connection say so.
func (s *session) cancelRequest(id protocol.Raw) {
	if s == s.client.stateless {
		return
	}
	note := s.prepare(&Call{Method: protocol.NoteCancelled, Params: protocol.Object{}.With("requestId", id), Header: s.ownHeader()}, false)
	s.client.spawn(func() {
		if _, err := within(context.Background(), farewellTimeout, note.run); err != nil {
			s.client.log.Debug("could not cancel an upstream's request", zap.Error(err))
		}
	})
}
