package steps

import (
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/upstream"
)

// repeatHint is whether one catalogue marks a tool as safe to call twice. It saves each call a search of the tools.
type repeatHint struct {
	catalog    *upstream.Catalog
	repeatable bool
}

// repeatable reports whether the call is safe to make twice: it only reads, or its tool says so. The catalog may be nil.
func (s *mcpStep) repeatable(catalog *upstream.Catalog) bool {
	if s.Kind != protocol.Tool {
		return s.Kind == protocol.Prompt || s.Kind == protocol.Resource || protocol.Reserved(s.Name) && s.Name != protocol.MethodCallTool
	}
	if catalog == nil {
		return false
	}
	hint := s.hint.Load()
	if hint == nil || hint.catalog != catalog {
		hint = &repeatHint{catalog, slices.ContainsFunc(catalog.Tools, func(tool protocol.Object) bool {
			return tool.Text("name") == s.Name && (tool.Object("annotations").True("readOnlyHint") || tool.Object("annotations").True("idempotentHint"))
		})}
		s.hint.Store(hint)
	}
	return hint.repeatable
}
