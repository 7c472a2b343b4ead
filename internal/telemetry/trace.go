package telemetry

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/upstream"
)

const (
	// maxSpanText is how many bytes of a name or an attribute are kept.
	maxSpanText = 200
	// maxQueuedSpans is how many wait for the collector. More are dropped, so that no call ever waits for it.
	maxQueuedSpans = 8192
	// flushWait is how long a shutdown waits for the collector.
	flushWait = 3 * time.Second

	traceparent, tracestate = "traceparent", "tracestate"
)

// TraceOptions is what a Tracer is made from.
type TraceOptions struct {
	Config    *config.Config
	Collector *Collector
	// Version and Instance say where the spans come from.
	Version, Instance string
	Logger            *zap.Logger
	// Mask takes secrets out of text that the proxy did not choose.
	Mask func(string) string
}

// Tracer is a routes.Observer and an upstream.Observer that makes a span of each call and each upstream request.
type Tracer struct {
	TraceOptions
	provider *sdk.TracerProvider
	spans    trace.Tracer
	w3c      propagation.TraceContext
	// taskTools has the tools of the present table that run as tasks.
	taskTools atomic.Pointer[map[routeLabel]bool]
}

// NewTracer contacts nothing until there are spans to send.
func NewTracer(opts TraceOptions) *Tracer {
	options := []sdk.TracerProviderOption{
		sdk.WithBatcher(otlptrace.NewUnstarted(newUploader(opts.Collector, opts.Logger)), sdk.WithMaxQueueSize(maxQueuedSpans), sdk.WithBatchTimeout(time.Second)),
		sdk.WithResource(newResource(opts)),
	}
	// Without a sampler, the SDK reads OTEL_TRACES_SAMPLER.
	if cfg := opts.Config.Tracing; cfg != nil && cfg.Has("sample") {
		options = append(options, sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(cfg.Sample))))
	}
	provider := sdk.NewTracerProvider(options...)
	return &Tracer{TraceOptions: opts, provider: provider, spans: provider.Tracer("mcpproxy")}
}

// newResource puts OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES above the defaults, and server.name above those.
func newResource(opts TraceOptions) *resource.Resource {
	name := resource.WithAttributes(attribute.String("service.name", opts.Mask(opts.Config.Server.Name)))
	layers := []resource.Option{
		name, resource.WithAttributes(attribute.String("service.version", opts.Version), attribute.String("service.instance.id", opts.Instance)),
		resource.WithTelemetrySDK(), resource.WithFromEnv(),
	}
	if opts.Config.Server.Has("name") {
		layers = append(layers, name)
	}
	found, err := resource.New(context.Background(), layers...)
	if err != nil {
		opts.Logger.Warn("a part of OTEL_RESOURCE_ATTRIBUTES is left out", zap.Error(err))
	}
	return found
}

// Close sends the spans that are left.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.Logger.Warn("the last spans could not be sent", zap.Error(err))
	}
}

// spanText makes a name fit for a span. One bad byte would cost a whole batch, since protobuf refuses it.
func (t *Tracer) spanText(name string) string {
	name = t.Mask(name)
	if len(name) > maxSpanText {
		name = strings.Clone(name[:maxSpanText]) // or else a queued span would keep all of it
	}
	return strings.ToValidUTF8(name, "?")
}

// Begin implements routes.Observer.
func (t *Tracer) Begin(ctx context.Context, route *routes.Route, asked string, req *routes.Request) (context.Context, func(routes.Result, *protocol.Error)) {
	// A valid _meta wins: it is about this message, where a header may be about the connection.
	ctx = t.w3c.Extract(ctx, propagation.HeaderCarrier(req.Header))
	if parent := req.Meta.Text(traceparent); parent != "" {
		ctx = t.w3c.Extract(ctx, propagation.MapCarrier{traceparent: parent, tracestate: req.Meta.Text(tracestate)})
	}
	if req.Task != "" {
		return t.beginRun(ctx, asked, req)
	}
	name, attributes := t.describeCall(route, asked, req)
	ctx, span := t.spans.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributes...))
	if (*t.taskTools.Load())[labelOf(route)] {
		t.passToTask(ctx, req)
	}
	return ctx, func(result routes.Result, problem *protocol.Error) {
		if id := result.FollowedTask(); id != "" {
			span.SetAttributes(attribute.String(taskIDKey, id))
		}
		endSpan(span, callFailure(span, req.Method, result, problem))
	}
}

// BeginHTTP implements upstream.Observer. The span has no path, since params are part of it.
func (t *Tracer) BeginHTTP(ctx context.Context, name string, req *upstream.HTTPRequest) func(*upstream.HTTPResponse, error) {
	method := t.spanText(req.Method)
	span, carrier := t.startUpstreamSpan(ctx, name, method+" "+name, attribute.String("http.request.method", method))
	req.Header = withTrace(req.Header, carrier)
	return func(resp *upstream.HTTPResponse, err error) {
		failure := failureLabel(resp, err)
		if resp != nil {
			span.SetAttributes(attribute.Int("http.response.status_code", resp.Status))
			if resp.Status >= http.StatusBadRequest {
				failure = strconv.Itoa(resp.Status)
			}
		}
		endSpan(span, failure)
	}
}

// BeginMCP implements upstream.Observer.
func (t *Tracer) BeginMCP(ctx context.Context, name string, call *upstream.Call) func(*upstream.Result, error) {
	spanName, attributes := t.describeMethod(call.Method, call.Params.Text("name"))
	span, carrier := t.startUpstreamSpan(ctx, name, spanName, attributes...)
	call.Header = withTrace(call.Header, carrier)
	call.Meta = metaWithTrace(call.Meta, carrier)
	return func(result *upstream.Result, err error) {
		endSpan(span, requestFailure(span, call.Method, result, err))
	}
}

// startUpstreamSpan starts the span of an upstream request, and gives what carries it there.
func (t *Tracer) startUpstreamSpan(ctx context.Context, upstreamName, name string, attributes ...attribute.KeyValue) (trace.Span, propagation.MapCarrier) {
	attributes = append(attributes, attribute.String("mcpproxy.upstream", upstreamName))
	ctx, span := t.spans.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
	carrier := propagation.MapCarrier{}
	t.w3c.Inject(ctx, carrier)
	return span, carrier
}

// withTrace gives a copy of a header, which may be shared, with this trace in place of any other.
func withTrace(header http.Header, carrier propagation.MapCarrier) http.Header {
	if header = header.Clone(); header == nil {
		header = http.Header{}
	}
	header.Del(tracestate)
	for name, value := range carrier {
		header.Set(name, value)
	}
	return header
}

// metaWithTrace is withTrace for _meta.
func metaWithTrace(meta protocol.Object, carrier propagation.MapCarrier) protocol.Object {
	return meta.Without(tracestate).WithText(traceparent, carrier[traceparent]).WithText(tracestate, carrier[tracestate])
}

func endSpan(span trace.Span, failure string) {
	if failure != "" {
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, "")
	}
	span.End()
}
