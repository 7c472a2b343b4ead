package mcp

import (
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// maxRepairDepth bounds how far into a schema repairs go, since each level reads all that is below it.
const maxRepairDepth = 32

// repairOutputSchema also leaves out a schema that does not compile, since clients compile each one as they read the list.
func repairOutputSchema(raw protocol.Raw) protocol.Raw {
	raw = repairToolSchema(raw)
	if _, err := schema.CompileForeign(raw); err != nil {
		return nil
	}
	return raw
}

// repairToolSchema repairs a whole schema. A tool may have only an object there.
func repairToolSchema(raw protocol.Raw) protocol.Raw {
	if raw.Kind() != '{' {
		return nil
	}
	return repairSchema(raw, 0)
}

// repairSchema leaves out the keywords whose values are of the wrong kind, such as the null, or the [] for {}, that some
// languages write for nothing. What is no schema at all becomes one that admits anything.
func repairSchema(raw protocol.Raw, depth int) protocol.Raw {
	if kind := raw.Kind(); kind == 't' || kind == 'f' || depth > maxRepairDepth {
		return raw
	}
	keywords, err := protocol.ParseObject(raw)
	if err != nil {
		return protocol.Raw("{}")
	}
	inner := func(raw protocol.Raw) protocol.Raw { return repairSchema(raw, depth+1) }
	keywords, changed := repairMembers(keywords, func(keyword string) repair {
		switch keyword {
		case "properties", "patternProperties", "$defs", "definitions":
			return mapOf(inner)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			return listOf(inner)
		case "additionalProperties":
			return inner
		case "items":
			return func(raw protocol.Raw) protocol.Raw {
				if items, _ := protocol.ParseList(raw); len(items) > 0 { // as in drafts before 2020-12
					return listOf(inner)(raw)
				}
				return inner(raw)
			}
		case "required":
			return listOf(ofKind(`"`))
		case "enum":
			return ofKind("[")
		case "type":
			return ofKind(`"[`)
		case "$schema", "$ref", "title", "description", "format", "pattern":
			return ofKind(`"`)
		case "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems":
			return ofKind("0")
		}
		return nil
	})
	if changed {
		return keywords.Raw()
	}
	return raw
}

// mapOf gives the repair of an object whose fields are all alike.
func mapOf(field repair) repair {
	return func(raw protocol.Raw) protocol.Raw {
		object, err := protocol.ParseObject(raw)
		if err != nil {
			return nil
		}
		if object, changed := repairMembers(object, func(string) repair { return field }); changed {
			return object.Raw()
		}
		return raw
	}
}
