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

func each(b *compile.Block, decl *config.EachStep) engine.Action {
	list, _ := template.Typed(b.Names, decl.In, decl.At("in"), eachItems)
	concurrent, collected := decl.Concurrency > 1, b.Collected
	if decl.Concurrency < 1 || decl.Concurrency > maxConcurrency {
		b.Errorf(decl.At("concurrency"), "concurrency must be from 1 to %d", maxConcurrency)
	}
	if b.Has(decl.Name) {
		b.Hint(decl.At("name"), fmt.Sprintf("the name %q is already in use", decl.Name), "give this loop's item another with name")
	}
	inner := b.Inner(b.Nested(), concurrent)
	inner.Declare(decl.Name, decl.At("name"))
	steps := inner.Steps(decl.Steps)
	var locals []string
	for name := range inner.Bound {
		if !b.Has(name) && name != "response" {
			locals = append(locals, name)
		}
	}
	b.Absorb(inner, concurrent)

	return func(r *engine.Runner) (any, error) {
		items, err := list(r.Scope)
		if err != nil {
			return nil, err
		}
		outcomes := make(engine.Outcomes, len(items))
		round := func(r *engine.Runner, i int) (err error) {
			r.Scope.Set(decl.Name, items[i])
			outcomes[i], err = runRound(r, steps, collected)
			for _, name := range locals {
				r.Scope.Set(name, nil)
			}
			return err
		}
		if concurrent {
			return outcomes, r.Concurrently(len(items), decl.Concurrency, round)
		}
		for i := range items {
			if err := round(r, i); err != nil {
				return nil, err
			}
		}
		return outcomes, nil
	}
}

func eachItems(v any) ([]any, error) {
	items, ok := v.([]any)
	if !ok && v != nil {
		return nil, fmt.Errorf("each needs a list, and got %s", protocol.TypeName(v))
	}
	return items, nil
}
