// Package schema compiles the schemas of a config and checks values against them.
//
// Field lists, bare types and plain JSON Schema all become one graph of nodes. That graph is used to fill in defaults,
// to drop fields, and as a fast path that accepts a valid value under simple keywords. Every other verdict comes from
// a library: gojsonschema for drafts 4 to 7, and santhosh-tekuri/jsonschema for 2019-09 and 2020-12.
package schema

import (
	"context"
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root *Node
	// oldDraft means that it declares draft 4, 6 or 7. Every value then goes to a library first.
	oldDraft           bool
	published, wrapped func() protocol.Raw
}

func newSchema(root *Node) *Schema {
	target := root
	for target.IsAlias() {
		target = target.Ref
	}
	s := &Schema{root: root, oldDraft: target.doc.dialect <= draft7}
	s.published, s.wrapped = sync.OnceValue(s.publish), sync.OnceValue(s.publishWrapped)
	return s
}

// Root gives the root of the schema's graph.
func (s *Schema) Root() *Node { return s.root }

// CheckParams is Checker.CheckParams for a value that is no part of a call.
func (s *Schema) CheckParams(v any) (filled bool, _ []Violation) {
	return s.Checker(context.Background()).CheckParams(v)
}

// FillDefaults fills in defaults, in place, whether or not v is valid.
func (s *Schema) FillDefaults(v any) {
	w := Walker{Steps: walkSteps}
	w.fill(s.root, v, depth{})
}

// CheckResult is Checker.CheckResult for a value that is no part of a call.
func (s *Schema) CheckResult(v any) (any, []Violation) {
	return s.Checker(context.Background()).CheckResult(v)
}

// Validate is Checker.Validate for a value that is no part of a call.
func (s *Schema) Validate(v any) []Violation { return s.Checker(context.Background()).Validate(v) }

// OuterFields is Fields without the fields inside them.
func (s *Schema) OuterFields() (fields []Field, closed bool) {
	remaining := 1 // which the first field uses up
	return s.root.fields(0, &remaining)
}

// HasDefaults reports whether CheckParams can change a value.
func (s *Schema) HasDefaults() bool { return s.root.fills }

// Drops reports whether CheckResult can give less than it was given.
func (s *Schema) Drops() bool { return s.root.drops }

// Published gives the schema as self-contained JSON Schema. The caller must not change the bytes.
func (s *Schema) Published() protocol.Raw { return s.published() }

// Wrapped gives the published schema of {"result": value}. The caller must not change the bytes.
func (s *Schema) Wrapped() protocol.Raw { return s.wrapped() }

// IsObject reports whether the schema describes objects alone.
func (s *Schema) IsObject() bool {
	if s.root.Admits != AnyType {
		return s.root.Admits == ObjectType
	}
	return slices.ContainsFunc(s.root.Conjuncts(), func(part *Node) bool { return part.member("properties") != nil })
}

// Field is a property that a schema names.
type Field struct {
	// Type is empty unless the field has exactly one.
	Name, Description, Type, Format string
	Required                        bool
	// Fields and Closed are to this field's value what Schema.Fields is to the whole.
	Fields []Field
	Closed bool
}

// These limit Fields, since a recursive schema has infinitely many.
const maxFieldDepth, maxNestedFields = 6, 2000

// Fields lists the properties in the author's order. Closed means that no other field can pass.
func (s *Schema) Fields() (fields []Field, closed bool) {
	remaining := maxNestedFields
	return s.root.fields(0, &remaining)
}

func (n *Node) fields(depth int, remaining *int) (fields []Field, closed bool) {
	if depth == maxFieldDepth || *remaining <= 0 {
		return nil, false
	}
	parts := n.Conjuncts()
	place := map[string]int{}
	for _, part := range parts {
		closed = closed || part.Additional.RefusesAll() && len(part.Patterns) == 0
		for _, p := range part.Properties {
			if _, seen := place[p.Name]; seen {
				continue
			}
			place[p.Name] = len(fields)
			f := Field{Name: p.Name, Description: p.Node.description(), Format: p.Node.Format()}
			if names := p.Node.Admits.Names(); len(names) == 1 {
				f.Type = names[0]
			}
			*remaining--
			f.Fields, f.Closed = p.Node.fields(depth+1, remaining)
			fields = append(fields, f)
		}
	}
	for _, name := range RequiredNames(parts) {
		if i, ok := place[name]; ok {
			fields[i].Required = true
		}
	}
	return fields, closed
}

func (n *Node) description() string {
	for _, part := range n.Conjuncts() {
		if text, ok := protocol.Unquote(part.Value("description")); ok {
			return text
		}
	}
	return ""
}
