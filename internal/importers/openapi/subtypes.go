package openapi

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// subtype is a schema that a discriminator can select.
type subtype struct {
	name string
	// values select it, and schema is its flattened schema with the discriminating property held to them.
	values []string
	schema *node.Node
}

// inheritance is what is known of a document's subtypes. It fills when a discriminator is first met.
type inheritance struct {
	// children has, for a schema, the named schemas that have it under allOf.
	children map[*node.Node][]node.Field
	subtypes map[*node.Node][]subtype
}

func (d *document) namedSchemas() *node.Node {
	return cmp.Or(d.root.Get("definitions"), d.root.Get("components").Get("schemas"))
}

// discriminatorOf gives the name of a flattened schema's discriminating property, or "". Swagger has only the name.
func discriminatorOf(flat *node.Node) string {
	return text(cmp.Or(flat.Get("discriminator").Get("propertyName"), flat.Get("discriminator")))
}

// referent gives what a schema's $ref names, or nil. It leaves a broken one to be reported where it is used.
func (d *document) referent(n *node.Node) (target *node.Node) {
	if ref := n.Get("$ref"); is(ref, node.String) {
		target, _ = d.lookupRef(ref)
	}
	return target
}

func (d *document) childrenOf(parent *node.Node) []node.Field {
	if d.inheritance.children == nil {
		d.inheritance = inheritance{children: map[*node.Node][]node.Field{}, subtypes: map[*node.Node][]subtype{}}
		for _, named := range fields(d.namedSchemas()) {
			for _, part := range items(named.Value.Get("allOf")) {
				if base := d.referent(part); base != nil {
					d.inheritance.children[base] = append(d.inheritance.children[base], named)
				}
			}
		}
	}
	return d.inheritance.children[parent]
}

// mappingOf gives a discriminator's values, each with the schema that it selects.
func (d *document) mappingOf(flat *node.Node) (mapping []node.Field) {
	for _, f := range fields(flat.Get("discriminator").Get("mapping")) {
		if target := cmp.Or(d.child(d.namedSchemas(), f.Value.Text), d.referent(object(field("$ref", f.Value)))); target != nil {
			mapping = append(mapping, field(f.Key, target))
		}
	}
	return mapping
}

// subtypesOf gives the schemas that may stand where a discriminator's parent does. A parent that lists them as choices has none.
func (d *document) subtypesOf(n *node.Node) []subtype {
	flat := d.flatten(n)
	if discriminatorOf(flat) == "" || choices(flat) != nil {
		return nil
	}
	parent := d.declaration(n)
	descendants := slices.Clone(d.childrenOf(parent))
	if found, done := d.inheritance.subtypes[parent]; done {
		return found
	}
	add := func(named node.Field) {
		if named.Value != parent && !slices.ContainsFunc(descendants, func(f node.Field) bool { return f.Value == named.Value }) {
			descendants = append(descendants, named)
		}
	}
	// A subtype inherits the mapping too, but the others in it are not its own subtypes.
	for _, mapped := range d.mappingOf(parent) {
		add(mapped)
	}
	for i := 0; i < len(descendants); i++ {
		for _, child := range d.childrenOf(descendants[i].Value) {
			add(child)
		}
	}
	var found []subtype
	mapping := d.mappingOf(flat)
	for _, named := range descendants {
		values := valuesFor(mapping, named.Value)
		if values == nil {
			values = []string{impliedValue(named)}
		}
		found = append(found, subtype{named.Key, values, d.selected(named.Value, discriminatorOf(flat), values)})
	}
	d.inheritance.subtypes[parent] = found
	return found
}

// declaration follows $refs, and an allOf that only wraps one, to the schema that has subtypes or else to the last.
func (d *document) declaration(n *node.Node) *node.Node {
	for range maxRefHops {
		next := d.referent(n)
		if parts := items(n.Get("allOf")); next == nil && len(parts) == 1 && !narrows(n, n) && !d.isNamed(n) {
			next = parts[0]
		}
		if next == nil || d.childrenOf(n) != nil {
			break
		}
		n = next
	}
	return n
}

