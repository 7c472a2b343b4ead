package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/server"
	"mcpproxy/internal/telemetry"
	"mcpproxy/internal/timers"
	"mcpproxy/routes"
)

// adminGrace is how long a shutdown waits for the admin listener's requests, after the calls of clients have ended.
const adminGrace = 2 * time.Second

// identifyFunc is admin.Options.Identify.
type identifyFunc = func(context.Context, http.Header) (routes.Caller, *routes.Lease, error)

// Listener is the bound address of an App.
type Listener struct {
	net.Listener
	// URL is the MCP endpoint.
	URL string
}

// Listen binds the config's address.
func (a *App) Listen() (*Listener, error) {
	cfg := &a.started.Plan.Config.Server
	scheme := "http"
	if cfg.TLS != nil {
		scheme = "https"
	}
	l, err := listen(cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen or server.listen", err)
	}
	if l.Addr().Network() == "unix" {
		return &Listener{l, cfg.Listen}, nil
	}
	return &Listener{l, scheme + "://" + l.Addr().String() + server.Endpoint}, nil
}

func listen(address string) (net.Listener, error) {
	path, unix := strings.CutPrefix(address, "unix:")
	if !unix {
		return net.Listen("tcp", address)
	}
	// A socket file that nothing answers on was left by a process that was killed.
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}

// Serve answers HTTP and reloads until ctx ends, and then lets the calls in flight finish. See ErrTerminated.
func (a *App) Serve(ctx context.Context, l *Listener) error {
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	stop, err := a.startBackground(serving, a.server.Identify)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	defer stop()
	httpServer := a.newHTTPServer(a.server)
	open := newConnections(func() int { return a.tables.Peek().Config.Server.Limits.IdleConnections() })
	httpServer.ConnState = open.track
	failed := make(chan error, 1)
	go func() {
		if a.started.certificate == nil {
			failed <- httpServer.Serve(l)
			return
		}
		httpServer.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificate.Load(), nil }}
		failed <- httpServer.ServeTLS(l, "", "")
	}()
	a.logServing(l.URL)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	terminated := errors.Is(context.Cause(ctx), ErrTerminated)
	if terminated {
		a.awaitBalancers()
		emptyBacklog(l.Listener)
	}
	a.logs.Info("shutting down")
	_ = l.Close() // either way, nothing more is accepted
	<-failed
	stopServing()
	a.server.Drain()
	grace := time.Duration(a.grace.Load())
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if terminated {
		awaitRequests(httpServer, open)
	}
	if httpServer.Shutdown(deadline) != nil || !a.server.AwaitHandovers(deadline) {
		a.logs.Warn("calls were still running, and are cancelled", zap.Duration("after", grace))
		return httpServer.Close()
	}
	return nil
}

func (a *App) logServing(url string) {
	if a.opts.LiveFaults {
		a.logs.Warn("--faults is on, so rules inject their faults before live routes", zap.Strings("rules", a.tables.Peek().FaultRules()))
	}
	a.logs.Info("serving", append([]zap.Field{zap.String("url", url)}, a.servedFields()...)...)
	a.logs.flush()
}

// ServeStdio answers one client and reloads until its input or ctx ends, and then lets the calls in flight finish.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, caller routes.Caller) error {
	stop, err := a.startBackground(ctx, func(context.Context, http.Header) (routes.Caller, *routes.Lease, error) {
		return caller, a.tables.Acquire(), nil
	})
	if err != nil {
		return err
	}
	defer stop()
	a.logServing("stdio")
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		a.server.Drain()
		time.AfterFunc(time.Duration(a.grace.Load()), cancel)
	})()
	return a.server.ServeStdio(calls, in, out, caller)
}

// Table gives what is being served, for a call in this process. The caller releases it.
func (a *App) Table() *routes.Lease { return a.tables.Acquire() }

// startBackground starts what runs beside either transport: the admin listener, the config watcher, the timers
// and the tasks that other processes have left.
func (a *App) startBackground(ctx context.Context, identify identifyFunc) (stop func(), err error) {
	stopAdmin, err := a.serveAdmin(identify)
	if err != nil {
		return nil, err
	}
	stopWatching, err := a.watch(ctx)
	if err != nil {
		stopAdmin()
		return nil, err
	}
	a.tasks.TakeOver()
	context.AfterFunc(ctx, a.tasks.Stop)
	scheduler := timers.Start(ctx, &a.tables, a.logs.Logger)
	// A timer's run has as long as a call, counted from when the shutdown began.
	deadline, expire := context.WithCancel(context.WithoutCancel(ctx))
	startGrace := func() { time.AfterFunc(time.Duration(a.grace.Load()), expire) }
	stopWaiting := context.AfterFunc(ctx, startGrace)
	return func() {
		if stopWaiting() {
			startGrace()
		}
		scheduler.Shutdown(deadline)
		stopWatching()
		stopAdmin()
	}, nil
}

func (a *App) newHTTPServer(handler http.Handler) *http.Server {
	errorLog, _ := zap.NewStdLogAt(a.logs.Logger, zap.DebugLevel) // fails only for an unknown level
	return &http.Server{Handler: handler, ReadTimeout: server.ReadTimeout, MaxHeaderBytes: server.MaxHeaderBytes, IdleTimeout: 5 * time.Minute, ErrorLog: errorLog}
}

// serveAdmin starts the admin listener, if the config has one. Stop it last, so that metrics cover the shutdown.
func (a *App) serveAdmin(identify identifyFunc) (stop func(), err error) {
	settings := &a.started.Plan.Config.Admin
	address := settings.Listen
	if address == "" {
		return func() {}, nil
	}
	l, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --admin or admin.listen", err)
	}
	httpServer := a.newHTTPServer(a.adminHandler(identify))
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := httpServer.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			a.logs.Error("the admin listener failed", zap.Error(err))
		}
	})
	if l.Addr().Network() != "unix" {
		address = "http://" + l.Addr().String()
	}
	a.logs.Info("admin", zap.String("url", address))
	if settings.Token == "" && !server.Loopback(settings.Listen) {
		a.logs.Warn("the admin listener serves only /metrics, since it is beyond loopback and has no admin.token")
	}
	return func() {
		deadline, cancel := context.WithTimeout(context.Background(), adminGrace)
		defer cancel()
		if httpServer.Shutdown(deadline) != nil {
			_ = httpServer.Close() // its listener is closed already
		}
		serving.Wait()
	}, nil
}

func (a *App) adminHandler(identify identifyFunc) http.Handler {
	metrics := a.meter.Handler(telemetry.Sources{Server: a.server, Reload: a.ReloadStatus, Version: a.opts.Version, Mask: a.Mask, RunningTasks: a.tasks.Running, DroppedLogLines: a.logs.queue.dropped.Load})
	return admin.New(admin.Options{
		Listen: a.started.Plan.Config.Admin.Listen, Version: a.opts.Version, Metrics: metrics, Tables: &a.tables, Journal: a.journal, Masker: &a.masker, Logger: a.logs.Logger,
		Memory: &a.memory, Tasks: a.tasks, Identify: identify, Reload: a.Reload, ReloadStatus: a.ReloadStatus,
	})
}
