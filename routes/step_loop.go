package routes

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
)

const (
	maxConcurrency = 256
	maxRounds      = 100_000
)

const afterConcurrent = "concurrent steps come before this, so there is no one latest response; name each outcome with as"

func (b *block) each(decl *config.EachStep) action {
	list, concurrent, collected := b.template(decl.In), decl.Concurrency > 1, b.collected
	if v, ok := list.constant(); ok && decl.In != nil {
		_, err := eachItems(v)
		b.check(decl.At("in"), err)
	}
	if decl.Concurrency < 1 || decl.Concurrency > maxConcurrency {
		b.errorf(decl.At("concurrency"), "concurrency must be from 1 to %d", maxConcurrency)
	}
	if b.has(decl.Name) {
		b.hint(decl.At("name"), fmt.Sprintf("the name %q is already in use", decl.Name), "give this loop's item another with name")
	}
	inner := b.inner(b.nested(), concurrent)
	inner.declare(decl.Name, decl.At("name"))
	steps := inner.steps(decl.Steps)
	var locals []string
	for name := range inner.bound {
		if !b.has(name) && name != "response" {
			locals = append(locals, name)
		}
	}
	b.absorb(inner, concurrent)

	return func(r *run) (any, error) {
		v, err := list.eval(r)
		if err != nil {
			return nil, err
		}
		items, err := eachItems(v)
		if err != nil {
			return nil, list.at(err)
		}
		outcomes := make(rounds, len(items))
		round := func(r *run, i int) (err error) {
			r.scope.Set(decl.Name, items[i])
			outcomes[i], err = r.round(steps, collected)
			for _, name := range locals {
				r.scope.Set(name, nil)
			}
			return err
		}
		if concurrent {
			return outcomes, r.sideBySide(len(items), decl.Concurrency, round)
		}
		for i := range items {
			if err := round(r, i); err != nil {
				return nil, err
			}
		}
		return outcomes, nil
	}
}

// round runs a loop's steps once. Its outcome is kept only if something will read it, and within the call's allowance.
func (r *run) round(steps []*step, collected bool) (any, error) {
	outcome, err := r.steps(steps)
	if !collected || err != nil {
		return nil, err
	}
	limit := int64(r.table.Config.Server.Limits.ResponseBytes)
	if r.collected.Add(limit-roomAfter(outcome, limit)) > limit {
		return nil, failf(protocol.CodeBadUpstream, "The outcomes that %s collects take more than %d bytes (server.limits.response_bytes)", r.params.name, limit)
	}
	return outcome, nil
}

// roomAfter takes about an outcome's size from room, and stops counting below zero. An inner loop has counted its own.
func roomAfter(outcome any, room int64) int64 {
	switch v := outcome.(type) {
	case *reply:
		room -= v.size()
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

func eachItems(v any) ([]any, error) {
	items, ok := v.([]any)
	if !ok && v != nil {
		return nil, fmt.Errorf("each needs a list, and got %s", protocol.TypeName(v))
	}
	return items, nil
}

// rounds is the outcome of a loop: the last outcome of each round.
type rounds []any

// absorb takes on what the steps inside a step did to response.
func (b *block) absorb(inner *block, concurrent bool) {
	if !inner.calls {
		return
	}
	b.calls = true
	if concurrent || !inner.has("response") {
		b.hide("response", afterConcurrent)
	} else {
		b.bind("response", responseShape())
	}
}

func (b *block) repeat(decl *config.RepeatStep) action {
	if decl.Max < 1 || decl.Max > maxRounds {
		b.errorf(decl.At("max"), "max must be from 1 to %d", maxRounds)
	}
	// A round may read the replies of the round before it, which are nil in the first.
	inner := b.inner(b.names, false)
	for _, s := range decl.Steps {
		if s != nil && (s.HTTP != nil || s.MCP != nil) {
			inner.bind("response", responseShape())
			if s.As != "" {
				inner.bind(s.As, responseShape())
			}
		}
	}
	steps, until := inner.steps(decl.Steps), inner.condition(decl.Until)
	b.absorb(inner, false)
	collected, planned := b.collected, 2
	if decl.Has("max") {
		planned = decl.Max
	}
	b.waits += inner.waits + time.Duration(planned-1)*(inner.waits+decl.Every)

	return func(r *run) (any, error) {
		var outcomes rounds
		for {
			outcome, err := r.round(steps, collected)
			if err != nil {
				return nil, err
			}
			outcomes = append(outcomes, outcome)
			if done, err := until.test(r); done || err != nil {
				return outcomes, err
			}
			if len(outcomes) == decl.Max {
				return nil, failf(protocol.CodeTimeout, "%s gave up after %d rounds", r.params.name, decl.Max)
			}
			if err := r.table.deps.Clock.Sleep(r.ctx, decl.Every); err != nil {
				return nil, err
			}
		}
	}
}

// parallel's outcome is a list of its steps' outcomes. The names that they bind are all visible after it.
func (b *block) parallel(decls []*config.Step) action {
	var (
		steps    []*step
		branches []*block
		longest  time.Duration
	)
	for _, decl := range decls {
		if decl != nil {
			branch := b.inner(b.nested(), true)
			steps, branches = append(steps, branch.step(decl)), append(branches, branch)
			longest = max(longest, branch.waits)
		}
	}
	b.waits += longest
	outer, exports := b.nested(), make([][]string, len(steps))
	for i, branch := range branches {
		for name, shape := range branch.bound {
			if outer.has(name) || name == "response" {
				continue
			}
			if b.has(name) {
				b.errorf(decls[i].Pos(), "two parallel steps bind the name %q", name)
			}
			b.bind(name, shape)
			exports[i] = append(exports[i], name)
		}
		b.absorb(branch, true)
	}

	return func(r *run) (any, error) {
		outcomes, bound := make(rounds, len(steps)), make([][]any, len(steps))
		err := r.sideBySide(len(steps), len(steps), func(r *run, i int) (err error) {
			outcomes[i], _, err = r.step(steps[i])
			for _, name := range exports[i] {
				bound[i] = append(bound[i], r.scope.Get(name))
			}
			return err
		})
		// Also after a failure: on_error sees what did finish.
		for i, values := range bound {
			for j, v := range values {
				r.scope.Set(exports[i][j], v)
			}
		}
		return outcomes, err
	}
}

// sideBySide runs n jobs, limit at a time, each on a run of its own. The first to fail or answer cancels the rest.
func (r *run) sideBySide(n, limit int, job func(r *run, i int) error) error {
	if scheduler, ok := r.table.deps.Clock.(Scheduler); ok {
		return cmp.Or(scheduler.SideBySide(r.ctx, n, limit, func(ctx context.Context, i int) error { return r.branch(ctx, i, r.offshoot(), job) }), r.ctx.Err())
	}
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(max(limit, 1))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		random := r.offshoot()
		group.Go(func() error { return r.branch(ctx, i, random, job) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.ctx.Err()
}

func (r *run) branch(ctx context.Context, i int, random *rand.Rand, job func(r *run, i int) error) (err error) {
	defer recovered(&err)
	branch := r.fork(ctx)
	branch.random = random
	defer branch.scope.Release()
	return job(branch, i)
}
