package postman

import (
	"slices"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// fields converts a query or a form. A saved value is a param's default in the query of a read, and otherwise its example.
func (t *tool) fields(all pairs, at place) (out protocol.Object) {
	byName := map[string]pairs{}
	var names []string
	for _, p := range all {
		name := t.variables.expand(string(p.Key), always)
		if name != "" && byName[name] == nil {
			names = append(names, name)
		}
		byName[name] = append(byName[name], p)
	}
	enabled := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(byName[name], func(p pair) bool { return !p.Disabled })
	})
	for _, name := range names {
		group := slices.DeleteFunc(slices.Clone(byName[name]), func(p pair) bool { return p.Disabled })
		if len(group) == 0 {
			group = byName[name][:1]
		}
		if t.isFixedName(name) {
			out = out.With(name, t.field(name, group, at, len(enabled) == 1))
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

// field converts the pairs that have one name. It gives nil if they are left out. With isLone, no other name is enabled.
func (t *tool) field(name string, group pairs, at place, isLone bool) protocol.Raw {
	first := group[0]
	if first.Type == "file" {
		return t.file(name, group)
	}
	if first.ContentType != "" {
		t.note("the content types of a form's text fields are left out", t.name)
	}
	var values []string
	for _, p := range group {
		if value := t.variables.expand(string(p.Value), t.variables.isCompound); at.isBody {
			values = append(values, t.credentials.hideInBody(name, value))
		} else {
			values = append(values, t.credentials.hide(name, value, inSetting))
		}
	}
	if slices.ContainsFunc(values, reference.MatchString) && !first.Disabled {
		for i, value := range values {
			at.description = string(group[i].Description)
			values[i] = t.template(value, at)
		}
		if len(values) > 1 {
			return protocol.QuoteAll(values)
		}
		return protocol.Quote(values[0])
	}
	if first.Disabled && !at.isBody && isCredential(name, string(first.Value), inSetting) {
		t.note("disabled credentials are left out", name)
		return nil
	}
	if reference.MatchString(values[0]) {
		values[0] = ""
	}
	p := textParam(name, values[0], string(first.Description))
	if len(values) > 1 {
		p.kind, p.example = "array", protocol.QuoteAll(values)
	} else if !at.isBody {
		p.otherKind = scalarKind(values[0])
	}
	switch {
	case first.Disabled:
		p.optional = true
	case at.isBody:
		p.optional = !isLone
	case importers.IsReadOnly(t.method):
		p.optional, p.isDefault = true, true
	default:
		// A write's saved query may say what to act on. With none, it might act on everything.
		p.optional = first.Value == ""
	}
	return protocol.Quote(importers.Expression(t.add(p)))
}

// file converts the files of a form that have one name. The paths that Postman saved are never read.
func (t *tool) file(name string, group pairs) protocol.Raw {
	first := group[0]
	content := &param{name: name, kind: "string", optional: first.Disabled, description: strings.TrimSpace("A file, in base64. " + string(first.Description))}
	if len(group) > 1 {
		content.kind, content.description = "array", "Files, each in base64."
		return protocol.Quote(importers.Expression("map(" + t.add(content) + ", ({base64: #}))"))
	}
	file := protocol.Object{}.WithText("base64", importers.Expression(t.add(content))).
		WithText("filename", importers.Expression(t.add(&param{name: name + "_filename", kind: "string", optional: true})))
	if first.ContentType != "" {
		file = file.WithText("content_type", t.setting("", string(first.ContentType)))
	}
	return file.Raw()
}
