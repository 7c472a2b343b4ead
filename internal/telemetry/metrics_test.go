package telemetry

import (
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

func BenchmarkCall(b *testing.B) {
	var observer routes.Observer = NewMetrics()
	route, ctx := &routes.Route{Kind: protocol.Tool, Name: "search"}, b.Context()
	b.ReportAllocs()
	for b.Loop() {
		_, end := observer.Begin(ctx, route, route.Name, nil)
		end(routes.Result{}, nil)
	}
}
