package steps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes/compile"
	"mcpproxy/routes/engine"
)

const (
	maxStateKeySize = 1024
	// deleted is stored for a key that has a starting value and was deleted. It is not JSON.
	deleted = "-"
)

// stateValues is one caller's values, or the shared ones. The store holds only what differs from the starting values.
type stateValues struct {
	space store.Space
	group string
	// caller pays for what is written, in either group.
	caller string
	start  engine.StartingValues
}

func state(b *compile.Block, decl *config.StateStep) engine.Action {
	key, value := b.Compile(cmp.Or(decl.Get, decl.Set, decl.Delete, decl.Incr, decl.List, decl.Wait)), b.Compile(decl.Value)
	writes, unrepeatable := decl.Get == nil && decl.List == nil && decl.Wait == nil, ""
	if decl.Incr != nil {
		unrepeatable = "an incr of the state"
	}
	b.Facts.Writes, b.Facts.UsesState = b.Facts.Writes || writes, true
	b.NoteState(decl)
	pack := b.Pack
	return func(r *engine.Runner) (outcome any, err error) {
		s, name := callerState(r, pack), ""
		if decl.Shared {
			s.group = packGroup(pack, "shared")
		}
		if key != nil {
			if name, err = key.Text(r.Scope); err != nil {
				return nil, key.At(err)
			}
		}
		if len(name) > maxStateKeySize {
			return nil, engine.Failf(protocol.CodeFailed, "A state key may have %d bytes at most", maxStateKeySize)
		}
		var raw protocol.Raw
		if outcome, err = value.Value(r.Scope); err == nil && decl.Set != nil {
			if err = budget.Charge(r.Ctx, 2*budget.EncodedSize(r.Ctx, outcome)); err == nil { // as it is written, and stored
				raw, err = value.JSON(outcome)
			}
		}
		if err == nil && writes {
			r.ChangedState.Store(true)
			err = r.BeforeWrite(unrepeatable)
		}
		if err != nil {
			return nil, err
		}
		switch {
		case decl.Get != nil:
			outcome, err = s.get(r.Ctx, name)
		case decl.Set != nil:
			err = s.space.Set(r.Ctx, s.key(name), bytes.Clone(raw), decl.TTL)
		case decl.Delete != nil:
			err = s.delete(r.Ctx, name)
		case decl.Incr != nil:
			outcome, err = s.incr(r.Ctx, name, decl.TTL)
		case decl.List != nil:
			outcome, err = s.list(r.Ctx, name)
		case decl.Wait != nil:
			return s.wait(r, name)
		default:
			err = s.reset(r)
		}
		return outcome, stateFailed(r, name, err)
	}
}

// callerState gives the caller's own values in a pack, which may be nil.
func callerState(r *engine.Runner, pack *config.Pack) stateValues {
	s := stateValues{r.Spaces.State, packGroup(pack, "caller:"+r.Caller.ID), r.Caller.ID, r.StartingValues(pack)}
	if r.UsesMockState() {
		s.space = r.MockState()
	}
	return s
}

// packGroup keeps a pack's state apart from the config's, and from other packs'. It is part of the stored format.
func packGroup(pack *config.Pack, group string) string {
	if pack == nil {
		return group
	}
	return "pack:" + strconv.Quote(pack.Name) + ":" + group
}

func stateFailed(r *engine.Runner, name string, err error) error {
	switch {
	case err == nil || r.Ctx.Err() != nil:
		return err
	case errors.Is(err, store.ErrNotInteger):
		return engine.Failf(protocol.CodeFailed, "The state key %q does not hold an integer, or would overflow", name)
	case errors.Is(err, store.ErrTooMany):
		return engine.Failf(protocol.CodeFailed, "The state under %q is more than a list may give (%d keys, of %d bytes together); list a longer prefix", name, store.MaxListed, store.MaxListedBytes)
	case errors.Is(err, store.ErrFull):
		return engine.Failf(protocol.CodeUnavailable, "%s, so nothing was written", store.ExplainFull(err, "state", "state_bytes"))
	}
	return r.StoreFailed(err)
}

func (s stateValues) key(name string) store.Key {
	return store.Key{Group: s.group, Name: name, Owner: s.caller}
}

// read gives a key's value as JSON, or nil if it has none.
func (s stateValues) read(ctx context.Context, name string) (protocol.Raw, error) {
	raw, err := engine.ReadStored(ctx, s.space, s.key(name))
	if raw == nil {
		raw = s.start.Get(name)
	}
	if err != nil || string(raw) == deleted {
		return nil, err
	}
	return raw, nil
}

func (s stateValues) get(ctx context.Context, name string) (any, error) {
	raw, err := s.read(ctx, name)
	if raw == nil {
		return nil, err
	}
	return budget.Decode(ctx, raw)
}

// reset also starts the group's replays again.
func (s stateValues) reset(r *engine.Runner) error {
	if r.UsesMockState() {
		return s.space.Clear(r.Ctx, s.group)
	}
	for _, space := range r.Spaces.LiveState() {
		if err := space.Clear(r.Ctx, s.group); err != nil {
			return err
		}
	}
	return nil
}

func (s stateValues) delete(ctx context.Context, name string) error {
	if s.start.Get(name) != nil {
		return s.space.Set(ctx, s.key(name), []byte(deleted), 0)
	}
	return s.space.Delete(ctx, s.key(name))
}

func (s stateValues) incr(ctx context.Context, name string, ttl time.Duration) (int, error) {
	start, counts := 0, true
	if raw := s.start.Get(name); raw != nil {
		v, _ := protocol.Decode(raw)
		start, counts = v.(int)
	}
	if !counts {
		if raw, err := s.space.Get(ctx, s.key(name)); raw == nil {
			return 0, cmp.Or(err, store.ErrNotInteger)
		}
	}
	n, _, err := s.space.Incr(ctx, s.key(name), start, ttl)
	if errors.Is(err, store.ErrNotInteger) {
		// A deleted key counts from nothing. Whoever loses the swap finds the winner's number.
		if _, err = s.space.Swap(ctx, s.key(name), []byte(deleted), []byte("0"), ttl); err == nil {
			n, _, err = s.space.Incr(ctx, s.key(name), start, ttl)
		}
	}
	return n, err
}

func (s stateValues) list(ctx context.Context, prefix string) ([]any, error) {
	entries, err := s.space.List(ctx, s.group, prefix)
	if err != nil {
		return nil, err
	}
	values := s.start.WithPrefix(prefix)
	for _, e := range entries {
		values[e.Name] = e.Value
		if string(e.Value) == deleted {
			delete(values, e.Name)
		}
	}
	pairs := make([]any, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v, err := budget.Decode(ctx, values[name])
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, map[string]any{"key": name, "value": v})
	}
	return pairs, nil
}
