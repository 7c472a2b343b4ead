package engine

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Job is one of several that run side by side. Resumed, unless nil, is for its ResumeSteps. What it gives is kept even
// beside an error, and a task saves that as it does an outcome.
type Job func(r *Runner, i int, resumed *State) (Outcomes, error)

// Concurrently runs n jobs, limit at a time, each on a runner of its own. The first to fail or respond cancels the rest.
// Resumed is the state that the step's Resume was given, or nil.
func (r *Runner) Concurrently(n, limit int, resumed *State, job Job) ([]Outcomes, error) {
	b := &branches{parent: r, job: job, outcomes: make([]Outcomes, n)}
	pending := b.restore(resumed)
	defer r.Forget()
	if scheduler, ok := r.Clock.(Scheduler); ok {
		err := scheduler.Concurrently(r.Ctx, len(pending), limit, func(ctx context.Context, i int) error { return b.run(ctx, pending[i], r.childGenerator()) })
		return b.outcomes, cmp.Or(err, r.Ctx.Err())
	}
	group, ctx := errgroup.WithContext(r.Ctx)
	group.SetLimit(max(limit, 1))
	for _, i := range pending {
		// One that had begun runs even if it is cancelled, so that it can clean up.
		if ctx.Err() == nil || resumed != nil && resumed.Branches[i] != nil {
			seeded := r.childGenerator()
			group.Go(func() error { return b.run(ctx, i, seeded) })
		}
	}
	return b.outcomes, cmp.Or(group.Wait(), r.Ctx.Err())
}

// branches is the jobs of one step.
type branches struct {
	parent   *Runner
	job      Job
	outcomes []Outcomes

	// mu guards the rest and the parent's scope. It is held while they are saved, so that no save undoes a later one.
	mu sync.Mutex
	// states is nil outside a task. Ended has the index of each job that has ended, and then its outcomes.
	states map[int]*State
	ended  []any
}

// restore takes the outcomes of the jobs that a state, which may be nil, has as ended, and gives the others.
func (b *branches) restore(resumed *State) (pending []int) {
	if b.parent.position != nil {
		b.states = map[int]*State{}
	}
	if resumed != nil {
		maps.Copy(b.states, resumed.Branches)
		b.ended = b.parent.KeptGrown()
	}
	for _, job := range b.ended {
		parts := job.([]any)
		b.outcomes[parts[0].(int)] = parts[1:] // which is not nil, even if it is empty
	}
	for i, outcomes := range b.outcomes {
		if outcomes == nil {
			pending = append(pending, i)
		}
	}
	return pending
}

func (b *branches) run(ctx context.Context, i int, seeded *rand.Rand) (err error) {
	defer RecoverPanic(&err)
	fork, resumed := b.fork(ctx, i)
	defer fork.Release()
	fork.seeded = seeded
	if resumed != nil {
		err = fork.restore(resumed)
	}
	if err == nil {
		b.outcomes[i], err = b.job(fork, i, resumed)
	}
	if err != nil || b.states == nil {
		return err
	}
	return b.end(ctx, i)
}

// fork gives a job's runner, and the state that it goes on from or nil.
func (b *branches) fork(ctx context.Context, i int) (*Runner, *State) {
	if b.states == nil {
		return b.parent.Fork(ctx), nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	fork, outer := b.parent.Fork(ctx), b.parent.position
	fork.position = &taskPosition{depth: outer.depth + len(outer.path), Checkpoints: Checkpoints{task: outer.task}}
	fork.position.save = func(state *State) error { return b.save(i, state) }
	return fork, b.states[i]
}

func (b *branches) save(i int, state *State) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.states[i] = state
	return b.parent.checkpoint(&State{Checkpoint: Checkpoint{Branches: maps.Clone(b.states)}}) // the steps around may keep it
}

// end puts a job's outcomes in place of its state, for the next save.
func (b *branches) end(ctx context.Context, i int) error {
	values, err := DecodeOutcome(ctx, append(Outcomes{i}, b.outcomes[i]...))
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.states, i)
	b.ended = append(b.ended, values)
	b.parent.KeepGrown(b.ended)
	return nil
}
