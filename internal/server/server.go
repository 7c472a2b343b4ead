// Package server is the edge: it speaks both protocol eras over HTTP and stdio, and hands routes one kind of request.
//
// A transport (httpRequest, stdioConn) reads each message into an exchange and gives it to the dispatcher, which serves
// the protocol's own methods and passes the rest to the table.
package server

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/peers"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
)

// Options is what a Server is made from.
type Options struct {
	Tables *routes.Current
	Store  store.Store
	// Memory has what calls and streams hold. Swap sets its size.
	Memory *budget.Pool
	Logger *zap.Logger
	// Listen is the address in force, which a reload does not change.
	Listen string
	// Local means that its clients reach no other replica, so that none needs to hear about their sessions.
	Local bool
	// Replica names this process among those that share the store.
	Replica string
	// OnSessionEnd, unless nil, hears of each legacy session that a client ends, on any replica. It must not block.
	OnSessionEnd func(id string)
	// OnStdioClient, unless nil, hears what the client of ServeStdio declares, before its first request is served.
	OnStdioClient func(context.Context, protocol.Client)
	// KeepAlive is how long a stream may be silent before it gets a comment line. Default: 15 s.
	KeepAlive time.Duration
}

// Server answers MCP clients. Swap must be called before it serves.
type Server struct {
	dispatcher
	opts  Options
	ready readiness
	// unauthorized counts the requests that were refused for their credentials.
	unauthorized atomic.Int64
	// drain closes closing, and stopBus stops listening to other replicas.
	drain, stopBus func()
}

// New makes a server.
func New(opts Options) *Server {
	opts.KeepAlive = cmp.Or(opts.KeepAlive, defaultKeepAlive)
	open, drain := context.WithCancel(context.Background())
	s := &Server{dispatcher: dispatcher{log: opts.Logger, memory: cmp.Or(opts.Memory, new(budget.Pool)), closing: open.Done()}, opts: opts, drain: drain}
	s.live = &liveConfig{tables: opts.Tables}
	s.bus = &peers.Bus{Store: opts.Store, Logger: opts.Logger, Tables: opts.Tables, Replica: opts.Replica, Local: opts.Local}
	s.streams = subscriptions.New(opts.Tables, s.closing)
	s.sessions = &sessions{live: s.live, log: opts.Logger, bus: s.bus, streams: s.streams, copies: newSessionCopies(opts.Store)}
	s.questions = &questions{live: s.live, log: opts.Logger, bus: s.bus, closing: s.closing}
	stopBus := s.bus.Listen(peers.Handlers{Signal: s.onSignal, Answer: s.questions.deliver, Handover: s.serveHandover})
	stopNotices := opts.Store.Subscribe(engine.NoticeTopic, s.receiveNotice)
	s.stopBus = func() { stopBus(); stopNotices() }
	return s
}

// Swap serves a table, under its config's limits, allowed hosts and credentials, and tells subscribers what has changed.
// Retire is as for routes.Current.Swap. Only one goroutine may swap.
func (s *Server) Swap(table *routes.Table, retire func()) {
	old := cmp.Or(s.opts.Tables.Peek(), table)
	s.memory.Resize(int64(table.Config.Server.Limits.CallMemory()))
	s.sessions.copies.resize(&table.Config.Server.Limits)
	s.live.swap(table, retire, &s.opts)
	s.streams.TableReplaced(old, table)
}

// Drain ends the listening streams, which would otherwise keep a shutdown waiting. Calls go on.
func (s *Server) Drain() { s.drain() }

// AwaitHandovers is peers.Bus.AwaitHandovers.
func (s *Server) AwaitHandovers(ctx context.Context) bool { return s.bus.AwaitHandovers(ctx) }

// Close cancels the legacy calls that still run, since closing their connections does not.
func (s *Server) Close() {
	s.drain()
	s.stopBus()
	s.sessions.copies.close()
	s.running.cancelAll()
}

