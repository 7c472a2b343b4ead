// Package telemetry observes calls and upstream requests, for Prometheus metrics and OpenTelemetry traces.
// Neither ever holds params, results, URLs or the text of an error.
package telemetry

import (
	"context"
	"errors"
	"slices"
	"strconv"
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
	// routes and tasks map a routeLabel, and upstreams a name, to its *series.
	routes, tasks, upstreams sync.Map
	services                 atomic.Pointer[upstream.Set]
	invalid                  atomic.Int64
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
	for _, kind := range append(protocol.Kinds(), protocol.Trigger) {
		for _, name := range table.Names(kind) {
			served[routeLabel{kind, name}] = true
		}
		for name := range services.MCP {
			served[routeLabel{kind, passthroughName(name)}] = true
		}
	}
	for _, byRoute := range []*sync.Map{&m.routes, &m.tasks} {
		for label := range byRoute.Range {
			if !served[label.(routeLabel)] {
				byRoute.Delete(label)
			}
		}
	}
	for key := range m.upstreams.Range {
		if name := key.(string); services.HTTP[name] == nil && services.MCP[name] == nil {
			m.upstreams.Delete(key)
		}
	}
}

// Begin implements routes.Observer.
func (m *Metrics) Begin(ctx context.Context, route *routes.Route, name string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	if req.Task != "" {
		return ctx, m.beginRun(name)
	}
	s, start := loadOrCreate[series](&m.routes, labelOf(route)), time.Since(m.started)
	return ctx, func(result routes.Result, problem *protocol.Error) {
		// A call that is handed to another replica is counted there.
		if result.Elsewhere == "" {
			s.observe(&callBounds, time.Since(m.started)-start, codeLabel(engine.Code(result, problem)))
		}
	}
}

// BeginHTTP implements upstream.Observer.
func (m *Metrics) BeginHTTP(_ context.Context, name string, _ *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	s, start := loadOrCreate[series](&m.upstreams, name), time.Since(m.started)
	return func(resp *upstream.HTTPResponse, err error) {
		s.observe(&callBounds, time.Since(m.started)-start, failureLabel(resp, err))
	}
}

// BeginMCP implements upstream.Observer.
func (m *Metrics) BeginMCP(_ context.Context, name string, _ *upstream.Call) func(*upstream.Result, error) {
	s, start := loadOrCreate[series](&m.upstreams, name), time.Since(m.started)
	return func(_ *upstream.Result, err error) {
		s.observe(&callBounds, time.Since(m.started)-start, failureLabel(nil, err))
	}
}

// CountInvalid counts an upstream's notification that was dropped for breaking its schema.
func (m *Metrics) CountInvalid() { m.invalid.Add(1) }

// bounds are the upper ends of the latency buckets.
type bounds [14]time.Duration

var callBounds = bounds{
	250 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// series counts the calls of one route or upstream. A success costs two atomic additions.
type series struct {
	// buckets are not cumulative. The last has what is beyond every bound.
	buckets [len(bounds{}) + 1]atomic.Uint64
	// totalMicros is the time that the calls took. It is in microseconds, since thousands of long calls at once would overflow nanoseconds within weeks.
	totalMicros atomic.Uint64
	// outcomes maps a label, which says how a call failed or a task ended, to its *atomic.Uint64.
	outcomes sync.Map
}

// loadOrCreate gives the value of a key in a map that only ever gets zero values. It takes no lock once the key is there.
func loadOrCreate[V any, K comparable](m *sync.Map, key K) *V {
	value, ok := m.Load(key)
	if !ok {
		value, _ = m.LoadOrStore(key, new(V))
	}
	return value.(*V)
}

// observe counts a call. Outcome is empty if it is not to be counted under one.
func (s *series) observe(limits *bounds, took time.Duration, outcome string) {
	bucket, _ := slices.BinarySearch(limits[:], took)
	s.buckets[bucket].Add(1)
	s.totalMicros.Add(uint64(took.Round(time.Microsecond) / time.Microsecond))
	if outcome != "" {
		loadOrCreate[atomic.Uint64](&s.outcomes, outcome).Add(1)
	}
}

// routeLabel is a route under a name that no caller chose.
type routeLabel struct {
	kind protocol.Kind
	name string
}

func labelOf(route *routes.Route) routeLabel {
	switch {
	case route == nil:
		return routeLabel{kind: "unknown"}
	case route.Kind == protocol.Resource && route.ExposedBy != "":
		// A server may list a URI for each of its users' files.
		return routeLabel{route.Kind, passthroughName(route.ExposedBy)}
	}
	return routeLabel{route.Kind, route.Name}
}

// passthroughName is the name of the routes that pass any name on to an upstream.
func passthroughName(upstream string) string { return upstream + ":*" }

// codeLabel names how a call failed, from a fixed set: an upstream or an expression can choose any code.
func codeLabel(code int) string {
	switch code {
	case 0:
		return ""
	case 400, 401, 403, 404, 409, 422, 429, 499, 500, 502, 503, 504, -32002, -32021, -32600, -32601, -32602, -32603:
		return strconv.Itoa(code)
	}
	return "other"
}

// failureLabel names how a request to an upstream failed, or gives "". Resp is nil unless a REST service answered.
func failureLabel(resp *upstream.HTTPResponse, err error) string {
	switch {
	case err != nil:
	case resp == nil || resp.Status < 400:
		return ""
	case resp.Status < 500:
		return "4xx"
	default:
		return "5xx"
	}
	failure, _ := errors.AsType[*upstream.Error](err)
	_, answered := errors.AsType[*protocol.Error](err)
	switch {
	case failure != nil && failure.Code == protocol.CodeUnavailable:
		return "unreachable"
	case failure != nil && failure.Code == protocol.CodeTimeout, errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case failure != nil:
		return "bad_reply"
	case answered:
		return "rpc_error"
	}
	return "cancelled"
}
