package schema

import (
	"mcpproxy/internal/protocol"
)

// Field is a property that a schema names.
type Field struct {
	// Type is empty unless the field has exactly one.
	Name, Description, Type string
	Required                bool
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
			f := Field{Name: p.Name, Description: p.Node.description()}
			if names := p.Node.Admits.Names(); len(names) == 1 {
				f.Type = names[0]
			}
			*remaining--
			f.Fields, f.Closed = p.Node.fields(depth+1, remaining)
			fields = append(fields, f)
		}
	}
	for _, part := range parts {
		for _, name := range part.Required {
			if i, ok := place[name]; ok {
				fields[i].Required = true
			}
		}
	}
	return fields, closed
}

func (n *Node) description() string {
	for _, part := range n.Conjuncts() {
		if m := part.member("description"); m != nil {
			text, _ := protocol.Unquote(m.raw)
			return text
		}
	}
	return ""
}
