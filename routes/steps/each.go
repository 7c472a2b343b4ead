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

// eachItems takes nil for an empty list.
func eachItems(v any) ([]any, error) {
	items, ok := v.([]any)
	if !ok && v != nil {
		return nil, fmt.Errorf("each needs a list, and got %s", protocol.TypeName(v))
	}
	return items, nil
}

// runRound runs a loop's steps once. Its outcome is kept only if something will read it, and within the call's allowance.
func runRound(r *engine.Runner, steps []*engine.Step, collected bool) (any, error) {
	outcome, err := r.Steps(steps)
	if !collected || err != nil {
		return nil, err
	}
	limit := int64(r.Config.Server.Limits.ResponseBytes)
	if r.Collected.Add(limit-roomAfter(outcome, limit)) > limit {
		return nil, engine.Failf(protocol.CodeBadUpstream, "The outcomes that %s collects take more than %d bytes (server.limits.response_bytes)", r.Name, limit)
	}
	return outcome, nil
}

// roomAfter takes about an outcome's size from room, and stops counting below zero. An inner loop has counted its own.
func roomAfter(outcome any, room int64) int64 {
	switch v := outcome.(type) {
	case *engine.Reply:
		room -= int64(v.Size())
	case string:
		room -= int64(len(v))
	case []byte:
		room -= int64(len(v))
	case []any:
		for i := 0; i < len(v) && room >= 0; i++ {
			room = roomAfter(v[i], room-8)
		}
	case map[string]any:
		for key, field := range v {
			if room = roomAfter(field, room-8-int64(len(key))); room < 0 {
				break
			}
		}
	}
	return room
}
