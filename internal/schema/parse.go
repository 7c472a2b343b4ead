package schema

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

// maxNesting bounds the work of opening a document one level at a time.
const maxNesting = 128

func (c *compiler) newNode(doc *document, parent *Node, keys []string, raw protocol.Raw) *Node {
	all := Range{math.Inf(-1), math.Inf(1)}
	n := &Node{doc: doc, raw: raw, Types: AnyType, limits: limits{value: all, Length: all, ItemCount: all, FieldCount: all}}
	n.resource, n.base = n, defaultBase
	if parent != nil {
		n.path, n.resource, n.base = extend(parent.path, keys...), parent.resource, parent.base
	}
	c.nodes = append(c.nodes, n)
	return n
}

// parsePlain reads a document of plain JSON Schema.
func (c *compiler) parsePlain(doc *document) {
	doc.root = c.newNode(doc, nil, nil, doc.raw)
	object, _ := protocol.ParseObject(doc.raw)
	if address := object.Text("$schema"); address != "" {
		var known bool
		if doc.dialect, known = parseDialect(address); !known {
			c.report(doc.root, []string{"$schema"}, fmt.Sprintf("unknown dialect %q", address),
				"leave $schema out for 2020-12; 2019-09 and drafts 4, 6 and 7 also work")
		}
	}
	c.parseSchema(doc.root)
}

func (c *compiler) parseSchema(n *Node) {
	object, err := protocol.ParseObject(n.raw)
	switch kind := n.raw.Kind(); {
	case kind == 't':
		n.Boolean = true
	case kind == 'f':
		n.Boolean, n.Types = true, 0
	case kind == '"':
		c.report(n, nil, "inside JSON Schema, a schema is a map", fmt.Sprintf("write {type: %s}", shorten(string(n.raw))))
	case kind != '{' || err != nil:
		c.report(n, nil, "a schema must be a map, true or false", "")
	case len(n.path) > maxNesting:
		c.report(n, nil, "the schema is nested too deeply", "move a part of it out and use a $ref")
	default:
		c.parseKeywords(n, object)
	}
}

// parseKeywords leaves out each keyword that has a problem, so that the rest can still be checked.
func (c *compiler) parseKeywords(n *Node, object protocol.Object) {
	d := n.doc.dialect
	onlyRef := d <= draft7 && object.Get("$ref") != nil // the old drafts ignore what stands beside a $ref
	if !onlyRef {
		c.registerIDs(n, object)
	}
	n.members = make([]member, 0, len(object))
	for _, written := range object {
		m, k := member{name: written.Name, raw: written.Value}, keywords[written.Name]
		switch {
		case n.member(m.name) != nil:
			c.reportKey(n, m.name, fmt.Sprintf("%q is written twice", m.name), "")
		case !k.in(d):
			c.unknownKeyword(n, m)
		case onlyRef && k.role == assertion && k.shape != reference:
		default:
			m.shape = shapeIn(d, m)
			if c.checkShape(n, m) {
				m.subs = c.parseSubschemas(n, m)
				c.addKeyword(n, m)
			}
		}
	}
	if items, rest := n.member("items"), n.member("additionalItems"); rest != nil && items != nil && items.shape == schemaList {
		n.items = rest.subs[0].Node
	}
}

func shapeIn(d dialect, m member) shape {
	switch {
	case m.name == "items" && d < draft2020 && m.raw.Kind() == '[':
		return schemaList
	case d == draft4 && strings.HasPrefix(m.name, "exclusive"):
		return flag
	}
	return keywords[m.name].shape
}

func (c *compiler) unknownKeyword(n *Node, m member) {
	_, elsewhere := keywords[m.name]
	switch {
	case !n.doc.strict || strings.HasPrefix(m.name, "x-"):
		if !elsewhere {
			n.members = append(n.members, m)
		}
	case m.name == "optional":
		c.reportKey(n, m.name, `"optional" belongs only on a field of a field list`,
			`in JSON Schema, a property is optional unless "required" lists it`)
	case m.name == "nullable":
		c.reportKey(n, m.name, `unknown keyword "nullable"`, `add "null" to the types: type: [string, "null"]`)
	case elsewhere && m.name != "id":
		c.reportKey(n, m.name, fmt.Sprintf("%q is not a keyword of %s", m.name, dialectURLs[n.doc.dialect]),
			"set $schema to a dialect that has it")
	default:
		c.reportKey(n, m.name, fmt.Sprintf("unknown keyword %q", m.name),
			c.suggest(m.name, append(slices.Sorted(maps.Keys(keywords)), "optional"), `fields go under "properties", and a keyword of your own starts with "x-"`))
	}
}

