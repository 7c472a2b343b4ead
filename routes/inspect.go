package routes

import (
	"context"
	"iter"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// The methods in this file are for an operator, and so obey no allow rule.

// Served gives every route with its entry: what is listed for it, or would be if its kind had a list.
func (t *Table) Served() iter.Seq2[*Route, protocol.Object] {
	return func(yield func(*Route, protocol.Object) bool) {
		listed := map[*Route]protocol.Raw{}
		for _, l := range t.lists {
			for i, route := range l.routes {
				listed[route] = l.entries[i]
			}
		}
		for _, route := range t.all {
			entry, _ := protocol.ParseObject(listed[route])
			if entry == nil && route.Decl != nil {
				entry = route.Entry()
			}
			if !yield(route, entry) {
				return
			}
		}
	}
}

// Upstreams names the upstreams that the route calls.
func (rt *Route) Upstreams() (names []string) {
	if rt.ExposedBy != "" {
		return []string{rt.ExposedBy}
	}
	for _, s := range rt.body.services {
		names = append(names, s.name)
	}
	return names
}

// CallsUpstream reports whether a call of the route may reach an upstream.
func (rt *Route) CallsUpstream() bool {
	return len(rt.body.services) > 0 || rt.body.forward != nil || rt.ExposedBy != ""
}

// Health says what is known of an upstream.
func (t *Table) Health(name string) upstream.Health { return t.deps.Upstreams.Health(name) }

// Mocks names the routes that are mocked.
func (t *Table) Mocks() Mocks { return t.deps.Mocks }

// ResetState takes the state of every caller, and the shared state, back to the starting values.
func (t *Table) ResetState(ctx context.Context, mock bool) error {
	if mock {
		return t.mockState.ClearAll(ctx)
	}
	return t.state.ClearAll(ctx)
}

// Listing is a route and its entry in one of the protocol's lists.
type Listing struct {
	*Route
	Entry protocol.Raw
}

// Listings gives every tool, prompt, resource and template that is listed to any caller.
func (t *Table) Listings() (all []Listing) {
	for _, method := range []string{protocol.MethodListTools, protocol.MethodListPrompts, protocol.MethodListResources, protocol.MethodListTemplates} {
		for i, route := range t.lists[method].routes {
			all = append(all, Listing{route, t.lists[method].entries[i]})
		}
	}
	return all
}
