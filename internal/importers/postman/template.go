package postman

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// place says how variables are filled in at one place in a request.
type place struct {
	// isPath marks a URL's path, where the collection's text is percent-encoded.
	isPath bool
	// description is that of a param whose variable has none, and pattern is what its value must match.
	description, pattern string
	// isJSON marks a variable outside quotes in JSON, whose value may be of any type.
	isJSON bool
}

var inPath = place{isPath: true}

func expression(code string) string { return "${{ " + code + " }}" }

// template gives text, whose credentials have been hidden, with expressions for its variables.
func (t *tool) template(text string, at place) string {
	escape := importers.Literal
	if at.isPath {
		escape = escapePath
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
		if t.onlyFindsCredentials {
			return "secrets"
		}
		return t.out.Secret(t.credentials.nameOf(s, t.name))
	}
	declared := t.variables[name]
	p := t.byVariable[name]
	if p == nil {
		saved := string(declared.Value)
		if at.isPath {
			saved = unescapePath(saved)
		}
		p = textParam(name, saved, cmp.Or(string(declared.Description), at.description))
		if value := strings.TrimSpace(saved); at.isJSON && json.Valid([]byte(value)) {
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

// setting converts a header's value or the like, which is the same in each call if its variables have values.
func (t *tool) setting(name, value string) string {
	value = t.credentials.hide(name, value, inSetting)
	return t.template(t.credentials.hideInText(t.variables.expand(value, always)), place{})
}
