package openapi

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// converter rewrites a document's schemas as JSON Schema 2020-12, for requests or for responses. It keeps the
// keywords that help a caller; the rest are left to the service to enforce.
type converter struct {
	*document
	response bool
	defs     map[*node.Node]*definition
	// links has the definition that each "$ref" value of a converted schema stands for.
	links map[*node.Node]*definition
	taken importers.Names
	// mapped has the choices that a discriminator's mapping names, as it selects them.
	mapped map[mappedKey]*node.Node
}

// definition is a schema with parts that others refer to. It is converted when it is first needed.
type definition struct {
	name         string
	source, link *node.Node
	converted    *node.Node
	converting   bool
	// size is its length as JSON, and uses has a definition for each $ref in it.
	size int
	uses []*definition
}

func newConverter(d *document, response bool) *converter {
	return &converter{document: d, response: response, defs: map[*node.Node]*definition{}, links: map[*node.Node]*definition{}, taken: importers.Names{},
		mapped: map[mappedKey]*node.Node{}}
}

func (c *converter) define(source *node.Node, ref string) *definition {
	def := c.defs[source]
	if def == nil {
		name := c.taken.Claim(ref, cmp.Or(importers.CleanName(path.Base(ref)), "Part"))
		def = &definition{name: name, source: source, link: str("#/$defs/" + name)}
		c.defs[source], c.links[def.link] = def, def
	}
	return def
}

func (c *converter) complete(def *definition) {
	if def.converted == nil {
		def.converting = true
		flat := c.flatten(def.source)
		if c.response && discriminatorOf(flat) != "" && choices(flat) == nil {
			flat = c.exemplified(flat, discriminatorOf(flat), c.valueOf(flat, def.source))
		}
		def.converted = c.keywords(flat, true, c.convert)
		if subtypes := c.subtypesOf(def.source); subtypes != nil {
			def.converted = c.withSubtypes(def.converted, subtypes)
		}
		def.converting, def.size, def.uses = false, len(def.converted.JSON()), c.uses(def.converted)
	}
}

// convert gives a schema in which each reference to an object, a list or a choice is still a link.
// Top means that it applies to the same value as the definition that is being converted.
func (c *converter) convert(n *node.Node, top bool) *node.Node {
	flat := c.flatten(n)
	if flat == n && c.conditionals(n) == nil {
		return c.keywords(n, top, c.convert)
	}
	// Only a reference can close a cycle, so what one names is written in place only if it has no parts to convert.
	if kind := typeOf(flat); kind != "object" && kind != "array" {
		nested := false
		leaf := c.keywords(flat, top, func(*node.Node, bool) *node.Node { nested = true; return object() })
		if !nested {
			return leaf
		}
	}
	source, name := n, text(n.Get("title"))
	parts := append([]*node.Node{n}, items(n.Get("allOf"))...)
	if i := slices.IndexFunc(parts, func(part *node.Node) bool { return is(part.Get("$ref"), node.String) }); i >= 0 {
		name = parts[i].Get("$ref").Text
		if target := c.target(parts[i]); target != nil && !slices.ContainsFunc(parts, func(part *node.Node) bool { return narrows(part, parts[i]) }) {
			source = target
		}
	}
	out := c.link(c.define(source, name), top)
	if nullable(flat) && !nullable(c.flatten(source)) {
		out = object(field("anyOf", list(out, typed("null"))))
	}
	return set(out, "description", nonEmpty(str(trimmed(n.Get("description")))))
}

// link gives a reference to a definition. Top is as for convert.
func (c *converter) link(def *definition, top bool) *node.Node {
	if top {
		// A choice that leads back to where it is offered would make a validator loop for ever.
		if def.converting {
			return object()
		}
		c.complete(def)
	}
	return object(field("$ref", def.link))
}

