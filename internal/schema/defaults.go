package schema

import "mcpproxy/internal/protocol"

// maxDefaultDepth is how many defaults may be filled in one inside the other.
const maxDefaultDepth = 64

// fill adds the missing defaults to v. Depth counts the defaults that v lies within.
func (w *Walker) fill(n *Node, v any, depth int) {
	if n == nil || !n.fills || !w.Spend(1) {
		return
	}
	switch object := v.(type) {
	case []any:
		for i, item := range object {
			w.fill(n.Item(i), item, depth)
		}
		n.eachCertain(ArrayType, func(part *Node) { w.fill(part, v, depth) })
	case map[string]any:
		if n.Patterns != nil || n.Additional != nil && n.Additional.fills {
			for name, field := range object {
				w.eachFieldSchema(n, name, func(schema *Node) {
					if schema != n.ByName[name] {
						w.fill(schema, field, depth)
					}
				})
			}
		}
		for _, p := range n.Properties {
			if !p.Node.fills && !p.Node.hasDefault {
				continue
			}
			if field, ok := object[p.Name]; ok {
				w.fill(p.Node, field, depth)
			} else if p.Node.hasDefault && object != nil {
				w.charge(protocol.Size(p.Node.defaultValue) + protocol.ObjectSize(len(object)+1) - protocol.ObjectSize(len(object)))
				object[p.Name], w.filled = w.defaultOf(p.Node, depth), true
			}
		}
		n.eachCertain(ObjectType, func(part *Node) { w.fill(part, v, depth) })
	}
}

func (w *Walker) defaultOf(n *Node, depth int) any {
	if depth > maxDefaultDepth {
		w.stop("has defaults that contain themselves without end")
	}
	v := protocol.Clone(n.defaultValue)
	w.fill(n, v, depth+1)
	return v
}
