package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mcpproxy/internal/store"
)

// The keys of a sandbox's group of calls: the id of the newest, what that was at the latest clear, and the calls.
const lastKey, clearedKey, callPrefix = "last", "cleared", "call/"

const (
	// MaxCalls is how many a sandbox keeps at most.
	MaxCalls    = 1000
	maxCallKeys = MaxCalls + 1 // with lastKey
	// minCallBytes has room for the largest entry of the journal.
	minCallBytes = 512 << 10
)

func (s *Sandbox) callKey(name string) store.Key {
	return store.Key{Group: s.ids.calls, Name: name, Owner: s.caller}
}

// callName has enough zeros for names to sort by id.
func callName(id int) string { return fmt.Sprintf("%s%012d", callPrefix, id) }

// AddCall keeps what entry gives for the next id. If the journal is full, its oldest calls make room.
func (s *Sandbox) AddCall(ctx context.Context, entry func(id int) []byte) error {
	var id int
	err := s.withRoom(ctx, func() (err error) {
		id, _, err = s.registry.calls.Incr(ctx, s.callKey(lastKey), 0, 0)
		return err
	})
	if err != nil {
		return err
	}
	data := entry(id)
	return s.withRoom(ctx, func() error { return s.registry.calls.Set(ctx, s.callKey(callName(id)), data, 0) })
}

// withRoom drops the oldest eighth of the calls until a write fits. To drop one at a time would take a List for each call.
func (s *Sandbox) withRoom(ctx context.Context, write func() error) error {
	for {
		refusal := write()
		if !errors.Is(refusal, store.ErrFull) {
			return refusal
		}
		kept, err := s.registry.calls.List(ctx, s.ids.calls, callPrefix)
		if err != nil || len(kept) == 0 {
			return errors.Join(refusal, err)
		}
		if err := write(); !errors.Is(err, store.ErrFull) { // another call has made room meanwhile
			return err
		}
		for _, e := range kept[:len(kept)/8+1] {
			if err := s.registry.calls.Delete(ctx, s.callKey(e.Name)); err != nil {
				return err
			}
		}
	}
}

// Calls gives the entries that are kept, oldest first, and counts those since the last clear that are not.
func (s *Sandbox) Calls(ctx context.Context) (kept [][]byte, dropped int, err error) {
	entries, err := s.registry.calls.List(ctx, s.ids.calls, "")
	for _, e := range entries {
		if strings.HasPrefix(e.Name, callPrefix) {
			kept = append(kept, e.Value)
		} else if n, _ := strconv.Atoi(string(e.Value)); e.Name == lastKey { // both were written as numbers
			dropped += n
		} else {
			dropped -= n
		}
	}
	return kept, max(dropped-len(kept), 0), err
}

// Call gives the entry with an id, or nil.
func (s *Sandbox) Call(ctx context.Context, id int) ([]byte, error) {
	return s.registry.calls.Get(ctx, s.callKey(callName(id)))
}

// ClearCalls forgets the calls so far. Ids go on from the last.
func (s *Sandbox) ClearCalls(ctx context.Context) error {
	calls := s.registry.calls
	if err := calls.ClearPrefix(ctx, s.ids.calls, callPrefix); err != nil {
		return err
	}
	last, err := calls.Get(ctx, s.callKey(lastKey))
	if last == nil {
		return err
	}
	return calls.Set(ctx, s.callKey(clearedKey), last, 0)
}
