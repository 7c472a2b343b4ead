// Package server is the edge: it speaks both protocol eras over HTTP and stdio, and hands routes one kind of request.
package server

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/auth"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
)

// Options is what a Server is made from.
type Options struct {
	Tables *routes.Current
	Store  store.Store
	Logger *zap.Logger
	// Local means that its clients reach no other replica, so that none needs to hear about their sessions.
	Local bool
	// Replica names this process among those that share the store.
	Replica string
	// OnSessionEnd, unless nil, hears of each legacy session that a client ends, on any replica. It must not block.
	OnSessionEnd func(id string)
	// KeepAlive is how long a stream may be silent before it gets a comment line. Default: 15 s.
	KeepAlive time.Duration
}

// Server answers MCP clients. Configure must be called before it serves.
type Server struct {
	Options
	settings atomic.Pointer[settings]
	// busy counts the calls in flight.
	busy atomic.Int64
	// held is the size of the large HTTP bodies that are being read or served.
	held      atomic.Int64
	running   registry
	listeners hub
	questions questions
	// handovers maps the id of a call that was handed over, to or from this replica, to its *correspondent.
	handovers sync.Map
	// shed and unauthorized count the requests that were refused for load and for their credentials.
	shed, unauthorized atomic.Int64
	follower           follower

	// closing is closed when the server starts to shut down.
	closing     chan struct{}
	closeOnce   sync.Once
	unsubscribe []func()
}

// settings is the part of the config that the edge obeys. A reload replaces it whole.
type settings struct {
	config   *config.Config
	limits   config.Limits
	guard    guard
	sessions store.Space
	// auth is nil if anyone may call, and oidc if no tokens are accepted.
	auth      *auth.Authenticator
	oidc      *config.OIDC
	publicURL string
	// replaced is closed when other settings take their place.
	replaced chan struct{}
}

// New makes a server.
func New(opts Options) *Server {
	if opts.KeepAlive == 0 {
		opts.KeepAlive = defaultKeepAlive
	}
	s := &Server{Options: opts, closing: make(chan struct{})}
	s.follower.turn = make(chan struct{}, 1)
	s.unsubscribe = []func(){opts.Store.Subscribe(signalTopic, s.receiveSignal), opts.Store.Subscribe(replicaTopic(opts.Replica), s.receiveMail)}
	return s
}

// Configure applies a config's limits, allowed hosts and credentials to the requests that come after it.
// The swap to that config's table must follow at once, since requests wait for the two to agree.
// Listen is the address in force, which a reload does not change.
func (s *Server) Configure(cfg *config.Config, listen string) {
	old := cmp.Or(s.settings.Load(), &settings{replaced: make(chan struct{})})
	if old.config == cfg {
		return
	}
	next := &settings{
		config: cfg,
		auth:   auth.New(cfg.Auth, old.auth), publicURL: cfg.Server.PublicURL, replaced: make(chan struct{}),
		limits:   cfg.Server.Limits,
		guard:    newGuard(&cfg.Server, listen),
		sessions: s.Store.Space("sessions", store.Bounds{Keys: cfg.Server.Limits.Sessions, Bytes: sessionRoom(cfg.Server.Limits.Sessions)}),
	}
	if cfg.Auth != nil {
		next.oidc = cfg.Auth.OIDC
	}
	s.settings.Store(next)
	close(old.replaced)
}

// Drain ends the listening streams, which would otherwise keep a shutdown waiting. Calls go on.
func (s *Server) Drain() { s.closeOnce.Do(func() { close(s.closing) }) }

// Close cancels the legacy calls that still run, since closing their connections does not.
func (s *Server) Close() {
	s.Drain()
	for _, stop := range s.unsubscribe {
		stop()
	}
	s.running.cancelAll()
}

// acquire holds the table that is being served, and gives the settings of the same config.
func (s *Server) acquire() (*routes.Lease, *settings) {
	for ; ; runtime.Gosched() {
		table, now := s.Tables.Acquire(), s.settings.Load()
		if table.Config == now.config {
			return table, now
		}
		table.Release()
	}
}

// Stats is what a server holds now, and has refused so far.
type Stats struct {
	InFlight, Streams, Shed, Unauthorized int
}

// Stats counts for this replica.
func (s *Server) Stats() Stats {
	return Stats{InFlight: int(s.busy.Load()), Streams: s.listeners.count(), Shed: int(s.shed.Load()), Unauthorized: int(s.unauthorized.Load())}
}

// Sessions counts the legacy sessions of all replicas.
func (s *Server) Sessions(ctx context.Context) (int, error) {
	return s.settings.Load().sessions.Len(ctx)
}

// exchange is one message from a client, and what the edge has learnt about it.
type exchange struct {
	msg      protocol.Message
	req      routes.Request
	revision protocol.Revision
	// table is the one whose config admitted the caller. Over stdio it is nil until the message is served.
	table *routes.Lease
	// admittedBy has the credentials that the caller was last checked against; nil over stdio.
	admittedBy *settings
	// session is nil for a modern request, and for a legacy one that had no handshake.
	session *session
	// opened is the session that an initialize request has made.
	opened *session
	// scope names the calls that its client can cancel: those of a legacy session or a stdio connection.
	scope    string
	admitted bool
	// dropped means that a mock's fault took its response.
	dropped bool
	// refusal answers a malformed member of a batch.
	refusal *protocol.Error
	// silent is closed when the client can send nothing more; nil over HTTP.
	silent <-chan struct{}
}

// release lets go of the exchange's table, if it still holds one.
func (x *exchange) release() {
	if x.table != nil {
		x.table.Release()
		x.table = nil
	}
}

// admit counts a message in until it has been answered, or refuses it. After a nil result the caller must call leave.
// What ends or answers another call is always let in, and listening streams have a limit of their own.
func (s *Server) admit(x *exchange) *protocol.Error {
	if x.msg.IsResponse() || x.msg.ID == nil && s.ignores(x.msg.Method) || x.listens() {
		return nil
	}
	limit := s.settings.Load().limits.InFlight
	x.admitted = true
	if s.busy.Add(1) > int64(limit) {
		s.leave(x)
		s.shed.Add(1)
		return protocol.Errorf(protocol.CodeUnavailable, "The server is busy with %d calls (server.limits.in_flight); try again shortly", limit)
	}
	return nil
}

func (s *Server) leave(x *exchange) {
	if x.admitted {
		x.admitted = false
		s.busy.Add(-1)
	}
}

func tooLarge(limit config.Size) *protocol.Error {
	return protocol.Errorf(protocol.CodeInvalidRequest, "Invalid request: the message is larger than %d bytes (server.limits.message_bytes)", int64(limit))
}

// storeFailed words a store's error for a client.
func (s *Server) storeFailed(ctx context.Context, err error) *protocol.Error {
	if ctx.Err() == nil {
		s.Logger.Debug("the store failed", zap.Error(err))
	}
	return protocol.StoreUnavailable()
}
