package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/server"
	"mcpproxy/routes"
)

// adminGrace is how long a shutdown waits for the admin listener's requests, after the calls of clients have ended.
const adminGrace = 2 * time.Second

// maxShownProblems bounds the problems in a reload's status. The log has them all.
const maxShownProblems = 100

// keepJournal has calls noted for the admin listener, if there is to be one. It must come before the first table.
func (a *App) keepJournal() {
	if a.started.Plan.Config.Admin.Listen != "" {
		a.journal = admin.NewJournal(&a.tables, &a.masker)
		a.observers, a.upstreamObservers = append(a.observers, a.journal), append(a.upstreamObservers, a.journal)
	}
}

// reloadAndWait reads the config again, and returns once that attempt has ended.
func (a *App) reloadAndWait(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case a.reloadAwaited <- done:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// serveAdmin starts the admin listener, if the config has one. Stop it last, so that metrics cover the shutdown.
func (a *App) serveAdmin(identify func(context.Context, http.Header) (routes.Caller, *routes.Lease, error)) (stop func(), err error) {
	address := a.started.Plan.Config.Admin.Listen
	if address == "" {
		return func() {}, nil
	}
	l, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --admin or admin.listen", err)
	}
	errorLog, _ := zap.NewStdLogAt(a.logs.Logger, zap.DebugLevel) // fails only for an unknown level
	handler := admin.New(admin.Options{
		Listen: address, Version: a.opts.Version, Metrics: a.metrics, Tables: &a.tables, Journal: a.journal, Masker: &a.masker, Logger: a.logs.Logger,
		Identify: identify, Reload: a.reloadAndWait, ReloadStatus: a.ReloadStatus,
	})
	httpServer := &http.Server{Handler: handler, ReadTimeout: server.ReadTimeout, IdleTimeout: 5 * time.Minute, ErrorLog: errorLog}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := httpServer.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			a.logs.Error("the admin listener failed", zap.Error(err))
		}
	}()
	if l.Addr().Network() != "unix" {
		address = "http://" + l.Addr().String()
	}
	a.logs.Info("admin", zap.String("url", address))
	if settings := a.started.Plan.Config.Admin; settings.Token == "" && !server.Loopback(settings.Listen) {
		a.logs.Warn("the admin listener serves only /metrics, since it is beyond loopback and has no admin.token")
	}
	return func() {
		patience, cancel := context.WithTimeout(context.Background(), adminGrace)
		defer cancel()
		if httpServer.Shutdown(patience) != nil {
			_ = httpServer.Close() // its listener is closed already
		}
		<-done
	}, nil
}

// ReloadStatus says how the last load of the config went.
func (a *App) ReloadStatus() admin.ReloadStatus { return *a.reloadStatus.Load() }

// noteLoad records an attempt to serve a config, which failed if err is not nil.
func (a *App) noteLoad(loaded *Loaded, err error) {
	var status admin.ReloadStatus
	if before := a.reloadStatus.Load(); before != nil {
		status = *before
	}
	status.OK, status.LastAttempt, status.Problems = err == nil, time.Now(), nil
	status.Attempts++
	if status.OK {
		status.LastSuccess, status.NeedRestart = status.LastAttempt, a.needRestart(loaded.Plan.Config)
	} else {
		status.Failures++
	}
	problems := loaded.Problems.Sorted()
	for _, p := range problems[:min(len(problems), maxShownProblems)] {
		p, excerpt := loaded.Sources.Show(p)
		status.Problems = append(status.Problems, admin.Problem{
			File: p.Pos.File, Line: p.Pos.Line, Column: p.Pos.Col, Warning: p.Warning,
			Message: a.Mask(p.Message), Hint: a.Mask(p.Hint), Excerpt: a.Mask(excerpt),
		})
	}
	if err != nil && loaded.Plan != nil {
		status.Problems = append(status.Problems, admin.Problem{Message: a.Mask(err.Error())})
	}
	a.reloadStatus.Store(&status)
}
