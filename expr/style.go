package expr

import (
	"cmp"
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

// styleCall is an expression that is one call of style(), kept apart so that its items can be escaped one by one.
type styleCall struct {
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
func (c *compiler) styled(root ast.Node) *styleCall {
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
	tree.Node = call.Arguments[0]
	inner.compileTree(tree, false)
	c.err = cmp.Or(c.err, inner.err)
	return &styleCall{st, inner.t}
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
	_, isList := v.([]any)
	// These delimiters are written just as they would be inside an item.
	ambiguous := (isMap || isList) && strings.ContainsAny(delimiters[st.kind], " |\t.")
	var items []string
	add := func(head string, item any) error {
		if item == nil {
			return nil
		}
		text, err := Text(item)
		if ambiguous && strings.Contains(text, delimiters[st.kind]) {
			return &UnsafeValueError{reason: fmt.Sprintf("an item can't hold %q, which separates the items in the style %s", delimiters[st.kind], st.kind)}
		}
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

// Explodes reports whether the template is a call of style() that writes each key of a map as a name of its own.
func (t *Template) Explodes() bool { return t.styled != nil && t.styled.kind == "form*" }
