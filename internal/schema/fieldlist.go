package schema

import (
	"fmt"
	"slices"

	"mcpproxy/internal/protocol"
)

// parseSource reads a schema written in the config: a type name, a field list or plain JSON Schema.
func (c *compiler) parseSource(doc *document) {
	doc.strict = true
	object, err := protocol.ParseObject(doc.raw)
	if doc.raw.Kind() == '{' && err == nil && (isPlain(object) || doc.name != "" && onlyFitsPlain(object)) {
		c.parsePlain(doc)
		return
	}
	n := c.newNode(doc, nil, nil, doc.raw)
	doc.root = n
	switch {
	case doc.raw.Kind() == '"':
		c.parseTypeName(n)
	case doc.raw.Kind() != '{' || err != nil:
		c.report(n, nil, "a schema is a type name, a map of fields or JSON Schema", "for example {query: string}")
	case len(object) == 1 && typeNamed(object.Text("type")) != 0:
		c.report(n, []string{"type"}, `this could be a bare type or a field named "type"`,
			fmt.Sprintf("write just %[1]s for the type, or {type: {type: %[1]s}} for the field", object.Text("type")))
	default:
		c.parseFieldList(n, object)
	}
}

func isPlain(object protocol.Object) bool {
	kind := object.Text("type")
	return kind == "object" || kind == "array" || object.Get("$ref") != nil || object.Get("$schema") != nil
}

// onlyFitsPlain reports whether a map reads as JSON Schema and can't be a field list: {type: string, minLength: 3}.
func onlyFitsPlain(object protocol.Object) bool {
	fits := false
	for _, m := range object {
		if !isKeyword(m) {
			return false
		}
		fits = fits || !mayBeField(m)
	}
	return fits
}

func mayBeField(m protocol.Member) bool {
	name, _ := protocol.Unquote(m.Value)
	return m.Value.Kind() == '{' || typeNamed(name) != 0
}

func (c *compiler) parseTypeName(n *Node) {
	if c.checkTypeName(n, nil, n.raw) {
		c.addKeyword(n, member{name: "type", raw: n.raw, shape: typeNames})
	}
}

func (c *compiler) parseFieldList(n *Node, object protocol.Object) {
	if onlyFitsPlain(object) && slices.ContainsFunc(object, func(m protocol.Member) bool { return m.Value.Kind() != '"' }) {
		c.report(n, nil, "this map is read as a list of fields, since it has no type: object, type: array, $ref or $schema",
			"add one of those if it is JSON Schema, or put it under schemas and use a $ref")
		return
	}
	n.fieldList = true
	fields := make([]Property, 0, len(object))
	for _, m := range object {
		field := c.newNode(n.doc, n, []string{m.Name}, m.Value)
		c.parseField(field)
		fields = append(fields, Property{m.Name, field})
	}
	closed := c.newNode(n.doc, n, nil, protocol.Raw("false"))
	c.parseSchema(closed)
	c.addKeyword(n, member{name: "type", raw: protocol.Quote("object"), shape: typeNames})
	c.addKeyword(n, member{name: "properties", shape: schemaMap, subs: fields})
	c.addKeyword(n, member{name: "additionalProperties", shape: oneSchema, subs: []Property{{Node: closed}}})
}

func (c *compiler) parseField(n *Node) {
	object, _ := protocol.ParseObject(n.raw)
	switch kind := n.raw.Kind(); {
	case kind == '"':
		c.parseTypeName(n)
	case kind == '[':
		c.report(n, nil, "a field is a type name or JSON Schema, not a list",
			"write {type: array, items: {type: string}} for a list, or {enum: [a, b]} for a choice")
	case kind != '{':
		c.report(n, nil, "a field is a type name or JSON Schema", "for example string, or {type: integer, default: 10}")
	case len(object) > 0 && !slices.ContainsFunc(object, isKeyword) && slices.ContainsFunc(object, mayBeField):
		c.report(n, nil, "this map has no JSON Schema keyword, and field lists do not nest",
			fmt.Sprintf("write {type: object, properties: {%s: {type: …}}}, or put the fields under schemas and use a $ref", object[0].Name))
	default:
		if optional := object.Get("optional"); optional != nil {
			n.optional = object.True("optional")
			c.checkShape(n, member{name: "optional", raw: optional, shape: flag})
		}
		c.parseKeywords(n, object.Without("optional"))
	}
}

// requireFields completes a field list, once it is known which fields get a default through a $ref.
func (n *Node) requireFields() {
	for _, p := range n.Properties {
		if !p.Node.optional && !p.Node.hasDefault {
			n.Required = append(n.Required, p.Name)
		}
	}
	if len(n.Required) > 0 {
		n.members = slices.Insert(n.members, len(n.members)-1, member{name: "required", raw: protocol.QuoteAll(n.Required), shape: names})
	}
}
