package app

import (
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/record"
	"mcpproxy/internal/telemetry"
)

// startObservers starts the metrics, the tracer and the journal. It must come before the first table is built.
func (a *App) startObservers() {
	cfg := a.started.Plan.Config
	// Where the upstreams are not real, as in a dry run, nothing is to be sent anywhere.
	if cfg.Tracing != nil && a.opts.Upstreams == nil {
		a.tracer = telemetry.NewTracer(telemetry.TraceOptions{
			Config: cfg.Tracing, Service: cfg.Server.Name, Version: a.opts.Version, Instance: a.replica, Logger: a.logs.Logger, Mask: a.Mask,
		})
		a.observers, a.upstreamObservers = append(a.observers, a.tracer), append(a.upstreamObservers, a.tracer)
	}
	if cfg.Admin.Listen != "" {
		a.meter, a.journal = telemetry.NewMetrics(), admin.NewJournal(&a.tables, &a.masker)
		a.observers, a.upstreamObservers = append(a.observers, a.meter, a.journal), append(a.upstreamObservers, a.meter, a.journal)
	}
}

// LogOnlyErrors leaves out warnings from now on, until a reload.
func (a *App) LogOnlyErrors() { a.logs.setLevel("error") }

// Record starts a recording. It must come before serving, and the function that it gives after.
func (a *App) Record(path string, force bool) (finish func() error, err error) {
	if target, err := os.Stat(path); err == nil && a.started.Sources.Holds(target) {
		return nil, fmt.Errorf("%s is part of the config being served; record to another file", path)
	}
	a.recorder, err = record.Open(record.Options{Path: path, Force: force, Masker: &a.masker, Logger: a.logs.Logger}, a.tables.Peek())
	if err != nil {
		return nil, err
	}
	a.observers = append(a.observers, a.recorder)
	a.rebuild(a.live)
	a.logs.Info("recording", zap.String("file", path))
	return func() error {
		// A task is recorded just after its client can have the result, and may end during the shutdown.
		a.tasks.Close(time.Duration(a.grace.Load()))
		return a.recorder.Close()
	}, nil
}
