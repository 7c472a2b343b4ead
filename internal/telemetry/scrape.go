package telemetry

import (
	"context"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"mcpproxy/internal/admin"
	"mcpproxy/internal/server"
	"mcpproxy/upstream"
)

// storeWait keeps a store that is out of reach from costing a scrape its other metrics.
const storeWait = time.Second

// Sources is what a scrape reads beside the counters.
type Sources struct {
	Server  *server.Server
	Reload  func() admin.ReloadStatus
	Version string
	// RunningTasks counts those of this process.
	RunningTasks    func() int
	DroppedLogLines func() int64
	// Mask takes secrets out of a label.
	Mask func(string) string
}

// Handler serves the metrics, with those of the Go runtime and the process.
func (m *Metrics) Handler(sources Sources) http.Handler {
	registry := prometheus.NewRegistry()
	// The usual heap metrics count garbage, which can be many times what a small heap holds.
	liveHeap := collectors.WithGoCollectorRuntimeMetrics(collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})
	registry.MustRegister(collectors.NewGoCollector(liveHeap), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{m, sources})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, ErrorHandling: promhttp.ContinueOnError})
}

type collector struct {
	*Metrics
	Sources
}

// Describe names nothing in advance, so that each metric is written down once, where it is collected.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.collectRoutes(out)
	c.collectTasks(out)
	c.collectUpstreams(out)
	c.collectServer(out)
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("mcpproxy_"+name, help, labels, nil)
}

// sample gives one value, which by its name is a counter or a gauge. Labels are names and values in turn.
func sample[N int | int64](name, help string, value N, labels ...string) prometheus.Metric {
	kind, fixed := prometheus.GaugeValue, prometheus.Labels{}
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc("mcpproxy_"+name, help, nil, fixed), kind, float64(value))
}

func oneIf(on bool) int {
	if on {
		return 1
	}
	return 0
}

func (c collector) collectRoutes(out chan<- prometheus.Metric) {
	calls := family{
		&callBounds,
		describe("calls_total", "Calls that have ended.", "kind", "route"),
		describe("call_errors_total", "Calls that failed, by error code.", "kind", "route", "code"),
		describe("call_duration_seconds", "How long calls took.", "kind", "route"),
	}
	for key, s := range c.routes.Range {
		label := key.(routeLabel)
		calls.collect(out, s.(*series), string(label.kind), c.routeName(label))
	}
	out <- sample("invalid_notifications_total", "Upstream notifications dropped for breaking their schema.", c.invalid.Load())
}

func (c collector) routeName(label routeLabel) string {
	return strings.ToValidUTF8(c.Mask(label.name), "?")
}

func (c collector) collectTasks(out chan<- prometheus.Metric) {
	runs := family{
		&taskBounds,
		describe("task_runs_total", "Background runs that have ended: with their task, at a question, or at a shutdown.", "route"),
		describe("tasks_ended_total", "Tasks that have ended, by outcome.", "route", "outcome"),
		describe("task_run_duration_seconds", "How long background runs took.", "route"),
	}
	for key, s := range c.tasks.Range {
		runs.collect(out, s.(*series), c.routeName(key.(routeLabel)))
	}
	out <- sample("tasks_running", "Tasks of this process that have not ended.", c.RunningTasks())
}

func (c collector) collectUpstreams(out chan<- prometheus.Metric) {
	requests := family{
		&callBounds,
		describe("upstream_requests_total", "Requests that routes made, each with its retries.", "upstream"),
		describe("upstream_errors_total", "Requests that failed, by reason.", "upstream", "reason"),
		describe("upstream_duration_seconds", "How long requests took.", "upstream"),
	}
	services := c.services.Load()
	common := func(name string) upstream.Health {
		requests.collect(out, loadOrCreate[series](&c.upstreams, name), name)
		health := services.Health(name)
		for _, state := range []upstream.State{upstream.Unused, upstream.Up, upstream.Failing, upstream.Down} {
			out <- sample("upstream_state", "1 for the state that it is in. Down means that its breaker is open.", oneIf(health.State == state), "upstream", name, "state", string(state))
		}
		return health
	}
	for name := range services.HTTP {
		common(name)
	}
	for name := range services.MCP {
		health := common(name)
		out <- sample("upstream_sessions", "Legacy sessions and processes held.", health.Sessions, "upstream", name)
		out <- sample("upstream_processes", "Child processes running.", health.Processes, "upstream", name)
		out <- sample("upstream_restarts_total", "Child processes started in place of one that failed.", health.Restarts, "upstream", name)
		out <- sample("upstream_dropped_messages_total", "Messages that could be traced to no call.", health.Dropped, "upstream", name)
	}
}

func (c collector) collectServer(out chan<- prometheus.Metric) {
	stats, reload := c.Server.Stats(), c.Reload()
	out <- sample("build_info", "Always 1.", 1, "version", c.Version, "go_version", runtime.Version())
	out <- sample("calls_in_flight", "Calls running now.", stats.InFlight)
	out <- sample("streams", "Listening streams open now.", stats.Streams)
	out <- sample("shed_total", "Calls refused before they ran, for server.limits.in_flight or memory.", stats.Shed)
	out <- sample("call_memory_bytes", "Memory that calls and streams are charged for now.", stats.MemoryBytes)
	out <- sample("calls_awaiting_memory", "Calls that wait for memory now.", stats.AwaitingMemory)
	out <- sample("unauthorized_total", "Requests refused for a missing or bad credential.", stats.Unauthorized)
	out <- sample("log_dropped_lines_total", "Log lines dropped because nothing read them.", c.DroppedLogLines())
	out <- sample("config_last_reload_successful", "1 if the last load of the config worked.", oneIf(reload.OK))
	out <- sample("config_last_reload_success_timestamp_seconds", "When a load last worked.", reload.LastSuccess.Unix())
	out <- sample("config_reload_failures_total", "Reloads that were refused.", reload.Failures)

	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	sessions, err := c.Server.Sessions(ctx)
	out <- sample("store_up", "1 if the store answered during this scrape.", oneIf(err == nil))
	if err == nil {
		out <- sample("sessions", "Legacy sessions in the store, which all replicas share.", sessions)
	}
}

// family describes the three metrics that a series gives.
type family struct {
	bounds                   *bounds
	total, outcomes, latency *prometheus.Desc
}

func (f family) collect(out chan<- prometheus.Metric, s *series, labels ...string) {
	var count uint64
	buckets := make(map[float64]uint64, len(f.bounds))
	for i := range s.buckets {
		count += s.buckets[i].Load()
		if i < len(f.bounds) {
			buckets[f.bounds[i].Seconds()] = count
		}
	}
	out <- prometheus.MustNewConstMetric(f.total, prometheus.CounterValue, float64(count), labels...)
	out <- prometheus.MustNewConstHistogram(f.latency, count, float64(s.totalMicros.Load())/1e6, buckets, labels...)
	for outcome, n := range s.outcomes.Range {
		out <- prometheus.MustNewConstMetric(f.outcomes, prometheus.CounterValue, float64(n.(*atomic.Uint64).Load()), append(labels, outcome.(string))...)
	}
}
