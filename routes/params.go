package routes

import (
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
)

// typed converts the arguments of a prompt or a template, which the protocol can only carry as text, to the types
// that params declares. What does not read as its type is left for the schema to refuse.
func typed(values map[string]any, params *schema.Schema) {
	fields, _ := params.Fields()
	for _, f := range fields {
		text, ok := values[f.Name].(string)
		if !ok || f.Type == "" || f.Type == "string" {
			continue
		}
		if v, err := protocol.Decode([]byte(text)); err == nil && v != nil && (f.Type != "array" || protocol.TypeName(v) == "array") {
			values[f.Name] = v
		} else if f.Type == "array" {
			items := []any{}
			for item := range strings.SplitSeq(text, ",") {
				items = append(items, item)
			}
			values[f.Name] = items
		} else if text == "" && !f.Required {
			delete(values, f.Name) // a form's field that was left empty
		}
	}
}

// input is a call's params. They are decoded only if a schema or an expression needs them.
type input struct {
	// name is what the client asked for, which for an exposed method is not the route's pattern.
	name string
	// Methods have fields, tools and prompts have raw, and resources only value.
	fields protocol.Object
	raw    protocol.Raw
	value  map[string]any
	// changed means that value has defaults which fields and raw lack.
	changed bool
}

func (in *input) decode() (err error) {
	if in.value != nil {
		return nil
	}
	if in.raw == nil {
		in.value, err = in.fields.Map()
		return err
	}
	v, err := protocol.Decode(in.raw)
	in.value, _ = v.(map[string]any)
	return err
}

// object gives the params to pass on: as they came, unless defaults were added.
func (in *input) object() (protocol.Object, error) {
	if in.raw == nil && !in.changed {
		return in.fields, nil
	}
	raw, err := in.json()
	if err != nil {
		return nil, err
	}
	return protocol.ParseObject(raw)
}

func (in *input) json() (protocol.Raw, error) {
	switch {
	case in.changed:
		return protocol.Marshal(in.value)
	case in.raw != nil:
		return in.raw, nil
	}
	return in.fields.Raw(), nil
}

func (c *call) checkParams() error {
	params := c.route.Params
	if params == nil && !c.route.body.reads.params {
		return nil
	}
	if err := c.params.decode(); err != nil || params == nil {
		return err
	}
	if c.route.Kind == protocol.Prompt || c.route.Kind == protocol.Resource {
		typed(c.params.value, params)
		c.params.changed = true
	}
	checked, violations := params.CheckParams(c.params.value)
	if len(violations) > 0 {
		return invalidParams(c.params.name, violations)
	}
	c.params.value, _ = checked.(map[string]any)
	c.params.changed = c.params.changed || params.HasDefaults()
	return nil
}

func invalidParams(name string, violations []schema.Violation) *failure {
	details := make([]any, len(violations))
	for i, v := range violations {
		details[i] = map[string]any{"path": v.Path, "message": v.Message}
	}
	public := protocol.Errorf(protocol.CodeInvalidParams, "Invalid params for %s: %s", name, schema.Summary(violations))
	return &failure{public: public.WithData(map[string]any{"errors": details}), toolError: true}
}
