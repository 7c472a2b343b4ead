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

	collected := b.Collected
	// A branch gives its step's outcome, and then the values of the names that it exports.
	branch := func(r *engine.Runner, i int, state *engine.State) (engine.Outcomes, error) {
		outcome, err := r.ResumeSteps(steps[i:i+1], state)
		if !collected {
			outcome = nil
		}
		given := engine.Outcomes{outcome}
		for _, name := range exports[i] {
			given = append(given, r.Scope.Get(name))
		}
		return given, err
	}
	run := func(r *engine.Runner, state *engine.State) (any, error) {
		ended, err := r.Concurrently(len(steps), len(steps), state, branch)
		outcomes := make(engine.Outcomes, len(steps))
		// Also after a failure: on_error sees what did finish.
		for i, given := range ended {
			if given == nil {
				continue
			}
			outcomes[i] = given[0]
			for j, v := range given[1:] {
				r.Scope.Set(exports[i][j], v)
			}
		}
		return outcomes, err
	}
	b.Compiled.Resume = run
	return func(r *engine.Runner) (any, error) { return run(r, nil) }
}
