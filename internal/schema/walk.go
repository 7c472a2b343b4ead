package schema

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"mcpproxy/internal/protocol"
)

// Combinators that refer to themselves can make work grow exponentially with a value's depth, and a library
// can't be interrupted. So each walk has an allowance of steps, and a library's work is counted beforehand.
const (
	planSteps            = 1 << 23
	librarySteps         = 1 << 19
	libraryStepsPerValue = 32
	// maxDefaultDepth is how many defaults may be filled in one inside the other.
	maxDefaultDepth = 64
)

// walker is one bounded pass over a value and its schema.
type walker struct {
	steps int
	// backtracking is the time spent in patterns that have no linear bound.
	backtracking time.Duration
	// refusal says why the pass gave up.
	refusal   string
	refusedAt []string
}

func (w *walker) spend(steps int) bool {
	if w.steps -= steps; w.steps < 0 && w.refusal == "" {
		w.refusal = "is too complex to check against the schema"
	}
	return w.steps >= 0
}

func (w *walker) refuse(why string, path []string) {
	if w.refusal == "" {
		w.steps, w.refusal, w.refusedAt = -1, why, slices.Clone(path)
	}
}

// fieldSchemas visits the schemas that apply to the field with this name.
func (w *walker) fieldSchemas(n *node, name string, visit func(*node)) {
	own := n.byName[name]
	named := own != nil
	if named {
		visit(own)
	}
	for _, p := range n.patterns {
		if w.matches(p.pattern, name) {
			named = true
			visit(p.node)
		}
	}
	if !named && n.additional != nil {
		visit(n.additional)
	}
}

// certain visits the schemas that are sure to apply to an object or a list together with n.
// Of anyOf and oneOf that is the only choice of that type, if there is just one.
func (n *node) certain(t typeSet, visit func(*node)) {
	if n.ref != nil {
		visit(n.ref)
	}
	for _, part := range n.allOf {
		visit(part)
	}
	fits := func(choice *node) bool { return choice.admits&t != 0 }
	for _, choices := range [...][]*node{n.anyOf, n.oneOf} {
		if i := slices.IndexFunc(choices, fits); i >= 0 && !slices.ContainsFunc(choices[i+1:], fits) {
			visit(choices[i])
		}
	}
}

// fill adds the missing defaults to v. Depth counts the defaults that v lies within.
func (w *walker) fill(n *node, v any, depth int) {
	if n == nil || !n.fills || !w.spend(1) {
		return
	}
	switch object := v.(type) {
	case []any:
		for i, item := range object {
			w.fill(n.item(i), item, depth)
		}
		n.certain(arrayType, func(part *node) { w.fill(part, v, depth) })
	case map[string]any:
		if n.patterns != nil || n.additional != nil && n.additional.fills {
			for name, field := range object {
				w.fieldSchemas(n, name, func(schema *node) {
					if schema != n.byName[name] {
						w.fill(schema, field, depth)
					}
				})
			}
		}
		for _, p := range n.properties {
			if !p.node.fills && !p.node.hasFallback {
				continue
			}
			if field, ok := object[p.name]; ok {
				w.fill(p.node, field, depth)
			} else if p.node.hasFallback && object != nil {
				object[p.name] = w.defaultOf(p.node, depth)
			}
		}
		n.certain(objectType, func(part *node) { w.fill(part, v, depth) })
	}
}

func (w *walker) defaultOf(n *node, depth int) any {
	if depth > maxDefaultDepth {
		w.refuse("has defaults that contain themselves without end", nil)
	}
	v := protocol.MapLeaves(n.fallback, func(leaf any) any { return leaf })
	w.fill(n, v, depth+1)
	return v
}

// drop gives v without the fields that a field list does not name, copying only what it changes.
func (w *walker) drop(n *node, v any) (out any, changed bool) {
	if n == nil || !n.drops || !w.spend(1) {
		return v, false
	}
	var t typeSet
	switch v := v.(type) {
	case protocol.Raw:
		if decoded, err := protocol.Decode(v); err == nil {
			out, _ = w.drop(n, decoded)
			return out, true
		}
	case []any:
		t = arrayType
		out, changed = w.dropInItems(n, v)
	case map[string]any:
		t = objectType
		out, changed = w.dropInFields(n, v)
	}
	if t == 0 {
		return v, false
	}
	n.certain(t, func(part *node) {
		if less, ok := w.drop(part, out); ok {
			out, changed = less, true
		}
	})
	return out, changed
}

func (w *walker) dropInItems(n *node, items []any) (_ []any, changed bool) {
	for i, item := range items {
		if less, ok := w.drop(n.item(i), item); ok {
			if !changed {
				items, changed = slices.Clone(items), true
			}
			items[i] = less
		}
	}
	return items, changed
}

func (w *walker) dropInFields(n *node, object map[string]any) (out map[string]any, changed bool) {
	out = object
	edit := func() map[string]any {
		if !changed {
			out, changed = maps.Clone(object), true
		}
		return out
	}
	for name, field := range object {
		if n.fieldList && n.byName[name] == nil {
			delete(edit(), name)
			continue
		}
		w.fieldSchemas(n, name, func(schema *node) {
			if less, ok := w.drop(schema, field); ok {
				field, edit()[name] = less, less
			}
		})
	}
	return out, changed
}

// survey goes everywhere that a library might go, and refuses what would hold one up.
func (w *walker) survey(n *node, v any, path []string) {
	// Each error that a library makes has a copy of its path.
	if n == nil || !w.spend(1+len(path)/4) {
		return
	}
	switch v := v.(type) {
	case protocol.Number:
		if n.numeric && v == uncheckable {
			w.refuse("is a number too large or too long to check", path)
		}
	case string:
		if n.pattern != nil && n.pattern.backtracking != nil {
			w.matches(n.pattern, v)
			if w.refusal != "" {
				w.refusedAt = slices.Clone(path)
			}
		}
	case []any:
		w.spend(len(v) / 8)
		for i, item := range v {
			at := append(path, strconv.Itoa(i))
			w.survey(n.item(i), item, at)
			n.each(onAny, func(sub *node) { w.survey(sub, item, at) })
		}
	case map[string]any:
		w.spend(len(v) / 8)
		for name, field := range v {
			at := append(path, name)
			visit := func(sub *node) { w.survey(sub, field, at) }
			w.fieldSchemas(n, name, visit)
			n.each(onAny, visit)
			n.each(onKeys, func(sub *node) { w.survey(sub, name, at) })
		}
	}
	n.each(onValue, func(sub *node) { w.survey(sub, v, path) })
}
