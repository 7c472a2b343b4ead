package postman

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// param is one param of a tool.
type param struct {
	// kind is its JSON type, or "" for any.
	name, kind, description, pattern string
	// example is the saved value, or nil. With isDefault, it is sent when the caller gives none.
	example             protocol.Raw
	isDefault, optional bool
}

// textParam makes a param for a value that is sent as text.
func textParam(name, saved, description string) *param {
	p := &param{name: name, kind: "string", description: description}
	if match := typeName.FindStringSubmatch(saved); match != nil {
		kinds := map[string]string{"integer": "integer", "long": "integer", "number": "number", "float": "number", "double": "number", "boolean": "boolean"}
		p.kind = cmp.Or(kinds[match[1]], "string")
	} else if saved != "" {
		p.example = protocol.Quote(saved)
	}
	return p
}

// jsonParam makes a param of the type of a saved JSON value.
func jsonParam(name string, saved protocol.Raw) *param {
	if text, ok := protocol.Unquote(saved); ok {
		return textParam(name, text, "")
	}
	// A whole number in an example says nothing against fractions.
	kinds := map[byte]string{'{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': ""}
	kind, found := kinds[saved[0]]
	if !found {
		kind = "number"
	}
	return &param{name: name, kind: kind, example: saved}
}

func (p *param) schema() protocol.Raw {
	var schema protocol.Object
	for _, keyword := range [][2]string{{"type", p.kind}, {"description", p.description}, {"pattern", p.pattern}} {
		if keyword[1] != "" {
			schema = schema.WithText(keyword[0], keyword[1])
		}
	}
	if p.kind == "array" {
		// Some models' APIs refuse an array that does not say what its items are.
		schema = schema.With("items", itemSchema(p.example))
	}
	if p.isDefault && p.example != nil {
		return schema.With("default", p.example).Raw()
	}
	if p.example != nil {
		schema = schema.With("examples", protocol.List([]protocol.Raw{p.example}))
	}
	if p.optional {
		schema = schema.With("optional", protocol.Raw("true"))
	}
	// In a field list, "type: string" would be read as the type of the whole.
	if len(schema) == 1 && p.kind != "" && p.name != "type" {
		return protocol.Quote(p.kind)
	}
	return schema.Raw()
}

// itemSchema gives the type that all the items of a list have, if they have one.
func itemSchema(list protocol.Raw) protocol.Raw {
	var items []json.RawMessage
	_ = json.Unmarshal(list, &items) // with no example there are none
	var kinds []string
	for _, item := range items {
		kind := jsonParam("", protocol.Raw(item)).kind
		if item[0] == '"' {
			kind = "string"
		}
		kinds = append(kinds, kind)
	}
	if kinds = slices.Compact(kinds); len(kinds) != 1 || kinds[0] == "" || kinds[0] == "array" {
		return protocol.Raw("{}")
	}
	return protocol.Object{}.WithText("type", kinds[0]).Raw()
}

// add gives a param a free name, and gives the expression that reads it.
func (t *tool) add(p *param) string {
	wanted := cmp.Or(importers.CleanName(t.credentials.redact(p.name)), "value")
	p.name = t.paramNames.Claim(wanted, wanted, wanted+"_2", wanted+"_3", wanted+"_4")
	p.description = t.prose(p.description)
	t.params = append(t.params, p)
	return importers.Param(p.name)
}

// place says how variables are filled in at one place in a request.
type place struct {
	// escape writes plain text; if nil, importers.Literal does.
	escape func(string) string
	// description is that of a param whose variable has none, and pattern is what its value must match.
	description, pattern string
	// isJSON marks a variable outside quotes in JSON, whose value may be of any type.
	isJSON bool
}

var inPath = place{escape: escapePath}

func expression(code string) string { return "${{ " + code + " }}" }

// template gives text, whose credentials have been hidden, with expressions for its variables.
func (t *tool) template(text string, at place) string {
	escape := at.escape
	if escape == nil {
		escape = importers.Literal
	}
	return mapParts(text, escape, func(name string) string {
		code := t.variable(name, at)
		// A dynamic variable may be a number, which between quotes is text.
		if !at.isJSON && onlyReference(text) != "" && slices.Contains([]string{"$timestamp", "$randomInt", "$randomBoolean", "$randomPrice"}, name) {
			code = "string(" + code + ")"
		}
		return expression(code)
	})
}

