package upstream

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"mcpproxy/internal/protocol"
)

const (
	// setupTimeout bounds a probe or a handshake, which other calls may be waiting for.
	setupTimeout = 30 * time.Second
	// farewellTimeout bounds a message whose outcome changes nothing here: a cancellation or the end of a session.
	farewellTimeout = 2 * time.Second
)

// mcpClient is the MCPService of a real server.
type mcpClient struct {
	transport transport
	// One of these is the transport, and the other nil.
	web      *streamable
	children *children
	log      *zap.Logger
	// info is the proxy's clientInfo, and version the modern revision as JSON.
	info, version protocol.Raw
	// header goes with the requests that have no caller.
	header http.Header
	// credentials, unless nil, takes the place of header. It is from the latest config.
	credentials atomic.Pointer[Credentials]
	// patience is from the latest config too, so that changing it costs no process or session.
	patience    atomic.Pointer[patience]
	maxResponse int64

	lastID atomic.Int64
	era    eraCache
	// stateless carries every modern HTTP request, and sessions all others.
	stateless *session
	sessions  sessionTable
	turns     turns
	// shared lets different callers use one session.
	shared bool

	catalog atomic.Pointer[Catalog]
	mirrors atomic.Pointer[map[string][]protocol.Mirror]
	// stale is signalled when the server says that a list has changed.
	stale signal
	// announced has the notification of each list that the server has said so of, until the next refresh.
	announced sync.Map
	following following
	onNotice  func(Notice)
	lot       lot
	// dropped counts the messages that could be traced to no call.
	dropped  atomic.Int64
	warnings *rate.Limiter

	// ctx ends when the client closes. spawning keeps that apart from the start of a task.
	ctx      context.Context
	cancel   context.CancelFunc
	spawning sync.Mutex
	tasks    sync.WaitGroup
}

// patience is how long one request may take, or 0, and how often one that never left is tried again.
type patience struct {
	timeout time.Duration
	retries int
}

func (c *mcpClient) timeout() time.Duration { return c.patience.Load().timeout }

