package policy

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/schema"
	"mcpproxy/routes/engine"
)

// Params checks a call's params against a schema, and fills in its defaults. With no schema it only decodes the parts
// that are read.
func Params(rules *schema.Schema, read *protocol.Selection) Middleware {
	if rules == nil && read == nil {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if err := checkParams(ctx, inv, rules, read); err != nil {
				return engine.Result{}, err
			}
			return next(ctx, inv)
		}
	}
}

const (
	// largeParams is the length from which params are searched for a violation before they are decoded. Decoded, they
	// can take 50 times as much.
	largeParams = 256 << 10
	// quickParams is the length up to which checking params needs no timeout.
	quickParams = 4 << 10
)

// LargeParams refuses large params at their first violation, before anything decodes them. Pins may be nil.
func LargeParams(rules *schema.Schema, pins *Pins) Middleware {
	if rules == nil {
		return nil
	}
	return func(next Handler) Handler {
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if inv.Input.Value == nil && inv.Input.Size() >= largeParams {
				if err := searchParams(ctx, inv, rules, pins); err != nil {
					return engine.Result{}, err
				}
			}
			return next(ctx, inv)
		}
	}
}

func searchParams(ctx context.Context, inv *engine.Invocation, rules *schema.Schema, pins *Pins) error {
	ctx, cancel := withRouteTimeout(ctx, inv)
	defer cancel()
	in, check := &inv.Input, rules.Checker(ctx)
	fields := protocol.Fields(in.Fields.All)
	if in.Raw != nil {
		fields = protocol.FieldsOf(in.Raw)
	}
	violations := check.FirstViolation(fields, in.Size(), schema.Edits{
		DropsNulls: inv.Callee.Kind == protocol.Tool,
		Replaces: func(name string, sent protocol.Raw) bool {
			return pins != nil && !pins.Values.Lacks(name) || comesAsText(inv) && sent.Kind() == '"'
		},
	})
	return refusal(inv, check, violations)
}

// withRouteTimeout bounds some work on params by what is left of the route's timeout. Cancelling takes the time that
// the work took from what is left.
func withRouteTimeout(ctx context.Context, inv *engine.Invocation) (context.Context, context.CancelFunc) {
	start := inv.Clock.Now()
	ctx, cancel := inv.Clock.WithTimeout(ctx, cmp.Or(inv.Timeout, engine.DefaultTimeout)-inv.ParamsTime)
	return ctx, func() {
		cancel()
		inv.ParamsTime += inv.Clock.Now().Sub(start)
	}
}

// comesAsText reports whether the params can only be carried as text.
func comesAsText(inv *engine.Invocation) bool {
	kind := inv.Callee.Kind
	return kind == protocol.Prompt || kind == protocol.Resource || kind == protocol.Trigger && inv.Form
}

func checkParams(ctx context.Context, inv *engine.Invocation, rules *schema.Schema, read *protocol.Selection) error {
	in := &inv.Input
	if in.Size() > quickParams {
		var cancel context.CancelFunc
		ctx, cancel = withRouteTimeout(ctx, inv)
		defer cancel()
	}
	if rules == nil {
		return in.DecodeOnly(ctx, read)
	}
	if err := in.Decode(ctx); err != nil {
		return err
	}
	if comesAsText(inv) {
		if err := convertText(ctx, in.Value, rules); err != nil {
			return err
		}
		in.Changed = true
	}
	check := rules.Checker(ctx)
	filled, violations := check.CheckParams(in.Value)
	// Clients in strict mode send every argument, with null for those that the model left out.
	if len(violations) > 0 && inv.Callee.Kind == protocol.Tool && rules.DropNulls(in.Value, in.Pinned) {
		in.Changed = true
		_, violations = check.CheckParams(in.Value)
	}
	in.Changed = in.Changed || filled
	return refusal(inv, check, violations)
}

// refusal gives the error that a check of params ends in, or nil.
func refusal(inv *engine.Invocation, check *schema.Checker, violations []schema.Violation) error {
	switch {
	case len(violations) == 0:
		return nil
	case check.Err != nil:
		return check.Err
	case inv.Callee.Kind == protocol.Flow:
		return engine.BrokenParams("flow "+inv.Callee.Name, violations)
	}
	return engine.BrokenParams(inv.Name, violations)
}

// convertText converts the arguments of a prompt, a template or a form, which can only be carried as text, to the types
// that params declares. What does not read as its type is left for the schema to refuse.
func convertText(ctx context.Context, values map[string]any, params *schema.Schema) error {
	fields, _ := params.Fields()
	for _, f := range fields {
		text, ok := values[f.Name].(string)
		if !ok || f.Type == "" || f.Type == "string" {
			continue
		}
		raw := protocol.Raw(text)
		isJSON := raw.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		var err error
		switch {
		case isJSON && raw.Kind() != 'n' && (f.Type != "array" || raw.Kind() == '['):
			values[f.Name], err = budget.Decode(ctx, raw)
		case f.Type == "array":
			// Each item has a place in two lists, and a header.
			if err = budget.Charge(ctx, 3*protocol.ListSize(strings.Count(text, ","))); err == nil {
				values[f.Name] = protocol.Items(strings.Split(text, ","))
			}
		case text == "" && !f.Required:
			delete(values, f.Name) // a form's field that was left empty
		}
		if err != nil {
			return err
		}
	}
	return nil
}
