package routes

import (
	"context"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// Kind is how a route is named and how its value is dressed.
type Kind string

// The kinds of route.
const (
	Method       Kind = "method"
	Tool         Kind = "tool"
	Notification Kind = "notification"
)

// Kinds lists the kinds of route.
func Kinds() []Kind { return []Kind{Method, Tool, Notification} }

const defaultTimeout = 30 * time.Second

// Route is one thing that a client can call. It is never changed once it is in a Plan or a Table.
type Route struct {
	Kind Kind
	Name string
	// Decl is the route as it was declared; nil for one that an upstream exposes.
	Decl *config.Route
	// Params and Result are nil when anything passes.
	Params, Result *schema.Schema

	requires []string
	timeout  time.Duration
	body     *body
}

// as gives the same route under another kind and name.
func (rt *Route) as(kind Kind, name string) *Route {
	twin := *rt
	twin.Kind, twin.Name = kind, name
	return &twin
}

// serve takes one call from its raw params to its result.
func (t *Table) serve(ctx context.Context, route *Route, req *Request, params input) (Result, *protocol.Error) {
	call := &call{table: t, route: route, req: req, params: params}
	result, err := call.answer(ctx)
	if err == nil {
		return result, nil
	}
	failure := call.explain(ctx, err)
	if route.Kind == Tool && failure.toolError {
		return errorResult(failure.public, failure.deliberate), nil
	}
	return Result{}, failure.public
}

// checkRequires refuses a client that did not declare what the route needs.
func checkRequires(name string, requires []string, client protocol.Client) error {
	var missing []string
	for _, capability := range requires {
		if !client.Declares(capability) {
			missing = append(missing, capability)
		}
	}
	if missing == nil {
		return nil
	}
	return &failure{public: protocol.MissingCapabilities(name, missing)}
}
