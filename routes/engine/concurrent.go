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
	pending, err := b.restore(resumed)
	if err != nil {
		return b.outcomes, err
	}
	if scheduler, ok := r.Clock.(Scheduler); ok {
		err = scheduler.Concurrently(r.Ctx, len(pending), limit, func(ctx context.Context, i int) error { return b.run(ctx, pending[i], r.childGenerator()) })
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

	// mu guards states, and is held while they are saved, so that no save undoes a later one.
	mu sync.Mutex
	// states is nil outside a task.
	states map[int]*State
}

// restore takes the outcomes of the jobs that a state, which may be nil, has as ended, and gives the others.
func (b *branches) restore(resumed *State) (pending []int, _ error) {
	if b.parent.place != nil {
		b.states = map[int]*State{}
	}
	if resumed != nil {
		maps.Copy(b.states, resumed.Branches)
	}
	for i := range b.outcomes {
		state := b.states[i]
		if state.stage() != stageEnded {
			pending = append(pending, i)
			continue
		}
		v, err := state.decode(state.Own)
		if err != nil {
			return nil, err
		}
		b.outcomes[i], _ = v.([]any)
	}
	return pending, nil
}

func (b *branches) run(ctx context.Context, i int, seeded *rand.Rand) (err error) {
	defer RecoverPanic(&err)
	fork := b.parent.Fork(ctx)
	defer fork.Release()
	fork.seeded = seeded
	if b.states == nil {
		b.outcomes[i], err = b.job(fork, i, nil)
		return err
	}
	fork.place = &place{branch: true, Checkpoints: Checkpoints{task: b.parent.place.task, save: func(state *State) error { return b.save(i, state) }}}
	b.mu.Lock()
	resumed := b.states[i]
	b.mu.Unlock()
	if resumed != nil {
		err = fork.restore(resumed)
	}
	if err == nil {
		b.outcomes[i], err = b.job(fork, i, resumed)
	}
	if err != nil {
		return err
	}
	return b.end(i)
}

func (b *branches) save(i int, state *State) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.states[i] = state
	return b.parent.checkpoint(&State{Checkpoint: Checkpoint{Branches: maps.Clone(b.states)}}) // the steps around may keep it
}

// end puts a job's outcome in place of its state, for the next save.
func (b *branches) end(i int) error {
	var outcome any
	if b.outcomes[i] != nil {
		outcome = b.outcomes[i]
	}
	state, err := endedWith(outcome)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.states[i] = state
	return nil
}
