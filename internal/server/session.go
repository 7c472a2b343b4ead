package server

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

const (
	// defaultLogLevel is what a legacy client gets until it sets a level.
	defaultLogLevel protocol.LogLevel = "debug"

	// maxClientBytes bounds what a session keeps of its handshake.
	maxClientBytes = 4 << 10
	// sessionBytes is one session's share of the store, which the largest handshake fits in.
	sessionBytes = maxClientBytes + 1<<10
)

// sessionBounds limits all sessions together. However few they may be, one has room for all its subscriptions.
func sessionBounds(limits *config.Limits) store.Bounds {
	return store.Bounds{Keys: limits.Sessions, Bytes: int64(limits.Sessions)*sessionBytes + 8*subscriptions.MaxURIBytes, Pool: engine.SessionPool(limits)}
}

// session is what a legacy client said in its handshake and has set since. It lives in the store, so that any
// replica can serve it; a value of this type is one request's copy.
type session struct {
	id         string
	caller     string
	revision   protocol.Revision
	client     protocol.Client
	logLevel   protocol.LogLevel
	subscribed protocol.Raw
	// sandbox is the one that its handshake named, or "".
	sandbox string
	// ttl is how long it is kept unused; zero for a stdio connection's, which ends with the connection.
	ttl time.Duration
}

func (s *session) key() store.Key { return store.Key{Group: s.id, Owner: s.caller} }

func (s *session) uris() []string { return protocol.UnquoteAll(s.subscribed) }

func (s *session) encode() []byte {
	return protocol.Object{}.WithText("revision", string(s.revision)).WithText("caller", s.caller).WithText("level", string(s.logLevel)).
		With("client", s.client.Info).With("capabilities", s.client.Capabilities).With("subscribed", s.subscribed).WithText("sandbox", s.sandbox).Raw()
}

func (s *session) decode(data []byte) error {
	fields, err := protocol.ParseObject(data)
	s.revision, s.caller, s.logLevel = protocol.Revision(fields.Text("revision")), fields.Text("caller"), protocol.LogLevel(fields.Text("level"))
	s.client, s.subscribed = protocol.Client{Info: fields.Get("client"), Capabilities: fields.Get("capabilities")}, fields.Get("subscribed")
	s.sandbox = fields.Text("sandbox")
	return err
}

// sessions keeps legacy sessions in the store, and serves the methods that change one.
type sessions struct {
	live    *liveConfig
	log     *zap.Logger
	bus     *peers.Bus
	streams *subscriptions.Streams
	copies  *sessionCopies
}

var errNoSession = errors.New("no such session")

// load finds a caller's session, and counts that as using it.
func (s *sessions) load(ctx context.Context, id, caller string, ttl time.Duration) (*session, error) {
	found := &session{id: id, ttl: ttl}
	data, err := s.live.settings().sessions.Touch(ctx, store.Key{Group: id}, ttl)
	switch {
	case err != nil:
		if data = s.copies.find(ctx, id, ttl); data == nil {
			return nil, err
		}
	case data == nil && s.copies.find(ctx, id, ttl) != nil:
		s.copies.end(id)
	}
	if data == nil || found.decode(data) != nil || found.caller != caller {
		return nil, errNoSession
	}
	if err == nil {
		s.copies.keep(ctx, found, data)
	}
	return found, nil
}

// write replaces the stored bytes of a session, which are nil for a new one, and reports false if they have changed.
func (s *sessions) write(ctx context.Context, old []byte, next *session) (bool, error) {
	data := next.encode()
	written, err := s.live.settings().sessions.Swap(ctx, next.key(), old, data, next.ttl)
	if written {
		s.copies.keep(ctx, next, data)
	}
	return written, err
}

// update changes the stored session without losing a change that another request makes meanwhile,
// and leaves the result in the exchange's copy. With no session there is nothing to remember.
func (s *sessions) update(ctx context.Context, current *session, change func(*session)) *protocol.Error {
	for done := current == nil; !done; {
		old, err := s.live.settings().sessions.Get(ctx, current.key())
		if err == nil && (old == nil || current.decode(old) != nil) {
			return sessionGone()
		}
		if err == nil {
			change(current)
			done, err = s.write(ctx, old, current)
		}
		if err != nil {
			return s.writeFailed(ctx, err)
		}
	}
	return nil
}

// writeFailed gives the error for a session that could not be stored.
func (s *sessions) writeFailed(ctx context.Context, err error) *protocol.Error {
	if !errors.Is(err, store.ErrFull) {
		return store.ClientError(ctx, s.log, err)
	}
	return protocol.Errorf(protocol.CodeUnavailable, "%s; try again later", store.ExplainFull(err, "sessions and their subscriptions", "sessions"))
}

