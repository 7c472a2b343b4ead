package openapi

import (
	"cmp"
	"slices"

	"mcpproxy/config/node"
	"mcpproxy/internal/schema"
)

// flatten gives a schema with its $ref and allOf merged in. That is shorter to publish, and lets required, readOnly
// and additionalProperties in one part apply to the fields of another, as their authors mean them to.
func (d *document) flatten(n *node.Node) *node.Node {
	if n.Get("$ref") == nil && n.Get("allOf") == nil {
		return n
	}
	if done, seen := d.flattened[n]; seen {
		return done // nil for a schema that is a part of itself
	}
	d.flattened[n] = nil
	out := object()
	for _, part := range append([]*node.Node{d.target(n)}, items(n.Get("allOf"))...) {
		flat := d.flatten(part)
		// A parent that lists its subtypes as choices says nothing more about one of them.
		if subtypes := choices(flat); n.Get("allOf") != nil && subtypes != nil &&
			(flat.Get("discriminator") != nil || slices.ContainsFunc(subtypes, func(subtype *node.Node) bool { return d.target(subtype) == n })) {
			flat = set(set(clone(flat), "oneOf", nil), "anyOf", nil)
		}
		merge(out, flat)
	}
	merge(out, n)
	d.flattened[n] = set(set(out, "$ref", nil), "allOf", nil)
	return out
}

// target gives what a schema's $ref names, or nil. A broken one only means that a value goes unchecked, so it is a warning.
func (d *document) target(n *node.Node) *node.Node {
	ref := n.Get("$ref")
	if !is(ref, node.String) {
		return nil
	}
	target, err := d.lookupRef(ref)
	if err != nil {
		d.problems.Warnf(ref.Pos, "", "%v; any value is accepted there", err)
	}
	return target
}

func choices(n *node.Node) []*node.Node { return items(cmp.Or(n.Get("oneOf"), n.Get("anyOf"))) }

func merge(into, part *node.Node) {
	for _, f := range fields(part) {
		earlier, value := into.Get(f.Key), f.Value
		switch {
		case earlier == nil:
		case f.Key == "required":
			value = strs(schema.Distinct(append(texts(earlier), texts(value)...)))
		case f.Key == "if", f.Key == "then", f.Key == "else":
			value = either(earlier, value) // only their fields are read, so they need not stay paired
		case f.Key == "patternProperties", f.Key == "dependentSchemas", f.Key == "dependentRequired", f.Key == "dependencies":
			value = overlay(earlier, value)
		case f.Key == "properties":
			value = clone(earlier)
			for _, p := range f.Value.Fields {
				if first := earlier.Get(p.Key); first != nil && p.Value.Get("type") == nil && p.Value.Get("$ref") == nil {
					p.Value = overlay(first, p.Value)
				}
				set(value, p.Key, p.Value)
			}
		}
		set(into, f.Key, value)
	}
}

// typeOf gives a flattened schema's one type besides null, which its keywords may imply, or "".
func typeOf(n *node.Node) string {
	switch kinds := slices.DeleteFunc(typesOf(n), func(kind string) bool { return kind == "null" }); {
	case len(kinds) == 1:
		return kinds[0]
	case len(kinds) > 1:
	case n.Get("properties") != nil, n.Get("additionalProperties") != nil, n.Get("patternProperties") != nil:
		return "object"
	case n.Get("items") != nil:
		return "array"
	}
	return ""
}

// typesOf leaves out the names that JSON Schema does not have.
func typesOf(n *node.Node) (kinds []string) {
	for _, kind := range append(texts(n.Get("type")), text(n.Get("type"))) {
		if kind == "file" {
			kind = "string"
		}
		if slices.Contains([]string{"string", "integer", "number", "boolean", "object", "array", "null"}, kind) && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func nullable(n *node.Node) bool { return isTrue(n.Get("nullable")) || isTrue(n.Get("x-nullable")) }
