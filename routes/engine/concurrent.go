package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Concurrently runs n jobs, limit at a time, each on a runner of its own. The first to fail or answer cancels the rest.
func (r *Runner) Concurrently(n, limit int, job func(r *Runner, i int) error) error {
	branch := func(ctx context.Context, i int, seeded *rand.Rand) (err error) {
		defer RecoverPanic(&err)
		fork := r.Fork(ctx)
		defer fork.Release()
		fork.seeded = seeded
		return job(fork, i)
	}
	if scheduler, ok := r.Clock.(Scheduler); ok {
		return cmp.Or(scheduler.Concurrently(r.Ctx, n, limit, func(ctx context.Context, i int) error { return branch(ctx, i, r.childGenerator()) }), r.Ctx.Err())
	}
	group, ctx := errgroup.WithContext(r.Ctx)
	group.SetLimit(max(limit, 1))
	for i := 0; i < n && ctx.Err() == nil; i++ {
		seeded := r.childGenerator()
		group.Go(func() error { return branch(ctx, i, seeded) })
	}
	return cmp.Or(group.Wait(), r.Ctx.Err())
}

// RecoverPanic is deferred to confine a panic to the call that caused it.
func RecoverPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
