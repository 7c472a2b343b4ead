package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/admin"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/mask"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/record"
	"mcpproxy/internal/server"
	"mcpproxy/internal/store"
	"mcpproxy/internal/telemetry"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/tasks"
	"mcpproxy/upstream"
	"mcpproxy/upstream/credentials"
	"mcpproxy/upstream/pool"
	"mcpproxy/upstream/signin"
)

// catalogWait is how long a start or a reload waits for the catalogs of its upstreams. One that takes longer joins later.
const catalogWait = 3 * time.Second

// Options is how to run a proxy.
type Options struct {
	Source
	// Local means that it serves only its own process's client, so that listen and auth do not apply.
	Local bool
	// Stdio means that this client has yet to connect. MCP upstreams are then not asked for their lists until it has.
	Stdio bool
	// NoAuth allows listening beyond loopback with no auth key.
	NoAuth bool
	// SkipTests leaves out the config's tests, so that one that fails can be looked into.
	SkipTests bool
	// MemoryStore keeps everything in memory, whatever store the config names, unless the process must read sign-ins from that.
	MemoryStore bool
	// Quiet leaves out log lines below warn.
	Quiet   bool
	Version string
	Log     io.Writer
	// LiveFaults is as in routes.Deps.
	LiveFaults bool
	// Seed, unless nil, makes random values repeat.
	Seed *engine.Seed
	// SignIns is for a process that signs in by itself. Nil uses the store's sign-ins, or none if Upstreams is set.
	SignIns *signin.Process
	// KeepAlive is for server.Options.
	KeepAlive time.Duration
	// Upstreams, unless nil, takes the place of real connections. It gives a service for each spec, at each load.
	Upstreams func([]upstream.Spec) (*upstream.Set, error)
}

// App is a running proxy. Two can share a process.
type App struct {
	opts     Options
	logs     *logs
	masker   mask.Masker
	keyrings credentials.Keyrings
	store    store.Store
	memory   budget.Pool
	// sqlite is the store, if that may have a file, and otherwise nil.
	sqlite    *store.SQLite
	pool      *pool.Pool
	tables    routes.Current
	server    *server.Server
	tasks     *tasks.Manager
	observers []routes.Observer
	// upstreamObservers see what routes send to upstreams.
	upstreamObservers []upstream.Observer
	// meter and tracer are nil while they are off, and then cost a call nothing.
	meter  *telemetry.Metrics
	tracer *telemetry.Tracer
	// replica names this process among those that share the store.
	replica string
	// recorder is nil unless Record has started one.
	recorder *record.Recorder
	// journal is nil without an admin listener.
	journal      *admin.Journal
	reloadStatus atomic.Pointer[admin.ReloadStatus]
	// grace is how long a shutdown waits for calls. It never falls, since a call may outlive its config.
	grace atomic.Int64
	// certificate is nil without TLS.
	certificate atomic.Pointer[tls.Certificate]

	// catalogChanged wakes the goroutine that rebuilds the table.
	catalogChanged chan struct{}
	// reloads takes a channel to close once the reload that it asks for has ended.
	reloads chan chan struct{}
	// stdioClient is set before clientKnown is closed. Both are for Options.Stdio.
	stdioClient protocol.Client
	clientKnown chan struct{}
	// awaitLists takes a channel to close once the lists that were read for the stdio client are served.
	awaitLists chan chan struct{}
	// started is the config of the first load, whose listener and log format are in force.
	started *Loaded
	// live belongs to the goroutine that rebuilds the table.
	live *generation
}

// generation is one config with its hold on upstreams. Each change of a catalogue makes another table from it.
type generation struct {
	*Loaded
	upstreams *upstream.Set
	tables    atomic.Int64
}

