package mockapi

import (
	"maps"
	"math/rand/v2"
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/internal/schema/example"
)

// maxSteps bounds the work of checking one value.
const maxSteps = 1 << 22

// valueSchema is the schemas that one value must fit. The zero value takes anything.
type valueSchema struct {
	nodes []*schema.Node
	maker *example.Maker
	// written is the example that the document's author gave, or nil. It must not be changed.
	written any
}

func (f valueSchema) fits(v any) bool {
	w := schema.Walker{Steps: maxSteps}
	return w.FitsAll(f.nodes, v) && w.Stopped == ""
}

func (f valueSchema) admits(t schema.Types) bool {
	return !slices.ContainsFunc(f.nodes, func(n *schema.Node) bool { return n.Admits&t == 0 })
}

// isObject reports whether an object fits, and no text does.
func (f valueSchema) isObject() bool {
	return f.admits(schema.ObjectType) && !f.admits(schema.StringType)
}

// isNullable reports whether null is asked for. Readers of a document differ on null where it has no type, or an enum.
func (f valueSchema) isNullable() bool {
	return f.fits(nil) && f.keyword("enum") == nil &&
		slices.ContainsFunc(f.nodes, func(n *schema.Node) bool { return n.Admits != schema.AnyType })
}

func (f valueSchema) isList() bool { return f.admits(schema.ArrayType) && !f.admits(schema.StringType) }

// hasListRules reports whether a list may fail to fit though each of its entries does.
func (f valueSchema) hasListRules() bool {
	return slices.ContainsFunc([]string{"minItems", "maxItems", "uniqueItems", "contains", "prefixItems"}, func(name string) bool { return f.keyword(name) != nil })
}

// keyword gives the first value that one of the schemas has for a keyword, or nil.
func (f valueSchema) keyword(name string) protocol.Raw {
	for _, n := range schema.Expand(f.nodes) {
		if v := n.Value(name); v != nil {
			return v
		}
	}
	return nil
}

func (f valueSchema) format() string {
	format, _ := protocol.Unquote(f.keyword("format"))
	return format
}

// choices gives a schema for each way in which a value of some type can fit.
func (f valueSchema) choices(t schema.Types) (found []valueSchema) {
	var all, offered []*schema.Node
	for _, n := range f.nodes {
		all = append(all, n.Conjuncts()...)
	}
	for _, n := range all {
		offered = append(offered, n.AnyOf...)
	}
	for _, choice := range offered {
		if choice.Admits&t != 0 {
			found = append(found, valueSchema{slices.Concat(all, choice.Conjuncts()), f.maker, f.written})
		}
	}
	if found == nil {
		return []valueSchema{{all, f.maker, f.written}}
	}
	return found
}

// names lists the fields of every choice.
func (f valueSchema) names() []string { return schema.PropertyNames(schema.Expand(f.nodes)) }

func (f valueSchema) requires(name string) bool {
	return slices.Contains(schema.RequiredNames(f.choices(schema.ObjectType)[0].nodes), name)
}

// field gives the schema of a field, in the first choice that has it.
func (f valueSchema) field(name string) valueSchema {
	written, _ := f.written.(map[string]any)
	for _, choice := range f.choices(schema.ObjectType) {
		if nodes := (&schema.Walker{Steps: maxSteps}).FieldSchemas(choice.nodes, name); nodes != nil {
			return valueSchema{nodes, f.maker, written[name]}
		}
	}
	return valueSchema{maker: f.maker}
}

// entry gives the schema of a list's items.
func (f valueSchema) entry() valueSchema {
	out := valueSchema{nodes: schema.ItemSchemas(f.choices(schema.ArrayType)[0].nodes, 0), maker: f.maker}
	if written, _ := f.written.([]any); len(written) > 0 {
		out.written = written[0]
	}
	return out
}

// example gives a new value that fits, or nil.
func (f valueSchema) example(rng *rand.Rand) any {
	if f.written != nil && f.fits(f.written) {
		return protocol.Clone(f.written)
	}
	if len(f.nodes) == 0 {
		return nil
	}
	v, _ := f.maker.Part(f.nodes, rng) // nil if nothing fits
	return protocol.Clone(v)
}

// exampleFields is example for an object. It never gives nil.
func (f valueSchema) exampleFields(rng *rand.Rand) map[string]any {
	if fields, ok := f.choices(schema.ObjectType)[0].example(rng).(map[string]any); ok {
		return fields
	}
	return map[string]any{}
}

