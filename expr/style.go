package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"mcpproxy/internal/protocol"
)

// delimiters has what each of OpenAPI's parameter styles puts between items. A star means explode, as in RFC 6570.
var delimiters = map[string]string{
	"simple": ",", "simple*": ",", "label": ",", "label*": ".", "matrix": ",", "matrix*": ";", "form": ",", "form*": ",",
	"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t", "deepObject": ",", "json": "",
}

// style is a way to write a list or a map as text. Only matrix needs a name.
type style struct{ kind, name string }

// styled is an expression that is one call of style(), kept apart so that its items can be escaped one by one.
type styled struct {
	style
	value *Template
}

func asIs(text string) string { return text }

func newStyle(args []any) (style, error) {
	var kind, name string
	if len(args) > 0 {
		kind, _ = args[0].(string)
	}
	if len(args) == 2 {
		name, _ = args[1].(string)
	}
	if _, ok := delimiters[kind]; !ok || len(args) > 2 {
		return style{}, fmt.Errorf("style() takes a value and one of %s", strings.Join(slices.Sorted(maps.Keys(delimiters)), ", "))
	}
	if name == "" && strings.HasPrefix(kind, "matrix") {
		return style{}, fmt.Errorf(`this style writes a name, as in style(params.id, %q, "id")`, kind)
	}
	return style{kind, name}, nil
}

func styleText(_ *Scope, args []any) any {
	st := must(newStyle(args[min(1, len(args)):]))
	if args[0] == nil {
		return nil
	}
	return must(st.text(args[0], asIs))
}

// styled gives nil unless the whole expression is a call of style() that names its style literally.
func (c *compiler) styled(root ast.Node) *styled {
	if call, ok := root.(*ast.CallNode); !ok || calleeName(call) != "style" || len(call.Arguments) == 0 {
		return nil
	}
	tree, _ := parser.Parse(c.source) // it has parsed before, but compiling changed that tree
	call := tree.Node.(*ast.CallNode)
	var args []any
	for _, arg := range call.Arguments[1:] {
		literal, ok := arg.(*ast.StringNode)
		if !ok {
			return nil
		}
		args = append(args, literal.Value)
	}
	st, err := newStyle(args)
	if err != nil {
		c.fail(call, "%v", err)
	}
	inner := &compiler{env: c.env, source: c.source, offset: c.offset, t: &Template{source: c.t.source}}
	if tree.Node = call.Arguments[0]; !inner.direct(tree.Node) {
		inner.program(tree, false)
	}
	c.err = cmp.Or(c.err, inner.err)
	return &styled{st, inner.t}
}

// text writes a value with each key and item escaped, and the delimiters left alone where a URL can hold them.
func (st style) text(v any, escape func(string) string) (string, error) {
	if st.kind == "json" {
		raw, err := protocol.Marshal(v)
		return escape(string(raw)), err
	}
	delimiter, prefix, pairing := delimiters[st.kind], "", "="
	if strings.ContainsAny(delimiter, " |\t") {
		delimiter = strings.ReplaceAll(escape(delimiter), "+", "%20")
	}
	if !strings.HasSuffix(st.kind, "*") {
		pairing = delimiter
	}
	fields, isMap := v.(map[string]any)
	var items []string
	add := func(head string, item any) error {
		if item == nil {
			return nil
		}
		text, err := Text(item)
		items = append(items, head+escape(text))
		return err
	}
	var err error
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		err = cmp.Or(err, add(escape(key)+pairing, fields[key]))
	}
	if !isMap {
		for _, item := range listOf(v) {
			err = cmp.Or(err, add("", item))
		}
	}
	switch {
	case strings.HasPrefix(st.kind, "label"):
		prefix = "."
	case st.kind == "matrix*" && isMap:
		prefix = ";"
	case st.kind == "matrix*":
		prefix = ";" + escape(st.name) + "="
		delimiter = prefix
	case st.kind == "matrix":
		prefix = ";" + escape(st.name) + "="
	}
	return prefix + strings.Join(items, delimiter), err
}

func listOf(v any) []any {
	if list, ok := v.([]any); ok {
		return list
	}
	return []any{v}
}

// ErrNameTaken is a key of an exploded map that would pass for another parameter, which may be a pinned one.
var ErrNameTaken = errors.New("that is the name of another parameter")

// Pair is a name and a value of a query, a form or a Cookie header.
type Pair struct{ Name, Value string }

// Pairs gives a map as escaped pairs. A list repeats its key, nil is left out, and style() has its say.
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
		err = t.order.Each(fields, w.plain)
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
			err = field.blame(w.write(name, v, st, field.order))
		}
		if err != nil {
			return nil, err
		}
	}
	return w.pairs, nil
}

// StyledPairs gives the unescaped pairs of one key of a map, and whether its value is a call of style().
func (t *Template) StyledPairs(s *Scope, key string) ([]Pair, bool, error) {
	if t.order == nil {
		return nil, false, nil
	}
	i := slices.Index(t.order.Keys, key)
	if i < 0 || t.children[i].styled == nil {
		return nil, false, nil
	}
	pairs, err := Object([]string{key}, t.children[i:i+1]).Pairs(s, asIs)
	return pairs, true, err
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
		return order.Each(fields, w.plain)
	case st.kind == "form*", st.kind == "":
		return w.plain(name, v, order)
	case st.kind == "deepObject":
		return w.deep(name, v)
	}
	text, err := st.text(v, w.escape)
	w.pairs = append(w.pairs, Pair{w.escape(name), text})
	return err
}

func (w *pairWriter) plain(name string, v any, order *protocol.Order) error {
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
		err = w.plain(name, v, nil)
	}
	return err
}
