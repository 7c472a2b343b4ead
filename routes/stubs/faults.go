package stubs

import (
	"context"

	"mcpproxy/routes/engine"
	"mcpproxy/routes/faults"
	"mcpproxy/routes/policy"
	"mcpproxy/routes/result"
)

// Faults injects those of the call's sandbox, as the faults of a rule are injected.
func Faults(route *engine.Callee, format result.Format) policy.Middleware {
	step := &engine.Step{Info: &engine.StepInfo{Action: "faults"}, Do: func(r *engine.Runner) (any, error) {
		decl := r.Sandbox.Setup.Faults
		return nil, faults.Of(decl).Inject(r.Ctx, r.Clock, r.Generator(), errorOf(decl.Error))
	}}
	inject := policy.Faults([]*policy.Hook{policy.NewHook(&engine.Program{Steps: []*engine.Step{step}}, route, format)})
	return func(next engine.Handler) engine.Handler {
		faulty := inject(next)
		return func(ctx context.Context, inv *engine.Invocation) (engine.Result, error) {
			if inv.Sandbox == nil || inv.Sandbox.Setup.Faults == nil {
				return next(ctx, inv)
			}
			return faulty(ctx, inv)
		}
	}
}
