// Package template compiles the values of a config that hold expressions, against the names that each may read.
package template

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/expr"
	"mcpproxy/internal/protocol"
)

// Template is a compiled value that knows where it was written. A nil one stands for a value that was not written.
type Template struct {
	*expr.Template
	Pos node.Pos
}

// At adds the position to an error, for the log.
func (t *Template) At(err error) error {
	if err == nil || t == nil {
		return err
	}
	return fmt.Errorf("%s: %w", t.Pos, err)
}

// Value evaluates the template. A nil one gives nil.
func (t *Template) Value(s *expr.Scope) (any, error) {
	if t == nil {
		return nil, nil
	}
	v, err := t.Eval(s)
	return v, t.At(err)
}

// Holds evaluates a condition.
func (t *Template) Holds(s *expr.Scope) (bool, error) {
	ok, err := t.Test(s)
	return ok, t.At(err)
}

// Constant gives the template's value if it is the same for every call.
func (t *Template) Constant() (any, bool) {
	if t == nil {
		return nil, true
	}
	return t.Const()
}

// ReadsName reports whether the template reads a run-time name.
func (t *Template) ReadsName(name string) bool {
	return t != nil && slices.ContainsFunc(t.Reads(), func(path []string) bool { return path[0] == name })
}

// Lacks reports whether a map has no key of this name in any letter case. Some servers match names that way, so a
// caller's "Owner" could stand in for a pinned "owner".
func (t *Template) Lacks(name string) bool {
	return !slices.ContainsFunc(t.Keys(), func(key string) bool { return strings.EqualFold(key, name) })
}

// Keys gives the keys of a template that was written as a map.
func (t *Template) Keys() []string { return cmp.Or(t.KeyOrder(), &protocol.Order{}).Keys }

// KeyOrder gives the order in which the keys were written, or nil.
func (t *Template) KeyOrder() *protocol.Order {
	if t == nil {
		return nil
	}
	return t.Order()
}

// JSON writes a value that this template gave, with its keys in the author's order.
func (t *Template) JSON(v any) (protocol.Raw, error) {
	raw, err := protocol.Append(make([]byte, 0, 256), v, t.KeyOrder())
	return raw, t.At(err)
}

// Open is JSON for a value that must be a map.
func (t *Template) Open(v any) (protocol.Object, error) {
	fields, ok := v.(map[string]any)
	if !ok {
		return nil, t.At(fmt.Errorf("expected a map, got %s", protocol.TypeName(v)))
	}
	return protocol.ObjectOf(fields, t.KeyOrder())
}

// Object evaluates a template that must give a map, or nothing.
func (t *Template) Object(s *expr.Scope) (protocol.Object, error) {
	v, err := t.Value(s)
	if err != nil || v == nil {
		return nil, err
	}
	return t.Open(v)
}

// Fields gives the keys and values of a template that was written as a map.
func (t *Template) Fields() iter.Seq2[string, *expr.Template] {
	if t == nil {
		return func(func(string, *expr.Template) bool) {}
	}
	return t.Template.Fields()
}

// Typed compiles a value that convert must accept, and gives the function that evaluates and converts it. A constant is
// checked at load, with its problem reported at at, and is the second result; that is zero for any other value.
func Typed[T any](n *Names, written *node.Node, at node.Pos, convert func(any) (T, error)) (eval func(*expr.Scope) (T, error), constant T) {
	t := n.Compile(written)
	if v, ok := t.Constant(); ok {
		var err error
		constant, err = convert(v)
		n.Check(at, err)
	}
	return func(s *expr.Scope) (converted T, _ error) {
		v, err := t.Value(s)
		if err != nil {
			return converted, err
		}
		converted, err = convert(v)
		return converted, t.At(err)
	}, constant
}