// narrows reports whether one part of a schema adds more than annotations to the part that has the $ref.
func narrows(part, ref *node.Node) bool {
	return part != ref && part.Get("$ref") != nil || part.Get("properties") != nil || part.Get("items") != nil ||
		is(part.Get("required"), node.List) || choices(part) != nil
}

// partConverter converts a schema inside another.
type partConverter func(n *node.Node, top bool) *node.Node

// keywords converts a flattened schema. Whatever is not a map accepts anything.
func (c *converter) keywords(n *node.Node, top bool, part partConverter) *node.Node {
	out, kinds := object(), typesOf(n)
	if kind := typeOf(n); kinds == nil && kind != "" {
		kinds = []string{kind}
	}
	if nullable(n) && kinds != nil && !slices.Contains(kinds, "null") {
		kinds = append(kinds, "null")
	}
	if len(kinds) == 1 {
		set(out, "type", reuse(n.Get("type"), kinds[0]))
	} else if kinds != nil {
		set(out, "type", strs(kinds))
	}
	set(out, "description", c.describe(n))
	// A required field that is only named needs no entry, unless the object takes no others.
	if n.Get("properties") != nil && text(n.Get("additionalProperties")) == "false" || c.conditionals(n) != nil {
		n = set(clone(n), "properties", c.propertiesOf(n))
	}
	for _, f := range fields(n) {
		c.keyword(out, n, f.Key, f.Value, part)
	}
	if slices.Contains(kinds, "array") && out.Get("items") == nil {
		set(out, "items", object())
	}
	// Documents' choices often overlap, and count on a discriminator; oneOf would refuse values that are right.
	// Beside the values themselves, which an enum lists, they would only offer some that are refused.
	if offered := choices(n); offered != nil && out.Get("enum") == nil && out.Get("const") == nil {
		anyOf := list()
		for _, choice := range offered {
			anyOf.Items = append(anyOf.Items, part(c.mappedChoice(n, choice), top))
		}
		if nullable(n) {
			anyOf.Items = append(anyOf.Items, typed("null"))
		}
		set(out, "anyOf", anyOf)
	}
	return out
}

// describe mentions a default in the description, since as a keyword it would be filled in and sent.
func (c *converter) describe(n *node.Node) *node.Node {
	description := trimmed(n.Get("description"))
	if fallback := n.Get("default"); nonEmpty(fallback) != nil {
		description = strings.TrimSpace(description + " (default: " + string(fallback.JSON()) + ")")
	}
	return nonEmpty(reuse(n.Get("description"), description))
}