func sessionGone() *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidRequest, "Session not found: it has ended or expired; send initialize again")
}

// https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#initialization
func (s *sessions) initialize(ctx context.Context, x *exchange, table *routes.Table) (routes.Result, *protocol.Error) {
	params := x.msg.Params
	opened := &session{id: rand.Text(), caller: x.req.Caller.ID, revision: agreedRevision(params), logLevel: defaultLogLevel, sandbox: x.req.SandboxName}
	if params.Text("protocolVersion") == "" {
		return routes.Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for initialize: protocolVersion: expected a string such as %q", protocol.LatestLegacy)
	}
	// Routes read no more of clientInfo than this, and its icons can be large.
	info := params.Object("clientInfo")
	info = protocol.Object{}.With("name", info.Get("name")).With("version", info.Get("version"))
	opened.client = protocol.Client{Info: info.Raw(), Capabilities: opened.revision.ClientCapabilities(params.Object("capabilities")).Raw()}
	if size := len(opened.client.Info) + len(opened.client.Capabilities); size > maxClientBytes {
		return routes.Result{}, protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for initialize: the client's name, version and capabilities take %d bytes, and may take %d", size, maxClientBytes)
	}
	if x.req.Header != nil {
		opened.ttl = s.live.settings().limits.SessionIdle
	}
	if _, err := s.write(ctx, nil, opened); err != nil {
		return routes.Result{}, s.writeFailed(ctx, err)
	}
	x.opened, x.revision = opened, opened.revision
	req := x.req
	req.Client, req.Session = opened.client, opened.id
	identity := &table.For(ctx, &req).Identity
	return routes.Result{Fields: protocol.Object{}.WithText("protocolVersion", string(opened.revision)).
		With("capabilities", capabilities(identity, opened.revision)).With("serverInfo", opened.revision.ServerInfo(identity.About).Raw()).
		WithText("instructions", identity.Instructions)}, nil
}

// agreedRevision gives that of the session which an initialize with these params opens.
func agreedRevision(params protocol.Object) protocol.Revision {
	if asked := protocol.Revision(params.Text("protocolVersion")); asked.Known() && !asked.Modern() {
		return asked
	}
	return protocol.LatestLegacy
}

func (s *sessions) setLevel(ctx context.Context, x *exchange) *protocol.Error {
	level := protocol.LogLevel(x.msg.Params.Text("level"))
	if !level.Valid() {
		return protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for logging/setLevel: level: expected a level such as \"debug\", \"info\" or \"error\"")
	}
	return s.update(ctx, x.session, func(stored *session) { stored.logLevel = level })
}

// end forgets a session, and stops its stream and its calls on every replica.
func (s *sessions) end(ctx context.Context, ended *session) error {
	s.copies.end(ended.id) // a delete that fails may still have been made
	err := s.live.settings().sessions.Delete(ctx, ended.key())
	if err == nil {
		s.bus.Signal(ctx, peers.Signal{Kind: peers.SessionEnded, Session: ended.id})
	}
	return err
}

// subscribe serves a legacy client's resources/subscribe and resources/unsubscribe.
func (s *sessions) subscribe(ctx context.Context, x *exchange, table *routes.Table) *protocol.Error {
	uri, problem := routes.NeedURI(&x.req)
	on := x.msg.Method == protocol.MethodSubscribe
	switch {
	case problem != nil:
		return problem
	case x.session == nil:
		return protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: %s needs a session; send initialize first", x.msg.Method)
	case on && (len(x.session.uris()) >= subscriptions.MaxResources || len(x.session.subscribed)+len(uri) > subscriptions.MaxURIBytes):
		return subscriptions.TooMany(x.msg.Method)
	}
	kind := peers.Unsubscribed
	if on {
		if problem := table.Subscribable(ctx, &x.req, uri); problem != nil {
			return problem
		}
		kind = peers.Subscribed
	}
	problem = s.update(ctx, x.session, func(stored *session) {
		uris := slices.DeleteFunc(stored.uris(), func(other string) bool { return other == uri })
		if on {
			uris = append(uris, uri)
		}
		stored.subscribed = protocol.QuoteAll(uris)
	})
	if problem == nil {
		s.bus.Signal(ctx, peers.Signal{Kind: kind, Session: x.session.id, Key: uri})
		s.streams.SyncUpstreams()
	}
	return problem
}
