package postman

import (
	"slices"
	"strings"

	"mcpproxy/internal/protocol"
)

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