// Start loads a config and makes it ready to serve. An error about the config is a ConfigError.
func Start(ctx context.Context, opts Options) (*App, error) {
	if opts.SignIns == nil && opts.Upstreams == nil {
		opts.SignIns = &signin.Process{}
	}
	if opts.SignIns != nil && !slices.Equal(opts.Files, []string{DefaultConfig}) {
		opts.SignIns.ConfigFiles = opts.Files
	}
	a := &App{opts: opts, replica: rand.Text(), catalogChanged: make(chan struct{}, 1), reloads: make(chan chan struct{})}
	a.started = a.load(ctx)
	if err := a.started.Err(); err != nil {
		return nil, err
	}
	a.logs = newLogs(a.started.Plan.Config.Log, opts.Log, &a.masker)
	a.setLogLevel(a.started.Plan.Config.Log.Level)
	a.store = a.newStore()
	a.sqlite, _ = a.store.(*store.SQLite)
	a.pool = pool.New(pool.Options{Logger: a.logs.Logger, Memory: &a.memory, Version: opts.Version, OnCatalog: a.onCatalog, OnNotice: a.relayNotice, OnlyClient: a.expectClient()})
	// Processes that share a file do not share sessions, so news of those stays out of it.
	ownSessions := a.opts.Local || a.sqlite != nil
	a.server = server.New(server.Options{
		Replica: a.replica, Local: ownSessions, Tables: &a.tables, Store: a.store, Memory: &a.memory, Logger: a.logs.Logger, KeepAlive: opts.KeepAlive,
		Listen: a.started.Plan.Config.Server.Listen, OnSessionEnd: a.pool.EndSession, OnStdioClient: a.setStdioClient,
	})
	_, volatile := a.store.(*store.Memory)
	a.tasks = tasks.New(tasks.Options{
		Acquire: a.tables.ForTasks, Clock: engine.RealClock{}, Logger: a.logs.Logger, Volatile: volatile,
		// A process that mocks other routes would find that the tools of these tasks have changed.
		Worker: a.replica, Fleet: strings.Join(opts.Mocks, ","),
	})
	a.startObservers()
	wait := catalogWait
	if opts.Stdio {
		wait = 0 // its client's first request waits instead
	}
	if err := a.apply(ctx, a.started, wait); err != nil {
		a.Close()
		return nil, err
	}
	a.updateReloadStatus(a.started, nil)
	a.tasks.KeepLease()
	return a, nil
}

// relayNotice passes an upstream's notice to this replica's subscribers. Each replica receives it for itself.
func (a *App) relayNotice(from string, n upstream.Notice) {
	if n.Unprompted != nil {
		a.server.Forward(from, n.Owner, n.Unprompted)
		return
	}
	change := routes.Change{Method: n.Method, URI: n.URI}
	if table := a.tables.Peek(); table != nil && table.Relays(from, change) {
		a.server.Changed(change, n.Concerns)
	}
}

func (a *App) onCatalog() {
	select {
	case a.catalogChanged <- struct{}{}:
	default:
	}
}

// load is Load, and the checks that depend on how this process runs.
func (a *App) load(ctx context.Context) *Loaded {
	source := a.opts.Source
	if a.opts.Local {
		source.Unused |= config.Inbound
	}
	loaded := Load(source)
	a.masker.AddCredentials(loaded.credentials)
	if !a.opts.SkipTests {
		loaded.Test(ctx)
	}
	if loaded.Plan != nil && a.started != nil { // a reload does not move the admin listener
		loaded.checkAdminToken(loaded.Plan.Config, a.started.Plan.Config.Admin.Listen)
	}
	if loaded.Plan == nil || a.opts.Local {
		return loaded
	}
	if !a.opts.NoAuth {
		loaded.CheckExposure(cmp.Or(a.started, loaded).Plan.Config.Server.Listen)
	}
	loaded.CheckPorts()
	return loaded
}

