package steps

import (
	"fmt"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
	"mcpproxy/routes/template"
)

const maxConcurrency = 256

// eachStep is a compiled each step.
type eachStep struct {
	loop
	name        string
	concurrency int
	// locals are the names that one round binds.
	locals []string
}

func each(b *compile.Block, decl *config.EachStep) engine.Action {
	list, _ := template.Typed(b.Names, decl.In, decl.At("in"), eachItems)
	concurrent := decl.Concurrency > 1
	if decl.Concurrency < 1 || decl.Concurrency > maxConcurrency {
		b.Errorf(decl.At("concurrency"), "concurrency must be from 1 to %d", maxConcurrency)
	}
	if b.Has(decl.Name) {
		b.Hint(decl.At("name"), fmt.Sprintf("the name %q is already in use", decl.Name), "give this loop's item another with name")
	}
	inner := b.Inner(b.Nested(), concurrent)
	inner.Declare(decl.Name, decl.At("name"))
	s := &eachStep{loop: loop{inner.Steps(decl.Steps), b.Collected}, name: decl.Name, concurrency: decl.Concurrency}
	for name := range inner.Bound {
		if !b.Has(name) && name != "response" {
			s.locals = append(s.locals, name)
		}
	}
	b.Absorb(inner, concurrent)

	b.Compiled.Resume = s.resume
	return func(r *engine.Runner) (any, error) {
		items, err := list(r.Scope)
		if err != nil {
			return nil, err
		}
		r.Keep("items", items)
		return s.run(r, items, nil)
	}
}

func (s *eachStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	return s.run(r, r.Kept("items").([]any), state)
}

// run makes the rounds, or those that are left after a state.
func (s *eachStep) run(r *engine.Runner, items []any, state *engine.State) (any, error) {
	defer r.Forget()
	if s.concurrency > 1 {
		return s.runConcurrently(r, items, state)
	}
	memory := r.BeginLoop()
	defer memory.End()
	var p loopProgress
	if state != nil {
		p = keptProgress(r)
	}
	for ; p.rounds < len(items); state = nil {
		outcome, err := s.runItem(r, items[p.rounds], state)
		if err == nil {
			err = memory.EndRound(outcome)
		}
		if err != nil {
			return nil, err
		}
		s.add(r, &p, outcome)
	}
	return p.outcomes, nil
}

func (s *eachStep) runConcurrently(r *engine.Runner, items []any, state *engine.State) (any, error) {
	rounds, err := r.Concurrently(len(items), s.concurrency, state, func(r *engine.Runner, i int, state *engine.State) (engine.Outcomes, error) {
		memory := r.BeginLoop()
		defer memory.End()
		outcome, err := s.runItem(r, items[i], state)
		if err == nil {
			err = memory.EndJob(outcome)
		}
		if outcome == nil {
			return nil, err
		}
		return engine.Outcomes{outcome}, err
	})
	outcomes := make(engine.Outcomes, len(rounds))
	for i, round := range rounds {
		if len(round) > 0 {
			outcomes[i] = round[0]
		}
	}
	return outcomes, err
}

func (s *eachStep) runItem(r *engine.Runner, item any, state *engine.State) (any, error) {
	if state == nil { // or else it has been restored, as the steps left it
		r.Scope.Set(s.name, item)
	}
	outcome, err := s.round(r, state)
	for _, name := range s.locals {
		r.Scope.Set(name, nil)
	}
	return outcome, err
}

// eachItems takes nil for an empty list.
func eachItems(v any) ([]any, error) {
	items, ok := v.([]any)
	if !ok && v != nil {
		return nil, fmt.Errorf("each needs a list, and got %s", protocol.TypeName(v))
	}
	return items, nil
}
