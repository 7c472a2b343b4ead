package schema

import (
	"maps"
	"slices"

	"mcpproxy/internal/protocol"
)

// drop gives v without the fields that a field list does not name. It copies the lists and objects on the way to them.
func (w *Walker) drop(n *Node, v any) any {
	if n == nil || !n.drops || !w.Spend(1) {
		return v
	}
	switch original := v.(type) {
	case protocol.Raw:
		if decoded, err := protocol.Decode(original); err == nil {
			return w.drop(n, decoded)
		}
	case []any:
		items := slices.Clone(original)
		for i, item := range items {
			items[i] = w.drop(n.Item(i), item)
		}
		v = items
		n.eachCertain(ArrayType, func(part *Node) { v = w.drop(part, v) })
	case map[string]any:
		object := maps.Clone(original)
		for name := range original {
			if n.fieldList && n.ByName[name] == nil {
				delete(object, name)
				continue
			}
			w.eachFieldSchema(n, name, func(sub *Node) { object[name] = w.drop(sub, object[name]) })
		}
		v = object
		n.eachCertain(ObjectType, func(part *Node) { v = w.drop(part, v) })
	}
	return v
}
