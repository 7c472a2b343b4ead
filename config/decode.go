package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"mcpproxy/config/node"
)

// decoder fills typed values from nodes and gathers problems.
type decoder struct {
	eval      Evaluator
	constants *Constants
	// pack is the one that is being decoded, or nil.
	pack     *Pack
	problems node.Problems
	// isJSON leaves out the hints that are about YAML's syntax.
	isJSON bool
	// errors also counts the failures that were not reported, since they follow from one that was.
	errors int
	// unavailable holds constants that failed to load, as "secrets.NAME" or "data.NAME".
	unavailable map[string]bool
	// computed counts the parts of the values that expressions have given.
	computed int
	// pathParts leads from the root to the value being decoded.
	pathParts []pathPart
}

// pathPart is a key or a list index such as "[0]", with the shape of its value.
type pathPart struct {
	name  string
	pos   node.Pos
	shape *shape
}

// path names the value being decoded: methods.acme/search.steps[0].
func (d *decoder) path() string { return pathOf(d.pathParts) }

func pathOf(trail []pathPart) string {
	var b strings.Builder
	for i, c := range trail {
		if i > 0 && trail[i-1].shape.form != listForm && b.Len() > 0 {
			b.WriteByte('.')
		}
		b.WriteString(c.name)
	}
	return cmp.Or(b.String(), "the top level")
}

func (d *decoder) failf(pos node.Pos, hint, format string, args ...any) {
	d.errors++
	d.problems.Hintf(pos, hint, format, args...)
}

// decodeConfig decodes the root, starting with the sections that the others' expressions read.
func (d *decoder) decodeConfig(cfg *Config, root *node.Node) {
	order := []string{"data", "secrets"}
	slices.SortStableFunc(root.Fields, func(a, b node.Field) int { return slices.Index(order, b.Key) - slices.Index(order, a.Key) })
	for _, name := range []string{"server", "upstreams", "auth"} {
		if n := root.Get(name); n != nil {
			n.Walk(d.checkShellStyle)
		}
	}
	for _, trigger := range cmp.Or(root.Get("triggers"), &node.Node{}).Fields {
		if n := trigger.Value.Get("webhook"); n != nil {
			n.Walk(d.checkShellStyle)
		}
	}
	d.decodeAt("", root.Pos, reflect.ValueOf(cfg).Elem(), root, cfg.shape, &key{})
}

// section returns the top-level key that is being decoded.
func (d *decoder) section() string {
	if len(d.pathParts) < 2 {
		return ""
	}
	return d.pathParts[1].name
}

// decodeAt sets v from n, which was written under name at pos, and reports whether all was well.
func (d *decoder) decodeAt(name string, pos node.Pos, v reflect.Value, n *node.Node, s *shape, k *key) bool {
	before := d.errors
	d.pathParts = append(d.pathParts, pathPart{name, pos, s})
	d.decode(v, n, s, k)
	d.pathParts = d.pathParts[:len(d.pathParts)-1]
	if v = reflect.Indirect(v); d.errors > before && v.Kind() == reflect.Struct {
		if broken := v.FieldByName("Broken"); broken.IsValid() {
			broken.SetBool(true)
		}
	}
	return d.errors == before
}

func (d *decoder) decode(v reflect.Value, n *node.Node, s *shape, k *key) {
	if n.Flawed {
		d.errors++
	}
	if s.form == nodeForm {
		if k.is == "value" {
			n = d.evaluateAll(n)
		}
		v.Set(reflect.ValueOf(n))
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if s.short != nil && n.IsScalar() && (s.word == "" || n.Text != s.word) {
		n = &node.Node{Kind: node.Object, Pos: n.Pos, Fields: []node.Field{{Key: s.short.name, Pos: n.Pos, Value: n}}}
	}
	written := n
	n = d.evaluate(n)
	switch {
	case s.form == structForm:
		d.decodeStruct(v, written, n, s)
	case n == nil:
	case s.isScalar():
		d.decodeScalar(v, n, s, k)
	case n.Kind == node.Null:
	case s.form == listForm && n.Kind == node.List:
		d.decodeList(v, n.Items, s, k)
	case s.form == listForm && n.IsScalar() && s.elem.isScalar():
		d.decodeList(v, []*node.Node{n}, s, k)
	case s.form == mapForm && n.Kind == node.Object:
		d.decodeMap(v, n, s, k)
	default:
		d.mismatch(n, s)
	}
}

func (d *decoder) decodeList(v reflect.Value, items []*node.Node, s *shape, k *key) {
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decodeAt(fmt.Sprintf("[%d]", i), item.Pos, v.Index(i), item, s.elem, k)
	}
}

// ownName gives the name by which a flow or an upstream goes, if the key holds one.
func (d *decoder) ownName(name string, k *key) string {
	if k.own {
		return d.pack.Own(name)
	}
	return name
}

// entryName gives the key of a Map's entry. In a pack, that of a route may hold expressions.
func (d *decoder) entryName(f node.Field) string {
	if d.pack == nil || len(d.pathParts) != 2 || d.pathParts[1].shape.elem.name != "Route" {
		return f.Key
	}
	name := d.evaluate(&node.Node{Kind: node.String, Pos: f.Pos, Text: f.Key})
	if name != nil && name.Kind != node.String {
		d.failf(f.Pos, "", "the name of a route must be text, not %s", describe(name))
	}
	return cmp.Or(name, &node.Node{}).Text
}

