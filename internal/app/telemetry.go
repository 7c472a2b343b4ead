package app

import (
	"slices"

	"mcpproxy/config"
	"mcpproxy/internal/telemetry"
)

// instruments are the metrics and the tracer. Each is nil while it is off, and then costs a call nothing.
type instruments struct {
	meter  *telemetry.Metrics
	tracer *telemetry.Tracer
}

// startTelemetry must come before the first table is built.
func (a *App) startTelemetry() {
	cfg := a.started.Plan.Config
	if cfg.Admin.Listen != "" {
		a.meter = telemetry.NewMetrics()
		a.metrics = a.meter.Handler(telemetry.Sources{Server: a.server, Reload: a.ReloadStatus, Version: a.opts.Version, Mask: a.Mask})
		a.observers, a.upstreamObservers = append(a.observers, a.meter), append(a.upstreamObservers, a.meter)
	}
	// Where the upstreams are not real, as in a dry run, nothing is to be sent anywhere.
	if cfg.Tracing != nil && a.opts.Upstreams == nil {
		a.tracer = telemetry.NewTracer(telemetry.TraceOptions{
			Config: cfg.Tracing, Service: cfg.Server.Name, Version: a.opts.Version, Instance: a.replica, Logger: a.logs.Logger, Mask: a.Mask,
		})
		a.observers, a.upstreamObservers = append(a.observers, a.tracer), append(a.upstreamObservers, a.tracer)
	}
}

func (i *instruments) countInvalid() {
	if i.meter != nil {
		i.meter.CountInvalid()
	}
}

func (i *instruments) flushSpans() {
	if i.tracer != nil {
		i.tracer.Close()
	}
}

func sameTracing(a, b *config.Tracing) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.OTLP == b.OTLP && a.Sample == b.Sample &&
		slices.EqualFunc(a.Headers, b.Headers, func(x, y config.Entry[string]) bool { return x.Key == y.Key && x.Value == y.Value })
}
