package routes

import (
	"slices"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

const defaultTimeout = 30 * time.Second

// Route is one thing that a client can call. It is never changed once it is in a Plan or a Table.
type Route struct {
	Kind protocol.Kind
	Name string
	// Decl is the route as it was declared; nil for one that an MCP upstream exposes.
	Decl *config.Route
	// ExposedBy names the upstream that exposes it, and Operation is the OpenAPI operation that it then is, if any.
	ExposedBy string
	Operation *config.Operation
	// Mocked means that this is the route as --mock serves it.
	Mocked bool
	// Params and Result are nil when anything passes.
	Params, Result *schema.Schema

	requires []string
	timeout  time.Duration
	// cache is zero for a route whose results are not remembered.
	cache time.Duration
	// body is nil for a route that exists only as a mock, and mock for one that is the same when it is mocked.
	mock, body *body
	// method is the name of the method that a tool was made from by as_tool.
	method string
	// sample is nil if nothing describes its result.
	sample sampler
	guard  *guard
	// hash changes when anything that decides its answers does.
	hash string
	// pattern is set on a resource template.
	pattern    *uriPattern
	completers map[string]*Route
}

// as gives the same route under another kind and name.
func (rt *Route) as(kind protocol.Kind, name string) *Route {
	twin := *rt
	twin.Kind, twin.Name, twin.method = kind, name, rt.Name
	return &twin
}

// checkRequires refuses a client that did not declare what the route needs.
func (rt *Route) checkRequires(name string, client protocol.Client) error {
	var missing []string
	for _, capability := range rt.requires {
		if !client.Declares(capability) {
			missing = append(missing, capability)
		}
	}
	for _, q := range rt.body.needs {
		if lacking := client.Lacks(q); lacking != "" && !slices.Contains(missing, lacking) {
			missing = append(missing, lacking)
		}
	}
	if missing == nil {
		return nil
	}
	return &failure{public: protocol.MissingCapabilities(name, missing)}
}
