// Package mcp is the proxy's client for an MCP server of either era. It finds out the era, keeps the sessions, relays
// questions, and watches the catalogue and subscribed resources.
package mcp

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
	"mcpproxy/upstream/internal/wait"
	"mcpproxy/upstream/mcp/transport"
	"mcpproxy/upstream/process"
	"mcpproxy/upstream/rest"
)

const (
	// setupTimeout bounds a probe or a handshake, which other calls may be waiting for.
	setupTimeout = 30 * time.Second
	// cleanupTimeout bounds a message whose outcome changes nothing here: a cancellation or the end of a session.
	cleanupTimeout = 2 * time.Second
)

// Options is what all clients share. Every field but OnlyClient and Memory must be set.
type Options struct {
	Logger *zap.Logger
	// Version is the proxy's own, for clientInfo and User-Agent.
	Version string
	// Memory is charged for messages that are not yet known to be one call's.
	Memory *budget.Pool
	// OnCatalog is called when some catalogue has changed. It must not block.
	OnCatalog func()
	// OnNotice hears that a subscribed resource was updated, or that a server announced a change which its list
	// does not show. It must not block.
	OnNotice func(upstream string, n upstream.Notice)
	// OnlyClient is for a proxy with one client. It waits until that has declared its capabilities, or ctx ends.
	// The shared lists are then read as that client, so that one process or session serves its lists and its calls.
	OnlyClient func(ctx context.Context) protocol.Client
}

// Client is the upstream.MCPService of a real server.
type Client struct {
	connector connector
	log       *transport.Log
	onNotice  func(upstream.Notice)
	// info is the proxy's clientInfo.
	info        protocol.Raw
	maxResponse int64
	memory      *budget.Pool
	// shared lets different callers use one session.
	shared   bool
	settings atomic.Pointer[settings]
	// awaitOnlyClient is Options.OnlyClient, and onlyClient is nil until the watcher has its answer.
	awaitOnlyClient func(context.Context) protocol.Client
	onlyClient      atomic.Pointer[protocol.Client]

	lastID       atomic.Int64
	era          eraCache
	sessions     sessionTable
	scheduler    transport.Scheduler
	parked       parkedCalls
	taskTools    taskTools
	catalog      catalog
	ownChanges   ownChanges
	byCapability catalogsByCapability
	capabilities capabilityCache
	// validEntries has the entries of lists that were found to need no repair.
	validEntries  *lru.Cache[entryKey, struct{}]
	subscriptions subscriptions

	// ctx ends when the client closes. spawning is held to end it and to start a goroutine, so that none starts afterwards.
	ctx      context.Context
	cancel   context.CancelFunc
	spawning sync.Mutex
	spawned  sync.WaitGroup
}

// connector is all that depends on the transport: httpConnector for a url, or stdioConnector for a command.
type connector interface {
	// keyOf gives what sets a call's session apart from others, besides its owner.
	keyOf(call *upstream.Call) transport.SessionKey
	// acquire gives the session that carries a call, ready for use. The caller must release it.
	acquire(ctx context.Context, call *upstream.Call) (*session, error)
	// run opens a session, calls its serve with the outcome, and then closes it.
	run(s *session)
	// multiplexes reports whether every session has one stream for all calls. If not, some still may.
	multiplexes() bool
	// busy completes the sentence "the upstream …" for a call that is hindered by another on the same stream.
	busy(detail string) string
	Health() upstream.Health
	Close()
}

// settings is what a reload changes in a running client, at no cost to its processes and sessions.
type settings struct {
	// timeout is how long one request may take, or 0, and retries how often one that never left is tried again.
	timeout time.Duration
	retries int
	// header goes with the requests that have no caller. Credentials, unless nil, takes its place.
	header      http.Header
	credentials upstream.Credentials
	// perCaller is the spec's PerCaller.
	perCaller bool
}

