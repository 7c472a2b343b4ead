package config

import "golang.org/x/net/http/httpguts"

// Admin is the operator's listener: metrics, the admin API and the console.
type Admin struct {
	Origin
	Listen  string `key:"listen" doc:"HOST:PORT or unix:PATH for metrics, the admin API and the console. Default: they are off."`
	Token   string `key:"token" credential:"true" doc:"The bearer token that the admin API and the console then need. Beyond loopback it must have 16 characters or more, and only /metrics is served without one."`
	Capture bool   `key:"capture" doc:"Keep params, results and upstream bodies in the journal of calls, as --mock does."`
}

func (a *Admin) check(c *checker) {
	if c.given("listen") {
		a.Listen = c.listenAddress("listen", a.Listen, "9090")
	}
	c.bearerText("token", a.Token)
}

// Tracing says where OpenTelemetry spans go.
type Tracing struct {
	Origin
	OTLP    string      `key:"otlp" doc:"The URL of a collector that takes OTLP over HTTP. /v1/traces is added unless it ends in that. Default: OTEL_EXPORTER_OTLP_ENDPOINT."`
	Headers Map[string] `key:"headers" doc:"Sent to the collector of otlp, such as its key."`
	Sample  float64     `key:"sample" default:"1" doc:"The share of new traces, from 0 to 1, that are recorded. A trace that a caller began keeps the caller's choice."`
}

func (t *Tracing) check(c *checker) {
	if c.given("otlp") {
		c.httpURL("otlp", t.OTLP)
	} else if len(t.Headers) > 0 {
		c.invalid("headers", "add otlp; for the collector of OTEL_EXPORTER_OTLP_ENDPOINT, set OTEL_EXPORTER_OTLP_HEADERS", "needs otlp, which says where they are sent")
	}
	if t.Sample < 0 || t.Sample > 1 {
		c.invalid("sample", "write one in ten as 0.1", "must be from 0 to 1")
	}
	for _, e := range t.Headers {
		if !httpguts.ValidHeaderFieldName(e.Key) || !httpguts.ValidHeaderFieldValue(e.Value) {
			c.d.failf(e.Pos, "look for a space in the name, or a line break in the value", "tracing.headers: %q can't be sent as a header", e.Key)
		}
	}
}
