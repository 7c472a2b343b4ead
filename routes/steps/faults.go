package steps

import (
	"errors"

	"mcpproxy/config"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/faults"
)

// AddFaults starts a block with the step that injects its faults, if it has any.
func AddFaults(b *compile.Block, decl *config.Faults) {
	if decl == nil {
		return
	}
	injected := faults.Of(decl)
	inject := func(*engine.Runner) error { return injected.Failure(nil) }
	if decl.Error != nil {
		evaluate := fail(b, decl.Error)
		inject = func(r *engine.Runner) error {
			_, err := evaluate(r)
			custom, ok := errors.AsType[*engine.Failure](err)
			if !ok {
				return err
			}
			if decl.Error.Code == nil {
				custom.Public.Code = 0
			}
			return injected.Failure(custom.Public)
		}
	}
	b.Waits += decl.Shortest
	b.Facts.Steps = append(b.Facts.Steps, &engine.Step{Info: &engine.StepInfo{Action: "faults"}, Do: func(r *engine.Runner) (any, error) {
		fails, err := injected.Draw(r.Ctx, r.Clock, r.Generator())
		if fails {
			err = inject(r)
		}
		return nil, err
	}})
}
