package policy

import (
	"context"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
)

// Params checks a call's params against a schema, and fills in its defaults. With no schema it only decodes them, and
// only if they are read.
func Params(rules *schema.Schema, read bool) Middleware {
	if rules == nil && !read {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if err := checkParams(inv, rules); err != nil {
				return engine.Result{}, err
			}
			return next(ctx, inv)
		}
	}
}

func checkParams(inv *engine.Invocation, rules *schema.Schema) error {
	in := &inv.Input
	if err := in.Decode(); err != nil || rules == nil {
		return err
	}
	if kind := inv.Callee.Kind; kind == protocol.Prompt || kind == protocol.Resource || kind == protocol.Trigger && inv.Form {
		convertText(in.Value, rules)
		in.Changed = true
	}
	filled, violations := rules.CheckParams(in.Value)
	// Clients in strict mode send every argument, with null for those that the model left out.
	if len(violations) > 0 && inv.Callee.Kind == protocol.Tool && rules.DropNulls(in.Value, in.Pinned) {
		in.Changed = true
		_, violations = rules.CheckParams(in.Value)
	}
	if len(violations) > 0 {
		if inv.Callee.Kind == protocol.Flow {
			return engine.BrokenParams("flow "+inv.Callee.Name, violations)
		}
		return engine.BrokenParams(inv.Name, violations)
	}
	in.Changed = in.Changed || filled
	return nil
}

// convertText converts the arguments of a prompt, a template or a form, which can only be carried as text, to the types
// that params declares. What does not read as its type is left for the schema to refuse.
func convertText(values map[string]any, params *schema.Schema) {
	fields, _ := params.Fields()
	for _, f := range fields {
		text, ok := values[f.Name].(string)
		if !ok || f.Type == "" || f.Type == "string" {
			continue
		}
		if v, err := protocol.Decode([]byte(text)); err == nil && v != nil && (f.Type != "array" || protocol.TypeName(v) == "array") {
			values[f.Name] = v
		} else if f.Type == "array" {
			values[f.Name] = protocol.Items(strings.Split(text, ","))
		} else if text == "" && !f.Required {
			delete(values, f.Name) // a form's field that was left empty
		}
	}
}
