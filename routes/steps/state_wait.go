package steps

import (
	"context"
	"math"
	"time"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes/engine"
)

const (
	untilWoken = time.Duration(math.MaxInt64)
	// storeRetry is how soon a wait looks again when the store has failed.
	storeRetry = 500 * time.Millisecond
)

// wait gives a key's value once it has one. A store that fails at first is an error, as for any step. A wait that has
// begun outlasts a failure, since its value may still come.
func (s stateValues) wait(r *engine.Runner, name string) (any, error) {
	for begun := false; r.Ctx.Err() == nil; begun = true {
		raw, err := s.readOrSleep(r, name)
		switch {
		case raw != nil:
			return protocol.Decode(raw)
		case err != nil && !begun:
			return nil, err
		case err != nil:
			_ = r.Clock.Sleep(r.Ctx, storeRetry) // the loop sees the context end
		}
	}
	return nil, r.Ctx.Err()
}

// readOrSleep gives a key's value, or else nil once the key may have changed or the call has ended.
func (s stateValues) readOrSleep(r *engine.Runner, name string) (protocol.Raw, error) {
	asleep, wake := context.WithCancel(r.Ctx)
	defer wake()
	// The watch comes before the read, so that no write can fall between them.
	stop, err := s.space.Watch(r.Ctx, s.key(name), wake)
	if err != nil {
		return nil, err
	}
	defer stop()
	raw, err := s.read(r.Ctx, name)
	if raw == nil && err == nil {
		// Sleeping on the clock tells a config test's virtual time that this step is waiting.
		_ = r.Clock.Sleep(asleep, untilWoken) // it ends only by its context
	}
	return raw, err
}