func newMCPClient(t transport, key settings, header http.Header, opts Options) *mcpClient {
	c := &mcpClient{
		transport: t, log: opts.Logger.With(zap.String("upstream", key.name)),
		info:    protocol.Object{}.WithText("name", "mcpproxy").WithText("version", opts.Version).Raw(),
		version: protocol.Quote(string(protocol.Latest)),
		header:  header, maxResponse: key.maxResponse,
		sessions: sessionTable{limit: maxSessions, idle: sessionIdle, byKey: map[sessionKey]*session{}},
		turns:    turns{lanes: max(key.processes, 1), byOwner: map[sessionKey]*line{}}, shared: key.shared,
		stale: newSignal(), warnings: rate.NewLimiter(rate.Every(10*time.Second), 5),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.patience.Store(&patience{})
	c.following.changed = newSignal()
	c.onNotice = func(n Notice) { opts.OnNotice(key.name, n) }
	c.era.init(key.protocol)
	c.stateless = &session{client: c, revision: protocol.Latest, ctx: c.ctx}
	switch t := t.(type) {
	case *streamable:
		c.web, c.stateless.conn = t, t.connect()
	case *children:
		c.children, c.sessions.limit = t, maxChildren
	}
	c.mirrors.Store(&map[string][]protocol.Mirror{})
	return c
}

// spawn runs a task that close waits for. It reports false if the client is closed.
func (c *mcpClient) spawn(task func()) bool {
	c.spawning.Lock()
	defer c.spawning.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.tasks.Go(task)
	return true
}

func (c *mcpClient) close() {
	c.spawning.Lock()
	c.cancel()
	c.spawning.Unlock()
	c.tasks.Wait()
	c.transport.close()
}

func (c *mcpClient) nextID() protocol.Raw { return protocol.Int(int(c.lastID.Add(1))) }

func (c *mcpClient) Catalog() *Catalog { return c.catalog.Load() }

func (c *mcpClient) Call(ctx context.Context, call *Call) (*Result, error) {
	if call.Asks {
		return c.relay(ctx, call)
	}
	return c.persist(ctx, call, true)
}

func (c *mcpClient) Notify(ctx context.Context, call *Call) error {
	_, err := c.persist(ctx, call, false)
	return err
}

// Health gives what is known of the server.
func (c *mcpClient) Health() Health {
	health := c.transport.Health()
	health.Sessions, health.Dropped = c.sessions.count(), int(c.dropped.Load())
	return health
}

// persist tries a call again only if it never left: nothing says that an MCP request is safe to repeat.
func (c *mcpClient) persist(ctx context.Context, call *Call, isRequest bool) (*Result, error) {
	timeout := c.timeout()
	if call.relay != nil {
		timeout = 0 // whoever attends it keeps the time, which stands still while it is parked
	}
	for retry := (retrier{left: c.patience.Load().retries}); ; {
		result, err := within(ctx, timeout, func(ctx context.Context) (*Result, error) { return c.deliver(ctx, call, isRequest) })
		if !retry.again(ctx, nil, err) {
			return result, err
		}
	}
}

// ownHeader gives the headers of a request that has no caller, and the function to tell if that fails.
func (c *mcpClient) ownHeader(ctx context.Context) (http.Header, func(error), error) {
	if credentials := c.credentials.Load(); credentials != nil {
		return (*credentials).Header(ctx)
	}
	return c.header, func(error) {}, nil
}

// deliver sends a call. It sends it a second time only if the server turned the first away unread,
// for a cause that has since been put right.
func (c *mcpClient) deliver(ctx context.Context, call *Call, isRequest bool) (*Result, error) {
	for first := true; ; first = false {
		s, turn, err := c.admit(ctx, call, isRequest)
		if err != nil {
			return nil, err
		}
		if call.Identity != nil && s != c.stateless {
			s.header.Store(new(call.Header))
		}
		r := s.prepare(call, isRequest)
		r.turn = turn
		if call.LogLevel != "" {
			s.wantLogs(ctx, call.LogLevel)
		}
		result, err := r.run(ctx)
		if err == nil && !isRequest && turn != nil {
			s.barrier(ctx, quietPeriod)
		}
		turn.end()
		again := err != nil && r.rejected && c.repair(ctx, s, call, err)
		c.release(s)
		if !again || !first {
			return result, err
		}
	}
}

// admit is acquire for a caller. Where all messages share one stream, it also waits for the call's turn.
func (c *mcpClient) admit(ctx context.Context, call *Call, isRequest bool) (*session, *turn, error) {
	if c.children == nil {
		s, err := c.acquire(ctx, call)
		if err != nil || s.mux == nil {
			return s, nil, err
		}
		c.release(s)
	}
	key := c.keyOf(call)
	// A custom notification names no request, so only a call that runs alone can be sure of its own.
	// A client's notification may make the server send some too.
	turn, err := c.turns.await(ctx, key, caller{call.Owner, call.Unidentified}, !isRequest || !protocol.Reserved(call.Method))
	if errors.Is(err, errStalled) {
		err = unavailable(c.busy("which waits for a client's answer"), nil)
	}
	if err != nil {
		return nil, nil, err
	}
	for key.lane = turn.lane; ; {
		s, err := c.sessions.acquire(ctx, c, key, call.Header)
		if err != nil {
			turn.end()
			return nil, nil, err
		}
		usable := s.mux == nil || s.mux.settle(ctx, turn)
		if usable && c.shared && s.mux != nil && s.mux.ownerChanged(call.Owner) {
			s.barrier(ctx, quietPeriod) // for what the server still has to say after the other's result
		}
		if usable && ctx.Err() == nil {
			return s, turn, nil
		}
		if !usable {
			c.log.Info("replacing a process or session that may still be working on another client's cancelled call")
			c.sessions.drop(s)
		}
		c.release(s)
		if ctx.Err() != nil {
			turn.end()
			return nil, nil, ctx.Err()
		}
	}
}

// acquire gives the session that carries a call, ready for use. The caller must release it.
func (c *mcpClient) acquire(ctx context.Context, call *Call) (*session, error) {
	if c.children != nil {
		return c.sessions.acquire(ctx, c, c.keyOf(call), nil)
	}
	for {
		era, cached, err := c.detect(ctx, call.Header)
		if err != nil {
			return nil, err
		}
		if era == eraModern {
			return c.stateless, nil
		}
		s, err := c.sessions.acquire(ctx, c, c.keyOf(call), call.Header)
		if failure, ok := errors.AsType[*Error](err); ok && failure.Code == protocol.CodeBadUpstream {
			// The server answers, but not to a handshake, so it may have changed era.
			if c.era.forget(era) && cached {
				continue
			}
		}
		return s, err
	}
}

func (c *mcpClient) release(s *session) {
	if s != c.stateless {
		c.sessions.release(s)
	}
}

// repair looks for the cause of a rejection in what the client remembers of the server.
// It reports whether it found one, so that the call is worth sending again.
func (c *mcpClient) repair(ctx context.Context, s *session, call *Call, err error) bool {
	if s != c.stateless {
		if !errors.Is(err, errSessionGone) && s.alive(ctx) {
			return false
		}
		c.sessions.drop(s)
		return true
	}
	code, answered := codeOf(err)
	if code == protocol.CodeHeaderMismatch && call.Method == protocol.MethodCallTool {
		_, err := c.list(ctx, s, call.Header, toolListing())
		return err == nil
	}
	if answered && code != protocol.CodeUnsupportedVersion && code != protocol.CodeInvalidRequest && code != codeServerError {
		return false
	}
	if !c.era.forget(eraModern) {
		return false
	}
	era, _, err := c.detect(ctx, call.Header)
	return err == nil && era == eraLegacy
}
