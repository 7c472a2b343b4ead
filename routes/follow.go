package routes

import (
	"context"
	"sync"

	"mcpproxy/internal/protocol"
)

// origin gives the MCP upstream that a resource comes from under the same URI, or "".
func (t *Table) origin(uri string) string {
	if route, _ := t.resource(uri); route != nil && route.body.front != nil && route.body.front.kind == protocol.Resource {
		return route.body.front.upstream
	}
	return ""
}

// Follow makes each upstream report on exactly those of the URIs that come from it, and waits until that holds.
func (t *Table) Follow(ctx context.Context, uris map[Owner][]string) {
	if len(t.deps.Upstreams.MCP) == 0 {
		return
	}
	byOrigin := map[string]map[Owner][]string{}
	for owner, followed := range uris {
		for _, uri := range followed {
			origin := t.origin(uri)
			if byOrigin[origin] == nil {
				byOrigin[origin] = map[Owner][]string{}
			}
			byOrigin[origin][owner] = append(byOrigin[origin][owner], uri)
		}
	}
	var all sync.WaitGroup
	for name, service := range t.deps.Upstreams.MCP {
		all.Go(func() { service.Follow(ctx, byOrigin[name]) })
	}
	all.Wait()
}

// Relays reports whether an upstream's notice concerns the proxy's own subscribers.
func (t *Table) Relays(upstream string, change Change) bool {
	if change.Method == protocol.NoteResourceUpdated {
		return t.origin(change.URI) == upstream
	}
	s := t.service(upstream)
	if s == nil || s.decl.Expose == nil {
		return false
	}
	switch expose := s.decl.Expose; change.Method {
	case protocol.NoteToolsChanged:
		return len(expose.Tools) > 0
	case protocol.NotePromptsChanged:
		return len(expose.Prompts) > 0
	default:
		return len(expose.Resources) > 0
	}
}