// apply serves a config in place of the present one.
func (a *App) apply(ctx context.Context, loaded *Loaded, wait time.Duration) error {
	if err := a.openStoreFile(loaded.Plan); err != nil {
		return err
	}
	acquire := a.opts.Upstreams
	if acquire == nil {
		acquire = a.pool.Acquire
	}
	upstreams, err := acquire(loaded.Plan.Specs(engine.Services{Masker: &a.masker, Keyrings: &a.keyrings, SignIns: a.opts.SignIns, Store: a.store}, a.opts.Mocks))
	if err != nil {
		return err
	}
	deadline, cancel := context.WithTimeout(ctx, wait)
	upstreams.AwaitCatalogs(deadline)
	cancel()

	cfg := loaded.Plan.Config
	a.keyrings.Keep(cfg.Upstreams.Keys())
	a.setLogLevel(cfg.Log.Level)
	if report := loaded.Report(); report != "" {
		a.logs.Warn("the config has warnings", zap.String("problems", report))
	}
	if loaded.certificate != nil {
		a.certificate.Store(loaded.certificate)
	}
	a.grace.Store(max(a.grace.Load(), int64(loaded.Plan.LongestCall())))
	a.rebuild(&generation{Loaded: loaded, upstreams: upstreams})
	return nil
}

func (a *App) setLogLevel(level string) {
	if a.opts.Quiet && level == "info" {
		level = "warn"
	}
	a.logs.setLevel(level)
}

// rebuild makes a table from a config and its upstreams' present catalogues, swaps it in, and tells subscribers.
func (a *App) rebuild(g *generation) (listsChanged bool) {
	upstreams := g.upstreams
	for _, observer := range a.upstreamObservers {
		upstreams = upstreams.Observed(observer)
	}
	var countInvalid func()
	if a.meter != nil {
		countInvalid = a.meter.CountInvalid
	}
	table := g.Plan.Bind(routes.Deps{
		Services: engine.Services{
			Upstreams: upstreams, Keyrings: &a.keyrings, Store: a.store, Memory: &a.memory, Clock: engine.RealClock{}, Logger: a.logs.Logger, Masker: &a.masker,
			Announce: a.server.Announce, OnInvalidNotice: countInvalid, Replica: a.replica, Seed: a.opts.Seed, Tasks: a.tasks, SignIns: a.opts.SignIns,
		},
		Version: a.opts.Version, Mocks: a.opts.Mocks, LiveFaults: a.opts.LiveFaults, Observers: a.observers,
	})
	if a.recorder != nil {
		a.recorder.SetTable(table)
	}
	if a.tracer != nil {
		a.tracer.SetTable(table)
	}
	old := cmp.Or(a.tables.Peek(), table)
	a.live = g
	g.tables.Add(1)
	a.server.Swap(table, func() {
		if g.tables.Add(-1) == 0 {
			g.upstreams.Release()
		}
	})
	if a.meter != nil {
		a.meter.Keep(table, g.upstreams)
	}
	return slices.ContainsFunc(routes.ListChanges(), func(change routes.Change) bool { return table.Differs(old, change) })
}

// Mask gives text with every known secret replaced.
func (a *App) Mask(text string) string { return a.masker.Text(text) }

// Close ends every call, upstream connection and child process, and leaves its tasks to other processes.
func (a *App) Close() {
	a.server.Close()
	a.tasks.Close(time.Duration(a.grace.Load()))
	a.pool.Close()
	if a.tracer != nil {
		a.tracer.Close()
	}
	if err := a.store.Close(); err != nil {
		a.logs.Warn("closing the store", zap.Error(err))
	}
	a.logs.close()
}

// servedFields says what the table serves, for the log.
func (a *App) servedFields() []zap.Field {
	const shown = 50
	table := a.tables.Peek()
	var fields []zap.Field
	add := func(key string, names []string) {
		if len(names) > shown {
			fields = append(fields, zap.Strings(key, names[:shown]), zap.Int("more_"+key, len(names)-shown))
		} else if len(names) > 0 {
			fields = append(fields, zap.Strings(key, names))
		}
	}
	add("mocked", a.opts.Mocks)
	add("extensions", table.Identity.Extensions.Order().Keys)
	for _, kind := range append(protocol.Kinds(), protocol.Trigger) {
		add(string(kind)+"s", table.Names(kind))
	}
	return fields
}
