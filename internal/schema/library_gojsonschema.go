package schema

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"mcpproxy/internal/protocol"
)

// usesDraftLibrary reports whether gojsonschema checks values against n.
func (n *Node) usesDraftLibrary() bool {
	drafts := &n.doc.set.library.drafts
	uses, known := drafts.Load(n)
	if !known {
		uses = newBundle(n, true).dialect <= draft7 && !slices.ContainsFunc(n.Reachable(), (*Node).exceedsDraftLibrary)
		drafts.Store(n, uses)
	}
	return uses.(bool)
}

// exceedsDraftLibrary reports whether gojsonschema would get n wrong: it applies formats to numbers, and has only Go's
// engine for patterns.
func (n *Node) exceedsDraftLibrary() bool {
	return n.Types&NumberType != 0 && n.assertsFormat(n.Format()) || n.Pattern.Backtracks() ||
		slices.ContainsFunc(n.Patterns, func(p PatternProperty) bool { return p.Pattern.Backtracks() })
}

// newDraftValidator compiles a bundle in draft 4, 6 or 7. The library would fetch a $ref to a URL, but the only
// references in a bundle are to its own definitions.
func newDraftValidator(doc any) (validator, error) {
	compiled, err := gojsonschema.NewSchema(gojsonschema.NewRawLoader(doc))
	if err != nil {
		return nil, err
	}
	return func(v any) (found []finding) {
		result, err := compiled.Validate(gojsonschema.NewRawLoader(v))
		if err != nil {
			return []finding{{text: "is not a JSON value"}}
		}
		for _, e := range result.Errors() {
			if f, ok := draftFinding(e); ok {
				found = append(found, f)
			}
		}
		if len(found) == 0 && !result.Valid() {
			found = append(found, finding{})
		}
		return found
	}, nil
}

// draftKeywords turns gojsonschema's names for errors into the keys of messages.
var draftKeywords = map[string]string{
	"number_any_of": "anyOf", "number_one_of": "oneOf", "number_not": "not",
	"number_gte": "minimum", "number_gt": "exclusiveMinimum", "number_lte": "maximum", "number_lt": "exclusiveMaximum",
	"multiple_of": "multipleOf", "string_gte": "minLength", "string_lte": "maxLength",
	"array_min_items": "minItems", "array_max_items": "maxItems", "unique": "uniqueItems",
	"array_no_additional_items": "additionalItems",
	"array_min_properties":      "minProperties", "array_max_properties": "maxProperties",
	"pattern": "pattern", "format": "format", "contains": "contains",
}

// draftFinding gives false for an error that only announces others.
func draftFinding(e gojsonschema.ResultError) (finding, bool) {
	const separator = "\x00"
	at := strings.Split(e.Context().String(separator), separator)[1:]
	detail := func(key string) string { return fmt.Sprint(e.Details()[key]) }
	switch e.Type() {
	case "number_all_of", "condition_then", "condition_else":
		return finding{}, false
	case "invalid_type":
		expected := strings.Split(strings.Trim(detail("expected"), "[]"), ",")
		return finding{path: at, keyword: "type", types: typesNamed(expected)}, true
	case "required":
		return finding{path: extend(at, detail("property")), keyword: "required"}, true
	case "missing_dependency":
		return finding{path: extend(at, detail("dependency")), keyword: "dependency"}, true
	case "additional_property_not_allowed":
		return finding{path: extend(at, detail("property")), keyword: "additionalProperties"}, true
	case "invalid_property_name":
		return finding{path: at, keyword: "propertyNames", want: strconv.Quote(shorten(detail("property")))}, true
	case "enum", "const":
		allowed, _ := protocol.Decode([]byte("[" + detail("allowed") + "]"))
		choices, _ := allowed.([]any)
		return finding{path: at, keyword: "enum", choices: choices}, true
	}
	f := finding{path: at, keyword: draftKeywords[e.Type()]}
	for _, key := range []string{"min", "max", "multiple", "pattern", "format"} {
		if number, ok := e.Details()[key].(*big.Float); ok {
			f.want = number.Text('f', -1)
		} else if e.Details()[key] != nil {
			f.want = detail(key)
		}
	}
	return f, true
}
