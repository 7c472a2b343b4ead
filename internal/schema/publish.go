package schema

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
)

// maxInline is the size, in bytes, past which a schema is referred to and not copied. Copying without a limit
// would grow exponentially for schemas that each use the next one twice.
const maxInline = 4096

func (s *Schema) publish() protocol.Raw {
	root := s.root
	object, err := protocol.ParseObject(root.raw)
	if err != nil || root.fieldList || root.doc.linked || root.Ref != nil && !root.doc.dynamic {
		b := newBundle(root, false)
		object = b.complete(b.root(root))
	}
	if s.IsObject() {
		if object.Get("type") == nil {
			object = slices.Insert(object, 0, protocol.Member{Name: "type"})
		}
		object = object.WithText("type", "object")
	}
	return object.Raw()
}

func (s *Schema) publishWrapped() protocol.Raw {
	b := newBundle(s.root, false)
	return b.complete(protocol.Object{
		{Name: "type", Value: protocol.Quote("object")},
		{Name: "properties", Value: protocol.Object{{Name: "result", Value: b.write(s.root)}}.Raw()},
		{Name: "required", Value: protocol.Raw(`["result"]`)},
	}).Raw()
}

// PublishedOr gives the published schema of an object that fits this one or another, which must hold no reference.
func (s *Schema) PublishedOr(other protocol.Raw) protocol.Raw {
	b := newBundle(s.root, false)
	return b.complete(protocol.Object{
		{Name: "type", Value: protocol.Quote("object")},
		{Name: "anyOf", Value: protocol.List([]protocol.Raw{b.write(s.root), other})},
	}).Raw()
}

// bundle writes a node and all that it reaches as one document, in one dialect.
type bundle struct {
	dialect  dialect
	declared bool
	// forLibrary leaves out all that does not assert, and so all that a library could misread.
	forLibrary bool
	// address, unless nil, gives the URL of a reference's target, which is then left out of the document.
	address func(*Node) string
	// written has each reference's target; nil while it is being written.
	written map[*Node]protocol.Raw
	names   map[*Node]string
	taken   map[string]int
	defs    []*Node
}

func newBundle(root *Node, forLibrary bool) *bundle {
	b := &bundle{forLibrary: forLibrary, written: map[*Node]protocol.Raw{}, names: map[*Node]string{}, taken: map[string]int{}}
	for _, n := range root.Reachable() {
		switch {
		case n.IsAlias():
		case b.dialect == 0:
			b.dialect = n.doc.dialect
		case b.dialect != n.doc.dialect:
			b.dialect = draft2020
		}
	}
	b.declared = b.dialect != draft2020 || root.member("$schema") != nil
	return b
}

func (b *bundle) defsKey() string {
	if b.dialect <= draft7 {
		return "definitions"
	}
	return "$defs"
}

// complete adds the dialect and the definitions to the document's root.
func (b *bundle) complete(root protocol.Object) protocol.Object {
	if b.declared {
		root = slices.Insert(root, 0, protocol.Member{Name: "$schema", Value: protocol.Quote(dialectURLs[b.dialect])})
	}
	if len(b.defs) == 0 {
		return root
	}
	defs := make(protocol.Object, len(b.defs))
	for i, n := range b.defs {
		defs[i] = protocol.Member{Name: b.names[n], Value: b.written[n]}
	}
	return root.With(b.defsKey(), defs.Raw())
}

// root is like object, but copies in the target of an alias even if that is large or recursive.
func (b *bundle) root(n *Node) protocol.Object {
	if n.IsAlias() {
		return overlay(b.root(n.Ref), b.keywords(n))
	}
	return b.object(n)
}

func overlay(under, over protocol.Object) protocol.Object {
	for _, m := range over {
		under = under.With(m.Name, m.Value)
	}
	return under
}

func (b *bundle) write(n *Node) protocol.Raw {
	if n.Boolean {
		return n.raw
	}
	return b.object(n).Raw()
}

