package telemetry

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

// bounds are the upper ends of the latency buckets.
var bounds = [...]time.Duration{
	250 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// series counts the calls of one route or upstream. A success costs two atomic additions.
type series struct {
	// buckets are not cumulative. The last has what is beyond every bound.
	buckets [len(bounds) + 1]atomic.Uint64
	// totalMicros is the time that the calls took. It is in microseconds, since thousands of long calls at once would overflow nanoseconds within weeks.
	totalMicros atomic.Uint64
	// failures maps a label to its *atomic.Uint64.
	failures sync.Map
}

// loadOrCreate gives the value of a key in a map that only ever gets zero values. It takes no lock once the key is there.
func loadOrCreate[V any, K comparable](m *sync.Map, key K) *V {
	value, ok := m.Load(key)
	if !ok {
		value, _ = m.LoadOrStore(key, new(V))
	}
	return value.(*V)
}

// observe counts a call. Failure is empty for a success.
func (s *series) observe(took time.Duration, failure string) {
	bucket, _ := slices.BinarySearch(bounds[:], took)
	s.buckets[bucket].Add(1)
	s.totalMicros.Add(uint64(took.Round(time.Microsecond) / time.Microsecond))
	if failure != "" {
		loadOrCreate[atomic.Uint64](&s.failures, failure).Add(1)
	}
}

// family describes the three metrics that a series gives.
type family struct{ total, failures, latency *prometheus.Desc }

func (f family) collect(out chan<- prometheus.Metric, s *series, labels ...string) {
	var count uint64
	buckets := make(map[float64]uint64, len(bounds))
	for i := range s.buckets {
		count += s.buckets[i].Load()
		if i < len(bounds) {
			buckets[bounds[i].Seconds()] = count
		}
	}
	out <- prometheus.MustNewConstMetric(f.total, prometheus.CounterValue, float64(count), labels...)
	out <- prometheus.MustNewConstHistogram(f.latency, count, float64(s.totalMicros.Load())/1e6, buckets, labels...)
	for failure, n := range s.failures.Range {
		out <- prometheus.MustNewConstMetric(f.failures, prometheus.CounterValue, float64(n.(*atomic.Uint64).Load()), append(labels, failure.(string))...)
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

// failureLabel names how a request to an upstream failed, or gives "". Status is zero unless a REST service answered.
func failureLabel(status int, err error) string {
	if err == nil {
		switch {
		case status >= 500:
			return "5xx"
		case status >= 400:
			return "4xx"
		}
		return ""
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

func statusOf(resp *upstream.HTTPResponse) int {
	if resp == nil {
		return 0
	}
	return resp.Status
}
