package postman

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// param is one param of a tool.
type param struct {
	// kind is its JSON type, or "" for any.
	name, kind, description, pattern string
	// otherKind is a second type that it takes, or "".
	otherKind string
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

var decimal = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(\.\d+)?$`)

// scalarKind gives the JSON type that a text spells, such as integer for "1", or "" if it is only text.
func scalarKind(saved string) string {
	switch match := decimal.FindStringSubmatch(saved); {
	case saved == "true" || saved == "false":
		return "boolean"
	case match == nil:
		return ""
	case match[1] == "":
		return "integer"
	}
	return "number"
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
	if p.otherKind != "" {
		schema = schema.With("type", protocol.QuoteAll([]string{p.kind, p.otherKind}))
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
