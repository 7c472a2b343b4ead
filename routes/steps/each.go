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
	s := &eachStep{loop: newLoop(b, inner.Steps(decl.Steps)), name: decl.Name, concurrency: decl.Concurrency}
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
		return s.run(r, loopProgress{items: items}, nil)
	}
}

func (s *eachStep) resume(r *engine.Runner, state *engine.State) (any, error) {
	return s.run(r, s.saved(r), state)
}

// run makes the rounds that are left, the first of them from a state that may be nil.
func (s *eachStep) run(r *engine.Runner, p loopProgress, state *engine.State) (any, error) {
	defer s.forget(r)
	if s.concurrency > 1 {
		return s.runConcurrently(r, p, state)
	}
	for ; len(p.items) > 0; p.items, state = p.items[1:], nil {
		s.save(r, p)
		outcome, err := s.runItem(r, p.items[0], state)
		if err != nil {
			return nil, err
		}
		s.add(&p, outcome)
	}
	return p.outcomes, nil
}

func (s *eachStep) runConcurrently(r *engine.Runner, p loopProgress, state *engine.State) (any, error) {
	s.save(r, p)
	rounds, err := r.Concurrently(len(p.items), s.concurrency, state, func(r *engine.Runner, i int, state *engine.State) (engine.Outcomes, error) {
		outcome, err := s.runItem(r, p.items[i], state)
		if outcome == nil {
			return nil, err
		}
		return engine.Outcomes{outcome}, err
	})
	outcomes := make(engine.Outcomes, len(rounds))
	for i, round := range rounds {
		if round != nil {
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