func (d *decoder) decodeMap(v reflect.Value, n *node.Node, s *shape, k *key) {
	v.Set(reflect.MakeSlice(v.Type(), len(n.Fields), len(n.Fields)))
	for i, f := range n.Fields {
		entry := v.Index(i) // An Entry: Key, Pos, Value.
		entry.Field(0).SetString(d.ownName(d.entryName(f), k))
		entry.Field(1).Set(reflect.ValueOf(f.Pos))
		if f.Value.Kind == node.Null && k.empty {
			f.Value = &node.Node{Kind: node.Object, Pos: f.Pos, Flawed: f.Value.Flawed}
		}
		ok := d.decodeAt(f.Key, f.Pos, entry.Field(2), f.Value, s.elem, k)
		if len(d.pathParts) == 2 {
			d.define(f.Key, entry.Field(2).Interface(), ok)
		}
	}
}

// decodeStruct sets v from n, the value of what was written. If n is nil or unfit, v still gets its defaults.
func (d *decoder) decodeStruct(v reflect.Value, written, n *node.Node, s *shape) {
	target := v.Addr().Interface()
	c := &checker{d: d, shape: s, failed: map[string]bool{}}
	usable := false
	switch {
	case n == nil:
	case n.Kind == node.Object:
		written, usable = n, true
	case n.Kind == node.Null && d.pathParts[len(d.pathParts)-2].shape.form == mapForm:
		d.failf(c.pos(), "indent its keys under it, or remove it", "%s has nothing in it", d.path())
	case n.Kind == node.Null:
		written, usable = &node.Node{Kind: node.Object, Pos: c.pos()}, true
	case s.word != "" && n.Text == s.word:
		target.(wordForm).setWord()
	case s.isSwitch && (n.Text == "true" || n.Text == "false"):
		target.(switchForm).setEnabled(n.Text == "true")
	default:
		d.mismatch(n, s)
	}
	if o, ok := target.(interface{ origin() *Origin }); ok {
		*o.origin() = Origin{written, d.pack}
	}
	if usable {
		c.Node = written
		d.decodeFields(v, c)
	}
	for _, k := range s.keys {
		if c.given(k.name) && !c.failed[k.name] || k.action != nil {
			continue
		}
		if k.required && usable && !c.failed[k.name] {
			c.missing(k.name, k.name+": "+cmp.Or(orList(k.enum), k.doc))
		}
		if field := v.FieldByIndex(k.index); k.defaultText != "" {
			d.decodeAt(k.name, node.Pos{}, field, overrideValue(k.defaultText, node.Pos{}, k.shape), k.shape, k)
		} else if k.shape.form == structForm && field.Kind() == reflect.Struct && !c.given(k.name) {
			d.decodeStruct(field, nil, nil, k.shape)
		}
	}
	if checked, ok := target.(interface{ check(*checker) }); ok && usable {
		checked.check(c)
	}
}

func (d *decoder) decodeFields(v reflect.Value, c *checker) {
	for _, f := range c.Node.Fields {
		k := c.shape.key(f.Key)
		if k == nil {
			c.failed[d.unknownKey(f, c.shape)], c.hasUnknown = true, true
			continue
		}
		if k.shape.isScalar() && !f.Value.Flawed {
			// Null, also as an expression's outcome, leaves a setting unset.
			d.pathParts = append(d.pathParts, pathPart{f.Key, f.Pos, k.shape})
			f.Value = d.evaluate(f.Value)
			d.pathParts = d.pathParts[:len(d.pathParts)-1]
			if f.Value == nil {
				c.failed[f.Key] = true
				continue
			}
		}
		if f.Value.Kind == node.Null && !f.Value.Flawed && (k.shape.isScalar() || k.shape.form == listForm) {
			c.unset = append(c.unset, f.Key)
			continue
		}
		field := v.FieldByIndex(k.index)
		if k.action != nil {
			field = reflect.New(k.action.Type).Elem()
		}
		if !d.decodeAt(f.Key, f.Pos, field, f.Value, k.shape, k) {
			c.failed[f.Key] = true
		}
		if step, ok := v.Addr().Interface().(*Step); ok && k.action != nil && step.Value == nil {
			step.Kind, step.Value = *k.action, field.Interface()
		}
	}
}

// mismatch reports a value of the wrong kind.
func (d *decoder) mismatch(n *node.Node, s *shape) {
	hint := ""
	switch {
	case n.Flawed:
		return
	case d.isJSON && s.form != durationForm:
	case s.form == listForm && n.Kind == node.Object:
		hint = `start each item with "- "`
	case s.form >= mapForm && n.Kind == node.List:
		hint = `write "name: value" lines, with no "- " before them`
	case s.form == textForm && n.Kind != node.Null:
		hint = `quote text that starts with [ or {, or that holds ": "`
	case s.form == durationForm:
		hint = "write a number and a unit (ms, s, m or h), such as 30s or 1h30m"
	case s.form == sizeForm:
		hint = "write bytes, or a number and a unit, such as 16MiB or 10MB"
	case n.Kind == node.String && s.form >= mapForm && strings.Contains(n.Text, ":") && !strings.Contains(n.Text, "://"):
		hint = "put a space after the colon of a key"
	case s.form == structForm && s.key(n.Text) != nil:
		hint = fmt.Sprintf("write {%s: …}", n.Text)
	case s.form == structForm && len(s.keys) > 0:
		hint = "its keys are " + strings.Join(s.keyNames(), ", ")
	}
	d.failf(n.Pos, hint, "%s must be %s, not %s", d.path(), s.wanted(), describe(n))
}

// describe names a value in a message.
func describe(n *node.Node) string {
	switch {
	case !n.IsScalar():
		return n.Kind.String()
	case n.Secret:
		return "this secret's value"
	case n.Kind == node.String:
		return fmt.Sprintf("%q", n.Text)
	}
	return n.Spelling()
}