func (d *document) isNamed(n *node.Node) bool {
	return slices.ContainsFunc(fields(d.namedSchemas()), func(named node.Field) bool { return named.Value == n })
}

func valuesFor(mapping []node.Field, target *node.Node) (values []string) {
	for _, f := range mapping {
		if f.Value == target {
			values = append(values, f.Key)
		}
	}
	return values
}

// impliedValue gives the value that selects a schema which no mapping names.
func impliedValue(named node.Field) string {
	return cmp.Or(text(named.Value.Get("x-discriminator-value")), text(named.Value.Get("x-ms-discriminator-value")), named.Key)
}

// valueOf gives a value of a flattened schema's discriminator that selects target, or "" if target has no name.
func (d *document) valueOf(flat, target *node.Node) string {
	if values := valuesFor(d.mappingOf(flat), target); values != nil {
		return values[0]
	}
	for _, named := range fields(d.namedSchemas()) {
		if named.Value == target {
			return impliedValue(named)
		}
	}
	return ""
}

// exemplified gives a flattened schema whose discriminating property has a value as its example. It accepts the same values.
func (d *document) exemplified(flat *node.Node, property, value string) *node.Node {
	if value == "" {
		return flat
	}
	own := set(set(clone(d.flatten(flat.Get("properties").Get(property))), "example", nil), "examples", strs([]string{value}))
	return set(set(clone(flat), "discriminator", nil), "properties", set(clone(flat.Get("properties")), property, own))
}

// selected gives a copy of a schema in which the discriminating property has the given values, unless it has just one already.
func (d *document) selected(n *node.Node, property string, values []string) *node.Node {
	flat := d.flatten(n)
	own := d.flatten(flat.Get("properties").Get(property))
	if kind := typeOf(own); own.Get("const") == nil && len(items(own.Get("enum"))) != 1 {
		own = overlay(own, object(field("type", str(cmp.Or(kind, "string"))), field("enum", strs(values))))
	}
	// Even a document that calls the property read-only needs it to tell what was sent.
	own = set(clone(own), "readOnly", nil)
	out := set(clone(flat), "discriminator", nil)
	return set(out, "properties", set(clone(flat.Get("properties")), property, own))
}

// withSubtypes converts a parent as a choice of its subtypes and itself. With itself among them, any value that fits
// the parent passes, since a discriminator must not change what is valid.
func (c *converter) withSubtypes(parent *node.Node, subtypes []subtype) *node.Node {
	anyOf := list()
	for _, sub := range subtypes {
		anyOf.Items = append(anyOf.Items, c.link(c.define(sub.schema, sub.name), true))
	}
	anyOf.Items = append(anyOf.Items, set(clone(parent), "description", nil))
	return object(field("type", parent.Get("type")), field("description", parent.Get("description")), field("anyOf", anyOf))
}

// mappedChoice gives one of a schema's choices with the values that the discriminator's mapping has for it, if any.
func (c *converter) mappedChoice(flat, choice *node.Node) *node.Node {
	target := c.referent(choice)
	if target == nil || discriminatorOf(flat) == "" {
		return choice
	}
	values := valuesFor(c.mappingOf(flat), target)
	if values == nil && !c.response || choices(c.flatten(target)) != nil {
		return choice
	}
	key := mappedKey{target, discriminatorOf(flat), strings.Join(values, "\n")}
	if c.mapped[key] == nil {
		selected := c.exemplified(c.flatten(target), key.property, c.valueOf(flat, target))
		if values != nil {
			selected = c.selected(target, key.property, values)
		}
		// Under allOf it becomes a definition, which may then hold itself.
		c.mapped[key] = object(field("allOf", list(selected)), field("title", str(path.Base(text(choice.Get("$ref"))))))
	}
	return c.mapped[key]
}

// mappedKey is a schema as one mapping selects it.
type mappedKey struct {
	target           *node.Node
	property, values string
}
