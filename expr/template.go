package expr

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// Template is a compiled value: a constant, an expression, text with expressions in it, or a tree of those.
type Template struct {
	// get gives the value, or absent.
	get func(*Scope) (any, error)
	// value is what get gives, if constant is set.
	value    any
	constant bool

	// source is the expression, if the template is exactly one.
	source string
	// parts are the literal text and the expressions of a parsed template.
	parts  []part
	path   []string
	order  *protocol.Order
	reads  [][]string
	inputs []Input
	// selection is nil if it reads no run-time name.
	selection *protocol.Selection
	// mapKeys are the literal keys of the maps that it builds.
	mapKeys []string
	// memberships is set on a condition.
	memberships []Membership
	// children are the values given to Object or List.
	children []*Template
	styled   *styleCall
}

// absent is the value of a path that leads nowhere. It never leaves this package.
type absent struct{}

func isAbsent(v any) bool {
	_, ok := v.(absent)
	return ok
}

func orNil(v any) any {
	if isAbsent(v) {
		return nil
	}
	return v
}

// Constant is the template whose value is v, a JSON value.
func Constant(v any) *Template {
	t := new(Template)
	t.setConstant(v)
	if text, ok := v.(string); ok {
		t.parts = []part{{literal: text}}
	}
	return t
}

func (t *Template) setConstant(v any) {
	t.value, t.constant = v, true
	t.get = func(*Scope) (any, error) { return v, nil }
}

// Object is the template of an object, which leaves out the keys whose values are absent.
func Object(keys []string, values []*Template) *Template {
	keys, values = append([]string{}, keys...), slices.Clone(values)
	return tree(keys, values, func(s *Scope) (any, error) {
		object := make(map[string]any, len(keys))
		for i, key := range keys {
			v, err := values[i].get(s)
			if err != nil {
				return nil, err
			}
			if !isAbsent(v) {
				object[key] = v
			}
		}
		return object, nil
	})
}

// List is the template of a list, in which an absent item is null.
func List(items []*Template) *Template {
	items = slices.Clone(items)
	return tree(nil, items, func(s *Scope) (_ any, err error) {
		list := make([]any, len(items))
		for i, item := range items {
			if list[i], err = item.Eval(s); err != nil {
				return nil, err
			}
		}
		return list, nil
	})
}

func tree(keys []string, children []*Template, get func(*Scope) (any, error)) *Template {
	t := &Template{get: get, children: children, mapKeys: slices.Clip(keys), order: &protocol.Order{Keys: keys}}
	t.order.Children = mapItems(children, func(child *Template) *protocol.Order { return child.order })
	if t.inheritFacts(children) {
		// Constants need no scope and can't fail.
		v, _ := get(nil)
		t.setConstant(v)
	}
	return t
}

// inheritFacts adds what the children read to t, and reports whether all are constant.
func (t *Template) inheritFacts(children []*Template) bool {
	constant := true
	for _, child := range children {
		t.reads = append(t.reads, child.reads...)
		t.selection = t.selection.Union(child.selection)
		t.inputs = append(t.inputs, child.inputs...)
		t.mapKeys = append(t.mapKeys, child.mapKeys...)
		constant = constant && child.constant
	}
	return constant
}

// Eval gives the template's value; nil if it is absent.
func (t *Template) Eval(s *Scope) (any, error) {
	v, err := t.get(s)
	return orNil(v), err
}

// Lookup is Eval, but tells null from a path to something absent.
func (t *Template) Lookup(s *Scope) (v any, present bool, err error) {
	v, err = t.get(s)
	return orNil(v), err == nil && !isAbsent(v), err
}

// Test gives the value of a condition. Anything but true or false is an error.
func (t *Template) Test(s *Scope) (bool, error) {
	v, err := t.Eval(s)
	if err != nil {
		return false, err
	}
	result, ok := v.(bool)
	if !ok {
		return false, t.withSource(fmt.Errorf(notBoolean, typeName(v)))
	}
	return result, nil
}

const notBoolean = "a condition must be true or false, not %s; compare it with something, as in x != nil"

// Text gives the template's value as it is written when mixed with text.
func (t *Template) Text(s *Scope) (string, error) {
	v, err := t.Eval(s)
	if err != nil {
		return "", err
	}
	text, err := orderedText(v, t.order)
	return text, t.withSource(err)
}

// withSource puts the expression that caused err in front of it.
func (t *Template) withSource(err error) error {
	if _, worded := errors.AsType[Refusal](err); err == nil || t.source == "" || worded {
		return err
	}
	return fmt.Errorf("${{ %s }}: %w", protocol.Shorten(t.source, 200), err)
}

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

// Literal gives the template's text with a mark in place of each ${{ }}.
func (t *Template) Literal(mark string) string {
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
