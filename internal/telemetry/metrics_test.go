package telemetry

import (
	"testing"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
	"mcpproxy/routes/compile"
)

func BenchmarkCall(b *testing.B) {
	var observer routes.Observer = NewMetrics()
	route, ctx := &routes.Route{Route: compile.Route{Kind: protocol.Tool, Name: "search"}}, b.Context()
	req := &routes.Request{}
	b.ReportAllocs()
	for b.Loop() {
		_, end := observer.Begin(ctx, route, route.Name, req)
		end(routes.Result{}, nil)
	}
}
