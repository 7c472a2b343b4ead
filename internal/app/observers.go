package app

import (
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/admin"
	"mcpproxy/internal/record"
	"mcpproxy/internal/telemetry"
)

// startObservers starts the metrics, the tracer and the journal. It must come before the first table is built.
func (a *App) startObservers() {
	cfg := a.started.Plan.Config
	// Where the upstreams are not real, as in a dry run, nothing is to be sent anywhere.
	if a.opts.Upstreams == nil {
		a.startTracer(cfg)
	}
	if cfg.Admin.Listen != "" {
		a.meter, a.journal = telemetry.NewMetrics(), admin.NewJournal(&a.tables, &a.masker)
		a.observers, a.upstreamObservers = append(a.observers, a.meter, a.journal), append(a.upstreamObservers, a.meter, a.journal)
	}
}

func (a *App) startTracer(cfg *config.Config) {
	collector, err := telemetry.FindCollector(cfg.Tracing, func(name string) string {
		value, _ := cfg.Constants.Getenv(name)
		return value
	})
	if err != nil {
		a.logs.Warn("tracing is off", zap.Error(err))
	}
	if collector == nil {
		return
	}
	a.tracer = telemetry.NewTracer(telemetry.TraceOptions{
		Config: cfg, Collector: collector, Version: a.opts.Version, Instance: a.replica, Logger: a.logs.Logger, Mask: a.Mask,
	})
	a.observers, a.upstreamObservers = append(a.observers, a.tracer), append(a.upstreamObservers, a.tracer)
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
