package steps

import (
	"cmp"
	"fmt"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

func fail(b *compile.Block, decl *config.FailStep) engine.Action {
	code, fixedCode := template.Typed(b.Names, decl.Code, decl.At("code"), func(v any) (int, error) { return FailCode(v, b.Route.Kind) })
	message, data := b.Compile(decl.Message), b.Compile(decl.Data)
	published := compile.Failure{Code: fixedCode, Message: "…"}
	if message != nil {
		published.Message = cmp.Or(message.Literal("…"), "…") // its expressions are no business of a client's
	}
	b.Facts.Failures = append(b.Facts.Failures, published)
	return func(r *engine.Runner) (_ any, err error) {
		var public protocol.Error
		if public.Code, err = code(r.Scope); err != nil {
			return nil, err
		}
		if public.Message, err = message.Text(r.Scope); err != nil {
			return nil, message.At(err)
		}
		v, err := data.Value(r.Scope)
		if err == nil && v != nil {
			public.Data, err = data.JSON(v)
		}
		if err != nil {
			return nil, err
		}
		return nil, &engine.Failure{Public: &public, ToolError: true, Deliberate: true}
	}
}

// FailCode gives the code that a value stands for in the fail of a route.
func FailCode(v any, kind protocol.Kind) (int, error) {
	code, ok := v.(int)
	switch {
	case v == nil:
		return protocol.CodeFailed, nil
	case !ok:
		return 0, fmt.Errorf("code must be an integer, not %s", protocol.TypeName(v))
	case code == protocol.CodeResourceNotFound && kind == protocol.Resource:
	case code <= -32000 && code >= -32099:
		return 0, fmt.Errorf("code %d belongs to the protocol, as do all from -32000 to -32099; use one such as 404", code)
	}
	return code, nil
}
