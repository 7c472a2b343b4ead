package openapi

import (
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// conditionals gives the schemas that apply to some of a flattened schema's values, at any depth.
func (d *document) conditionals(flat *node.Node) (found []*node.Node) {
	add := func(parts ...*node.Node) {
		for _, part := range parts {
			if part = d.flatten(part); is(part, node.Object) && part != flat && !slices.Contains(found, part) && len(found) < maxAlternatives {
				found = append(found, part)
			}
		}
	}
	addOwn := func(n *node.Node) {
		for _, f := range fields(n) {
			switch f.Key {
			case "then", "else":
				add(f.Value)
			case "if":
				// What it tests is not all that a field may be, so it only names fields.
				for _, test := range d.alternatives(f.Value) {
					names := texts(test.Get("required"))
					for _, p := range fields(test.Get("properties")) {
						names = append(names, p.Key)
					}
					add(object(field("required", strs(names))))
				}
			case "dependentSchemas", "dependencies":
				for _, dependent := range f.Value.Fields {
					add(dependent.Value)
				}
			}
		}
	}
	addOwn(flat)
	for i := 0; i < len(found); i++ {
		addOwn(found[i])
		add(choices(found[i])...)
	}
	return found
}

// propertiesOf gives every field that a flattened schema names: under properties, in a condition, or only as required.
func (d *document) propertiesOf(flat *node.Node) *node.Node {
	own, conditionals := flat.Get("properties"), d.conditionals(flat)
	more := object()
	for _, part := range conditionals {
		for _, p := range fields(part.Get("properties")) {
			if own.Get(p.Key) == nil {
				set(more, p.Key, either(more.Get(p.Key), p.Value))
			}
		}
	}
	for _, part := range append(conditionals, flat) {
		names := texts(part.Get("required"))
		for _, dependent := range slices.Concat(fields(part.Get("dependentRequired")), fields(part.Get("dependencies"))) {
			names = append(append(names, dependent.Key), texts(dependent.Value)...)
		}
		for _, name := range names {
			if d.child(own, name) == nil && more.Get(name) == nil {
				set(more, name, unspecified())
			}
		}
	}
	if len(more.Fields) == 0 {
		return own
	}
	return object(slices.Concat(fields(own), more.Fields)...)
}

// unspecified gives the schema of a field that is only named. It takes any value, and unlike {} is never read as a file.
func unspecified() *node.Node { return object(field("default", &node.Node{})) }

// either gives a schema that takes the values of both. The first may be nil.
func either(a, b *node.Node) *node.Node {
	if a == nil {
		return b
	}
	options := []*node.Node{a}
	if len(a.Fields) == 1 && a.Get("anyOf") != nil {
		options = slices.Clip(items(a.Get("anyOf")))
	}
	if slices.ContainsFunc(options, func(option *node.Node) bool { return option == b || slices.Equal(option.JSON(), b.JSON()) }) {
		return a
	}
	return object(field("anyOf", list(append(options, b)...)))
}

// bodyField is a field of a body that becomes a param of its own.
type bodyField struct {
	name   string
	schema *node.Node
	// note is added to its description.
	note     string
	required bool
}

// fieldsOf gives the fields of an object body, with those of its subtypes or its choices as optional ones.
func (r *request) fieldsOf(source *node.Node) (all []bodyField) {
	flat := r.flatten(source)
	needed := texts(flat.Get("required"))
	for _, p := range fields(r.propertiesOf(flat)) {
		all = append(all, bodyField{name: p.Key, schema: p.Value, required: slices.Contains(needed, p.Key)})
	}
	variants, discriminator, own := r.subtypesOf(source), discriminatorOf(flat), len(all)
	if choices(flat) != nil {
		for _, choice := range r.alternatives(source) {
			variants = append(variants, subtype{schema: choice})
		}
	}
	var values []string
	users, needers := map[string][]string{}, map[string]int{}
	for _, variant := range variants {
		values = append(values, variant.values...)
		for _, name := range texts(variant.schema.Get("required")) {
			needers[name]++
		}
		for _, p := range fields(r.propertiesOf(variant.schema)) {
			switch i := slices.IndexFunc(all, func(f bodyField) bool { return f.name == p.Key }); {
			case i < 0 && p.Key == discriminator && variant.values != nil:
				all = append(all, bodyField{name: p.Key, schema: typed("string")})
			case i < 0:
				all = append(all, bodyField{name: p.Key, schema: p.Value})
			case p.Key == discriminator && variant.values != nil:
			case i >= own || isUntyped(r.flatten(all[i].schema)):
				all[i].schema = either(all[i].schema, p.Value)
			}
			users[p.Key] = append(users[p.Key], variant.values...)
		}
	}
	for i := range all {
		switch f := &all[i]; {
		case choices(flat) != nil:
			f.required = f.required || len(variants) > 0 && needers[f.name] == len(variants)
		case values == nil:
		case f.name == discriminator:
			f.schema, f.note = set(clone(r.flatten(f.schema)), "readOnly", nil), "(subtypes: "+strings.Join(values, ", ")+")"
		case i >= own:
			f.note = "(when " + discriminator + " is " + strings.Join(users[f.name], " or ") + ")"
		}
	}
	return slices.DeleteFunc(all, func(f bodyField) bool { return r.requests.omitted(f.schema) })
}
