package contract

import (
	"slices"
	"strconv"

	"mcpproxy/internal/protocol"
)

// components gathers the definitions of every schema in an OpenRPC document.
type components struct {
	schemas protocol.Object
	// suffixes has what was added to the names of each $defs so far, by its text, so that equal ones are shared.
	suffixes map[string]string
}

// embed moves a bundled schema's definitions into the components, and gives a function that converts its parts to draft-07.
func (c *components) embed(bundled protocol.Object) func(protocol.Raw) protocol.Raw {
	defs, text := bundled.Object("$defs"), string(bundled.Get("$defs"))
	suffix, known := c.suffixes[text]
	if !known {
		taken := func(def protocol.Member) bool { return c.schemas.Get(def.Name+suffix) != nil }
		for n := len(c.suffixes) + 1; slices.ContainsFunc(defs, taken); n++ {
			suffix = "_" + strconv.Itoa(n)
		}
		c.suffixes[text] = suffix
		for _, def := range defs {
			c.schemas = append(c.schemas, protocol.Member{Name: def.Name + suffix, Value: draft7(def.Value, suffix)})
		}
	}
	return func(raw protocol.Raw) protocol.Raw { return draft7(raw, suffix) }
}

// draft7 converts a part of a bundled schema. A keyword that draft-07 has no word for stays, and is ignored by it.
func draft7(raw protocol.Raw, suffix string) protocol.Raw {
	if raw.Kind() != '{' {
		return raw
	}
	convert := func(sub protocol.Raw) protocol.Raw { return draft7(sub, suffix) }
	s := object(raw).Without("$defs")
	for i, m := range s {
		switch m.Name {
		case "$ref":
			s[i].Value = protocol.Quote("#/components/schemas/" + refName(s) + suffix)
		case "items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else",
			"unevaluatedItems", "unevaluatedProperties", "contentSchema":
			s[i].Value = convert(m.Value)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			s[i].Value = list(s.List(m.Name), convert)
		case "properties", "patternProperties", "dependentSchemas", "dependencies":
			subs := object(m.Value)
			for j := range subs {
				subs[j].Value = convert(subs[j].Value)
			}
			s[i].Value = subs.Raw()
		}
	}
	if tuple := s.Get("prefixItems"); tuple != nil {
		s = s.Without("prefixItems").With("additionalItems", s.Get("items")).With("items", tuple)
	}
	for _, keyword := range []string{"dependentRequired", "dependentSchemas"} {
		if rules := s.Get(keyword); rules != nil {
			rule := protocol.Object{}.With("dependencies", rules).Raw()
			s = s.Without(keyword).With("allOf", protocol.List(append(s.List("allOf"), rule)))
		}
	}
	return s.Raw()
}
