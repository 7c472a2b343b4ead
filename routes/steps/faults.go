package steps

import (
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

// AddFaults starts a mock's body with the step that injects its faults, if it has any.
func AddFaults(b *compile.Block, decl *config.Faults) {
	if decl == nil {
		return
	}
	inject := func(*engine.Runner) (any, error) {
		return nil, &engine.Failure{Public: protocol.Errorf(protocol.CodeUnavailable, "A fault was injected"), ToolError: true, Deliberate: true}
	}
	if decl.Error != nil {
		inject = fail(b, decl.Error)
	}
	b.Waits += decl.Shortest
	b.Facts.Steps = append(b.Facts.Steps, &engine.Step{Info: &engine.StepInfo{Action: "faults"}, Do: func(r *engine.Runner) (any, error) {
		rng := r.Generator()
		delay := decl.Shortest + time.Duration(rng.Int64N(int64(decl.Longest-decl.Shortest)+1))
		dropped, failed := rng.Float64() < decl.DropRate, rng.Float64() < decl.ErrorRate
		if err := r.Clock.Sleep(r.Ctx, delay); err != nil {
			return nil, err
		}
		switch {
		case dropped:
			return nil, engine.ErrDropped
		case failed:
			return inject(r)
		}
		return nil, nil
	}})
}
