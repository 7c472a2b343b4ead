// Package sandbox keeps sandboxes in the store. Each is a private copy of all that mocks remember, with stubs and a
// journal of its own.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/store"
)

// Registry finds, makes and ends sandboxes, under the limits of one config.
//
// A name leads to the ids of two groups: one in data, for the setup, hits and state, and one in calls. Replacing or
// deleting a sandbox is thus one write, and a call that is still running can write only to groups that nobody will read.
// The names of the spaces and keys are part of the stored format.
type Registry struct {
	names, data, calls store.Space
	limits             *config.Limits
	setups             setupCache
}

// Pools are the process memory that the names, the data and the calls of sandboxes take.
type Pools struct{ Names, Data, Calls store.Pool }

// NewRegistry opens the spaces of sandboxes.
func NewRegistry(s store.Store, limits *config.Limits, pools Pools) *Registry {
	// Groups are touched just after their name, and must not end before it.
	idle := limits.SandboxIdle + min(limits.SandboxIdle, time.Minute)
	callBytes := min(max(int64(limits.SandboxBytes)/4, minCallBytes), store.MaxListedBytes)
	// Each journal has its full share, with room to spare for the groups of sandboxes that have ended.
	journals := 2 * limits.Sandboxes
	return &Registry{
		limits: limits,
		setups: setupCache{maxBytes: int(limits.Memory / 64)},
		names:  s.Space("sandbox-names", store.Bounds{Keys: limits.Sandboxes, Bytes: int64(limits.Sandboxes+1) * 1024, Pool: pools.Names}),
		data:   s.Space("sandbox-data", store.Bounds{Keys: maxDataKeys, Bytes: int64(limits.StateBytes), GroupBytes: int64(limits.SandboxBytes), GroupIdle: idle, Pool: pools.Data}),
		calls: s.Space("sandbox-calls", store.Bounds{
			Keys: journals * maxCallKeys, Bytes: int64(journals) * callBytes, GroupKeys: maxCallKeys, GroupBytes: callBytes, GroupIdle: idle, Pool: pools.Calls,
		}),
	}
}

const maxDataKeys = 10_000_000

// LimitError means that a bound on sandboxes refused a write. Its text is for the caller.
type LimitError struct{ Message string }

func (e *LimitError) Error() string { return e.Message }

// ids are the groups of one sandbox. They are equal until it is given a setup.
type ids struct{ calls, data string }

func newID() string { return rand.Text()[:16] }

func parseIDs(record []byte) (i ids) {
	i.calls, i.data, _ = strings.Cut(string(record), " ")
	return i
}

func (i ids) record() []byte { return []byte(i.calls + " " + i.data) }

func nameKey(name string) store.Key { return store.Key{Name: name} }

// Open gives a sandbox, which it makes if there is none, and starts its idle time again. The caller pays for making it,
// and for what is written through the result.
func (r *Registry) Open(ctx context.Context, name, caller string) (*Sandbox, error) {
	for {
		record, err := r.names.Touch(ctx, nameKey(name), r.limits.SandboxIdle)
		if err != nil {
			return nil, err
		}
		if record == nil {
			id := newID()
			if made, err := r.swapName(ctx, name, caller, nil, ids{id, id}); err != nil {
				return nil, err
			} else if made {
				return &Sandbox{Name: name, Setup: &Setup{}, registry: r, ids: ids{id, id}, caller: caller}, nil
			}
			continue
		}
		found := parseIDs(record)
		if err := errors.Join(keep(ctx, r.data, found.data), keep(ctx, r.calls, found.calls)); err != nil {
			return nil, err
		}
		if s, err := r.load(ctx, name, caller, found); !errors.Is(err, errReplaced) {
			return s, err
		}
	}
}

// keep starts a group's idle time again.
func keep(ctx context.Context, space store.Space, group string) error {
	_, err := space.Touch(ctx, store.Key{Group: group}, 0)
	return err
}

