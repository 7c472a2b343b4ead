package routes

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/sandbox"
	"mcpproxy/routes/stubs"
)

// Sandboxes gives those in the table's store, or nil if it serves neither a mock nor a recording.
func (t *Table) Sandboxes() *sandbox.Registry { return t.env.Sandboxes }

// Sandboxed reports whether a call of the route runs in the sandbox that it names.
func (rt *Route) Sandboxed() bool { return rt.endpoint.Sandboxed }

// takesStubs reports whether a sandbox's stubs and faults reach the route.
func (rt *Route) takesStubs() bool {
	return rt.helper == nil && (rt.Kind == protocol.Method || rt.Kind == protocol.Tool || rt.Kind == protocol.Prompt || rt.Kind == protocol.Resource)
}

// StubTarget implements stubs.Routes.
func (t *Table) StubTarget(kind protocol.Kind, name string) *stubs.Target {
	route := t.index.find(kind, name) // a template is found by its own name only here
	if route == nil {
		route = t.Lookup(kind, name)
	}
	if route == nil || !route.takesStubs() {
		return nil
	}
	return &stubs.Target{Format: route.Format(kind), Params: route.Params, Fixed: route.settings.Pinned(), Live: !route.Sandboxed()}
}
