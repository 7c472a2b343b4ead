package steps

import (
	"slices"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/result"
)

// RespondWithExample is the action of "respond: ${{ example() }}".
func RespondWithExample(r *engine.Runner) (any, error) {
	raw, err := r.Program.Example(r.Generator())
	if err != nil {
		return nil, err
	}
	return nil, returnExample(raw)
}

// RespondWithExampleOfParams gives the action of a mock that has only a schema to go by. Each field of the example
// that is named like a param has that param's value, if rules allow it, so that order 7 comes back as order 7.
func RespondWithExampleOfParams(rules *schema.Schema) engine.Action {
	return func(r *engine.Runner) (any, error) { return nil, returnExampleOfParams(r, r.Program.Example, rules) }
}

func returnExampleOfParams(r *engine.Runner, sample engine.Sampler, rules *schema.Schema) error {
	raw, err := sample(r.Generator())
	if err != nil {
		return err
	}
	if raw.Kind() != '{' || rules == nil || r.Input.Decode(r.Ctx) != nil {
		return returnExample(raw)
	}
	fields, _ := protocol.ParseObject(raw) // it is an object
	value, _ := fields.Map()
	for _, field := range slices.Clone(fields) {
		param, given := r.Input.Value[field.Name]
		if !given {
			continue
		}
		madeUp := value[field.Name]
		value[field.Name] = param
		if text, err := protocol.Marshal(param); err == nil && rules.Checker(r.Ctx).Validate(value) == nil {
			fields = fields.With(field.Name, text)
		} else {
			value[field.Name] = madeUp
		}
	}
	return returnExample(fields.Raw())
}

func returnExample(raw protocol.Raw) *engine.Return {
	if text, ok := protocol.Unquote(raw); ok {
		return &engine.Return{Value: text, HasValue: true}
	}
	return &engine.Return{Value: result.Prechecked(raw), HasValue: true}
}
