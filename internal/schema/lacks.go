package schema

import (
	"slices"

	"mcpproxy/internal/protocol"
)

// Lacks reports whether a dotted path surely names a field that the schema does not have. If so, fields has the names
// that the schema does have at that point.
func (s *Schema) Lacks(path string) (lacks bool, fields []string) { return s.root.lacks(path) }

func (n *Node) lacks(path string) (lacks bool, fields []string) {
	// These all describe the value, or an item of it, that the path starts in.
	parts := reach(n, func(n *Node, visit func(*Node)) {
		n.each(onValue, visit)
		for _, item := range append(slices.Clone(n.Prefix), n.items) {
			visit(item)
		}
	})
	var deeper []string
	for _, part := range parts {
		if part.mayHoldAnyField() {
			return false, nil
		}
		for _, p := range part.Properties {
			inside, whole := protocol.Paths{path}.Below(p.Name)
			if whole {
				return false, nil
			}
			fields = append(fields, p.Name)
			if inside == nil {
				continue
			}
			lacks, there := p.Node.lacks(inside[0])
			if !lacks {
				return false, nil
			}
			deeper = append(deeper, there...)
		}
	}
	if deeper != nil {
		return true, deeper
	}
	return true, fields
}

// mayHoldAnyField reports whether a schema admits an object, or a list of them, and leaves its fields unnamed.
func (n *Node) mayHoldAnyField() bool {
	if n.Patterns != nil || n.Additional != nil && !n.Additional.RefusesAll() {
		return true
	}
	if n.Ref != nil || n.AllOf != nil || n.AnyOf != nil || n.OneOf != nil || n.Properties != nil || n.items != nil {
		return false // those say what it holds
	}
	return n.Admits&(ObjectType|ArrayType) != 0 && n.Required == nil
}