// variable gives the expression for a variable: a secret, a function, or a param whose default is its value.
func (t *tool) variable(name string, at place) string {
	if code := dynamicVariables[name]; code != "" {
		return code
	}
	if s := t.credentials.secretOf(name); s != nil {
		if t.surveying {
			return "secrets"
		}
		return t.out.Secret(t.credentials.nameOf(s, t.name))
	}
	declared := t.variables[name]
	p := t.byVariable[name]
	if p == nil {
		p = textParam(name, string(declared.Value), cmp.Or(string(declared.Description), at.description))
		if value := strings.TrimSpace(string(declared.Value)); at.isJSON && json.Valid([]byte(value)) {
			p.kind, p.example = jsonParam(name, protocol.Raw(value)).kind, protocol.Raw(value)
		} else if at.isJSON && value == "" {
			p.kind = ""
		}
		p.isDefault, t.byVariable[name] = true, p
		t.add(p)
		if strings.HasPrefix(name, "$") {
			t.note("dynamic variables that no function makes are params", name)
		}
	}
	if at.pattern != "" {
		p.pattern, p.isDefault = at.pattern, false
	}
	// The same variable may stand both inside and outside quotes.
	code := importers.Param(p.name)
	if at.isJSON && p.kind == "string" && p.example == nil {
		return "fromJSON(" + code + ")"
	} else if !at.isJSON && p.kind == "" {
		return "string(" + code + ")"
	}
	return code
}

// fields converts a query or a form. A saved value is a param's default in a query, and its example in a form.
func (t *tool) fields(all pairs, where certainty) (out protocol.Object) {
	byName := map[string]pairs{}
	var names []string
	for _, p := range all {
		name := t.variables.expand(string(p.Key), always)
		if name != "" && byName[name] == nil {
			names = append(names, name)
		}
		byName[name] = append(byName[name], p)
	}
	for _, name := range names {
		group := slices.DeleteFunc(slices.Clone(byName[name]), func(p pair) bool { return p.Disabled })
		if len(group) == 0 {
			group = byName[name][:1]
		}
		if t.isFixedName(name) {
			out = out.With(name, t.field(name, group, where))
		}
	}
	return out
}

// isFixedName reports whether a field can have this name in a config, and notes one that can't.
func (t *tool) isFixedName(name string) bool {
	if strings.Contains(t.credentials.hideInText(name), "{{") {
		t.note("fields whose name is a variable or a credential are left out", t.name)
		return false
	}
	return true
}

// field converts the pairs that have one name. It gives nil if they are left out.
func (t *tool) field(name string, group pairs, where certainty) protocol.Raw {
	first := group[0]
	if first.Type == "file" {
		return t.file(name, group)
	}
	if first.ContentType != "" {
		t.note("the content types of a form's text fields are left out", t.name)
	}
	var values []string
	for _, p := range group {
		values = append(values, t.credentials.hide(name, t.variables.expand(string(p.Value), t.variables.isCompound), where))
	}
	if slices.ContainsFunc(values, reference.MatchString) && !first.Disabled {
		for i, value := range values {
			values[i] = t.template(value, place{description: string(group[i].Description)})
		}
		if len(values) > 1 {
			return protocol.QuoteAll(values)
		}
		return protocol.Quote(values[0])
	}
	if first.Disabled && isCredential(name, string(first.Value), where) {
		t.note("disabled credentials are left out", name)
		return nil
	}
	if reference.MatchString(values[0]) {
		values[0] = ""
	}
	p := textParam(name, values[0], string(first.Description))
	if len(values) > 1 {
		p.kind, p.example = "array", protocol.QuoteAll(values)
	}
	p.optional, p.isDefault = true, where == inSetting && !first.Disabled
	return protocol.Quote(expression(t.add(p)))
}

// file converts the files of a form that have one name. The paths that Postman saved are never read.
func (t *tool) file(name string, group pairs) protocol.Raw {
	first := group[0]
	content := &param{name: name, kind: "string", optional: first.Disabled, description: strings.TrimSpace("A file, in base64. " + string(first.Description))}
	if len(group) > 1 {
		content.kind, content.description = "array", "Files, each in base64."
		return protocol.Quote(expression("map(" + t.add(content) + ", ({base64: #}))"))
	}
	file := protocol.Object{}.WithText("base64", expression(t.add(content))).
		WithText("filename", expression(t.add(&param{name: name + "_filename", kind: "string", optional: true})))
	if first.ContentType != "" {
		file = file.WithText("content_type", t.setting("", string(first.ContentType)))
	}
	return file.Raw()
}

// setting converts a header's value or the like, which is the same in each call if its variables have values.
func (t *tool) setting(name, value string) string {
	value = t.credentials.hide(name, value, inSetting)
	return t.template(t.credentials.hideInText(t.variables.expand(value, always)), place{})
}