func (c *converter) keyword(out, n *node.Node, key string, v *node.Node, part partConverter) {
	switch key {
	case "minimum", "maximum":
		if exclusive := "exclusiveM" + key[1:]; isTrue(n.Get(exclusive)) {
			key = exclusive
		}
		fallthrough
	case "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		if f, err := strconv.ParseFloat(v.Text, 64); v.Kind == node.Number && err == nil && (f > 0 || key != "multipleOf") {
			set(out, key, v)
		}
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		if _, err := strconv.ParseUint(v.Text, 10, 31); v.Kind == node.Number && err == nil {
			set(out, key, v)
		}
	case "uniqueItems", "deprecated":
		if isTrue(v) {
			set(out, key, boolean(true))
		}
	case "format", "contentEncoding":
		// The widths of numbers tell a caller nothing.
		if v.Kind == node.String && (typeOf(n) == "string" || typeOf(n) == "") {
			set(out, key, nonEmpty(v))
			// Services often take what a format does not, such as a date-time with no zone.
			if key == "format" && !c.response && schema.IsStandardFormat(v.Text) {
				set(out, schema.CheckFormat, boolean(false))
			}
		}
	case "pattern":
		set(out, key, c.pattern(v))
	case "const":
		set(out, key, v)
	case "enum":
		// Swagger authors often put the items' values on the list itself.
		if typeOf(n) != "array" {
			set(out, key, enum(n, v))
		}
	case "default":
		if c.response {
			set(out, key, asType(v, typeOf(n)))
		}
	case "example", "examples":
		if key == "example" {
			v = list(v)
		}
		if c.response && v.Kind == node.List {
			set(out, "examples", v)
		}
	case "items":
		if n.Get("prefixItems") == nil {
			set(out, key, part(v, false))
		}
	case "additionalProperties":
		if slices.ContainsFunc(fields(n.Get("patternProperties")), func(p node.Field) bool { return c.pattern(patternOf(p)) == nil }) {
			break // it can't be told which fields are additional
		}
		if v.Kind == node.Object {
			set(out, key, part(v, false))
		} else if text(v) == "false" && choices(n) == nil {
			set(out, key, boolean(false))
		}
	case "patternProperties":
		patterns := object()
		for _, p := range v.Fields {
			if c.pattern(patternOf(p)) != nil {
				set(patterns, p.Key, part(p.Value, false))
			}
		}
		set(out, key, nonEmpty(patterns))
	case "properties":
		properties := object()
		for _, p := range v.Fields {
			if !c.omitted(p.Value) {
				properties.Fields = append(properties.Fields, field(p.Key, part(p.Value, false)))
			}
		}
		set(out, key, nonEmpty(properties))
	case "required":
		required := slices.DeleteFunc(schema.Distinct(texts(v)), func(name string) bool {
			property := n.Get("properties").Get(name)
			return c.omitted(property) || c.isNonNullSelfRef(name, property)
		})
		set(out, key, nonEmpty(strs(required)))
	}
}

// isNonNullSelfRef reports whether a property holds itself, as a node does its parent. If it were required, no value would do.
func (c *converter) isNonNullSelfRef(name string, property *node.Node) bool {
	flat := c.flatten(property)
	return property != nil && flat.Get("properties").Get(name) == property && !nullable(flat)
}

// omitted reports whether a property is sent only in the other direction.
func (c *converter) omitted(property *node.Node) bool {
	if c.response {
		return isTrue(c.flatten(property).Get("writeOnly"))
	}
	return isTrue(c.flatten(property).Get("readOnly"))
}

// enum gives the values, each as the type that the schema has, whether or not its author quoted it.
func enum(n, values *node.Node) *node.Node {
	out, seen := list(), map[string]bool{}
	add := func(v *node.Node) {
		if key := string(v.JSON()); !seen[key] {
			seen[key], out.Items = true, append(out.Items, v)
		}
	}
	for _, v := range values.Items {
		add(asType(v, typeOf(n)))
	}
	if nullable(n) && out.Items != nil {
		add(&node.Node{})
	}
	return nonEmpty(out)
}

// asType gives a value as a type, whether or not its author quoted it.
func asType(v *node.Node, kind string) *node.Node {
	switch raw := protocol.Raw(v.Text); {
	case kind == "string" && (v.Kind == node.Number || v.Kind == node.Bool):
		return str(v.Text)
	case v.Kind != node.String:
	case kind == "boolean" && (v.Text == "true" || v.Text == "false"):
		return boolean(isTrue(v))
	case (kind == "integer" || kind == "number") && raw.Kind() == '0' && raw.IsValid():
		return &node.Node{Kind: node.Number, Text: strings.TrimSpace(v.Text)}
	}
	return v
}

// patternOf gives the key of an entry of patternProperties.
func patternOf(p node.Field) *node.Node {
	return &node.Node{Kind: node.String, Text: p.Key, Pos: p.Pos}
}

func (c *converter) pattern(v *node.Node) *node.Node {
	err, seen := c.patterns[v.Text]
	if !seen {
		_, err = schema.CompileForeign(object(field("pattern", str(v.Text))).JSON())
		c.patterns[v.Text] = err
	}
	if err != nil {
		c.problems.Warnf(v.Pos, "", "the pattern %q can't be read, and is left to the service to enforce", v.Text)
		return nil
	}
	return nonEmpty(str(v.Text))
}