// New makes the client that a spec describes. It does not contact the server yet.
// DryRun, unless nil, takes the place of the network for a spec with a url. Such a client needs no closing,
// and makes neither probe nor handshake, so its first message is the call's own.
func New(spec *upstream.Spec, opts Options, dryRun http.RoundTripper) (*Client, error) {
	name := spec.Name
	c := &Client{
		log:         transport.NewLog(opts.Logger.With(zap.String("upstream", name))),
		onNotice:    func(n upstream.Notice) { opts.OnNotice(name, n) },
		info:        protocol.Object{}.WithText("name", "mcpproxy").WithText("version", opts.Version).Raw(),
		memory:      opts.Memory,
		maxResponse: spec.ResponseLimit(),
		shared:      spec.Config.Shared,
		era:         eraCache{probing: semaphore.NewWeighted(1)},
		scheduler:   transport.Scheduler{Processes: max(spec.Config.Processes, 1)},
		parked:      parkedCalls{byName: map[string]*relayedCall{}},
	}
	c.awaitOnlyClient = opts.OnlyClient
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.sessions = sessionTable{client: c, limit: maxSessions, idle: sessionIdle, byKey: map[transport.SessionKey]*session{}}
	c.catalog = catalog{client: c, onChange: opts.OnCatalog, stale: wait.NewSignal()}
	c.byCapability = catalogsByCapability{client: c, bySet: map[string]*capabilityCatalog{}}
	c.validEntries, _ = lru.New[entryKey, struct{}](maxValidEntries) // it fails only for a size of zero
	c.subscriptions = subscriptions{changed: wait.NewSignal(), markApplied: func() {}, byOwner: map[upstream.Owner]*uriSet{}}
	c.settings.Store(&settings{})
	c.era.pin(configuredEras[spec.Config.Protocol])
	if spec.Config.Command != "" {
		c.connector, c.sessions.limit = &stdioConnector{Supervisor: process.NewSupervisor(spec.Config, c.log.Logger), client: c}, maxProcesses
		return c, nil
	}
	endpoint, err := rest.NewEndpoint(spec, opts.Version, dryRun)
	if err != nil {
		return nil, err
	}
	h := &httpConnector{HTTP: transport.HTTP{Endpoint: endpoint, Memory: opts.Memory}, client: c, stateless: newSession(c, transport.SessionKey{}, nil)}
	h.stateless.conn, h.stateless.revision, h.stateless.stateless = h.Streamable(), protocol.Latest, true
	c.connector = h
	if dryRun != nil {
		if era := c.era.get(); era == eraLegacy || era == eraSSE {
			h.stateless.revision = protocol.LatestLegacy
		}
		c.era.pin(eraModern)
		c.cancel()
	}
	return c, nil
}

// Configure takes the timeout, retries and credentials of the latest config. Logins go through set.
func (c *Client) Configure(spec *upstream.Spec, set *upstream.Set) {
	latest := &settings{timeout: spec.Config.Timeout, retries: spec.Config.Retries, header: spec.Header.Clone(), perCaller: spec.PerCaller}
	if spec.Credentials != nil {
		latest.credentials = spec.Credentials(set)
	}
	c.settings.Store(latest)
}

func (c *Client) timeout() time.Duration { return c.settings.Load().timeout }

// timeoutOf is timeout for a caller's request. A legacy tasks/result has none, since it lasts as long as its task.
func (c *Client) timeoutOf(method string) time.Duration {
	if method == protocol.MethodTaskResult {
		return 0
	}
	return c.timeout()
}

// ownHeader gives the headers of a request that has no caller, and the function to tell if that fails.
func (c *Client) ownHeader(ctx context.Context) (http.Header, func(error), error) {
	latest := c.settings.Load()
	if latest.credentials != nil {
		return latest.credentials.Header(ctx)
	}
	return latest.header, func(error) {}, nil
}

// Health gives what is known of the server.
func (c *Client) Health() upstream.Health {
	health := c.connector.Health()
	if failure := c.catalog.failure.Load(); failure != nil && health.LastError == "" {
		health.LastError = *failure
	}
	health.Sessions, health.Dropped = c.sessions.count(), int(c.log.Dropped.Load())
	return health
}

// spawn starts a goroutine that Close waits for. It reports false if the client is closed.
func (c *Client) spawn(work func()) bool {
	c.spawning.Lock()
	defer c.spawning.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.spawned.Go(work)
	return true
}

// Close ends every session and process, and waits for that.
func (c *Client) Close() {
	c.spawning.Lock()
	c.cancel()
	c.spawning.Unlock()
	c.spawned.Wait()
	c.connector.Close()
}
