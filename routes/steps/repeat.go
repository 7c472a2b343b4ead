package steps

import (
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

const maxRounds = 100_000

// repeatStep is a compiled repeat step.
type repeatStep struct {
	loop
	decl  *config.RepeatStep
	until *template.Template
}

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
	s := &repeatStep{loop: loop{inner.Steps(decl.Steps), b.Collected}, decl: decl, until: inner.Condition(decl.Until)}
	b.Absorb(inner, false)
	planned := 2
	if decl.Has("max") {
		planned = decl.Max
	}
	b.Waits += inner.Waits + time.Duration(planned-1)*(inner.Waits+decl.Every)

	b.Compiled.Resume = s.resume
	return func(r *engine.Runner) (any, error) { return s.run(r, loopProgress{}, nil) }
}

// resume goes on within a round, or with the pause after one.
func (s *repeatStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	if len(state.Path) == 0 {
		if err := r.ResumeSleep(state); err != nil {
			return nil, err
		}
	}
	return s.run(r, keptProgress(r), state)
}

// run makes rounds until the condition holds, the first of them from a state that may be nil.
func (s *repeatStep) run(r *engine.Runner, p loopProgress, state *engine.State) (any, error) {
	defer r.Forget()
	memory := r.BeginLoop()
	defer memory.End()
	for ; ; state = nil {
		outcome, err := s.round(r, state)
		if err == nil {
			err = memory.EndRound(outcome)
		}
		if err != nil {
			return nil, err
		}
		s.add(r, &p, outcome)
		if done, err := s.until.Holds(r.Scope); done || err != nil {
			return p.outcomes, err
		}
		if p.rounds == s.decl.Max {
			return nil, engine.Failf(protocol.CodeTimeout, "%s gave up after %d rounds", r.Name, s.decl.Max)
		}
		if err := r.Sleep(s.decl.Every); err != nil {
			return nil, err
		}
	}
}