func (b *bundle) object(n *Node) protocol.Object {
	if n.RefusesAll() {
		return protocol.Object{{Name: "not", Value: protocol.Raw("{}")}}
	}
	own := b.keywords(n)
	if n.Ref == nil {
		return own
	}
	to := b.refer(n.Ref)
	if object, err := protocol.ParseObject(to); err == nil && n.IsAlias() {
		return overlay(object, own)
	}
	return own.With("allOf", protocol.List(append(own.List("allOf"), to)))
}

// refer gives a copy of a schema, or a $ref to its definition.
func (b *bundle) refer(n *Node) protocol.Raw {
	if b.address != nil && !n.Boolean {
		return protocol.Object{}.WithText("$ref", b.address(n)).Raw()
	}
	raw, seen := b.written[n]
	if !seen {
		b.written[n] = nil
		raw = b.write(n)
		b.written[n] = raw
	}
	if b.names[n] == "" {
		if raw != nil && len(raw) <= maxInline {
			return raw
		}
		b.define(n)
	}
	return protocol.Object{}.WithText("$ref", "#/"+b.defsKey()+"/"+b.names[n]).Raw()
}

var unsafeInName = regexp.MustCompile(`[^\w.-]`)

func (b *bundle) define(n *Node) {
	name := n.doc.name
	if len(n.path) > 0 {
		name = n.path[len(n.path)-1]
	} else if n.doc.file != "" {
		name, _, _ = strings.Cut(filepath.Base(n.doc.file), ".")
	}
	if name = unsafeInName.ReplaceAllString(name, "_"); name == "" {
		name = "Root"
	}
	for stem := name; b.taken[name] > 0; {
		b.taken[stem]++
		name = stem + strconv.Itoa(b.taken[stem])
	}
	b.taken[name], b.names[n], b.defs = 1, name, append(b.defs, n)
}

// keywords writes all of a node but its reference.
func (b *bundle) keywords(n *Node) protocol.Object {
	object := make(protocol.Object, 0, len(n.members))
	for _, m := range n.members {
		if m.shape == reference || keywords[m.name].role == structure ||
			b.forLibrary && (!m.asserts() || m.name == "format" && !n.assertsFormat(n.Format())) {
			continue
		}
		object = append(object, protocol.Member{Name: m.name, Value: b.value(m)})
	}
	if n.doc.dialect != b.dialect {
		return modernize(object)
	}
	return object
}

func (b *bundle) value(m member) protocol.Raw {
	switch m.shape {
	case oneSchema:
		return b.write(m.subs[0].Node)
	case schemaList:
		items := make([]protocol.Raw, len(m.subs))
		for i, sub := range m.subs {
			items[i] = b.write(sub.Node)
		}
		return protocol.List(items)
	case schemaMap:
		object := make(protocol.Object, len(m.subs))
		if m.name == "dependencies" {
			object, _ = protocol.ParseObject(m.raw) // for its lists of names
		}
		for i, sub := range m.subs {
			if sub.Node != nil {
				object[i] = protocol.Member{Name: sub.Name, Value: b.write(sub.Node)}
			}
		}
		return object.Raw()
	}
	return m.raw
}

// modernize rewrites the keywords of an older dialect as 2020-12 has them.
func modernize(object protocol.Object) protocol.Object {
	if items := object.Get("items"); items.Kind() == '[' {
		object = object.Without("items").With("prefixItems", items).With("items", object.Get("additionalItems"))
	}
	for _, pair := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if exclusive, bound := pair[0], pair[1]; object.True(exclusive) {
			object = object.Without(exclusive, bound).With(exclusive, object.Get(bound))
		} else if object.Get(exclusive).Kind() == 'f' {
			object = object.Without(exclusive)
		}
	}
	for _, m := range object.Object("dependencies") {
		key := "dependentSchemas"
		if m.Value.Kind() == '[' {
			key = "dependentRequired"
		}
		object = object.With(key, object.Object(key).With(m.Name, m.Value).Raw())
	}
	return object.Without("additionalItems", "dependencies")
}

// Bundled gives the schema in one form, however it was written: 2020-12, with no ids or anchors, and with every
// $ref naming a member of the root's $defs.
func (s *Schema) Bundled() protocol.Object {
	b := newBundle(s.root, false)
	b.dialect, b.declared = draft2020, false
	return b.complete(b.root(s.root))
}