func (c *compiler) parseSubschemas(n *Node, m member) (subs []Property) {
	add := func(name string, raw protocol.Raw, keys ...string) {
		sub := c.newNode(n.doc, n, keys, raw)
		c.parseSchema(sub)
		subs = append(subs, Property{name, sub})
	}
	switch m.shape {
	case oneSchema:
		add("", m.raw, m.name)
	case schemaList:
		items, _ := protocol.ParseList(m.raw)
		for i, item := range items {
			add(strconv.Itoa(i), item, m.name, strconv.Itoa(i))
		}
	case schemaMap:
		object, _ := protocol.ParseObject(m.raw)
		for _, entry := range object {
			if m.name == "dependencies" && isNames(entry.Value) {
				subs = append(subs, Property{Name: entry.Name})
			} else {
				add(entry.Name, entry.Value, m.name, entry.Name)
			}
		}
	}
	return subs
}

// checkShape reports whether a keyword's value has the form that the keyword takes.
func (c *compiler) checkShape(n *Node, m member) bool {
	kind := m.raw.Kind()
	ok, want, hint := true, "", ""
	switch m.shape {
	case text, reference:
		ok, want = kind == '"', "text"
	case flag:
		ok, want = kind == 't' || kind == 'f', "true or false"
	case number:
		ok, want = kind == '0' && checkable(string(m.raw)), "a number of ordinary size"
		if m.name == "multipleOf" {
			ok, want = ok && toFloat(m.raw) > 0, "a number above 0"
		}
	case count:
		f := toFloat(m.raw)
		ok, want = kind == '0' && checkable(string(m.raw)) && f >= 0 && f == math.Trunc(f), "a whole number, 0 or more"
	case list:
		ok, want = kind == '[', "a list"
	case names:
		ok, want = isNames(m.raw), "a list of different field names"
		if kind == 't' || kind == 'f' {
			hint = "in a field list, a field is required unless it has a default or optional: true"
		}
	case namesByKey:
		object, err := protocol.ParseObject(m.raw)
		ok = err == nil && !slices.ContainsFunc(object, func(m protocol.Member) bool { return !isNames(m.Value) })
		want = "a map of lists of field names"
	case typeNames:
		return c.checkTypes(n, m.raw)
	case schemaList:
		items, _ := protocol.ParseList(m.raw)
		ok, want = len(items) > 0, "a list of at least one schema"
	case schemaMap:
		ok, want = kind == '{', "a map of schemas"
	}
	if !ok {
		c.report(n, []string{m.name}, fmt.Sprintf("%q must be %s", m.name, want), hint)
	}
	return ok
}

func (c *compiler) checkTypes(n *Node, raw protocol.Raw) bool {
	items, _ := protocol.ParseList(raw)
	if len(items) == 0 {
		return c.checkTypeName(n, []string{"type"}, raw)
	}
	ok := true
	for i, item := range items {
		ok = c.checkTypeName(n, []string{"type", strconv.Itoa(i)}, item) && ok
	}
	if ok && !isNames(raw) {
		c.report(n, []string{"type"}, "a type is listed twice", "")
		return false
	}
	return ok
}

func (c *compiler) checkTypeName(n *Node, keys []string, raw protocol.Raw) bool {
	name, _ := protocol.Unquote(raw)
	if typeNamed(name) != 0 {
		return true
	}
	hint := c.suggest(name, typeList, "the types are "+strings.Join(typeList, ", "))
	if raw.Kind() == 'n' {
		hint = `put "null" in quotes`
	} else if _, named := c.set.named[name]; named {
		hint = fmt.Sprintf(`write {$ref: "#/schemas/%s"}`, name)
	}
	c.report(n, keys, "unknown type "+shorten(string(raw)), hint)
	return false
}

// texts gives the strings in a list, or a lone string as a list of one.
func texts(raw protocol.Raw) []string {
	if text, ok := protocol.Unquote(raw); ok {
		return []string{text}
	}
	return protocol.UnquoteAll(raw)
}

func isNames(raw protocol.Raw) bool {
	items, err := protocol.ParseList(raw)
	notText := func(item protocol.Raw) bool { return item.Kind() != '"' }
	return err == nil && !slices.ContainsFunc(items, notText) && len(Distinct(texts(raw))) == len(items)
}

func toFloat(raw protocol.Raw) float64 {
	f, _ := strconv.ParseFloat(string(raw), 64) // out of range gives an infinity, which compares as it should
	return f
}
