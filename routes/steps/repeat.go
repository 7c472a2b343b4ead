package steps

import (
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

const maxRounds = 100_000

func repeat(b *compile.Block, decl *config.RepeatStep) engine.Action {
	if decl.Max < 1 || decl.Max > maxRounds {
		b.Errorf(decl.At("max"), "max must be from 1 to %d", maxRounds)
	}
	// A round may read the replies of the round before it, which are nil in the first.
	inner := b.Inner(b.Names, false)
	for _, s := range decl.Steps {
		if s != nil && s.Is(config.Calls) {
			inner.BindReply(s)
		}
	}
	steps, until := inner.Steps(decl.Steps), inner.Condition(decl.Until)
	b.Absorb(inner, false)
	collected, planned := b.Collected, 2
	if decl.Has("max") {
		planned = decl.Max
	}
	b.Waits += inner.Waits + time.Duration(planned-1)*(inner.Waits+decl.Every)

	return func(r *engine.Runner) (any, error) {
		var outcomes engine.Outcomes
		for {
			outcome, err := runRound(r, steps, collected)
			if err != nil {
				return nil, err
			}
			outcomes = append(outcomes, outcome)
			if done, err := until.Holds(r.Scope); done || err != nil {
				return outcomes, err
			}
			if len(outcomes) == decl.Max {
				return nil, engine.Failf(protocol.CodeTimeout, "%s gave up after %d rounds", r.Name, decl.Max)
			}
			if err := r.Clock.Sleep(r.Ctx, decl.Every); err != nil {
				return nil, err
			}
		}
	}
}