// Find gives a sandbox, or nil if there is none. That does not count as using it.
func (r *Registry) Find(ctx context.Context, name string) (*Sandbox, error) {
	for {
		record, err := r.names.Get(ctx, nameKey(name))
		if record == nil {
			return nil, err
		}
		if s, err := r.load(ctx, name, "", parseIDs(record)); !errors.Is(err, errReplaced) {
			return s, err
		}
	}
}

var errReplaced = errors.New("the sandbox was replaced or deleted while it was read")

func (r *Registry) load(ctx context.Context, name, caller string, found ids) (*Sandbox, error) {
	s := &Sandbox{Name: name, Setup: &Setup{}, registry: r, ids: found, caller: caller}
	if found.data == found.calls {
		return s, nil
	}
	if s.Setup = r.setups.get(found.data); s.Setup != nil {
		return s, nil
	}
	text, err := r.data.Get(ctx, store.Key{Group: found.data, Name: setupKey})
	if err != nil {
		return nil, err
	}
	if text == nil {
		// If the name still leads here, the store has lost a part of the sandbox, so the rest ends too.
		if now, err := r.names.Get(ctx, nameKey(name)); err != nil {
			return nil, err
		} else if parseIDs(now) == found {
			if err := r.Delete(ctx, name); err != nil {
				return nil, err
			}
		}
		return nil, errReplaced
	}
	setup, problems := ParseSetup(text)
	if problems.HasErrors() { // a replica of another release has stored it
		return nil, fmt.Errorf("reading the setup of sandbox %q: %w", name, problems[0])
	}
	s.Setup = setup
	r.setups.put(found.data, setup)
	return s, nil
}

func (r *Registry) swapName(ctx context.Context, name, caller string, old []byte, next ids) (bool, error) {
	swapped, err := r.names.Swap(ctx, store.Key{Name: name, Owner: caller}, old, next.record(), r.limits.SandboxIdle)
	if errors.Is(err, store.ErrFull) {
		err = &LimitError{fmt.Sprintf("%s, so %q was not made. Delete those that are finished with, or raise the limit", store.ExplainFull(err, "sandboxes", "sandboxes"), name)}
	}
	return swapped && err == nil, err
}

// Replace gives a sandbox a setup, with no hits and no state. Its calls stay. After an error it is as it was.
func (r *Registry) Replace(ctx context.Context, name string, setup *Setup) (*Sandbox, error) {
	s := &Sandbox{Name: name, Setup: setup, registry: r, ids: ids{data: newID()}}
	if err := s.explain(r.data.Set(ctx, s.key(setupKey), setup.Text, 0)); err != nil {
		return nil, err
	}
	// A group that can't be cleared here ends when it has been idle.
	for {
		record, err := r.names.Get(ctx, nameKey(name))
		old, swapped := parseIDs(record), false
		if s.ids.calls = old.calls; record == nil {
			s.ids.calls = newID()
		}
		if err == nil {
			err = keep(ctx, r.calls, s.ids.calls)
		}
		if err == nil {
			swapped, err = r.swapName(ctx, name, "", record, s.ids)
		}
		if err != nil {
			_ = r.data.Clear(ctx, s.ids.data)
			return nil, err
		}
		if swapped {
			if record != nil {
				r.setups.drop(old.data)
				_ = r.data.Clear(ctx, old.data)
			}
			r.setups.put(s.ids.data, setup)
			return s, nil
		}
	}
}

// Delete ends a sandbox, if there is one.
func (r *Registry) Delete(ctx context.Context, name string) error {
	record, err := r.names.Get(ctx, nameKey(name))
	if record == nil {
		return err
	}
	if err := r.names.Delete(ctx, nameKey(name)); err != nil {
		return err
	}
	ended := parseIDs(record)
	r.setups.drop(ended.data)
	return errors.Join(r.data.Clear(ctx, ended.data), r.calls.Clear(ctx, ended.calls))
}

// Names gives those of all sandboxes, sorted.
func (r *Registry) Names(ctx context.Context) ([]string, error) {
	entries, err := r.names.List(ctx, "", "")
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names, err
}
