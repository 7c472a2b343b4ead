package schema

import "mcpproxy/internal/protocol"

const (
	// maxDefaultDepth is how many defaults may be filled in one inside the other.
	maxDefaultDepth = 64
	// maxFilledDepth is deeper than JSON can be parsed. Only schemas that fill each other's defaults without end get there.
	maxFilledDepth = 10_000 + maxDefaultDepth
)

// depth counts what a value lies within: lists and objects, and defaults that are being filled in.
type depth struct{ levels, defaults int }

// fill adds the missing defaults to v.
func (w *Walker) fill(n *Node, v any, at depth) {
	if n == nil || !n.fills || !w.Spend(1) {
		return
	}
	inner := depth{at.levels + 1, at.defaults}
	switch object := v.(type) {
	case []any:
		for i, item := range object {
			w.fill(n.Item(i), item, inner)
		}
		n.eachCertain(ArrayType, func(part *Node) { w.fill(part, v, at) })
	case map[string]any:
		if n.Patterns != nil || n.Additional != nil && n.Additional.fills {
			for name, field := range object {
				w.eachFieldSchema(n, name, func(schema *Node) {
					if schema != n.ByName[name] {
						w.fill(schema, field, inner)
					}
				})
			}
		}
		for _, p := range n.Properties {
			if !p.Node.fills && !p.Node.hasDefault {
				continue
			}
			if field, ok := object[p.Name]; ok {
				w.fill(p.Node, field, inner)
			} else if p.Node.hasDefault && object != nil {
				w.charge(protocol.Size(p.Node.defaultValue) + protocol.ObjectSize(len(object)+1) - protocol.ObjectSize(len(object)))
				object[p.Name], w.filled = w.defaultOf(p.Node, inner), true
			}
		}
		n.eachCertain(ObjectType, func(part *Node) { w.fill(part, v, at) })
	}
}

func (w *Walker) defaultOf(n *Node, at depth) any {
	if at.defaults > maxDefaultDepth || at.levels > maxFilledDepth {
		w.stop("has defaults that contain themselves without end")
	}
	v := protocol.Clone(n.defaultValue)
	w.fill(n, v, depth{at.levels, at.defaults + 1})
	return v
}
