package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mcpproxy/internal/store"
)

// The keys of a sandbox's group of data.
const setupKey, hitsPrefix, statePrefix = "setup", "hits/", "state/"

// Sandbox is one sandbox as it was when it was opened. If it is replaced or deleted later, writes to this are lost.
type Sandbox struct {
	Name string
	// Setup is never nil.
	Setup *Setup

	registry *Registry
	ids      ids
	// caller pays for writes. It is empty for the operator.
	caller string
}

func (s *Sandbox) key(name string) store.Key {
	return store.Key{Group: s.ids.data, Name: name, Owner: s.caller}
}

// explain names the limit that refused a write.
func (s *Sandbox) explain(err error) error {
	switch {
	case errors.Is(err, store.ErrGroupFull):
		return &LimitError{fmt.Sprintf("Sandbox %q may hold %d bytes (server.limits.sandbox_bytes), so nothing was written", s.Name, int64(s.registry.limits.SandboxBytes))}
	case errors.Is(err, store.ErrFull):
		return &LimitError{store.ExplainFull(err, "the state of sandboxes", "state_bytes") + ", so nothing was written"}
	}
	return err
}

// Hit counts a call against the stub at an index, and reports false if the stub's times are used up.
func (s *Sandbox) Hit(ctx context.Context, index int) (bool, error) {
	if s.Setup.usedUp[index].Load() {
		return false, nil
	}
	hits, _, err := s.registry.data.Incr(ctx, s.key(hitsPrefix+strconv.Itoa(index)), 0, 0)
	if err != nil {
		return false, s.explain(err)
	}
	times := s.Setup.Stubs[index].Times
	if times > 0 && hits >= times {
		s.Setup.usedUp[index].Store(true)
	}
	return times == 0 || hits <= times, nil
}

// Hits gives how many calls each stub has answered.
func (s *Sandbox) Hits(ctx context.Context) ([]int, error) {
	entries, err := s.registry.data.List(ctx, s.ids.data, hitsPrefix)
	hits := make([]int, len(s.Setup.Stubs))
	for _, e := range entries {
		index, _ := strconv.Atoi(strings.TrimPrefix(e.Name, hitsPrefix)) // Hit wrote both numbers
		hits[index], _ = strconv.Atoi(string(e.Value))
		if times := s.Setup.Stubs[index].Times; times > 0 {
			hits[index] = min(hits[index], times)
		}
	}
	return hits, err
}
