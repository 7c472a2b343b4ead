package schema

import (
	"maps"
	"slices"

	"mcpproxy/internal/protocol"
)

// drop gives v without the fields that a field list does not name, or that are null in place of absent.
// It copies the lists and objects on the way to them.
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
		for name, value := range original {
			if n.fieldList && (n.ByName[name] == nil || w.nullForAbsent(n, name, value)) {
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

// nullForAbsent reports whether a field of a field list is null, and may be left out but may not be null.
func (w *Walker) nullForAbsent(list *Node, name string, value any) bool {
	if raw, undecoded := value.(protocol.Raw); value != nil && (!undecoded || raw.Kind() != 'n') || slices.Contains(list.Required, name) {
		return false
	}
	field := list.ByName[name]
	return field.Admits&NullType == 0 || !w.accepts(field, nil) && field.validate(nil) != nil
}
