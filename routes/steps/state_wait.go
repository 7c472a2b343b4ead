package steps

import (
	"context"
	"time"

	"mcpproxy/internal/budget"
	"mcpproxy/routes/engine"
)

// storeRetry is how soon a wait looks again when the store has failed.
const storeRetry = 500 * time.Millisecond

// wait gives a key's value once it has one. A store that fails at first is an error, as for any step. A wait that has
// begun outlasts a failure, since its value may still come, and so does a task's.
func (s stateValues) wait(r *engine.Runner, name string) (any, error) {
	watch := s.watch(name)
	raw, err := s.read(r.Ctx, name)
	if err != nil && !r.InTask() || budget.Refused(err) {
		return nil, stateFailed(r, name, err)
	}
	if raw == nil {
		if err := r.BeforeWait(watch); err != nil {
			return nil, err
		}
	}
	for raw == nil {
		sleepUntilWoken(r, watch)
		if err := r.Ctx.Err(); err != nil {
			return nil, err
		}
		if raw, err = s.read(r.Ctx, name); budget.Refused(err) { // after any other failure the loop goes round
			return nil, err
		}
	}
	return budget.Decode(r.Ctx, raw)
}

// watch wakes when a key has a value, or may have.
func (s stateValues) watch(name string) engine.Watch {
	return func(wake func()) (stop func(), err error) {
		// The watch comes before the read, so that no write can fall between them.
		if stop, err = s.space.Watch(context.Background(), s.key(name), wake); err != nil {
			return nil, err
		}
		raw, err := s.read(context.Background(), name)
		if err != nil {
			stop()
			return nil, err
		}
		if raw != nil {
			wake()
		}
		return stop, nil
	}
}

// sleepUntilWoken also returns when the call ends. Sleeping on the clock tells a config test's virtual time that this
// step is waiting.
func sleepUntilWoken(r *engine.Runner, watch engine.Watch) {
	asleep, wake := context.WithCancel(r.Ctx)
	defer wake()
	longest := storeRetry
	if stop, err := watch(wake); err == nil {
		defer stop()
		longest = engine.Forever
	}
	_ = r.Clock.Sleep(asleep, longest) // the caller looks at the context
}
