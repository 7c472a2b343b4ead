package config

import "encoding/json"

type object = map[string]any

// JSONSchema returns the JSON Schema of a config file, for editors. It is draft 7, which they all read.
//
// A file may be a layer that completes another, so keys are required only where layers never merge: inside a body.
func JSONSchema(steps []StepKind) []byte {
	w := schemaWriter{definitions: object{
		"expression": object{"type": "string", "pattern": `\$\{\{`, "description": "An expression, evaluated at load."},
	}}
	root := w.structSchema(configShape(steps), false)
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "mcpproxy config"
	root["patternProperties"] = object{"^x-": object{"description": "Ignored: a home for YAML anchors."}}
	root["definitions"] = w.definitions
	data, _ := json.MarshalIndent(root, "", "  ") // Maps, lists and scalars always marshal.
	return append(data, '\n')
}

type schemaWriter struct{ definitions object }

func reference(name string) object { return object{"$ref": "#/definitions/" + name} }

// structSchema describes s. whole says that it is never merged with another layer's.
func (w schemaWriter) structSchema(s *shape, whole bool) object {
	properties := object{}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, k := range s.keys {
		property := w.schema(k.shape, k, whole || k.group == bodyGroup)
		property["description"] = k.doc
		if k.defaultText != "" {
			property["default"] = k.defaultText
			if k.shape.form >= boolForm && k.shape.form <= floatForm {
				property["default"] = json.RawMessage(k.defaultText)
			}
		}
		if k.required && whole {
			required = append(required, k.name)
		}
		properties[k.name] = property
	}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

func (w schemaWriter) schema(s *shape, k *key, whole bool) object {
	var choices []any
	number := func(kind string) object {
		if k.positive {
			return object{"type": kind, "exclusiveMinimum": 0}
		}
		return object{"type": kind}
	}
	switch s.form {
	case nodeForm:
		return object{}
	case textForm, pathForm, fileForm:
		if len(k.enum) == 0 {
			return object{"type": []string{"string", "number", "boolean", "null"}}
		}
		choices = []any{object{"enum": k.enum}}
	case boolForm:
		choices = []any{object{"type": "boolean"}}
	case intForm:
		choices = []any{number("integer")}
	case floatForm:
		choices = []any{number("number")}
	case durationForm:
		choices = []any{object{"type": "string", "pattern": `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`}}
		if !k.positive {
			choices = append(choices, object{"const": 0})
		}
	case sizeForm:
		choices = []any{number("integer"), object{"type": "string", "pattern": sizePattern}}
	case listForm:
		item := w.schema(s.elem, k, true)
		choices = []any{object{"type": "array", "items": item}}
		if s.elem.isScalar() {
			choices = append(choices, item)
		}
	case mapForm:
		choices = []any{object{"type": "object", "additionalProperties": w.schema(s.elem, k, whole)}}
	case structForm:
		name := s.name
		if whole {
			name += "InFull"
		}
		if _, started := w.definitions[name]; !started {
			w.definitions[name] = nil // Steps contain steps.
			w.definitions[name] = w.structSchema(s, whole)
		}
		choices = []any{reference(name)}
		if s.word != "" {
			choices = append(choices, object{"const": s.word})
		}
		if s.isSwitch {
			choices = append(choices, object{"type": "boolean"})
		}
		if s.short != nil {
			choices = append(choices, object{"type": []string{"string", "number", "boolean"}})
		}
	}
	return object{"anyOf": append(choices, reference("expression"), object{"type": "null"})}
}
