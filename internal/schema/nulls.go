package schema

import "slices"

// DropNulls removes from v, in place and at any depth, each null in an optional field that can't be null. Top-level
// fields listed in keep are not touched. It reports whether it removed any.
func (s *Schema) DropNulls(v map[string]any, keep []string) bool {
	w := Walker{Steps: walkSteps}
	return w.dropNulls([]*Node{s.root}, v, keep)
}

// dropNulls takes every schema that may apply to v, since it is not known which choice the caller meant.
func (w *Walker) dropNulls(nodes []*Node, v any, keep []string) (dropped bool) {
	if len(nodes) == 0 || TypesOf(v)&(ObjectType|ArrayType) == 0 {
		return false
	}
	possible := Expand(nodes)
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && w.Spend(len(possible)); i++ {
			dropped = w.dropNulls(ItemSchemas(possible, i), v[i], nil) || dropped
		}
	case map[string]any:
		for name, field := range v {
			switch {
			case !w.Spend(len(possible)):
				return dropped
			case slices.Contains(keep, name):
			case field != nil:
				dropped = w.dropNulls(w.FieldSchemas(possible, name), field, nil) || dropped
			case !requiredByAll(nodes, name) && w.refusesNull(Collect(possible, func(n *Node) *Node { return n.ByName[name] })):
				delete(v, name)
				dropped = true
			}
		}
	}
	return dropped
}

func requiredByAll(nodes []*Node, name string) bool {
	return !slices.ContainsFunc(nodes, func(n *Node) bool { return !slices.Contains(RequiredNames(n.Conjuncts()), name) })
}

// refusesNull reports whether one of a field's schemas refuses null, and none has it among its types.
func (w *Walker) refusesNull(schemas []*Node) (refused bool) {
	for _, n := range schemas {
		fits := w.Fits(n, nil)
		if fits && n.Admits != AnyType {
			return false
		}
		refused = refused || !fits
	}
	return refused && w.Stopped == ""
}
