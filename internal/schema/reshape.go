package schema

import (
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

// UncutText is the length up to which a text is never cut into parts.
const UncutText = 128

// Picked gives the schema of what is left of a value when only some paths are kept.
func (s *Schema) Picked(paths protocol.Paths) *Schema {
	root := s.Bundled()
	defs := root.Object("$defs")
	n := narrower{defs: defs, open: map[string]bool{}}
	return recompile(n.narrow(root.Raw(), paths), defs)
}

// narrower writes the schema of picked values. Along the paths it keeps only the keywords that picking can't break.
type narrower struct {
	defs protocol.Object
	// open has the definitions that it is inside, with the paths that it has there.
	open map[string]bool
}

func (n narrower) narrow(raw protocol.Raw, paths protocol.Paths) protocol.Raw {
	in, err := protocol.ParseObject(raw)
	if err != nil { // true or false
		return raw
	}
	if name, ok := strings.CutPrefix(in.Text("$ref"), "#/$defs/"); ok {
		key := strings.Join(append([]string{name}, paths...), "\x00")
		if n.open[key] { // as in a list of lists
			return protocol.Raw("{}")
		}
		n.open[key] = true
		defer delete(n.open, key)
		return n.narrow(n.defs.Get(name), paths)
	}
	out := mapSubschemas(in, func(sub protocol.Raw) protocol.Raw { return n.narrow(sub, paths) }, "type", "title", "description", "minItems", "maxItems")
	var properties protocol.Object
	for _, m := range in.Object("properties") {
		if inside, whole := paths.Below(m.Name); whole {
			properties = append(properties, m)
		} else if inside != nil {
			properties = append(properties, protocol.Member{Name: m.Name, Value: n.narrow(m.Value, inside)})
		}
	}
	required := slices.DeleteFunc(protocol.UnquoteAll(in.Get("required")), func(name string) bool {
		inside, whole := paths.Below(name)
		return !whole && inside == nil
	})
	if properties != nil {
		out = out.With("properties", properties.Raw())
	}
	if len(required) > 0 {
		out = out.With("required", protocol.QuoteAll(required))
	}
	return out.Raw()
}

// mapSubschemas gives some keywords of a schema as they are, and those whose schemas apply to the same value or to each of its
// items with each of those changed. A changed choice may overlap another, so oneOf becomes anyOf.
func mapSubschemas(in protocol.Object, change func(protocol.Raw) protocol.Raw, keep ...string) protocol.Object {
	out := in.Filter(func(name string) bool { return slices.Contains(keep, name) })
	if items := in.Get("items"); items != nil && in.Get("prefixItems") == nil {
		out = out.With("items", change(items))
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		subs := in.List(keyword)
		for i, sub := range subs {
			subs[i] = change(sub)
		}
		if subs != nil {
			out = out.With(strings.Replace(keyword, "one", "any", 1), protocol.List(subs))
		}
	}
	return out
}

// Loosened gives the schema of any part of a value whose lists and long texts are cut short, and which may lack fields.
func (s *Schema) Loosened() *Schema {
	root := s.Bundled()
	return recompile(loosen(root.Raw()), loosenEach(root.Object("$defs")))
}

func loosen(raw protocol.Raw) protocol.Raw {
	in, err := protocol.ParseObject(raw)
	if err != nil { // true or false
		return raw
	}
	out := mapSubschemas(in, loosen, "$ref", "type", "title", "description", "deprecated", "maxItems", "maxLength",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
	for _, keyword := range []string{"properties", "patternProperties"} {
		if subs := in.Object(keyword); subs != nil {
			out = out.With(keyword, loosenEach(subs).Raw())
		}
	}
	if others := in.Get("additionalProperties"); others != nil {
		out = out.With("additionalProperties", loosen(others))
	}
	if !slices.ContainsFunc(in.List("enum"), mayBeCut) {
		out = out.With("enum", in.Get("enum"))
	}
	if !mayBeCut(in.Get("const")) {
		out = out.With("const", in.Get("const"))
	}
	if slices.Contains([]string{"date", "date-time", "time", "uuid", "ipv4", "ipv6"}, in.Text("format")) { // which are short
		out = out.With("format", in.Get("format"))
	}
	return out.Raw()
}

func mayBeCut(value protocol.Raw) bool {
	return len(value) > UncutText || value.Kind() == '[' || value.Kind() == '{'
}

func loosenEach(subs protocol.Object) protocol.Object {
	for i, m := range subs {
		subs[i].Value = loosen(m.Value)
	}
	return subs
}

// recompile gives the schema with this root, and those of the definitions that it uses.
func recompile(root protocol.Raw, defs protocol.Object) *Schema {
	whole, err := protocol.ParseObject(root)
	if err == nil && defs != nil {
		root = whole.With("$defs", defs.Raw()).Raw()
	}
	s, _ := CompileForeign(root) // all of it comes from one that compiled
	s, _ = CompileForeign(s.Bundled().Raw())
	return s
}