// Stats is what a server holds now, and has refused so far.
type Stats struct {
	InFlight, Streams, Shed, Unauthorized int
	// MemoryBytes is what calls and streams are charged for, and AwaitingMemory how many charges wait.
	MemoryBytes    int64
	AwaitingMemory int
}

// Stats counts for this replica.
func (s *Server) Stats() Stats {
	stats := Stats{InFlight: s.inFlight.Len(), Streams: s.streams.Len(), Shed: int(s.shed.Load()), Unauthorized: int(s.unauthorized.Load())}
	stats.MemoryBytes, stats.AwaitingMemory = s.memory.Usage()
	return stats
}

// Sessions counts the legacy sessions of all replicas.
func (s *Server) Sessions(ctx context.Context) (int, error) {
	return s.live.settings().sessions.Len(ctx)
}

// Identify gives the caller whose credential is in a request's headers, with the table whose config accepted it.
// Unless there is an error, the table must be released.
func (s *Server) Identify(ctx context.Context, header http.Header) (routes.Caller, *routes.Lease, error) {
	table, now := s.live.acquire()
	caller, err := now.identify(ctx, header)
	if err != nil {
		table.Release()
		return routes.Caller{}, nil, err
	}
	return caller, table, nil
}

// Announce tells the subscribers of every replica about a change.
func (s *Server) Announce(ctx context.Context, change routes.Change) {
	s.bus.Signal(ctx, peers.Signal{Kind: peers.Changed, Method: change.Method, Key: change.URI, Source: change.Source})
}

// Changed tells this replica's subscribers about an upstream's change, which each replica finds for itself.
// Concerns, unless nil, chooses among them.
func (s *Server) Changed(change routes.Change, concerns func(routes.Owner) bool) {
	s.streams.Relay(change, concerns)
}

// onSignal acts on a signal from any replica, this one included.
func (s *Server) onSignal(signal peers.Signal) {
	switch signal.Kind {
	case peers.CallCancelled:
		s.running.cancel(signal.Session, signal.Key)
	case peers.SessionEnded:
		s.sessions.copies.end(signal.Session)
		s.running.cancelScope(signal.Session)
		s.streams.EndSession(signal.Session)
		if s.opts.OnSessionEnd != nil {
			s.opts.OnSessionEnd(signal.Session)
		}
	case peers.StreamOpened:
		// A message must go to only one of a session's streams.
		if signal.Key != s.opts.Replica {
			s.streams.EndSession(signal.Session)
		}
	case peers.Subscribed, peers.Unsubscribed:
		s.streams.SetSubscribed(signal.Session, signal.Key, signal.Kind == peers.Subscribed)
	case peers.Changed:
		s.streams.Broadcast(routes.Change{Method: signal.Method, URI: signal.Key, Source: signal.Source}, nil)
	}
}

// serveHandover serves a request from another replica under this one's credentials and limits, as if it had come here.
func (s *Server) serveHandover(ctx context.Context, header http.Header, message []byte, client routes.Peer) (id protocol.Raw, result routes.Result, problem *protocol.Error) {
	caller, table, err := s.Identify(ctx, header)
	if err != nil {
		return nil, result, Unidentified(err)
	}
	defer table.Release()
	x := &exchange{req: routes.Request{Header: header, Peer: client, Caller: caller}, memory: s.memory.Open(caller.ID)}
	defer x.memory.Close()
	if x.req.SandboxName, problem = NamedSandbox(table.Table, header, ""); problem != nil {
		return nil, result, problem
	}
	if problem = s.parseAndAdmit(x, message, table.Config.Server.Limits.Depth); problem == nil {
		defer s.leave(x)
		ctx = budget.With(ctx, x.memory)
		result, problem = table.For(ctx, &x.req).Serve(ctx, &x.req)
	}
	return x.msg.ID, result, problem
}
