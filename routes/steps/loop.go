package steps

import (
	"mcpproxy/routes/engine"
)

// loop is what each and repeat have in common.
type loop struct {
	steps []*engine.Step
	// collected means that something may read the outcomes of its rounds.
	collected bool
}

// loopProgress is how far a loop has got.
type loopProgress struct {
	// rounds counts those that have ended, and outcomes has theirs if they are collected.
	rounds   int
	outcomes engine.Outcomes
}

// add counts a round that has ended, also for a task.
func (l *loop) add(r *engine.Runner, p *loopProgress, outcome any) {
	p.rounds++
	r.Keep("rounds", p.rounds)
	if l.collected {
		p.outcomes = append(p.outcomes, outcome)
		r.KeepGrown(p.outcomes)
	}
}

// keptProgress gives that of a task that is resumed.
func keptProgress(r *engine.Runner) loopProgress {
	rounds, _ := r.Kept("rounds").(int)
	return loopProgress{rounds, r.KeptGrown()}
}

// round runs the steps once, from a state that may be nil. It gives their outcome only if something will read it.
func (l *loop) round(r *engine.Runner, state *engine.State) (any, error) {
	outcome, err := r.ResumeSteps(l.steps, state)
	if !l.collected || err != nil {
		return nil, err
	}
	if r.InTask() { // which saves only values
		return engine.DecodeOutcome(r.Ctx, outcome)
	}
	return outcome, nil
}
