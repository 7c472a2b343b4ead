package postman

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// place says how variables are filled in at one place in a request.
type place struct {
	// isPath marks a URL's path, where the collection's text is percent-encoded.
	isPath bool
	// isQuery marks a query, or a form written as one, where it is too.
	isQuery bool
	// isBody marks a body, which has a secret only for a variable that is the collection's own credential.
	isBody bool
	// description is that of a param whose variable has none.
	description string
	// pattern is what a param's value must match, or nil.
	pattern *regexp.Regexp
	// isJSON marks a variable outside quotes in JSON, whose value may be of any type.
	isJSON bool
}

var (
	inPath  = place{isPath: true}
	inQuery = place{isQuery: true}
	inBody  = place{isBody: true}
)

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
		return importers.Expression(code)
	})
}

// variable gives the expression for a variable: a secret, a function or a param.
func (t *tool) variable(name string, at place) string {
	if code := dynamicVariables[name]; code != "" {
		return code
	}
	wanted := name
	if s := t.credentials.secretOf(name); s != nil {
		if t.onlyFindsCredentials {
			return "secrets"
		}
		if !at.isBody || t.credentials.isOwn(name) {
			return t.out.Secret(t.credentials.nameOf(s, t.name))
		}
		wanted = s.wanted
	}
	p := t.byVariable[name]
	if p == nil {
		p = t.variableParam(wanted, t.variables[name], at)
		t.byVariable[name] = p
		t.add(p)
		if strings.HasPrefix(name, "$") {
			t.note("dynamic variables that no function makes are params", name)
		}
	}
	example, _ := protocol.Unquote(p.example)
	if at.pattern != nil {
		p.pattern, p.isDefault = at.pattern.String(), false
		if !at.pattern.MatchString(example) {
			p.example = nil
		}
	}
	// The same variable may stand both inside and outside quotes.
	switch code := importers.Param(p.name); {
	case at.isPath && strings.Contains(example, "/"):
		return "segments(" + code + ")"
	case at.isJSON && p.kind == "string" && p.example == nil:
		return "fromJSON(" + code + ")"
	case !at.isJSON && (p.kind == "" || at.isBody && p.otherKind != ""):
		return "string(" + code + ")"
	default:
		return code
	}
}

// variableParam makes the param of a variable. Its saved value is a default only in a read, and if no script sets it.
// A credential is not among the declared variables, so it has no example.
func (t *tool) variableParam(name string, declared pair, at place) *param {
	saved := string(declared.Value)
	switch {
	case declared.setByScript && reference.MatchString(saved):
		saved = ""
	case at.isPath:
		saved = unescapePath(saved)
	case at.isQuery:
		saved = unescapeQuery(saved)
	}
	p := textParam(name, saved, cmp.Or(string(declared.Description), at.description))
	if value := strings.TrimSpace(saved); at.isJSON && json.Valid([]byte(value)) {
		p.kind, p.example = jsonParam(name, protocol.Raw(value)).kind, protocol.Raw(value)
	} else if at.isJSON && value == "" {
		p.kind = ""
	} else if at.isQuery {
		p.otherKind = scalarKind(saved)
	}
	p.isDefault = importers.IsReadOnly(t.method) && !declared.setByScript
	return p
}

// setting converts a header's value or the like, which is the same in each call if its variables have values
// that no script sets.
func (t *tool) setting(name, value string) string {
	value = t.credentials.hide(name, value, inSetting)
	return t.template(t.credentials.hideInText(t.variables.expand(value, t.variables.isConstant)), place{})
}
