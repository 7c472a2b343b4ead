// Package telemetry observes calls and upstream requests, for Prometheus metrics and OpenTelemetry traces.
// Neither ever holds params, results, URLs or the text of an error.
package telemetry

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/engine"
	"mcpproxy/upstream"
)

// Metrics is a routes.Observer and an upstream.Observer. Calls only add to counters of its own, which become
// Prometheus metrics when they are scraped.
type Metrics struct {
	// started is what times are measured from, so that a call reads only the monotonic clock.
	started time.Time
	// routes maps a routeLabel, and upstreams a name, to its *series.
	routes, upstreams sync.Map
	services          atomic.Pointer[upstream.Set]
	invalid           atomic.Int64
}

// NewMetrics makes counters that are all zero.
func NewMetrics() *Metrics {
	m := &Metrics{started: time.Now()}
	m.services.Store(&upstream.Set{})
	return m
}

// Keep forgets the routes and upstreams that are no longer served.
func (m *Metrics) Keep(table *routes.Table, services *upstream.Set) {
	m.services.Store(services)
	served := map[routeLabel]bool{labelOf(nil): true}
	for _, kind := range protocol.Kinds() {
		for _, name := range table.Names(kind) {
			served[routeLabel{kind, name}] = true
		}
		for name := range services.MCP {
			served[routeLabel{kind, passthroughName(name)}] = true
		}
	}
	for label := range m.routes.Range {
		if !served[label.(routeLabel)] {
			m.routes.Delete(label)
		}
	}
	for key := range m.upstreams.Range {
		if name := key.(string); services.HTTP[name] == nil && services.MCP[name] == nil {
			m.upstreams.Delete(key)
		}
	}
}

// Begin implements routes.Observer.
func (m *Metrics) Begin(ctx context.Context, route *routes.Route, _ string, _ *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	s, start := loadOrCreate[series](&m.routes, labelOf(route)), time.Since(m.started)
	return ctx, func(result routes.Result, problem *protocol.Error) {
		// A call that is handed to another replica is counted there.
		if result.Elsewhere == "" {
			s.observe(time.Since(m.started)-start, codeLabel(engine.Code(result, problem)))
		}
	}
}

// BeginHTTP implements upstream.Observer.
func (m *Metrics) BeginHTTP(_ context.Context, name string, _ *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	s, start := loadOrCreate[series](&m.upstreams, name), time.Since(m.started)
	return func(resp *upstream.HTTPResponse, err error) {
		s.observe(time.Since(m.started)-start, failureLabel(statusOf(resp), err))
	}
}

// BeginMCP implements upstream.Observer.
func (m *Metrics) BeginMCP(_ context.Context, name string, _ *upstream.Call) func(*upstream.Result, error) {
	s, start := loadOrCreate[series](&m.upstreams, name), time.Since(m.started)
	return func(_ *upstream.Result, err error) { s.observe(time.Since(m.started)-start, failureLabel(0, err)) }
}

// CountInvalid counts an upstream's notification that was dropped for breaking its schema.
func (m *Metrics) CountInvalid() { m.invalid.Add(1) }
