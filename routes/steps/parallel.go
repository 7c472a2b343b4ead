package steps

import (
	"time"

	"mcpproxy/config"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

// parallel's outcome is a list of its steps' outcomes. The names that they bind are all visible after it.
func parallel(b *compile.Block, decls []*config.Step) engine.Action {
	var (
		steps    []*engine.Step
		branches []*compile.Block
		longest  time.Duration
	)
	for _, decl := range decls {
		if decl != nil {
			branch := b.Inner(b.Nested(), true)
			steps, branches = append(steps, branch.Step(decl)), append(branches, branch)
			longest = max(longest, branch.Waits)
		}
	}
	b.Waits += longest
	outer, exports := b.Nested(), make([][]string, len(steps))
	for i, branch := range branches {
		for name, shape := range branch.Bound {
			if outer.Has(name) || name == "response" {
				continue
			}
			if b.Has(name) {
				b.Errorf(decls[i].Pos(), "two parallel steps bind the name %q", name)
			}
			b.Bind(name, shape)
			exports[i] = append(exports[i], name)
		}
		b.Absorb(branch, true)
	}

	return func(r *engine.Runner) (any, error) {
		outcomes, bound := make(engine.Outcomes, len(steps)), make([][]any, len(steps))
		err := r.Concurrently(len(steps), len(steps), func(r *engine.Runner, i int) (err error) {
			outcomes[i], err = r.Steps(steps[i : i+1])
			for _, name := range exports[i] {
				bound[i] = append(bound[i], r.Scope.Get(name))
			}
			return err
		})
		// Also after a failure: on_error sees what did finish.
		for i, values := range bound {
			for j, v := range values {
				r.Scope.Set(exports[i][j], v)
			}
		}
		return outcomes, err
	}
}
