package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// The functions in this file read schemas in the form that Schema.Bundled gives.

type field struct {
	name     string
	schema   protocol.Raw
	required bool
}

// allOfParts gives a schema and all that it joins with allOf. It follows a $ref only into defs, which may be nil.
func allOfParts(s, defs protocol.Object) []protocol.Object {
	parts, followed := []protocol.Object{s}, map[string]bool{}
	for i := 0; i < len(parts); i++ {
		parts = append(parts, mapSlice(parts[i].List("allOf"), object)...)
		if name := refName(parts[i]); name != "" && !followed[name] {
			followed[name], parts = true, append(parts, defs.Object(name))
		}
	}
	return parts
}

func refName(s protocol.Object) string { return strings.TrimPrefix(s.Text("$ref"), "#/$defs/") }

// fieldsOf gives the properties that a schema names or requires, in the author's order.
func fieldsOf(s, defs protocol.Object) (fields []field) {
	parts, place := allOfParts(s, defs), map[string]int{}
	for _, part := range parts {
		for _, m := range part.Object("properties") {
			if i, seen := place[m.Name]; seen {
				fields[i].schema = protocol.Object{}.With("allOf", protocol.List([]protocol.Raw{fields[i].schema, m.Value})).Raw()
			} else {
				place[m.Name], fields = len(fields), append(fields, field{name: m.Name, schema: m.Value})
			}
		}
	}
	for _, part := range parts {
		for _, name := range protocol.UnquoteAll(part.Get("required")) {
			if _, seen := place[name]; !seen {
				place[name], fields = len(fields), append(fields, field{name: name, schema: protocol.Raw("{}")})
			}
			fields[place[name]].required = true
		}
	}
	return fields
}

// merged gives the keywords of a schema and its allOf as one, for a reader's overview.
func merged(s protocol.Object) (all protocol.Object) {
	for _, part := range slices.Backward(allOfParts(s, nil)) {
		for _, m := range part {
			all = all.With(m.Name, m.Value)
		}
	}
	return all
}

func options(s protocol.Object) []protocol.Raw { return append(s.List("oneOf"), s.List("anyOf")...) }

// typeName gives a schema's type in words, such as "array of string".
func typeName(raw protocol.Raw) string {
	s := merged(object(raw))
	if string(raw) == "false" || string(s.Get("not")) == "{}" {
		return "not allowed"
	}
	var names []string
	for _, quoted := range append(s.List("type"), s.Get("type")) {
		name, ok := protocol.Unquote(quoted)
		if name == "array" && s.Get("items") != nil && s.Get("prefixItems") == nil {
			name += " of " + typeName(s.Get("items"))
		}
		if ok {
			names = append(names, name)
		}
	}
	if names == nil {
		names = schema.Distinct(mapSlice(options(s), typeName))
	}
	if names == nil {
		names = mapSlice(s.List("enum"), protocol.Raw.String)
	}
	if names == nil && s.Get("properties") != nil {
		names = []string{"object"}
	}
	return cmp.Or(refName(s), strings.Join(names, " or "), string(s.Get("const")), "any")
}

// remarks gives a schema's description and its limits, as Markdown for a cell.
func remarks(raw protocol.Raw) string {
	s := merged(object(raw))
	var limits []string
	if s.True("deprecated") {
		limits = append(limits, "deprecated")
	}
	if values := s.List("enum"); values != nil && s.Get("type") != nil { // without one, the values stand for the type
		limits = append(limits, "one of "+codeList(mapSlice(values, protocol.Raw.String)))
	}
	for _, limit := range [][2]string{
		{"const", "always"}, {"format", "format"}, {"pattern", "matches"}, {"minimum", "at least"}, {"exclusiveMinimum", "above"},
		{"maximum", "at most"}, {"exclusiveMaximum", "below"}, {"multipleOf", "a multiple of"}, {"minLength", "length at least"},
		{"maxLength", "length at most"}, {"minItems", "count at least"}, {"maxItems", "count at most"}, {"default", "default"},
	} {
		value := string(s.Get(limit[0]))
		if limit[0] == "format" || limit[0] == "pattern" {
			value = s.Text(limit[0])
		}
		if value != "" {
			limits = append(limits, limit[1]+" "+code(value))
		}
	}
	if s.True("uniqueItems") {
		limits = append(limits, "no duplicates")
	}
	description, rest := inline(cmp.Or(s.Text("description"), s.Text("title"))), strings.Join(limits, "; ")
	if description != "" && rest != "" {
		return description + " (" + rest + ")"
	}
	return description + rest
}

// fieldRows gives a row for each value inside a schema, at any depth. When says which option they belong to, if any.
func fieldRows(path, when string, s protocol.Object) (rows [][]string) {
	add := func(path, required string, raw protocol.Raw) {
		rows = append(rows, []string{code(path), inline(typeName(raw)), required + when, remarks(raw)})
		rows = append(rows, fieldRows(path, when, object(raw))...)
	}
	prefix := path
	if path != "" {
		prefix += "."
	}
	for _, f := range fieldsOf(s, nil) {
		required := "no"
		if f.required {
			required = "yes"
		}
		add(prefix+f.name, required, f.schema)
	}
	s = merged(s)
	for _, m := range s.Object("patternProperties") {
		add(prefix+"/"+m.Name+"/", "no", m.Value)
	}
	if len(s.Object("additionalProperties")) > 0 {
		add(prefix+"*", "no", s.Get("additionalProperties"))
	}
	for i, item := range s.List("prefixItems") {
		add(fmt.Sprintf("%s[%d]", path, i), "no", item)
	}
	if items := s.Get("items"); remarks(items) != "" {
		add(path+"[]", "no", items)
	} else if items != nil {
		rows = append(rows, fieldRows(path+"[]", when, object(items))...)
	}
	for i, option := range options(s) {
		rows = append(rows, fieldRows(path, fmt.Sprintf("%s, in option %d", when, i+1), object(option))...)
	}
	return rows
}
