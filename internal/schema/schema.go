// Package schema compiles the schemas of a config and checks values against them.
//
// Field lists, bare types and plain JSON Schema all become one graph of nodes. That graph fills defaults, drops
// fields and accepts values that meet only simple keywords. Every refusal and every other keyword is left to a
// validator library, which is given the graph as one self-contained document.
package schema

import (
	"slices"
	"sync"

	"mcpproxy/internal/protocol"
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root    *node
	nearest func(name string, choices []string) string
	// These are built on first use, since most schemas never meet a value that needs a library.
	library            func() (validator, error)
	published, wrapped func() protocol.Raw
	// These serve Example: see measureHeights and judge.
	heights func() map[*node]int
	parts   sync.Map
	// pieces has the *Schema of each *node that sift has needed a library for.
	pieces sync.Map
}

func newSchema(root *node, nearest func(string, []string) string) *Schema {
	return &Schema{
		root:      root,
		nearest:   nearest,
		library:   sync.OnceValues(func() (validator, error) { return newValidator(root) }),
		published: sync.OnceValue(func() protocol.Raw { return publish(root) }),
		wrapped:   sync.OnceValue(func() protocol.Raw { return publishWrapped(root) }),
		heights:   sync.OnceValue(func() map[*node]int { return measureHeights(root) }),
	}
}

// CheckParams fills in defaults, in place, and validates the outcome.
func (s *Schema) CheckParams(v any) (any, []Violation) {
	if s.root.fills {
		w := walker{steps: planSteps}
		w.fill(s.root, v, 0)
		if w.refusal != "" {
			return v, []Violation{{Message: w.refusal}}
		}
	}
	return v, s.Validate(v)
}

// CheckResult drops the fields that a field list does not name and validates the rest. It never changes v.
func (s *Schema) CheckResult(v any) (any, []Violation) {
	if s.accepts(v) {
		return v, nil
	}
	if s.root.drops {
		w := walker{steps: planSteps}
		v, _ = w.drop(s.root, v)
		if w.refusal != "" {
			return v, []Violation{{Message: w.refusal}}
		}
	}
	return v, s.Validate(v)
}

// Validate gives the first ten ways in which v breaks the schema, in order of path, or nil.
func (s *Schema) Validate(v any) []Violation {
	if s.accepts(v) {
		return nil
	}
	return s.askLibrary(v)
}

func (s *Schema) accepts(v any) bool {
	w := walker{steps: planSteps}
	return w.accepts(s.root, v)
}

func (s *Schema) askLibrary(v any) []Violation {
	library, err := s.library()
	if err != nil {
		return []Violation{{Message: "the schema can't be used: " + err.Error()}}
	}
	size := 0
	plain := plainValue(v, &size)
	w := walker{steps: librarySteps + libraryStepsPerValue*size}
	w.survey(s.root, plain, make([]string, 0, 16))
	if w.refusal != "" {
		return s.word(plain, []finding{{path: w.refusedAt, text: w.refusal}})
	}
	if found := s.sift(v); found != nil {
		return s.word(plain, found)
	}
	return s.word(plain, library(plain))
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
func (s *Schema) IsObject() bool { return s.root.isObject() }

// Field is a property that a schema names.
type Field struct {
	// Type is empty unless the field has exactly one.
	Name, Description, Type string
	Required                bool
	// Fields and Closed are to this field's value what Schema.Fields is to the whole.
	Fields []Field
	Closed bool
}

// Fields are listed only so far, since a recursive schema has no end of them.
const maxFieldDepth, maxNestedFields = 6, 2000

// Fields lists the properties in the author's order. Closed means that no other field can pass.
func (s *Schema) Fields() (fields []Field, closed bool) {
	room := maxNestedFields
	return s.root.fields(0, &room)
}

func (n *node) fields(depth int, room *int) (fields []Field, closed bool) {
	if depth == maxFieldDepth || *room <= 0 {
		return nil, false
	}
	parts := n.conjuncts()
	place := map[string]int{}
	for _, part := range parts {
		closed = closed || part.additional.refusesAll() && len(part.patterns) == 0
		for _, p := range part.properties {
			if _, seen := place[p.name]; seen {
				continue
			}
			place[p.name] = len(fields)
			f := Field{Name: p.name, Description: p.node.description()}
			if names := p.node.admits.names(); len(names) == 1 {
				f.Type = names[0]
			}
			*room--
			f.Fields, f.Closed = p.node.fields(depth+1, room)
			fields = append(fields, f)
		}
	}
	for _, part := range parts {
		for _, name := range part.required {
			if i, ok := place[name]; ok {
				fields[i].Required = true
			}
		}
	}
	return fields, closed
}

func (n *node) description() string {
	for _, part := range n.conjuncts() {
		if m := part.member("description"); m != nil {
			text, _ := protocol.Unquote(m.raw)
			return text
		}
	}
	return ""
}

func (n *node) isObject() bool {
	if n.admits != anyType {
		return n.admits == objectType
	}
	return slices.ContainsFunc(n.conjuncts(), func(part *node) bool { return part.member("properties") != nil })
}
