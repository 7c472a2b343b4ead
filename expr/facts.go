package expr

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// The methods in this file tell what compiling has found out about a template.

// Const gives the value of a template that reads no run-time name, clock or randomness.
func (t *Template) Const() (any, bool) { return orNil(t.value), t.constant }

// Order is the order of the keys given to Object, at every depth; nil unless Object or List made the template.
func (t *Template) Order() *protocol.Order { return t.order }

// Path gives the run-time name and the literal fields after it, if the template is nothing else.
func (t *Template) Path() ([]string, bool) { return t.path, t.path != nil }

// Reads lists each use of a run-time name, with the literal fields that follow it.
func (t *Template) Reads() [][]string { return t.reads }

// Mixed reports whether the template is text with a value of the call in it.
func (t *Template) Mixed() bool { return len(t.parts) > 1 && !t.constant }

// Outline gives the template's text with a mark in place of each value of the call: many for one that may hold slashes,
// and one for any other. Link says that it is used as Link does, and not as URLPath.
func (t *Template) Outline(one, many string, link bool) string {
	var text []byte
	parts := t.parts
	if parts == nil {
		parts = []part{{value: t}}
	}
	for _, p := range parts {
		switch {
		case p.value == nil:
			text = append(text, p.literal...)
		case p.value.constant:
			known, _ := Text(orNil(p.value.value)) // what is no text fails when it is used
			text = append(text, known...)
		case p.segments || link && wholePartFollows.Match(text):
			text = append(text, many...)
		default:
			text = append(text, one...)
		}
	}
	return string(text)
}

// Input is something outside its text that a template took in at load.
type Input struct {
	// Source is "data", "env", "secrets" or "file". Name is a variable's, a secret's, or a path as it was written.
	Source, Name string
}

// Inputs lists each of them.
func (t *Template) Inputs() []Input { return t.inputs }

// BuildsMapWith reports whether the template spells out, at any depth, a map with one of these keys.
func (t *Template) BuildsMapWith(keys ...string) bool {
	return slices.ContainsFunc(t.mapKeys, func(key string) bool { return slices.Contains(keys, key) })
}

// Fields gives the keys and values that Object was given. Any other template has none.
func (t *Template) Fields() iter.Seq2[string, *Template] {
	return func(yield func(string, *Template) bool) {
		for i, key := range cmp.Or(t.order, &protocol.Order{}).Keys {
			if !yield(key, t.children[i]) {
				return
			}
		}
	}
}

// Source gives the expression, if the template is exactly one, and otherwise "".
func (t *Template) Source() string { return t.source }

// Literal gives the template's text with a mark in place of each expression.
func (t *Template) Literal(mark string) string {
	if t.source != "" {
		return mark
	}
	if t.parts == nil {
		text, _ := Text(orNil(t.value)) // a list or a map has none
		return text
	}
	var text strings.Builder
	for _, p := range t.parts {
		text.WriteString(p.literal)
		if p.value != nil {
			text.WriteString(mark)
		}
	}
	return text.String()
}
