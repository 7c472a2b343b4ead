package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"mcpproxy/internal/protocol"
)

// ErrNameTaken is a key of an exploded map that would be taken for another parameter, which may be a pinned one.
var ErrNameTaken = errors.New("that is the name of another parameter")

// Pair is a name and a value of a query, a form or a Cookie header.
type Pair struct{ Name, Value string }

// Pairs gives a map as escaped pairs. A list repeats its key, nil is left out, and a value that is a call of style() is written in that style.
func (t *Template) Pairs(s *Scope, escape func(string) string) ([]Pair, error) {
	w := pairWriter{escape: escape}
	if t.order == nil || t.order.Keys == nil {
		v, err := t.Eval(s)
		fields, ok := v.(map[string]any)
		if err != nil || v == nil {
			return nil, err
		} else if !ok {
			return nil, fmt.Errorf("expected a map, got %s", protocol.TypeName(v))
		}
		err = t.order.Each(fields, w.repeat)
		return w.pairs, err
	}
	for i, name := range t.order.Keys {
		field, st := t.children[i], style{}
		if field.styled != nil {
			field, st = field.styled.value, field.styled.style
		}
		v, err := field.Eval(s)
		if exploded, ok := v.(map[string]any); ok && st.kind == "form*" {
			for _, other := range t.order.Keys {
				if _, clash := exploded[other]; clash && other != name {
					return nil, fmt.Errorf("%s can't have the key %q: %w", name, other, ErrNameTaken)
				}
			}
		}
		if err == nil {
			err = field.withSource(w.write(name, v, st, field.order))
		}
		if err != nil {
			return nil, err
		}
	}
	return w.pairs, nil
}

// StyledPairs gives the unescaped pairs of one key of a map, and whether its value is a call of style().
func (t *Template) StyledPairs(s *Scope, key string) ([]Pair, bool, error) {
	for name, field := range t.Fields() {
		if name == key && field.styled != nil {
			pairs, err := Object([]string{key}, []*Template{field}).Pairs(s, asIs)
			return pairs, true, err
		}
	}
	return nil, false, nil
}

type pairWriter struct {
	escape func(string) string
	pairs  []Pair
}

func (w *pairWriter) write(name string, v any, st style, order *protocol.Order) error {
	fields, isMap := v.(map[string]any)
	list, isList := v.([]any)
	switch {
	case v == nil, isList && len(list) == 0 && st.kind != "json":
		return nil
	case st.kind == "form*" && isMap:
		return order.Each(fields, w.repeat)
	case st.kind == "form*", st.kind == "":
		return w.repeat(name, v, order)
	case st.kind == "deepObject":
		return w.deep(name, v)
	}
	text, err := st.text(v, w.escape)
	w.pairs = append(w.pairs, Pair{w.escape(name), text})
	return err
}

// repeat writes one pair, or one for each item of a list.
func (w *pairWriter) repeat(name string, v any, order *protocol.Order) error {
	_, isList := v.([]any)
	for i, item := range listOf(v) {
		if item == nil {
			continue
		}
		itemOrder := order
		if isList && order != nil && i < len(order.Children) {
			itemOrder = order.Children[i]
		}
		text, err := orderedText(item, itemOrder)
		if err != nil {
			return err
		}
		w.pairs = append(w.pairs, Pair{w.escape(name), w.escape(text)})
	}
	return nil
}

// deep writes name[key]. OpenAPI stops at one level; below it, this is what the services that use the style read.
func (w *pairWriter) deep(name string, v any) (err error) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			err = cmp.Or(err, w.deep(name+"["+key+"]", v[key]))
		}
	case []any:
		for i, item := range v {
			err = cmp.Or(err, w.deep(fmt.Sprintf("%s[%d]", name, i), item))
		}
	default:
		err = w.repeat(name, v, nil)
	}
	return err
}