// named gives the fields that the schema names, or all of them if it names none.
func (f valueSchema) named(fields map[string]any) map[string]any {
	names := f.names()
	if len(names) == 0 {
		return fields
	}
	out := make(map[string]any, len(names))
	for _, name := range names {
		if v, ok := fields[name]; ok {
			out[name] = v
		}
	}
	return out
}

// fit gives the value that fits and is most like v, and false if there is none. It does not change v.
func (f valueSchema) fit(v any, rng *rand.Rand) (any, bool) {
	if f.fits(v) {
		return v, true
	}
	var candidates []any
	switch v := v.(type) {
	case nil:
	case map[string]any:
		if f.admits(schema.ObjectType) {
			return f.fitObject(v, rng)
		}
		candidates = []any{text(v), v[firstNamed(keysOf(v), idFields)]}
	case []any:
		entry, items := f.entry(), []any{}
		for _, item := range v {
			if fitted, ok := entry.fit(item, rng); ok {
				items = append(items, fitted)
			}
		}
		candidates = []any{items}
	default:
		parsed, _ := protocol.Decode([]byte(text(v)))
		switch {
		case f.isList():
			return f.fit([]any{v}, rng)
		case f.isObject():
			return f.objectNamed(v, rng)
		case parsed != nil:
			candidates = []any{parsed, text(v)}
		}
	}
	if i := slices.IndexFunc(candidates, f.fits); i >= 0 {
		return candidates[i], true
	}
	return nil, false
}

// objectNamed gives an example that has this id or name.
func (f valueSchema) objectNamed(key any, rng *rand.Rand) (any, bool) {
	names, words := f.names(), idFields+" "+numberFields+" "+nameFields
	if _, isText := key.(string); isText {
		words = nameFields + " " + idFields + " " + titleFields
	}
	fields, name := f.exampleFields(rng), firstNamed(names, words)
	if name == "" {
		return nil, false
	}
	fields[name] = key
	return f.fitObject(fields, rng)
}

// fitObject takes the choice that keeps the most fields as they are.
func (f valueSchema) fitObject(fields map[string]any, rng *rand.Rand) (best any, ok bool) {
	most := -1
	for _, choice := range f.choices(schema.ObjectType) {
		if repaired, kept := choice.repair(fields, rng); kept > most && f.fits(repaired) {
			best, most = repaired, kept
		}
	}
	if most >= 0 {
		return best, true
	}
	// A rule spans several fields, so start from an example and take each field that leaves it valid.
	out, ok := f.example(rng).(map[string]any)
	if !ok {
		return nil, false
	}
	for _, name := range keysOf(fields) {
		changed := maps.Clone(out)
		if changed[name] = fields[name]; f.fits(changed) {
			out = changed
		}
	}
	return out, true
}

// repair fits each field by itself, and adds those that are required. Kept counts the ones that needed no change.
func (f valueSchema) repair(fields map[string]any, rng *rand.Rand) (out map[string]any, kept int) {
	out = make(map[string]any, len(fields))
	w := schema.Walker{Steps: maxSteps}
	for _, name := range keysOf(fields) {
		field := valueSchema{nodes: w.FieldSchemas(f.nodes, name), maker: f.maker}
		if field.fits(fields[name]) {
			out[name], kept = fields[name], kept+min(len(field.nodes), 1)
		} else if v, ok := field.fit(fields[name], rng); ok {
			out[name] = v
		}
	}
	var made map[string]any
	for _, name := range schema.RequiredNames(f.nodes) {
		if _, present := out[name]; !present {
			if made == nil {
				made, _ = f.example(rng).(map[string]any)
			}
			out[name] = made[name]
		}
	}
	return out, kept
}

// setFirst sets a field to the first of the values that fits, and reports whether there was one.
func (f valueSchema) setFirst(fields map[string]any, name string, values ...any) bool {
	field := f.field(name)
	i := slices.IndexFunc(values, field.fits)
	if i >= 0 {
		fields[name] = values[i]
	}
	return i >= 0
}

// unset gives a field no value: null if that fits, and otherwise none at all if it is optional.
func (f valueSchema) unset(fields map[string]any, name string) bool {
	// Readers differ on a null for an object that is nullable in only one part of an allOf, so it is left out if it can be.
	if field := f.field(name); field.isNullable() && (!field.isObject() || f.requires(name)) {
		fields[name] = nil
		return true
	}
	if f.requires(name) {
		return false
	}
	delete(fields, name)
	return true
}
